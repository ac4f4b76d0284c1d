//! The places of the samples that are to be delivered next, which reads fill in any order.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::budget::{Account, Budget, Claim, Lease};
use crate::loader::read::ReadId;
use crate::{Error, Sample};

#[derive(Clone)]
pub(super) enum Slot {
    Awaiting(ReadId),
    /// With the memory that leaves the window together with the sample.
    Filled(Sample, u64),
    /// The reading rules left the sample out.
    Skipped,
    /// The sample lay in damage or in a missing shard, and errors are skipped.
    Lost,
    /// The same, where nothing of the file with this number could be read.
    InLostShard(u64),
    Failed(Error),
    /// It stands for a companion that the sample lacks, or whose fields nobody wants.
    Unused,
}

pub(super) struct Slots {
    slots: VecDeque<Slot>,
    /// The number of the first.
    first: u64,
    /// Each window's end, and what its samples keep alive.
    windows: VecDeque<(u64, u64)>,
    is_shuffled: bool,
    /// Of all windows.
    memory: u64,
    /// For the windows that are needed now, and for those that are read ahead.
    leases: [Lease; 2],
}

impl Slots {
    pub fn new(is_shuffled: bool, budget: &Arc<Budget>) -> Self {
        Self {
            slots: VecDeque::new(),
            first: 0,
            windows: VecDeque::new(),
            is_shuffled,
            memory: 0,
            leases: [budget.lease(Account::Samples, 0), budget.lease(Account::ReadAhead, 0)],
        }
    }

    /// Returns the number of the window's first slot.
    pub fn add_window(&mut self, length: usize) -> u64 {
        let start = self.first + self.slots.len() as u64;
        self.slots.resize(self.slots.len() + length, Slot::Unused);
        self.windows.push_back((start + length as u64, 0));
        start
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    pub fn window_count(&self) -> usize {
        self.windows.len()
    }

    /// Counts from the window that is being delivered.
    #[inline]
    pub fn window_of(&self, number: u64) -> usize {
        self.windows.partition_point(|(end, _)| *end <= number)
    }

    /// Shuffling needs one window to drain and one to fill. Any others are only read ahead.
    fn needed_windows(&self) -> usize {
        if self.is_shuffled { 2 } else { 0 }
    }

    /// How a read for this slot ranks in the budget.
    pub fn claim(&self, slot: u64) -> Claim {
        match self.window_of(slot) {
            window if window < self.needed_windows() => Claim::Window,
            0 | 1 => Claim::NextRead,
            _ => Claim::LaterRead,
        }
    }

    #[inline]
    pub fn set(&mut self, number: u64, slot: Slot) {
        self.slots[(number - self.first) as usize] = slot;
    }

    /// Loads slots into the processor's cache. In so tight a loop the waits overlap, whereas filling
    /// shuffled slots would wait for each in turn.
    pub fn touch(&self, numbers: impl Iterator<Item = u64>) {
        let is_lost = |number| matches!(self.slots[(number - self.first) as usize], Slot::Lost);
        std::hint::black_box(numbers.filter(|number| is_lost(*number)).count());
    }

    /// `memory` is what the sample adds to those that are held already.
    #[inline]
    pub fn fill(&mut self, number: u64, sample: Sample, memory: u64) {
        // Shuffled samples that share a read buffer free it only with the last of them.
        let own = if self.is_shuffled && sample.has_neighbours() { 0 } else { memory };
        self.set(number, Slot::Filled(sample, own));
        let window = self.window_of(number);
        self.windows[window].1 += memory;
        self.memory += memory;
    }

    /// The read that the next slot waits for.
    #[inline]
    pub fn awaited(&self) -> Option<ReadId> {
        match self.slots.front() {
            Some(Slot::Awaiting(id)) => Some(*id),
            _ => None,
        }
    }

    /// The next slot, with the memory that the caller answers for from now on.
    #[inline]
    pub fn pop(&mut self) -> Option<(Slot, u64)> {
        let slot = self.slots.pop_front_if(|slot| !matches!(slot, Slot::Awaiting(_)))?;
        self.first += 1;
        let (end, held) = self.windows.front_mut()?;
        let released = match &slot {
            _ if *end == self.first => *held,
            Slot::Filled(_, own) => *own,
            _ => 0,
        };
        *held -= released;
        self.memory -= released;
        self.windows.pop_front_if(|(end, _)| *end == self.first);
        Some((slot, released))
    }

    /// Brings the leases up to date. `records` is what the fetcher's own lists take.
    #[inline]
    pub fn book(&mut self, records: u64) {
        /// A slot, its sample's number, and its entry in a read's list.
        const SLOT_SIZE: usize = size_of::<Slot>() + 8 + 16;
        let needed: u64 =
            self.windows.iter().take(self.needed_windows()).map(|(_, held)| held).sum();
        self.leases[1].resize(self.memory - needed);
        self.leases[0].resize(needed + records + (self.slots.len() * SLOT_SIZE) as u64);
    }
}
