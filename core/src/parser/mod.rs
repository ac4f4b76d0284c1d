//! The parser: one shard's bytes in, its samples out.

mod guard;
mod input;
mod links;
mod relay;
mod stretches;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::compress::SeekPoint;
use crate::error::REPLACE_SHARD;
use crate::group::tally::Tally;
use crate::group::{Alike, Chunk, Grouper, Item, Rules, Span};
use crate::manifest::{Checksummer, Record};
use crate::tar::{Framer, Sink};
use crate::{Counters, Error, Format, Kind, Options, Result, Sample, Shard, Warning};
use guard::Guard;
use input::{Input, Piece};
use relay::{Relay, Stages};

/// What [`Parser::pull`] has for its caller.
#[derive(Debug)]
#[non_exhaustive]
pub enum Pulled {
    /// The next whole sample.
    Sample(Sample),
    /// A warning to pass on. Each kind comes once.
    Warning(Warning),
    /// Push the next chunk, or finish.
    NeedInput,
    /// A hard link points back: push the shard again from its first byte.
    Rewind,
    /// The shard is over.
    End,
}

/// Turns the bytes of one shard, plain or compressed, into samples.
///
/// 1. Call [`pull`](Self::pull).
/// 2. On [`Pulled::NeedInput`], [`push`](Self::push) a chunk of any size, or [`finish`](Self::finish).
/// 3. Repeat until [`Pulled::End`] or an error.
///
/// ```
/// use wds_core::{Options, Parser, Pulled, Shard};
///
/// # let mut builder = tar::Builder::new(Vec::new());
/// # let mut header = tar::Header::new_ustar();
/// # header.set_size(1);
/// # builder.append_data(&mut header, "cat.cls", &b"7"[..]).unwrap();
/// # let bytes = builder.into_inner().unwrap();
/// let mut chunks = bytes.chunks(100);
/// let mut parser = Parser::new(Shard::new("pets.tar"), &Options::default())?;
/// loop {
///     match parser.pull()? {
///         Pulled::Sample(sample) => assert_eq!(sample.get("cls"), Some(&b"7"[..])),
///         Pulled::Warning(warning) => eprintln!("{warning}"),
///         Pulled::NeedInput => match chunks.next() {
///             Some(chunk) => parser.push(chunk.to_vec().into()),
///             None => parser.finish(),
///         },
///         Pulled::Rewind => chunks = bytes.chunks(100),
///         _ => break,
///     }
/// }
/// # Ok::<(), wds_core::Error>(())
/// ```
pub struct Parser {
    rules: Arc<Rules>,
    guard: Option<Box<Guard>>,
    input: Input,
    framer: Framer,
    stages: Stages,
    /// The last step stopped early, and the framer may have more to say without further input.
    was_interrupted: bool,
    ready: std::vec::IntoIter<Sample>,
    failure: Option<Error>,
}

/// What a parser needs in order to go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Input,
    Step,
    Rewind,
    Nothing,
}

impl Parser {
    /// A parser at the start of a shard. Of the options, those on order play no part.
    /// A shard of a view is refused if its file alone does not hold just the view's samples.
    pub fn new(shard: Shard, options: &Options) -> Result<Self> {
        if shard.record().is_some_and(Record::differs_from_file) {
            let problem = "this shard belongs to a view, and its file alone gives other samples";
            return Err(Error::usage(problem, "Read the view with a loader").in_shard(shard.url()));
        }
        Ok(Self::with_rules(Arc::new(shard), Rules::new(options)?))
    }

    pub(crate) fn with_rules(shard: Arc<Shard>, rules: Arc<Rules>) -> Self {
        let record = shard.record().filter(|record| record.size().is_some());
        let guard = record.map(|_| Guard::new(Some(shard.clone()), rules.options.verify_checksums));
        let stages = Stages {
            can_rewind: shard.can_reread(),
            grouper: Grouper::new(shard, rules.clone()),
            links: None,
            wants_rewind: false,
            is_grouping_data: false,
        };
        Self {
            guard,
            input: Input::new(),
            framer: Framer::new(&rules.options),
            rules,
            stages,
            was_interrupted: false,
            ready: Vec::new().into_iter(),
            failure: None,
        }
    }

    pub(crate) fn confine_to(&mut self, span: Span) {
        if let Some(bytes) = span.bytes() {
            self.guard.iter_mut().for_each(|guard| guard.confine_to(&bytes));
            self.input = Input::plain();
            self.framer.start_at(bytes.start);
            self.forbid_rewind();
        }
        self.stages.grouper.confine_to(span);
    }

    /// The same for samples of a seekable shard. `points` are in order, and cover them if it is compressed.
    /// Returns the bytes to push.
    pub(crate) fn seek(&mut self, span: Span, points: &[SeekPoint]) -> Option<Range<u64>> {
        let (plain, shard) = (span.bytes(), self.stages.grouper.report.shard.clone());
        self.confine_to(span);
        let (Some(plain), Some(format)) = (&plain, shard.record().and_then(Record::compression))
        else {
            return plain;
        };
        let points = &points[..points.partition_point(|point| point.plain < plain.end)];
        let first = points.partition_point(|point| point.plain <= plain.start).checked_sub(1)?;
        let stored = points[first].stored.start..points.last()?.stored.end;
        self.guard.iter_mut().for_each(|guard| guard.confine_to_points(&stored, &points[first..]));
        self.input = Input::at_point(format, &points[first], plain);
        Some(stored)
    }

    /// The bytes of tar that it parses, if it is confined to a range.
    pub(crate) fn range_length(&self) -> Option<u64> {
        self.stages.grouper.range().map(|bytes| bytes.end - bytes.start)
    }

    #[cfg(feature = "native")]
    pub(crate) fn find_points(&mut self, spacing: u64) {
        self.input.spacing = Some(spacing);
    }

    /// The seek points that it has found, or why there can be none.
    pub(crate) fn take_points(&mut self) -> Option<Result<Vec<SeekPoint>, String>> {
        #[cfg(feature = "native")]
        return self.input.take_points();
        #[cfg(not(feature = "native"))]
        None
    }

    /// A parser that keeps no payload and tallies the samples instead.
    pub(crate) fn tallying(
        url: &str,
        options: &Options,
        tally: Tally,
        most_alike: u64,
    ) -> Result<Self> {
        let mut parser = Self::new(Shard::new(url), options)?;
        parser.guard = Some(Guard::new(None, true));
        parser.stages.grouper.tally = Some(Box::new(tally));
        parser.stages.grouper.report.most_alike = most_alike;
        Ok(parser)
    }

    pub(crate) fn tally(&mut self) -> &mut Tally {
        self.stages.grouper.tally.get_or_insert_default()
    }

    pub(crate) fn sum_head_only(&mut self) {
        self.guard.iter_mut().for_each(|guard| guard.file.skips_body = true);
    }

    pub(crate) fn compression(&self) -> Option<Format> {
        self.input.compression()
    }

    /// How many of the bytes that come next the host may leave out.
    pub(crate) fn skippable(&self) -> u64 {
        let is_waiting = self.need() == Need::Input && self.compression().is_none();
        if is_waiting { self.framer.skippable() } else { 0 }
    }

    pub(crate) fn skip(&mut self, count: u64) {
        self.framer.skip(count);
        self.guard.iter_mut().for_each(|guard| guard.skip(count));
    }

    pub(crate) fn into_tally(self) -> (Tally, Checksummer, Option<Format>, Vec<Alike>) {
        let grouper = self.stages.grouper;
        let mut tally = grouper.tally.map(|tally| *tally).unwrap_or_default();
        // A link's target may lie outside any given range.
        tally.is_irregular |= self.stages.links.is_some();
        let file = self.guard.map(|guard| guard.file).unwrap_or_default();
        (tally, file, self.input.compression(), grouper.report.warned)
    }

    /// Gives the size of the whole shard, if the host knows it, before the first chunk.
    pub fn set_shard_size(&mut self, size: u64) {
        if let Some(Err(error)) = self.guard.as_ref().map(|guard| guard.check_size(size)) {
            self.fail(error);
        }
    }

    /// Says that the source cannot be read twice, which makes a hard link an error.
    pub fn forbid_rewind(&mut self) {
        self.stages.can_rewind = false;
    }

    /// Adds the next chunk. Samples may share its memory.
    pub fn push(&mut self, chunk: Bytes) {
        self.stages.grouper.report.counters.bytes_read += chunk.len() as u64;
        match &mut self.guard {
            Some(guard) => guard.push(chunk, &mut self.input),
            None => self.input.push(chunk),
        }
    }

    /// Counts a chunk toward the file's size and checksum alone.
    pub(crate) fn measure(&mut self, chunk: &[u8]) {
        self.guard.iter_mut().for_each(|guard| guard.file.push(chunk));
    }

    /// Says that the shard has no more bytes.
    pub fn finish(&mut self) {
        self.end_input(Ok(()));
    }

    /// Says that the source failed. The whole samples before that place still come first.
    pub fn fail(&mut self, error: Error) {
        self.end_input(Err(error));
    }

    fn end_input(&mut self, outcome: Result<()>) {
        match &mut self.guard {
            Some(guard) => guard.end(outcome, &mut self.input),
            None => self.input.end(outcome),
        }
    }

    /// Parses as far as it takes to have something to say. An error repeats if asked again.
    pub fn pull(&mut self) -> Result<Pulled> {
        loop {
            if let Some(sample) = self.ready.next() {
                return Ok(Pulled::Sample(sample));
            }
            match self.pop() {
                Some(Item::Samples(samples)) => self.ready = samples.into_iter(),
                Some(Item::Warning(warning)) => return Ok(Pulled::Warning(warning)),
                Some(Item::Failed(error)) => self.failure = Some(error),
                Some(Item::End { .. }) => {}
                None => match self.need() {
                    Need::Input => return Ok(Pulled::NeedInput),
                    Need::Step => self.step(),
                    Need::Rewind => {
                        self.rewind();
                        return Ok(Pulled::Rewind);
                    }
                    Need::Nothing => return self.failure.clone().map_or(Ok(Pulled::End), Err),
                },
            }
        }
    }

    /// What has been read and skipped so far.
    pub fn counters(&self) -> &Counters {
        &self.stages.grouper.report.counters
    }

    pub(crate) fn take_counters(&mut self) -> Counters {
        mem::take(&mut self.stages.grouper.report.counters)
    }

    pub(crate) fn pop(&mut self) -> Option<Item> {
        self.stages.grouper.report.pop()
    }

    pub(crate) fn take_only_sample(&mut self) -> Option<Sample> {
        self.stages.grouper.report.take_only_sample()
    }

    pub(crate) fn need(&self) -> Need {
        if self.stages.grouper.report.is_over() {
            Need::Nothing
        } else if self.stages.wants_rewind {
            Need::Rewind
        } else if self.was_interrupted || self.input.is_ready() {
            Need::Step
        } else {
            Need::Input
        }
    }

    pub(crate) fn rewind(&mut self) {
        self.guard.iter_mut().for_each(|guard| guard.restart());
        self.input = Input::new();
        self.framer = Framer::new(&self.rules.options);
        self.stages.wants_rewind = false;
        self.was_interrupted = false;
    }

    /// Does a bounded amount of work, however far the input expands.
    pub(crate) fn step(&mut self) {
        let options = &self.rules.options;
        let piece =
            if self.was_interrupted { Piece::Bytes(Chunk::NONE) } else { self.input.next(options) };
        let mut relay =
            Relay { stages: &mut self.stages, options, chunk: Chunk::NONE, produced: 0 };
        let ended = match piece {
            Piece::Starved => None,
            Piece::Bytes(chunk) => {
                relay.chunk = chunk;
                let used = self.framer.push(chunk.bytes, &mut relay);
                self.was_interrupted = relay.is_full() && used == chunk.bytes.len();
                // Ending a range at once spares its last sample a copy out of the chunk.
                let is_finished = relay
                    .stages
                    .grouper
                    .range()
                    .is_some_and(|range| range.end == self.framer.offset())
                    && self.framer.finish(&mut relay);
                relay.stages.grouper.leave_chunk(chunk);
                self.input.consume(used);
                is_finished.then_some(None)
            }
            Piece::End(warning) => {
                let is_finished = self.framer.finish(&mut relay);
                if let Some(warning) = warning.filter(|_| is_finished) {
                    relay.warning(self.framer.locate(warning));
                }
                relay.stages.grouper.leave_chunk(Chunk::NONE);
                is_finished.then_some(None)
            }
            Piece::Failed(error) => Some(Some(self.framer.locate(error))),
        };
        if let Some(failure) = ended {
            self.end_pass(failure);
        }
    }

    fn end_pass(&mut self, failure: Option<Error>) {
        let stages = &mut self.stages;
        if let Some(links) = stages.links.as_mut().filter(|links| links.is_surveying()) {
            // The next pass meets any damage again, after the samples that come before it.
            if failure.as_ref().is_none_or(|error| error.kind().is_skippable()) {
                links.end_survey(stages.grouper.largest_payload());
                stages.wants_rewind = true;
                return;
            }
        }
        let changed =
            || Error::new(Kind::Changed, "the shard changed while it was read", REPLACE_SHARD);
        if let Some(error) = failure.or_else(|| (!stages.is_delivering()).then(changed)) {
            stages.grouper.damage(error, Chunk::NONE);
        }
        stages.grouper.end();
    }

    pub(crate) fn open_sample_size(&self) -> u64 {
        self.stages.grouper.open_sample_size()
    }

    /// What the parser itself holds, beyond what it has handed over.
    pub(crate) fn memory(&self) -> u64 {
        let links = self.stages.links.as_ref().map_or(0, |links| links.memory());
        (self.input.memory() + self.framer.memory() + self.stages.grouper.memory() + links) as u64
    }
}
