//! Warnings and errors on standard error, and the exit status.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use wds_core::source::Location;
use wds_core::{Batch, Class, Counters, Error, Kind, Shard, ShardList, Warning};
use wds_io::Loader;

use crate::flag_names::in_flags;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    Wds(Error),
    /// Standard output could not be written.
    Output(io::Error),
    /// The data is bad, and that has been said.
    Findings,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Wds(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    let error = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Failure::Output(error)) => {
            Error::new(Kind::Io, format!("cannot write the output: {error}"), "Check where it goes")
        }
        Err(Failure::Wds(error)) => error,
        Err(Failure::Findings) => return ExitCode::FAILURE,
    };
    say("error", &error);
    // A reader without a shard comes from the data as much as from the flags.
    let is_usage = error.kind().class() == Class::Usage && error.kind() != Kind::NoShard;
    ExitCode::from(if is_usage { 2 } else { 1 })
}

pub fn with_flags(error: &Error) -> Error {
    error.clone().with_remedy(in_flags(error.remedy()))
}

pub fn say(level: &str, error: &Error) {
    note(&format!("{level}: {}", with_flags(error)));
}

pub fn warn(warnings: impl IntoIterator<Item = Warning>) {
    warnings.into_iter().for_each(|warning| say("warning", warning.cause()));
}

/// For a command that would otherwise notice only when someone asks for them. It looks at the first shards.
pub fn missing_files(shards: &ShardList) -> Option<Warning> {
    const MOST_LOOKED_AT: usize = 1000;
    let is_missing = |shard: &Shard| matches!(shard.location(), Location::Path(path) if !Path::new(&*path).exists());
    let shard = shards.iter().take(MOST_LOOKED_AT).find(is_missing)?;
    let cause = Error::new(
        Kind::NotFound,
        "there is no such file",
        "Check the spelling and the working folder",
    );
    Some(Warning::new(cause.in_shard(shard.url())))
}

/// Unlike `eprintln`, this does not panic when standard error is closed.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(format!("wds: {text}\n").as_bytes());
}

/// The next batch, with the warnings passed on that came before it.
#[inline]
pub fn next_batch(loader: &mut Loader) -> Outcome<Option<Batch>> {
    let batch = loader.next_batch();
    while let Some(warning) = loader.next_warning() {
        say("warning", warning.cause());
    }
    Ok(batch?)
}

/// Says how much was left out, since each warning comes only once for its shard.
pub fn summarize(counters: &Counters) {
    let counts = [
        (counters.skipped_errors, "errors"),
        (counters.skipped_samples, "samples"),
        (counters.skipped_members, "members that belong to no sample"),
    ];
    let skipped: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect();
    if !skipped.is_empty() {
        note(&format!("skipped {}", skipped.join(", ")));
    }
    if counters.repeated_samples > 0 {
        note(&format!("repeats in the places of those samples: {}", counters.repeated_samples));
    }
}
