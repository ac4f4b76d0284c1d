//! Reading whole shards for their outline instead of their payloads: to index, describe and check them.

mod check;
mod dots;
mod findings;
mod keys;
mod shapes;

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;

pub use crate::compress::SPACING;
pub use crate::group::catalog::Entry;
pub use crate::group::tally::{FieldSizes, Indexed};
pub use crate::tar::Payload;
pub use check::Checker;
pub use findings::{Finding, Severity};

use crate::group::tally::Tally;
use crate::group::{Alike, Span};
use crate::manifest::offsets;
use crate::{Counters, Error, Format, Kind, Options, Parser, Pulled, Result, Shard, Warning};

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
    /// Of the next byte that it wants.
    offset: u64,
    wants_points: bool,
    reading: Reading,
    warnings: Vec<Warning>,
    failure: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Parsing,
    /// The stream is damaged, but a manifest needs the size and the checksum of the whole file.
    Measuring,
    Ended,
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
        Ok(Self {
            shard,
            parser,
            offset: 0,
            wants_points: false,
            reading: Reading::Parsing,
            warnings: Vec::new(),
            failure: None,
        })
    }

    /// A survey that only lists some samples of a shard with offsets, and reads nothing before them.
    /// `part` holds the bytes of the offsets file that [`offsets::place_of`] names, and `points` those
    /// that [`Offsets::place_of_points`](offsets::Offsets::place_of_points) does.
    pub fn excerpt(
        shard: Shard,
        options: &Options,
        samples: Range<u64>,
        (part, points): (&[u8], &[u8]),
    ) -> Result<Self> {
        let record = shard.record().ok_or_else(|| crate::plan::no_counts("an excerpt"))?;
        let offsets = offsets::decode(record, &samples, part)?;
        let (points, wanted) = (offsets.points(record, points)?, samples.clone().collect());
        let span = Span::Samples { first: samples.start, offsets: offsets.plain, wanted };
        let mut parser = Parser::new(shard.clone(), options)?;
        let offset = parser.seek(span, &points).map_or(0, |bytes| bytes.start);
        let (wants_points, warnings, failure) = Default::default();
        Ok(Self {
            shard,
            parser,
            offset,
            wants_points,
            reading: Reading::Parsing,
            warnings,
            failure,
        }
        .listing())
    }

    /// The same survey, which also makes an [`Entry`] of each sample. Its outline has checksums and
    /// offsets only if the shard's manifest has checksums.
    pub fn listing(mut self) -> Self {
        if self.shard.record().is_none_or(|record| record.checksums().is_none()) {
            self.parser.sum_head_only();
            self.parser.tally().is_irregular = true;
        }
        self.parser.tally().catalog = Some(Default::default());
        self
    }

    /// The same survey, which also makes a compressed shard seekable, or warns why it cannot.
    #[cfg(feature = "native")]
    pub fn finding_seek_points(mut self, spacing: u64) -> Self {
        self.parser.find_points(spacing);
        self.wants_points = true;
        self
    }

    /// The same survey, in which the samples other than these count as skipped. They are in order.
    pub fn choosing(mut self, indexes: Vec<u64>) -> Self {
        self.parser.confine_to(Span::Chosen(indexes));
        self
    }

    /// The same [listing](Self::listing), whose entries have the payloads of these fields.
    pub fn keeping(mut self, fields: Vec<Vec<u8>>) -> Self {
        self.parser.tally().catalog.get_or_insert_default().kept = fields;
        self
    }

    /// The oldest entry that has not been taken.
    pub fn next_entry(&mut self) -> Option<Entry> {
        self.parser.tally().catalog.as_mut()?.entries.pop_front()
    }

    /// Whether an entry waits to be taken.
    pub fn has_entry(&mut self) -> bool {
        self.parser.tally().catalog.as_ref().is_some_and(|catalog| !catalog.entries.is_empty())
    }

    /// Where in the file the next chunk must start.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many bytes from [`offset`](Self::offset) on lie in a payload that it has no use for.
    pub fn skippable(&self) -> u64 {
        self.parser.skippable()
    }

    /// Goes on without so many bytes, as far as they are skippable. They must exist. The outline's
    /// checksum is then that of the shard's manifest, or none.
    pub fn skip(&mut self, count: u64) {
        let count = count.min(self.skippable());
        self.parser.skip(count);
        self.offset += count;
    }

    /// The shard's compression, once its first bytes have been parsed.
    pub fn compression(&self) -> Option<Format> {
        self.parser.compression()
    }

    /// The warnings so far, in the order of the shard.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The error that ended the reading, if one has.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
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
        self.offset += chunk.len() as u64;
        if self.reading == Reading::Measuring {
            self.parser.measure(&chunk)
        } else {
            self.parser.push(chunk)
        }
    }

    /// Says that the shard has no more bytes.
    pub fn finish(&mut self) {
        self.reading = Reading::Ended;
        self.parser.finish();
    }

    /// Says that the source failed.
    pub fn fail(&mut self, error: Error) {
        if std::mem::replace(&mut self.reading, Reading::Ended) == Reading::Measuring {
            self.failure = Some(error.in_shard(self.shard.url()));
        } else {
            self.parser.fail(error);
        }
    }

    /// Parses all that was pushed.
    pub fn advance(&mut self) -> Wanted {
        loop {
            match self.parser.pull() {
                Ok(Pulled::Warning(warning)) => self.warnings.push(warning),
                Ok(Pulled::NeedInput) => return Wanted::Bytes,
                Ok(Pulled::Rewind) => {
                    (self.offset, self.reading) = (0, Reading::Parsing);
                    return Wanted::Rewind;
                }
                Ok(_) if self.must_measure_rest() => {
                    self.reading = Reading::Measuring;
                    return Wanted::Bytes;
                }
                outcome => {
                    self.failure = outcome.err().or(self.failure.take());
                    return Wanted::Nothing;
                }
            }
        }
    }

    fn must_measure_rest(&mut self) -> bool {
        self.reading != Reading::Ended
            && self.shard.can_reread()
            && self.parser.tally().catalog.is_none()
            && self.warnings.iter().any(|it| it.cause().kind() == Kind::BadCompression)
    }

    /// Ends the survey.
    pub fn into_outline(self) -> Outline {
        let Self { shard, mut parser, wants_points, mut warnings, failure, .. } = self;
        let points = parser.take_points();
        let counters = parser.counters().clone();
        let (tally, file, compression, warning_counts) = parser.into_tally();
        let folded = dots::folded_samples(&tally);
        warnings.extend(folded.map(|cause| Warning::new(cause.in_shard(shard.url()))));
        let mut record = tally.record(shard.url(), &file, compression);
        record.is_damaged = counters.skipped_errors > 0;
        if file.has_gaps() {
            record = record.trusting(shard.record());
        }
        let indexed =
            tally.with_offsets(record, points.iter().flatten().next().map_or(&[], |it| it));
        if wants_points && compression.is_some() && indexed.offsets.is_none() && tally.samples() > 0
        {
            let irregular = || "it has hard links, damage or several archives".into();
            let why = points.and_then(Result::err).unwrap_or_else(irregular);
            let problem = format!("this shard cannot be made seekable, because {why}");
            let cause =
                Error::new(Kind::NoOffsets, problem, "Write it again with `wds repack --seekable`");
            warnings.push(Warning::new(cause.in_shard(shard.url())));
        }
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
