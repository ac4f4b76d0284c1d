//! `wds cat`.

use std::ffi::OsString;

use wds_core::source::Location;
use wds_core::{Error, Kind, Options, Sample, ShardList};
use wds_io::Loader;

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::Output;
use crate::report::{self, Outcome};

/// Write one file of a shard to standard output.
///
/// If several files have the name, it takes the first.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds cat train-000000.tar 0.jpg > picture.jpg")]
pub struct Cat {
    #[arg(help = SOURCES)]
    source: String,
    /// The member's name, such as 000123.jpg.
    name: OsString,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Cat {
    pub fn run(mut self) -> Outcome {
        self.flags.0.members = true;
        let shards = self.flags.resolve(std::slice::from_ref(&self.source))?;
        if shards.has_view() {
            return self.write_from_view(shards);
        }
        // Following links is left to a second reading, so that those of other members cannot get in
        // the way. Standard input has no second reading.
        let mut options = self.flags.0.streaming_members();
        options.verify_checksums = true;
        let mut output = Output::new();
        let mut member = self.find(shards, &options, &mut output)?;
        if member.get("hardlink").is_some() {
            if !matches!(member.shard().location(), Location::Path(_) | Location::Remote(_)) {
                return Err(Self::no_bytes(
                    &member,
                    "a hard link, and this source cannot be read a second time",
                )
                .into());
            }
            options.follow_hard_links = true;
            member = self.find(member.shard().into(), &options, &mut output)?;
        }
        let Some(field) =
            member.fields().find(|field| matches!(field.name(), b"file" | b"hardlink"))
        else {
            return Err(Self::no_bytes(&member, "not a regular file").into());
        };
        if field.stub().is_none() {
            output.bytes(field.data())?;
        }
        Ok(output.flush()?)
    }

    /// A large member is written as it is found, piece by piece.
    fn find(&self, shards: ShardList, options: &Options, output: &mut Output) -> Outcome<Sample> {
        let wanted = without_dot_slash(self.name.as_encoded_bytes());
        let mut loader = Loader::new(shards.read_whole(), options)?;
        let mut begun = None::<Sample>;
        while let Some(batch) = report::next_batch(&mut loader)? {
            for member in &batch {
                let (piece, field) = (member.piece(), member.field(0));
                let goes_on =
                    piece.map_or(field.is_some_and(|it| it.stub().is_some()), |it| it.start > 0);
                match &begun {
                    Some(begun) if !goes_on => return Err(Self::cut_short(begun).into()),
                    None if without_dot_slash(member.key()) != wanted => continue,
                    _ if piece.is_none() => return Ok(member.clone()),
                    _ => output.bytes(field.map_or(&[], |field| field.data()))?,
                }
                begun.get_or_insert_with(|| member.clone());
            }
        }
        if let Some(begun) = begun {
            return Err(Self::cut_short(&begun).into());
        }
        Err(self.not_found("See the names with `wds ls --members`").into())
    }

    /// A view has samples and no members, so the name is a key, a dot and a field.
    fn write_from_view(mut self, shards: ShardList) -> Outcome {
        (self.flags.0.members, self.flags.0.verify_checksums) = (false, true);
        let wanted = without_dot_slash(self.name.as_encoded_bytes());
        let mut loader = Loader::new(shards.read_whole(), &self.flags.0)?;
        while let Some(batch) = report::next_batch(&mut loader)? {
            let found = batch.into_iter().find_map(|sample| {
                let field = wanted.strip_prefix(without_dot_slash(sample.key()))?;
                sample.get(field.strip_prefix(b".")?.to_ascii_lowercase())
            });
            if let Some(bytes) = found {
                let mut output = Output::new();
                return Ok(output.bytes(bytes).and_then(|()| output.flush())?);
            }
        }
        Err(self.not_found("See the keys and fields with `wds ls`").into())
    }

    fn not_found(&self, remedy: &str) -> Error {
        let error = Error::new(Kind::NotFound, "there is no such member", remedy);
        error.in_shard(&self.source).in_member(self.name.as_encoded_bytes())
    }

    /// Damage that is skipped must not pass for the member's end.
    fn cut_short(member: &Sample) -> Error {
        let problem = "this member is damaged, and only its beginning has been written";
        let error = Error::new(Kind::Truncated, problem, "Copy or write the shard again");
        error.in_shard(member.url()).at(member.offset()).in_member(member.key())
    }

    fn no_bytes(member: &Sample, what: &str) -> Error {
        let error = Error::new(
            Kind::SpecialMember,
            format!("this is {what}"),
            "Name the file that holds the bytes",
        );
        error.in_shard(member.url()).at(member.offset()).in_member(member.key())
    }
}

fn without_dot_slash(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"./").unwrap_or(name)
}
