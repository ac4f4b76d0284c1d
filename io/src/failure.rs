//! Errors of the operating system, with a remedy for each.

use std::io::{self, ErrorKind};

use wds_core::{Error, Kind};

/// `action` completes "cannot ...".
pub(crate) fn cannot(action: &str, error: &io::Error) -> Error {
    let (kind, remedy) = match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            (Kind::NotFound, "Check the spelling, the range of numbers and the working folder")
        }
        ErrorKind::PermissionDenied => (Kind::Io, "Check the permissions"),
        ErrorKind::IsADirectory => (Kind::Io, "Name a file"),
        ErrorKind::OutOfMemory => (Kind::Io, "Free some memory, or lower `memory_budget`"),
        _ => (Kind::Io, "Check the file system and the process's limits, and try again"),
    };
    Error::new(kind, format!("cannot {action}: {error}"), remedy)
}
