//! Judging a dataset: everything that is amiss in its shards, and between them.

use super::findings::{Finding, Findings, severity};
use super::keys::Keys;
use super::shapes::Shapes;
use super::{Outline, Survey};
use crate::group::tally::Tally;
use crate::manifest::offsets;
use crate::options::OnError;
use crate::{Kind, Options, Result, Shard, ShardList};

/// Checks a dataset. The host does all I/O:
///
/// 1. Serve one of the [`surveys`](Self::surveys) for each shard, on any threads.
/// 2. Give the outlines to [`add`](Self::add) once each. In the order of the list, the
///    findings are always the same.
/// 3. Call [`finish`](Self::finish) for what can be judged only then.
pub struct Checker {
    shards: ShardList,
    options: Options,
    most_alike: u64,
    samples: u64,
    keys: Keys,
    shapes: Shapes,
}

impl Checker {
    /// `most_alike` findings of each kind are spelled out for each shard, and the rest are counted.
    pub fn new(shards: ShardList, options: &Options, most_alike: u64) -> Result<Self> {
        options.validate()?;
        let most_alike = most_alike.max(1);
        Ok(Self {
            shards,
            options: Options { on_error: OnError::Skip, ..options.clone() },
            most_alike,
            samples: 0,
            keys: Keys::new(options.memory_budget),
            shapes: Shapes::new(most_alike),
        })
    }

    /// Makes the survey that the check needs of a shard.
    pub fn surveys(&self) -> impl Fn(Shard) -> Result<Survey> + use<> {
        let (options, most_alike) = (self.options.clone(), self.most_alike);
        move |shard| Survey::with_tally(shard, &options, Tally::with_keys(), most_alike)
    }

    /// Judges the shard with this number. `offsets_file` holds what the host found at the address
    /// that the shard's record gives, if it gives one.
    pub fn add(&mut self, number: u64, outline: &Outline, offsets_file: &[u8]) -> Vec<Finding> {
        let mut findings = self.judge_file(outline, offsets_file);
        let shapes = self.shapes.add(&outline.tally, number);
        self.keys.add(
            &outline.tally,
            (&self.shapes, &shapes),
            (&self.shards, number),
            &mut findings,
        );
        self.samples += outline.tally.keyed.count as u64;
        findings.into_list(|cause| cause.in_shard(outline.shard.url()))
    }

    /// Judges a companion shard of a view. Its keys are those of the shard that it belongs to.
    pub fn judge_companion(&self, outline: &Outline, offsets_file: &[u8]) -> Vec<Finding> {
        self.judge_file(outline, offsets_file).into_list(|it| it.in_shard(outline.shard.url()))
    }

    fn judge_file(&self, outline: &Outline, offsets_file: &[u8]) -> Findings {
        let mut findings = Findings::new(self.most_alike);
        // The keys are judged apart, all of them, and by their fields too. A zero tail that is no
        // error has been allowed.
        let is_left_out = |kind, is_error: bool| {
            kind == Kind::KeyReturns || (kind == Kind::ZeroTail && !is_error)
        };
        let warnings = outline.warnings.iter();
        for warning in warnings.filter(|w| !is_left_out(w.cause().kind(), w.is_skipped_error())) {
            findings.add_warning(warning);
        }
        let counts = outline.warning_counts.iter();
        for alike in counts.filter(|alike| !is_left_out(alike.kind, alike.is_skipped_error)) {
            let unlisted = alike.count.saturating_sub(self.most_alike);
            findings.add_unlisted(
                severity(alike.kind, alike.is_skipped_error),
                alike.kind,
                unlisted,
            );
        }
        if let Err(error) = compare_with_manifest(outline, offsets_file) {
            findings.add_error(error);
        }
        findings
    }

    /// The whole samples so far.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The findings that concern the dataset as a whole.
    pub fn finish(&self) -> Vec<Finding> {
        let mut findings = Findings::new(self.most_alike);
        // Each shard's own end has been judged.
        let warnings = self.shards.warnings();
        warnings
            .filter(|warning| warning.cause().kind() != Kind::ZeroTail)
            .for_each(|warning| findings.add_warning(&warning));
        self.shapes.finish(&self.shards, &mut findings);
        self.keys.finish(&mut findings);
        findings.into_list(|cause| cause)
    }
}

fn compare_with_manifest(outline: &Outline, offsets_file: &[u8]) -> Result<()> {
    let found = outline.indexed()?;
    let is_missing =
        outline.warnings.iter().any(|warning| warning.cause().kind() == Kind::NotFound);
    let Some(record) = outline.shard.record().filter(|_| !is_missing) else { return Ok(()) };
    record.check_against(&found.record)?;
    match record.offsets().map(|_| offsets::decode_all(record, offsets_file)).transpose()? {
        Some(listed) if !outline.tally.agrees_with(&listed) => Err(offsets::unfit(record)),
        _ => Ok(()),
    }
}
