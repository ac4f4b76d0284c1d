//! The options as flags, made from the core's table.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use wds_core::options::{Description, Topic};
use wds_core::{Options, ShardList};
use wds_io::Storage;

use crate::flag_names::{flag_name, in_flags};
use crate::report;

/// The help for a command's sources.
pub const SOURCES: &str = "Shards: paths, brace lists such as 'train-{000..999}.tar', globs, folders, \
    list files, manifests, http, https, s3, gs, az or hf addresses, 'pipe:COMMAND', or - for standard input";

/// The help for a command's output pattern.
pub const PATTERN: &str = "The shards to write, as in train-%06d.tar, train-%06d.tar.gz, train-%06d.tar.zst, \
    s3://bucket/train-%06d.tar or 'pipe:COMMAND'";

/// The options that `-h` shows. `--help` shows all.
const USUAL: [&str; 26] = [
    "batch_size",
    "rank",
    "world_size",
    "seed",
    "epoch",
    "shuffle",
    "steps_per_epoch",
    "tail",
    "batch_by",
    "batch_budget",
    "pack_by",
    "row_length",
    "fields",
    "on_missing",
    "on_error",
    "key_cut",
    "decode",
    "max_count",
    "max_size",
    "seekable",
    "overwrite",
    "manifest",
    "cache_dir",
    "cache_size",
    "threads",
    "memory_budget",
];

const ORDER: u8 = 1;
const READING: u8 = 2;
const WRITING: u8 = 4;

/// The flags of every command that reads shards.
pub type ReadingFlags = Flags<READING>;
/// The same, and those that set the order.
pub type OrderFlags = Flags<{ READING | ORDER }>;
/// The flags of a command that writes shards.
pub type WritingFlags = Flags<WRITING>;
/// The flags of a command that does both.
pub type RewritingFlags = Flags<{ READING | WRITING }>;

pub struct Flags<const GROUPS: u8>(pub Options);

impl<const GROUPS: u8> Flags<GROUPS> {
    /// Each with the heading that it stands under.
    fn offered() -> impl Iterator<Item = (Description, &'static str)> {
        Options::describe().into_iter().filter_map(|option| {
            let (groups, heading) = match (option.topic, option.name) {
                (Topic::Order, _) => (ORDER, "Order"),
                (Topic::Decoding, _) => (ORDER, "Decoding"),
                (Topic::Reading, "on_error" | "key_cut") => (READING | WRITING, "Reading"),
                (Topic::Reading, _) => (READING, "Reading"),
                (Topic::Writing, _) => (WRITING, "Writing"),
                (Topic::Access, "servers") => (ORDER, "Servers and commands"),
                (Topic::Access, "retries" | "retry_timeout" | "stall_timeout" | "anonymous") => {
                    (READING | WRITING, "Servers and commands")
                }
                (Topic::Access, _) => (READING, "Servers and commands"),
                (Topic::Resources, "threads" | "memory_budget") => {
                    (READING | WRITING, "Resources and limits")
                }
                (Topic::Resources, _) => (READING, "Resources and limits"),
                _ => return None,
            };
            (groups & GROUPS != 0).then_some((option, heading))
        })
    }

    /// The shards that the sources name. It warns of the flags that do nothing for them.
    pub fn resolve(&self, sources: &[String]) -> wds_core::Result<ShardList> {
        self.0.in_stored_order().validate()?;
        let shards = ShardList::resolve(sources, &self.0, &Storage::new(&self.0))?;
        let mut for_sources = self.0.clone();
        if GROUPS & WRITING != 0 {
            // These may be meant for the output.
            (for_sources.seed, for_sources.retry_timeout) = (0, None);
            (for_sources.retries, for_sources.stall_timeout, for_sources.anonymous) =
                (None, None, false);
        }
        report::warn(shards.idle_options(&for_sources));
        report::warn(self.0.idle(&["servers"], "in a command that loads no batches"));
        if self.0.decode.is_empty() {
            report::warn(for_sources.idle_without_decoder());
        }
        Ok(shards)
    }
}

impl<const GROUPS: u8> Args for Flags<GROUPS> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::offered().map(|(option, heading)| {
            let flag = Arg::new(option.name)
                .long(flag_name(option.name))
                .help(option.help)
                .hide_short_help(!USUAL.contains(&option.name))
                .help_heading(heading);
            let Some(hint) = option.value_hint else { return flag.action(ArgAction::SetTrue) };
            let flag = if option.name == "headers" {
                flag.action(ArgAction::Append).visible_alias("header")
            } else {
                flag
            };
            let check = move |value: &str| match Options::default().set(option.name, value) {
                Ok(()) => Ok(value.to_owned()),
                Err(error) => Err(in_flags(error.remedy())),
            };
            let default = Some(option.default).filter(|default| !default.is_empty());
            flag.value_name(hint).value_parser(check).default_values(default)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const GROUPS: u8> FromArgMatches for Flags<GROUPS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Options::default());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for (option, _) in Self::offered() {
            // The defaults are there for the help. Some options mean more when they are set.
            let is_given = matches.value_source(option.name) == Some(ValueSource::CommandLine);
            if let Some(values) = matches.get_raw(option.name).filter(|_| is_given) {
                let lines: Vec<_> = values.map(|value| value.to_string_lossy()).collect();
                let set = self.0.set(option.name, &lines.join("\n"));
                set.map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))?;
            }
        }
        Ok(())
    }
}
