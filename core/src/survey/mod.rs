//! Reading whole shards for their outline instead of their payloads: to index, describe and check them.

mod check;
mod keys;
mod shapes;
mod tally;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use check::{Checker, Finding, Severity};
pub(crate) use tally::Tally;
pub use tally::{FieldSizes, Indexed};

use crate::group::Alike;
use crate::{Counters, Error, Options, Parser, Pulled, Result, Shard, Warning};

/// What a [`Survey`] needs from its host next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Push the next chunk, or say that the source has ended or failed.
    Bytes,
    /// A hard link points back: push the shard again from its first byte.
    Rewind,
    /// Nothing: take the outline.
    Nothing,
}

/// Reads one shard without keeping a payload. Meet what [`advance`](Self::advance) wants until that
/// is nothing, and then take [`into_outline`](Self::into_outline).
pub struct Survey {
    shard: Shard,
    parser: Parser,
    warnings: Vec<Warning>,
    failure: Option<Error>,
}

/// What a [`Survey`] found.
pub struct Outline {
    shard: Shard,
    indexed: Indexed,
    tally: Tally,
    counters: Counters,
    warnings: Vec<Warning>,
    warning_counts: Vec<Alike>,
    failure: Option<Error>,
}

impl Survey {
    /// A survey under the reading rules of these options. It is not compared with the shard's manifest.
    pub fn new(shard: Shard, options: &Options) -> Result<Self> {
        Self::with_tally(shard, options, Tally::default(), 1)
    }

    fn with_tally(shard: Shard, options: &Options, tally: Tally, most_alike: u64) -> Result<Self> {
        let options = Options { members: false, ..options.clone() };
        let parser = Parser::tallying(shard.url(), &options, tally, most_alike)?;
        Ok(Self { shard, parser, warnings: Vec::new(), failure: None })
    }

    /// The shard to read.
    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    /// Says that the source cannot be read twice, which makes a hard link an error.
    pub fn forbid_rewind(&mut self) {
        self.parser.forbid_rewind();
    }

    /// Adds the next chunk.
    pub fn push(&mut self, chunk: Bytes) {
        self.parser.push(chunk);
    }

    /// Says that the shard has no more bytes.
    pub fn finish(&mut self) {
        self.parser.finish();
    }

    /// Says that the source failed.
    pub fn fail(&mut self, error: Error) {
        self.parser.fail(error);
    }

    /// Parses all that was pushed.
    pub fn advance(&mut self) -> Wanted {
        loop {
            match self.parser.pull() {
                Ok(Pulled::Warning(warning)) => self.warnings.push(warning),
                Ok(Pulled::NeedInput) => return Wanted::Bytes,
                Ok(Pulled::Rewind) => return Wanted::Rewind,
                outcome => {
                    self.failure = outcome.err();
                    return Wanted::Nothing;
                }
            }
        }
    }

    /// Ends the survey.
    pub fn into_outline(self) -> Outline {
        let Self { shard, parser, warnings, failure } = self;
        let counters = parser.counters().clone();
        let (tally, file, compression, warning_counts) = parser.into_tally();
        let mut indexed = tally.index(shard.url(), &file, compression);
        indexed.record.is_damaged = counters.skipped_errors > 0;
        Outline { shard, indexed, tally, counters, warnings, warning_counts, failure }
    }
}

impl Outline {
    /// The shard that was read.
    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    /// The shard's record and offsets, or the error that ended the reading.
    pub fn indexed(&self) -> Result<&Indexed> {
        self.failure.clone().map_or(Ok(&self.indexed), Err)
    }

    /// The sizes of each field's payloads.
    pub fn fields(&self) -> BTreeMap<String, FieldSizes> {
        self.tally.fields()
    }

    /// What was skipped.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The warnings, in the order of the shard.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
