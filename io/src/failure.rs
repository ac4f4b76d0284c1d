//! Errors of the operating system, with a remedy for each.

use std::io::{self, ErrorKind};
use std::process::ExitStatus;
use std::time::Duration;

use wds_core::{Error, Kind, Result};

/// `action` completes "cannot ...".
pub fn cannot(action: &str, error: &io::Error) -> Error {
    let (kind, remedy) = match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            (Kind::NotFound, "Check the spelling, the range of numbers and the working folder")
        }
        ErrorKind::PermissionDenied => (Kind::Io, "Check the permissions"),
        ErrorKind::IsADirectory => (Kind::Io, "Name a file"),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            (Kind::Io, "Free some space, or write elsewhere")
        }
        ErrorKind::FileTooLarge => (Kind::Io, "Lower `max_size`, or write elsewhere"),
        ErrorKind::OutOfMemory => (Kind::Io, "Free some memory, or lower `memory_budget`"),
        _ => (Kind::Io, "Check the file system and the process's limits, and try again"),
    };
    Error::new(kind, format!("cannot {action}: {error}"), remedy)
}

pub(crate) fn taken() -> Error {
    Error::new(Kind::Exists, "this file exists", "Choose another name, or set `overwrite`")
}

pub(crate) fn in_the_way(path: &str) -> Error {
    taken().in_shard(path)
}

pub(crate) fn check_status(status: io::Result<ExitStatus>) -> Result<()> {
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(
            Kind::CommandFailed,
            format!("the command failed ({status})"),
            "Run it by hand, or look for its message on standard error",
        )),
        Err(error) => Err(cannot("learn whether the command succeeded", &error)
            .with_remedy("Do not ignore SIGCHLD, or wait for children that are not yours")),
    }
}

pub(crate) fn stopped() -> Error {
    Error::new(Kind::Io, "the work was stopped", "Run it again")
}

pub(crate) fn thread_panicked() -> Error {
    Error::new(Kind::Internal, "a thread of wds panicked", "Please report this")
}

pub(crate) fn inherited(what: &str) -> Error {
    let problem = format!("this {what} was inherited through fork, and its threads were not");
    Error::usage(problem, "Open a new one in the child")
}

pub(crate) fn standard_input_used() -> Error {
    Error::usage("standard input can be read only once", "Save the shard to a file")
}

/// `who` completes "... sent nothing".
pub(crate) fn stalled(who: &str, patience: Duration) -> Error {
    let problem = format!("{who} sent nothing for {} s", patience.as_secs_f64());
    Error::new(Kind::Io, problem, "Check the network, or raise `stall_timeout` or `retry_timeout`")
}

#[cfg(not(feature = "object-stores"))]
pub(crate) fn built_without(feature: &str) -> Error {
    let remedy = format!(
        "Build it with the feature {feature}, or go through a command, as in 'pipe:curl -fsSL URL'"
    );
    Error::new(Kind::Unsupported, "this build of wds cannot reach such an address", remedy)
}
