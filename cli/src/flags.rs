//! The loader's options as flags, made from the core's table.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use wds_core::Options;
use wds_core::options::{Description, Topic};

/// The help for a command's sources.
pub const SOURCES: &str = "Shards: paths, brace lists such as 'train-{000..999}.tar', globs, folders, \
    list files, 'pipe:COMMAND', or - for standard input";

/// The flags of every command that reads shards.
pub type ReadingFlags = Flags<false>;
/// The same, and those that set the order.
pub type OrderFlags = Flags<true>;

pub struct Flags<const WITH_ORDER: bool>(pub Options);

pub fn flag_name(option: &str) -> String {
    option.replace('_', "-")
}

impl<const WITH_ORDER: bool> Flags<WITH_ORDER> {
    /// Each with the heading that it stands under.
    fn offered() -> impl Iterator<Item = (Description, &'static str)> {
        Options::describe().into_iter().filter_map(|option| match option.topic {
            Topic::Order if WITH_ORDER => Some((option, "Order")),
            Topic::Reading => Some((option, "Reading")),
            Topic::Resources => Some((option, "Resources and limits")),
            _ => None,
        })
    }
}

impl<const WITH_ORDER: bool> Args for Flags<WITH_ORDER> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::offered().map(|(option, heading)| {
            let flag = Arg::new(option.name)
                .long(flag_name(option.name))
                .help(option.help)
                .help_heading(heading);
            let Some(hint) = option.value_hint else { return flag.action(ArgAction::SetTrue) };
            let check = move |value: &str| match Options::default().set(option.name, value) {
                Ok(()) => Ok(value.to_owned()),
                Err(error) => Err(crate::report::in_flags(error.remedy())),
            };
            let default = Some(option.default).filter(|default| !default.is_empty());
            flag.value_name(hint).value_parser(check).default_values(default)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const WITH_ORDER: bool> FromArgMatches for Flags<WITH_ORDER> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Options::default());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for (option, _) in Self::offered() {
            if let Some(value) = matches.get_raw(option.name).and_then(Iterator::last) {
                let set = self.0.set(option.name, &value.to_string_lossy());
                set.map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))?;
            }
        }
        Ok(())
    }
}
