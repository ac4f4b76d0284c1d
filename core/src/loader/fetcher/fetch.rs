//! The reads for certain samples of a shard, and the way from their results to their slots.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::kept::KeptNumbers;
use super::locator::{Locator, Step};
use super::picker::Picker;
use super::ranges::{LARGEST_GAP, LARGEST_LOCAL_GAP};
use super::slots::{Slot, Slots};
use super::ticket::Ticket;
use crate::compress::{SPACING, SeekPoint};
use crate::group::{Item, Rules, Span};
use crate::loader::notes::Notes;
use crate::loader::picks::Pick;
use crate::loader::read::{Lookup, Read, ReadId, Task};
use crate::loader::warnings::is_unopened;
use crate::manifest::Record;
use crate::parser::Need;
use crate::source::Location;
use crate::{Error, Parser, Result, Sample, Shard};

/// What the fetches of one pass share.
pub(super) struct Helpers {
    pub rules: Arc<Rules>,
    pub kept: KeptNumbers,
    pub picker: Picker,
    pub batch_size: u64,
}

/// Its reads come one after another, under one id: first those of its [`Locator`], and then one for
/// the samples. Where a selection leaves long gaps, each run between them gets its own.
pub(super) struct Fetch {
    locator: Locator,
    runs: Option<Runs>,
    /// The next window may want more of this stream.
    pub may_go_on: bool,
    /// Index and slot, by index. A view counts only its own samples here.
    wanted: VecDeque<(u64, u64)>,
    /// The highest index that was ever wanted.
    pub furthest: u64,
    has_started: bool,
    is_unopened: bool,
    has_met_sample: bool,
    pub ticket: Ticket,
    incoming: std::vec::IntoIter<Sample>,
    /// The memory of those, which a stream holds until a later window wants them.
    surplus: u64,
    /// The last sample that came, and its memory until that is counted in a slot.
    current: Option<(Sample, u64)>,
    /// The number of samples met, or why the read failed.
    end: Option<Result<u64>>,
}

/// The samples that a selection or a range of a compressed shard spans.
struct Runs {
    first: u64,
    offsets: Vec<u64>,
    points: Vec<SeekPoint>,
    /// The indexes in the shard of the run that is being read.
    current: Range<u64>,
}

impl Runs {
    /// The run has ended after so many of the shard's samples. If damage has cut it short, the rest gets
    /// another from the next seek point on, so that what is lost does not depend on where reads end.
    fn end_at(&mut self, met: u64) {
        let Range { start, end } = self.current;
        if self.points.is_empty() || met >= end {
            return;
        }
        let begin = self.offsets[(start - self.first) as usize];
        let next_point =
            self.points.iter().find(|point| point.plain > begin).map_or(u64::MAX, |it| it.plain);
        let past_point = self.first + self.offsets.partition_point(|it| *it < next_point) as u64;
        self.current.end = if met > start { met } else { past_point.min(end) };
    }
}

impl Fetch {
    pub fn new(shard: Arc<Shard>, file_number: u64, is_stream: bool) -> Self {
        Self {
            locator: Locator::new(shard, file_number, is_stream),
            runs: None,
            may_go_on: false,
            wanted: VecDeque::new(),
            furthest: 0,
            has_started: false,
            is_unopened: false,
            has_met_sample: false,
            ticket: Ticket::default(),
            incoming: Vec::new().into_iter(),
            surplus: 0,
            current: None,
            end: None,
        }
    }

    /// The fetch of a single sample, with its read ready to be issued.
    pub fn picked(pick: Pick, id: ReadId, parser: Box<Parser>) -> Self {
        let Pick { shard, file_number, index, bytes, slots, .. } = pick;
        let mut fetch = Self { has_started: true, ..Self::new(shard.clone(), file_number, false) };
        slots.into_iter().for_each(|slot| fetch.want(index, slot));
        fetch.ticket.offer(id, shard, Some(bytes), Task::Parse(parser));
        fetch
    }

    pub fn want(&mut self, index: u64, slot: u64) {
        self.wanted.push_back((index, slot));
        self.furthest = index;
    }

    pub fn next_slot(&self) -> Option<u64> {
        self.wanted.front().map(|(_, slot)| *slot)
    }

    pub fn is_waiting(&self) -> bool {
        !self.has_started || self.ticket.is_waiting()
    }

    /// Whether it had better not start yet, because an earlier fetch is reading a file that it needs too.
    pub fn can_share_with(&self, earlier: &Self) -> bool {
        !self.has_started
            && !self.locator.is_stream
            && self.locator.file_number == earlier.locator.file_number
            && earlier.locator.is_fetching_for_all()
    }

    pub fn is_done(&self) -> bool {
        self.wanted.is_empty() && !self.may_go_on
    }

    /// Makes its first read, unless it has done so before.
    pub fn prepare(&mut self, id: ReadId, helpers: &mut Helpers) {
        if !mem::replace(&mut self.has_started, true) {
            let first = self.wanted.front().map_or(0, |(index, _)| *index);
            let step = self.locator.start(first..self.furthest + 1, &helpers.kept);
            self.take(id, step, helpers);
        }
    }

    fn take(&mut self, id: ReadId, step: Step, helpers: &mut Helpers) {
        match step {
            Step::Look(file, bytes, file_size) => {
                let length = (bytes.end - bytes.start) as usize;
                let lookup = Lookup { bytes: Vec::new(), length, file_size, outcome: None };
                self.ticket.offer(id, file, Some(bytes), Task::Look(lookup));
            }
            Step::Stream(span) => self.offer_parser(id, span, None, &helpers.rules),
            Step::Range(first, offsets, None) if self.is_picked(&offsets, &helpers.picker) => {
                helpers.picker.add(self.take_picks(first, &offsets));
            }
            Step::Range(first, offsets, None) if self.locator.has_selection() => {
                self.runs =
                    Some(Runs { first, offsets, points: Vec::new(), current: first..first });
                self.offer_run(id, &helpers.rules);
            }
            Step::Compressed(first, offsets, points) => {
                self.runs = Some(Runs { first, offsets, points, current: first..first });
                self.offer_run(id, &helpers.rules);
            }
            Step::Range(first, offsets, fault) => {
                let span = Span::Samples { first, offsets, wanted: self.indexes().collect() };
                self.offer_parser(id, span, fault, &helpers.rules);
            }
            Step::Failed(error) => self.end = Some(Err(error)),
        }
    }

    /// The wanted samples' indexes in the shard, each once.
    fn indexes(&self) -> impl Iterator<Item = u64> {
        let mut last = None;
        let indexes = self.wanted.iter().map(|(index, _)| self.locator.index_in_shard(*index));
        indexes.filter(move |index| last.replace(*index) != Some(*index))
    }

    fn is_picked(&self, offsets: &[u64], picker: &Picker) -> bool {
        /// Where fewer than one in so many are selected, most runs would be single samples.
        const SPARSE: usize = 3;
        let (shard, spanned) = (&self.locator.shard, offsets.len() - 1);
        let is_sparse = self.locator.has_selection() && spanned > SPARSE * self.wanted.len();
        picker.wants(shard, spanned as u64, offsets[spanned] - offsets[0])
            || (is_sparse && picker.is_on() && picker.is_near(shard))
    }

    /// Leaves its samples to the picker, and is done.
    fn take_picks(&mut self, first: u64, offsets: &[u64]) -> Vec<Pick> {
        let pick = |copies: &[(u64, u64)]| {
            let index = self.locator.index_in_shard(copies[0].0);
            let place = (index - first) as usize;
            Pick {
                shard: self.locator.shard.clone(),
                file_number: self.locator.file_number,
                index,
                // The first sample brings the shard's head along, as any range from there does.
                bytes: if index == 0 { 0 } else { offsets[place] }..offsets[place + 1],
                start: offsets[place],
                slots: copies.iter().map(|(_, slot)| *slot).collect(),
            }
        };
        let wanted = Vec::from(mem::take(&mut self.wanted));
        wanted.chunk_by(|one, next| one.0 == next.0).map(pick).collect()
    }

    /// Asks for the next run, if the last one is over.
    pub fn go_on(&mut self, id: ReadId, helpers: &Helpers) {
        if self.runs.is_some() && matches!(self.end, Some(Ok(_))) {
            (self.end, self.current) = (None, None);
            self.offer_run(id, &helpers.rules);
        }
    }

    fn offer_run(&mut self, id: ReadId, rules: &Arc<Rules>) {
        let Some(mut runs) = self.runs.take() else { return };
        let is_local = matches!(self.locator.shard.location(), Location::Path(_));
        let largest_gap = match (runs.points.is_empty(), is_local) {
            (false, _) => SPACING,
            (_, true) => LARGEST_LOCAL_GAP,
            (_, false) => LARGEST_GAP,
        };
        let (place, mut wanted) = (|index: u64| (index - runs.first) as usize, Vec::new());
        for index in self.indexes() {
            let gap = |last: &u64| runs.offsets[place(index)] - runs.offsets[place(last + 1)];
            if wanted.last().is_some_and(|last| gap(last) > largest_gap) {
                break;
            }
            wanted.push(index);
        }
        let Some((&first, &last)) = wanted.first().zip(wanted.last()) else { return };
        let offsets = runs.offsets[place(first)..=place(last + 1)].to_vec();
        runs.current = first..last + 1;
        self.runs = Some(runs);
        self.offer_parser(id, Span::Samples { first, offsets, wanted }, None, rules);
    }

    fn offer_parser(&mut self, id: ReadId, span: Span, fault: Option<Error>, rules: &Arc<Rules>) {
        let shard = self.locator.shard.clone();
        let mut parser = Parser::with_rules(shard.clone(), rules.clone());
        let bytes = parser.seek(span, self.runs.as_ref().map_or(&[], |runs| &runs.points));
        fault.into_iter().for_each(|fault| parser.fail(fault));
        self.ticket.offer(id, shard, bytes, Task::Parse(Box::new(parser)));
    }

    pub fn collect(
        &mut self,
        read: &mut Read,
        helpers: &mut Helpers,
        notes: &mut Notes,
    ) -> Option<Need> {
        match &mut read.task {
            Task::Look(Lookup { outcome: None, .. }) => return Some(Need::Input),
            Task::Look(lookup) => {
                notes.counters.bytes_read += lookup.bytes.len() as u64;
                let step = self.locator.answer(lookup, &mut helpers.kept, notes);
                self.take(read.id, step, helpers);
                read.task = Task::Over;
                return None;
            }
            _ => {}
        }
        // Holes are counted as they are delivered, since a read also passes samples of other readers.
        let holes = notes.counters.skipped_samples;
        let need = self.ticket.collect(read, &mut notes.counters, helpers.batch_size);
        helpers
            .rules
            .budget
            .expect_batch(self.ticket.sample_memory().saturating_mul(helpers.batch_size));
        notes.counters.skipped_samples = holes;
        need
    }

    /// Fills the slots whose samples have come, or are known not to come.
    pub fn route(&mut self, slots: &mut Slots, notes: &mut Notes) {
        let count = self.locator.shard.record().map_or(0, Record::stored_samples);
        let is_stream = self.locator.is_stream;
        let last_of_stream = self.locator.last_index().filter(|_| is_stream);
        while let Some(&(counted, number)) = self.wanted.front() {
            let index = self.locator.index_in_shard(counted);
            // A shard's last sample waits for its end, where a wrong count or checksum shows.
            let is_withheld = last_of_stream == Some(index) && !matches!(self.end, Some(Ok(_)));
            let hole = match (&mut self.current, &self.end) {
                (Some((sample, memory)), _) if sample.index_in_shard() == index && !is_withheld => {
                    // A stream's next window, or a repeat, may want the sample again.
                    let again = self.wanted.get(1).map_or(is_stream, |next| next.0 == counted);
                    let kept = again.then(|| (sample.clone(), mem::take(memory)));
                    if let Some((sample, memory)) = kept.or_else(|| self.current.take()) {
                        slots.fill(number, sample, memory);
                    }
                    None
                }
                (Some((sample, _)), _) if sample.index_in_shard() > index => Some(Slot::Skipped),
                (_, Some(Ok(_)))
                    if self.runs.as_ref().is_some_and(|runs| index >= runs.current.end) =>
                {
                    break;
                }
                (_, Some(Ok(_))) if self.is_unopened && !self.has_met_sample => {
                    Some(Slot::InLostShard(self.locator.file_number))
                }
                (_, Some(Ok(met))) => Some(if index < *met { Slot::Skipped } else { Slot::Lost }),
                (_, Some(Err(error))) => Some(Slot::Failed(error.clone())),
                (_, None) => {
                    if self.advance(count, slots, notes) {
                        continue;
                    }
                    break;
                }
            };
            hole.into_iter().for_each(|hole| slots.set(number, hole));
            self.wanted.pop_front();
        }
        let current = self.current.as_ref().map_or(0, |(_, memory)| *memory);
        self.ticket.hold(self.surplus + current);
    }

    /// Returns whether there was anything more.
    #[inline]
    fn advance(&mut self, count: u64, slots: &Slots, notes: &mut Notes) -> bool {
        if let Some(sample) = self.incoming.next() {
            let memory = sample.memory();
            self.surplus -= memory;
            if sample.index_in_shard() < count {
                (self.current, self.has_met_sample) = (Some((sample, memory)), true);
            }
            return true;
        }
        match self.ticket.pop() {
            Some(Item::Samples(samples)) => {
                self.surplus = samples.iter().map(Sample::memory).sum();
                slots.touch(self.wanted.iter().take(samples.len()).map(|(_, slot)| *slot));
                self.incoming = samples.into_iter();
            }
            Some(Item::Warning(warning)) => {
                self.is_unopened |= is_unopened(&warning);
                notes.warnings.push(warning);
            }
            Some(Item::Failed(error)) => self.end = Some(Err(error)),
            Some(Item::End { samples }) => {
                self.runs
                    .iter_mut()
                    .filter(|_| !self.is_unopened)
                    .for_each(|runs| runs.end_at(samples));
                self.end = Some(Ok(samples));
            }
            None => return false,
        }
        true
    }
}
