//! An error or a warning on its way from a node.

use serde::{Deserialize, Serialize};

use crate::{Error, Kind, Warning};

/// The parts of an [`Error`] as JSON.
#[derive(Debug, Deserialize, Serialize)]
pub struct Report {
    kind: String,
    shard: Option<String>,
    offset: Option<u64>,
    /// In hexadecimal, since a name need not be UTF-8.
    member: Option<String>,
    after_member: bool,
    skipped: bool,
    problem: String,
    remedy: String,
}

impl From<&Error> for Report {
    fn from(error: &Error) -> Self {
        Self {
            kind: error.kind().name().into(),
            shard: error.shard().map(Into::into),
            offset: error.offset(),
            member: error.member().map(hex::encode),
            after_member: error.lies_after_member(),
            skipped: false,
            problem: error.problem().into(),
            remedy: error.remedy().into(),
        }
    }
}

impl From<&Warning> for Report {
    fn from(warning: &Warning) -> Self {
        Self { skipped: warning.is_skipped_error(), ..warning.cause().into() }
    }
}

impl From<Report> for Error {
    fn from(report: Report) -> Self {
        let kind = Kind::named(&report.kind).unwrap_or(Kind::Io);
        let mut error = Self::new(kind, report.problem, report.remedy);
        error = report.shard.iter().fold(error, |error, shard| error.in_shard(shard));
        error = report.offset.into_iter().fold(error, Self::at);
        match report.member.and_then(|name| hex::decode(name).ok()) {
            Some(name) if report.after_member => error.after_member(&name),
            Some(name) => error.in_member(&name),
            None => error,
        }
    }
}

impl From<Report> for Warning {
    fn from(report: Report) -> Self {
        if report.skipped { Self::skipped(report.into()) } else { Self::new(report.into()) }
    }
}
