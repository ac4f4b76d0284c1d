//! Joins the parts of samples once a sort has made them neighbours.

use super::{NewField, Scratch};
use crate::tar::END_MARKER;
use crate::{Counters, Options, Parser, Pulled, Result, Sample, Shard, Warning};

/// Puts the parts through the parser as if they had always been neighbours, so that `fields`,
/// `on_missing` and `on_duplicate` apply to the joined samples just as they do in reading.
pub struct Regrouper {
    parser: Parser,
    scratch: Scratch,
    warnings: Vec<Warning>,
}

impl Regrouper {
    /// A regrouper under the reading rules of these options.
    pub fn new(options: &Options) -> Result<Self> {
        let parser = Parser::new(Shard::new("after regrouping"), options)?;
        Ok(Self { parser, scratch: Scratch::default(), warnings: Vec::new() })
    }

    /// Adds the next part.
    pub fn push(&mut self, key: &[u8], fields: &[NewField]) {
        let mut archive = Vec::new();
        let _ = self.scratch.encode((key, 0), fields, &mut |piece| {
            archive.extend_from_slice(piece);
            Ok(())
        });
        self.parser.push(archive.into());
    }

    /// Says that there are no more parts.
    pub fn finish(&mut self) {
        self.parser.push(END_MARKER.into());
        self.parser.finish();
    }

    /// The next sample that is known to be whole.
    pub fn next_sample(&mut self) -> Result<Option<Sample>> {
        loop {
            match self.parser.pull().map_err(|error| error.without_offset())? {
                Pulled::Sample(sample) => return Ok(Some(sample)),
                Pulled::Warning(warning) => {
                    self.warnings.push(Warning::new(warning.cause().clone().without_offset()));
                }
                _ => return Ok(None),
            }
        }
    }

    /// A warning to pass on.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.warnings.pop()
    }

    /// What was skipped.
    pub fn counters(&self) -> &Counters {
        self.parser.counters()
    }
}
