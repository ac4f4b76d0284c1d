//! Collects what a check finds amiss in a dataset, and says how much each finding matters.

use std::collections::BTreeMap;

use crate::group::{SAMPLES_IN_DOUBT, SAMPLES_LEFT_OUT};
use crate::{Error, Kind, Warning};

const SALVAGE: &str = "Copy or write the shard again, or keep its whole samples with `wds repack SHARD --on-error skip`";
/// Any sample before the place where a decompressor notices damage may be wrong.
const DISCARD: &str =
    "Restore or remove the shard, since its damaged samples cannot be told from whole ones";

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Every sample can be read.
    Warning,
    /// Samples are lost, split or damaged, or the manifest is stale.
    Error,
}

impl Severity {
    /// `warning` or `error`.
    pub fn name(self) -> &'static str {
        if self == Self::Error { "error" } else { "warning" }
    }
}

/// One thing that is amiss.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// Its kind, place, problem and remedy.
    pub cause: Error,
    /// 1, or more if it sums up those that are not listed.
    pub count: u64,
}

impl Finding {
    /// One that the host has made itself.
    pub fn error(cause: Error) -> Self {
        Self { severity: Severity::Error, cause, count: 1 }
    }
}

impl From<&Warning> for Finding {
    fn from(warning: &Warning) -> Self {
        let cause = warning.cause().clone();
        let cause = match cause.remedy() {
            SAMPLES_LEFT_OUT => cause.with_remedy(SALVAGE),
            SAMPLES_IN_DOUBT => cause.with_remedy(DISCARD),
            _ => cause,
        };
        Self { severity: severity(cause.kind(), warning.is_skipped_error()), cause, count: 1 }
    }
}

/// The findings of one shard, with no more than so many of each kind spelled out.
pub(super) struct Findings {
    listed: Vec<Finding>,
    counts: BTreeMap<(Kind, Severity), u64>,
    most_alike: u64,
}

impl Findings {
    pub fn new(most_alike: u64) -> Self {
        Self { listed: Vec::new(), counts: BTreeMap::new(), most_alike }
    }

    pub fn add(&mut self, severity: Severity, kind: Kind, cause: impl FnOnce() -> Error) {
        let count = self.counts.entry((kind, severity)).or_default();
        *count += 1;
        if *count <= self.most_alike {
            self.listed.push(Finding { severity, cause: cause(), count: 1 });
        }
    }

    pub fn add_unlisted(&mut self, severity: Severity, kind: Kind, count: u64) {
        *self.counts.entry((kind, severity)).or_default() += count;
    }

    /// One finding that stands for `count` of its kind.
    pub fn add_sum(&mut self, severity: Severity, count: u64, cause: Error) {
        self.add_unlisted(severity, cause.kind(), count);
        self.listed.push(Finding { severity, cause, count });
    }

    pub fn add_error(&mut self, error: Error) {
        self.add(Severity::Error, error.kind(), || error);
    }

    pub fn add_warning(&mut self, warning: &Warning) {
        let Finding { severity, cause, .. } = warning.into();
        self.add(severity, cause.kind(), || cause);
    }

    pub fn into_list(mut self, place: impl Fn(Error) -> Error) -> Vec<Finding> {
        // A damaged stream also shows as damaged headers, which are then no reason to salvage it.
        if self.listed.iter().any(|found| found.cause.remedy() == DISCARD) {
            for found in self.listed.iter_mut().filter(|found| found.cause.remedy() == SALVAGE) {
                found.cause = found.cause.clone().with_remedy(DISCARD);
            }
        }
        for ((kind, severity), total) in self.counts {
            let is_alike =
                |found: &&Finding| (found.cause.kind(), found.severity) == (kind, severity);
            let count = total - self.listed.iter().filter(is_alike).map(|it| it.count).sum::<u64>();
            if let Some(first) = self.listed.iter().find(is_alike).filter(|_| count > 0) {
                let cause = not_listed(kind, count, first.cause.remedy());
                self.listed.push(Finding { severity, cause, count });
            }
        }
        self.listed
            .into_iter()
            .map(|found| Finding { cause: place(found.cause), ..found })
            .collect()
    }
}

pub(super) fn not_listed(kind: Kind, count: u64, remedy: &str) -> Error {
    Error::new(
        kind,
        format!("{count} more findings of kind {} are not listed", kind.name()),
        remedy,
    )
}

pub(super) fn severity(kind: Kind, is_skipped_error: bool) -> Severity {
    let loses_a_field = matches!(kind, Kind::Symlink | Kind::SpecialMember);
    if is_skipped_error || loses_a_field { Severity::Error } else { Severity::Warning }
}
