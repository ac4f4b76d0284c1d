//! Reading by sample. A block of large samples is not held while its window is delivered. The host is
//! told that it will be needed, and each sample is read by itself just before its batch. The operating
//! system's page cache is then the window, and the bytes are still warm when the trainer gets them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::Shard;
use crate::loader::picks::Pick;
use crate::loader::read::Hint;
use crate::plan::SMALLEST_PICKED_SAMPLE;
use crate::source::Location;

/// From this size on, a request of its own costs a sample little even on a distant server.
const SMALLEST_PICKED_ANYWHERE: u64 = 1 << 20;
/// A block that is so many times larger than the mean would take its window past the budget.
const UNEVEN_FACTOR: u64 = 3;
/// So much is picked beyond the next batch. More would only leave the processor's cache again.
const LOOKAHEAD_BYTES: u64 = 4 << 20;
const LARGEST_QUICK: u64 = 4 << 20;
/// A disk reads this much about as quickly as it skips it.
const LARGEST_HINTED_GAP: u64 = 64 << 10;

/// Where the host can read single samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Picking {
    /// Nowhere.
    Never,
    /// Only where holding a block would cost too much memory.
    ToSaveMemory,
    /// Also from files, wherever that is faster.
    FromFiles,
    /// As from files, whatever the addresses look like.
    FromAnywhere,
}

impl Picking {
    /// Whether large samples are read one by one.
    pub fn is_usual(self) -> bool {
        matches!(self, Self::FromFiles | Self::FromAnywhere)
    }
}

pub(super) struct Picker {
    picking: Picking,
    /// The mean over the plan.
    sample_size: u64,
    batch_size: u64,
    /// The slots of each sample.
    layers: u64,
    /// Each pick's first slot, and its place in `picks`.
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    picks: Vec<Option<Pick>>,
    vacant: Vec<usize>,
    hints: VecDeque<Hint>,
}

impl Picker {
    pub fn new(picking: Picking, sample_size: u64, batch_size: u64, layers: u64) -> Self {
        let (turns, picks, vacant, hints) = Default::default();
        Self { picking, sample_size, batch_size, layers, turns, picks, vacant, hints }
    }

    /// Browsers never pick, and this leaves the code for it out of their download.
    #[inline]
    pub fn is_on(&self) -> bool {
        cfg!(not(target_family = "wasm")) && self.picking != Picking::Never
    }

    pub fn is_near(&self, shard: &Shard) -> bool {
        self.picking == Picking::FromAnywhere
            || (self.picking == Picking::FromFiles && matches!(shard.location(), Location::Path(_)))
    }

    /// Whether so many samples of a shard are read one by one. It goes by sizes alone, and not by
    /// the memory that happens to be free.
    #[inline]
    pub fn wants(&self, shard: &Shard, samples: u64, bytes: u64) -> bool {
        if !self.is_on() {
            return false;
        }
        let size = bytes / samples.max(1);
        size >= if self.is_near(shard) { SMALLEST_PICKED_SAMPLE } else { SMALLEST_PICKED_ANYWHERE }
            || (size > UNEVEN_FACTOR * self.sample_size
                && bytes > UNEVEN_FACTOR * SMALLEST_PICKED_ANYWHERE)
    }

    /// Takes over the picks of one block.
    pub fn add(&mut self, picks: Vec<Pick>) {
        let is_close =
            |one: &Pick, next: &Pick| next.bytes.start - one.bytes.end <= LARGEST_HINTED_GAP;
        for run in picks.chunk_by(is_close) {
            if let (first, Some(last)) = (&run[0], run.last())
                && self.is_near(&first.shard)
            {
                let bytes = first.bytes.start..last.bytes.end;
                self.hints.push_back(Hint { shard: first.shard.clone(), bytes });
            }
        }
        for pick in picks {
            let place = self.vacant.pop().unwrap_or_else(|| {
                self.picks.push(None);
                self.picks.len() - 1
            });
            self.turns.push(Reverse((pick.slots[0], place)));
            self.picks[place] = Some(pick);
        }
    }

    /// The pick that is needed first.
    #[inline]
    pub fn peek(&self) -> Option<&Pick> {
        let Reverse((_, place)) = self.is_on().then(|| self.turns.peek())??;
        self.picks[*place].as_ref()
    }

    pub fn pop(&mut self) -> Option<Pick> {
        let Reverse((_, place)) = self.turns.pop()?;
        self.vacant.push(place);
        self.picks[place].take()
    }

    /// Whether a pick is read in one piece, together with others.
    pub fn is_quick(&self, pick: &Pick) -> bool {
        pick.size() <= LARGEST_QUICK && self.is_near(&pick.shard)
    }

    /// Whether it is time for a pick, when the next batch begins at `batch_start`. Distant storage
    /// is read as far ahead as the budget allows.
    pub fn is_due(&self, pick: &Pick, batch_start: u64) -> bool {
        let ahead = (LOOKAHEAD_BYTES / self.sample_size).max(4);
        // Picks fall due in groups, so that each is worth waking a thread for.
        let group = ahead / 4;
        pick.slots[0] / self.layers / group * group
            < batch_start / self.layers + self.batch_size + ahead
            || !self.is_near(&pick.shard)
    }

    pub fn next_hint(&mut self) -> Option<Hint> {
        self.hints.pop_front()
    }

    pub fn memory(&self) -> u64 {
        (self.picks.len() * (size_of::<Pick>() + 24)) as u64
    }
}
