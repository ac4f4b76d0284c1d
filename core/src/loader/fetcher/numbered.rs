//! The fetcher for samples that are known by number. It turns each window of numbers into reads, and
//! their results back into the window's order.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::contract::{Fetcher, MOST_READS, Supply};
use super::fetch::{Fetch, Helpers};
use super::fetches::Fetches;
use super::joiner::Joiner;
use super::kept::KeptNumbers;
use super::picker::{Picker, Picking};
use super::ranges::{self, InShard, Wanted};
use super::slots::{Slot, Slots};
use crate::budget::{Account, Allowance, Claim};
use crate::compact::sorted;
use crate::group::Rules;
use crate::loader::assembler::Assembler;
use crate::loader::notes::Notes;
use crate::loader::order::Order;
use crate::loader::picks::{Parsed, Pick, Picks};
use crate::loader::read::{Hint, Read, ReadId};
use crate::loader::skips::SkipRun;
use crate::manifest::Record;
use crate::options::OnError;
use crate::parser::Need;
use crate::plan::{Census, Window};
use crate::{Counters, Error, Kind, Options, Parser, Plan, Result, Shard, ShardList, Warning};

const MOST_WINDOWS: u64 = 64;

pub(in crate::loader) struct NumberedFetcher {
    shards: ShardList,
    census: Arc<Census>,
    helpers: Helpers,
    slots: Slots,
    /// Of the samples in the slots.
    numbers: VecDeque<u64>,
    /// Only if a view has companions.
    joiner: Option<Joiner>,
    fetches: Fetches,
    first_id: ReadId,
    /// The streams that the next window may continue, by [file](Self::file_number).
    streams: HashMap<u64, ReadId, FixedState>,
    /// Shards that lie within these samples are read whole, which needs no offsets.
    stored_run: Range<u64>,
    /// Where the order leaves it open, windows of so many samples portion out the read-ahead.
    window: u64,
    /// How many windows are read at once, after the first batch.
    horizon: usize,
    /// The slots of the batch in the making. Between batches it is empty.
    batch: Range<u64>,
    /// For each shard, whether it has been found to be lost.
    lost_shards: Vec<bool>,
}

impl NumberedFetcher {
    pub fn planned(
        shards: &ShardList,
        (plan, picking): (&Plan, Picking),
        (rules, options): (&Arc<Rules>, &Options),
        first_id: ReadId,
    ) -> Self {
        let (footprint, budget) = (plan.footprint(), rules.budget.size());
        let is_scattered = options.shuffle || plan.is_listed();
        let window = match is_scattered {
            true => footprint.window_samples,
            false => (Allowance::UnshuffledWindow.of(budget) / footprint.sample_bytes).max(1),
        };
        // Shuffled ranges need one window to drain and one to fill. Otherwise the budget decides: a
        // stream keeps only one thread busy, so the others need later shards to work on.
        let horizon = if !is_scattered || footprint.streamed_shards > 0 {
            (budget / (window * footprint.sample_bytes).max(1)).clamp(2, MOST_WINDOWS)
        } else {
            2
        };
        let mut fetcher = Self::requested(shards, plan, rules, first_id);
        let batch_size = plan.mean_batch_size();
        fetcher.helpers.batch_size = batch_size;
        let Census { layers, has_selection, .. } = *fetcher.census;
        if is_scattered || has_selection || layers > 1 {
            fetcher.helpers.kept.most_memory = Allowance::KeptOffsets.of(budget);
        }
        if is_scattered || has_selection {
            fetcher.helpers.picker =
                Picker::new(picking, footprint.sample_bytes, batch_size, layers);
        }
        Self {
            slots: Slots::new(is_scattered, &rules.budget),
            stored_run: plan.stored_run(&plan.own_lane()),
            window,
            horizon: horizon as usize,
            ..fetcher
        }
    }

    pub fn requested(
        shards: &ShardList,
        plan: &Plan,
        rules: &Arc<Rules>,
        first_id: ReadId,
    ) -> Self {
        let layers = plan.census().layers;
        Self {
            joiner: (layers > 1).then(|| Joiner::new(rules.clone(), layers)),
            shards: shards.clone(),
            census: plan.census().clone(),
            helpers: Helpers {
                rules: if layers > 1 { rules.for_parts() } else { rules.clone() },
                kept: KeptNumbers::default(),
                picker: Picker::new(Picking::Never, 1, 1, layers),
                batch_size: 1,
            },
            slots: Slots::new(true, &rules.budget),
            numbers: VecDeque::new(),
            fetches: Fetches::new(first_id),
            first_id,
            streams: HashMap::default(),
            stored_run: 0..0,
            window: 0,
            horizon: MOST_WINDOWS as usize,
            batch: 0..0,
            lost_shards: Vec::new(),
        }
    }

    #[inline]
    fn plan_ahead(&mut self, order: &mut Order, notes: &mut Notes) {
        // Nothing competes with the first batch.
        let windows = if self.batch.start > 0 { self.horizon } else { 1 };
        while self.slots.window_count() < windows {
            let Some(window) = order.next_window(self.window) else {
                let streams = mem::take(&mut self.streams);
                return self.end_streams(streams);
            };
            self.add_window(&window, notes);
        }
    }

    fn add_window(&mut self, window: &Window, notes: &mut Notes) {
        let layers = self.census.layers as usize;
        let first_slot = self.slots.add_window(window.samples.len() * layers);
        self.numbers.extend(&window.samples);
        let wanted = sorted(window.samples.iter().copied().zip((first_slot..).step_by(layers)));
        let largest_gap = ranges::largest_gap(&wanted, window.slack);
        let groups = ranges::by_shard(&self.census, &wanted, window.furthest);
        let (mut earlier, is_alone) = (mem::take(&mut self.streams), groups.len() == 1);
        for group in groups {
            let InShard { shard: number, ref samples, wanted } = group;
            for (layer, shard) in self.layers_to_read(number) {
                let file = self.file_number(number, layer);
                let goes_on = |id: &ReadId| {
                    let next = wanted[0].0 - samples.start;
                    self.fetches.get(*id).is_some_and(|fetch| fetch.furthest <= next)
                };
                let continued = earlier
                    .get(&file)
                    .copied()
                    .filter(goes_on)
                    .inspect(|_| _ = earlier.remove(&file));
                if continued.is_none() && self.reads_by_range(&shard, layer, &group) {
                    // Seek points have checksums of their own.
                    if self.helpers.rules.options.verify_checksums && !is_compressed(&shard) {
                        notes.warnings.push(unverified());
                    }
                    for range in
                        group.ranges(size_of_tar(&shard), is_compressed(&shard), largest_gap)
                    {
                        let id = self.fetches.add(Fetch::new(shard.clone(), file, false));
                        self.want(id, (samples.start, layer), range, false, notes);
                    }
                    continue;
                }
                let is_last =
                    samples.contains(&window.furthest) && (continued.is_none() || is_alone);
                let may_go_on = (is_last || self.census.datasets.len() > 1)
                    && wanted[wanted.len() - 1].0 + 1 < samples.end;
                let id =
                    continued.unwrap_or_else(|| self.fetches.add(Fetch::new(shard, file, true)));
                self.streams.extend(may_go_on.then_some((file, id)));
                self.want(id, (samples.start, layer), wanted, may_go_on, notes);
            }
        }
        self.end_streams(earlier);
    }

    /// The companions that have a wanted field, and last the shard itself, which may be a long stream.
    fn layers_to_read(&self, number: u64) -> Vec<(u64, Arc<Shard>)> {
        let Some(shard) = self.shards.get(number) else { return Vec::new() };
        let is_wanted = |(name, _): (&str, u64)| self.helpers.rules.fields.wants(name.as_bytes());
        let mut layers = Vec::new();
        for (layer, companion) in (1..).zip(shard.record().map_or(&[][..], Record::companions)) {
            if companion.own_fields().any(is_wanted) {
                layers.push((layer, Arc::new(Shard::recorded(companion.clone()))));
            }
        }
        layers.push((0, Arc::new(shard)));
        layers
    }

    /// Tells all shards and companions apart. Without companions it is the shard's number.
    fn file_number(&self, shard: u64, layer: u64) -> u64 {
        shard * self.census.layers + layer
    }

    /// A shard that is wanted whole is otherwise read as a stream, which needs no offsets.
    fn reads_by_range(&self, shard: &Shard, layer: u64, group: &InShard) -> bool {
        let Options { on_error, verify_checksums, .. } = self.helpers.rules.options;
        let Some(record) = shard.record().filter(|record| record.is_seekable()) else {
            return false;
        };
        // Past damage that is skipped, only offsets tell which sample is which.
        let needs_offsets = on_error == OnError::Skip
            // Its ranges are decompressed on several threads.
            || record.compression().is_some()
            || layer > 0
            || record.selection().is_some()
            || self.helpers.picker.wants(shard, group.count(), size_of_tar(shard));
        let is_whole = group.wants_all()
            || (self.stored_run.start <= group.samples.start
                && group.samples.end <= self.stored_run.end);
        // Seek points are checked before their bytes are used, and the whole file's checksum only after.
        !is_whole || (needs_offsets && (!verify_checksums || record.compression().is_some()))
    }

    fn want(
        &mut self,
        id: ReadId,
        (shard_start, layer): (u64, u64),
        wanted: &[Wanted],
        may_go_on: bool,
        notes: &mut Notes,
    ) {
        let Some(fetch) = self.fetches.get_mut(id) else { return };
        for (sample, slot) in wanted {
            fetch.want(sample - shard_start, slot + layer);
            self.slots.set(slot + layer, Slot::Awaiting(id));
        }
        fetch.may_go_on = may_go_on;
        fetch.route(&mut self.slots, notes);
        self.fetches.settle(id);
    }

    fn end_streams(&mut self, streams: HashMap<u64, ReadId, FixedState>) {
        for id in streams.into_values() {
            self.fetches.get_mut(id).into_iter().for_each(|fetch| fetch.may_go_on = false);
            self.fetches.settle(id);
        }
    }

    #[inline]
    fn fill(
        &mut self,
        order: &mut Order,
        assembler: &mut Assembler,
        notes: &mut Notes,
    ) -> Result<Supply> {
        let begun = self.joiner.as_ref().map_or(0, Joiner::taken);
        self.batch.end = self.slots.first() - begun + assembler.missing() * self.census.layers;
        while assembler.missing() > 0 {
            self.plan_ahead(order, notes);
            let Some((slot, memory)) = self.pop(notes) else {
                return self.check_awaited().map(|()| Supply::Starved);
            };
            match (slot, self.numbers.pop_front()) {
                (Slot::Filled(sample, _), Some(number)) => {
                    assembler.add(sample.numbered(number), memory);
                    assembler.skips.end();
                }
                (Slot::Failed(error), _) => return Err(error),
                (hole, _) => {
                    assembler.add_hole(memory, notes);
                    self.count_hole(&hole, &mut assembler.skips, notes)?;
                }
            }
        }
        self.batch.start = self.batch.end;
        self.plan_ahead(order, notes);
        Ok(Supply::Full)
    }

    /// The next sample or hole, with the memory that the caller answers for from now on.
    #[inline]
    fn pop(&mut self, notes: &mut Notes) -> Option<(Slot, u64)> {
        let Some(joiner) = &mut self.joiner else { return self.slots.pop() };
        std::iter::from_fn(|| self.slots.pop()).find_map(|slot| joiner.push(slot, notes))
    }

    #[cold]
    fn count_hole(&mut self, hole: &Slot, skips: &mut SkipRun, notes: &Notes) -> Result<()> {
        match hole {
            Slot::InLostShard(file) if skips.counts_lost_samples => {
                let shard = file / self.census.layers;
                skips.check(self.note_lost_shard(shard as usize), &notes.warnings)?;
            }
            Slot::Lost | Slot::InLostShard(_) if !skips.counts_lost_samples => return Ok(()),
            _ => {}
        }
        skips.add(1, &notes.warnings)
    }

    /// Shuffling scatters a lost shard's holes, so this counts in stored order: the samples of a newly
    /// lost shard and of its lost neighbours.
    fn note_lost_shard(&mut self, shard: usize) -> u64 {
        let lost = &mut self.lost_shards;
        lost.resize(lost.len().max(shard + 1), false);
        if mem::replace(&mut lost[shard], true) {
            return 0;
        }
        let before = lost[..shard].iter().rev().take_while(|is_lost| **is_lost).count();
        let from_here = lost[shard..].iter().take_while(|is_lost| **is_lost).count();
        self.census.samples_in(shard - before..shard + from_here)
    }

    fn check_awaited(&self) -> Result<()> {
        let awaited = self.slots.awaited().and_then(|id| self.fetches.get(id));
        awaited
            .filter(|fetch| !fetch.is_waiting())
            .map_or(Ok(()), |fetch| fetch.ticket.check_not_abandoned())
    }

    /// Whether the next batch waits for a read. Hosts take reads in order, so those before the
    /// awaited one must get through too.
    fn is_urgent(&self, id: ReadId, fetch: &Fetch) -> bool {
        self.slots.awaited().is_some_and(|awaited| id <= awaited)
            && fetch.next_slot().is_some_and(|slot| self.slots.window_of(slot) == 0)
    }

    /// The next pick, if it is of that kind and it is time for it. Its slots then wait for `id`.
    fn take_pick(&mut self, is_quick: bool, id: ReadId) -> Option<(Pick, Claim)> {
        let Helpers { picker, rules, .. } = &mut self.helpers;
        let pick = picker.peek().filter(|pick| picker.is_quick(pick) == is_quick)?;
        let claim = self.slots.claim(pick.slots[0]);
        let has_turn =
            || picker.is_due(pick, self.batch.start) && rules.budget.has_room(claim, pick.size());
        if pick.slots[0] >= self.batch.end && !has_turn() {
            return None;
        }
        let pick = picker.pop()?;
        pick.slots.iter().for_each(|slot| self.slots.set(*slot, Slot::Awaiting(id)));
        Some((pick, claim))
    }

    /// The read of one large or distant sample.
    fn next_pick(&mut self) -> Option<Read> {
        let (pick, claim) = self.take_pick(false, self.fetches.unused_id())?;
        let parser = Box::new(pick.parser(&self.helpers.rules));
        self.issue_pick(pick, parser, claim.account())
    }

    fn issue_pick(&mut self, pick: Pick, parser: Box<Parser>, account: Account) -> Option<Read> {
        let mut fetch = Fetch::picked(pick, self.fetches.unused_id(), parser);
        let read = fetch.ticket.issue(&self.helpers.rules.budget, account);
        self.fetches.add(fetch);
        read
    }

    /// The earliest read that waits, once the blocks before it have gone to the picker if they are to.
    fn prepare_next(&mut self) -> Option<ReadId> {
        loop {
            let id = self.fetches.first_waiting()?;
            let (fetch, earlier) = (self.fetches.get(id)?, self.fetches.iter());
            if earlier.take_while(|(other, _)| *other < id).any(|(_, it)| fetch.can_share_with(it))
            {
                return None;
            }
            self.fetches.get_mut(id)?.prepare(id, &mut self.helpers);
            if self.fetches.settle(id) {
                return Some(id);
            }
        }
    }

    fn issue(&mut self, id: ReadId) -> Option<Read> {
        let has_many_out = self.fetches.out() >= MOST_READS;
        if !self.has_room_for(id) || (has_many_out && !self.awaits_waiting_fetch()) {
            return None;
        }
        let account = self.slots.claim(self.fetches.get(id)?.next_slot()?).account();
        let read = self.fetches.get_mut(id)?.ticket.issue(&self.helpers.rules.budget, account);
        self.fetches.settle(id);
        read
    }

    fn awaits_waiting_fetch(&self) -> bool {
        let Some(awaited) = self.slots.awaited() else { return false };
        let mut earlier = self.fetches.iter().take_while(|(id, _)| *id <= awaited);
        earlier
            .find(|(id, fetch)| self.is_urgent(*id, fetch))
            .is_some_and(|(_, it)| it.is_waiting())
    }

    #[inline]
    fn book(&mut self) {
        let Helpers { kept, picker, .. } = &self.helpers;
        self.slots.book(self.fetches.memory() + kept.memory() + picker.memory());
    }
}

impl Fetcher for NumberedFetcher {
    fn supply(
        &mut self,
        order: &mut Order,
        assembler: &mut Assembler,
        notes: &mut Notes,
    ) -> Result<Supply> {
        let supply = self.fill(order, assembler, notes);
        self.book();
        supply
    }

    fn next_read(&mut self, _: &mut Order) -> Option<Read> {
        let waiting = self.prepare_next();
        // Until a block's offsets have come, none of its samples can be picked.
        let is_first = |id: &ReadId| {
            let slot = self.fetches.get(*id).and_then(Fetch::next_slot);
            slot.is_some_and(|slot| self.slots.window_of(slot) == 0)
        };
        match waiting.filter(is_first) {
            Some(id) => self.issue(id).or_else(|| self.next_pick()),
            None => self.next_pick().or_else(|| self.issue(waiting?)),
        }
    }

    fn awaits_new_read(&self) -> bool {
        let picker = &self.helpers.picker;
        picker
            .peek()
            .is_some_and(|pick| pick.slots[0] == self.slots.first() && !picker.is_quick(pick))
            || self.awaits_waiting_fetch()
    }

    fn collect(&mut self, read: &mut Read, notes: &mut Notes) -> Option<Need> {
        let fetch = self.fetches.get_mut(read.id).filter(|fetch| fetch.ticket.is_for(read))?;
        let need = fetch.collect(read, &mut self.helpers, notes);
        fetch.route(&mut self.slots, notes);
        fetch.go_on(read.id, &self.helpers);
        let stays = self.fetches.settle(read.id);
        self.book();
        need.filter(|_| stays)
    }

    fn has_room_for(&self, id: ReadId) -> bool {
        let Some(fetch) = self.fetches.get(id) else { return false };
        let Some(slot) = fetch.next_slot() else { return false };
        (fetch.ticket.is_prepaid() && !fetch.is_waiting())
            || self.is_urgent(id, fetch)
            || self
                .helpers
                .rules
                .budget
                .has_room(self.slots.claim(slot), fetch.ticket.price().max(1))
    }

    fn unused_id(&self) -> ReadId {
        self.fetches.unused_id()
    }

    fn next_picks(&mut self, most: u64) -> Option<Picks> {
        let (first, claim) = self.take_pick(true, self.fetches.unused_id())?;
        let (id, rules) = (self.fetches.take_id(), self.helpers.rules.clone());
        let (mut lease, mut picks) =
            (rules.budget.lease(claim.account(), first.size()), vec![first]);
        while lease.bytes() < most
            && let Some((pick, _)) = self.take_pick(true, id)
        {
            lease.resize(lease.bytes() + pick.size());
            picks.push(pick);
        }
        Some(Picks { id, rules, picks, parsed: Vec::new(), counters: Counters::default(), lease })
    }

    fn collect_picks(&mut self, picks: Picks, notes: &mut Notes) {
        let Picks { id, picks, parsed, counters, lease, .. } = picks;
        drop(lease);
        // Those of an earlier pass have lower ids.
        if !self.helpers.picker.is_on() || id < self.first_id {
            return;
        }
        notes.counters.add(&counters);
        for (pick, parsed) in picks.into_iter().zip(parsed) {
            match parsed {
                Parsed::Sample(sample) => {
                    pick.slots[1..]
                        .iter()
                        .for_each(|slot| self.slots.fill(*slot, sample.clone(), 0));
                    let memory = sample.memory();
                    self.slots.fill(pick.slots[0], sample, memory);
                }
                Parsed::Otherwise(parser) => {
                    if let Some(mut read) = self.issue_pick(pick, parser, Account::Samples) {
                        self.collect(&mut read, notes);
                    }
                }
            }
        }
        self.book();
    }

    fn next_hint(&mut self) -> Option<Hint> {
        self.helpers.picker.next_hint()
    }
}

fn size_of_tar(shard: &Shard) -> u64 {
    shard.record().and_then(Record::decompressed_size).unwrap_or(0)
}

fn is_compressed(shard: &Shard) -> bool {
    shard.record().and_then(Record::compression).is_some()
}

/// It names no shard, so that it is reported once.
fn unverified() -> Warning {
    Warning::new(Error::new(
        Kind::Unverified,
        "`verify_checksums` cannot check shards that are read by range, as when they are shuffled or shared",
        "Check them with `wds check`",
    ))
}
