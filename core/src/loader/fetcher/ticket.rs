//! The loader's end of one read: what it lends to the host, what comes back, and the leases for both.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::budget::{Account, Budget, Lease};
use crate::group::Item;
use crate::loader::read::{Read, ReadId, Task};
use crate::parser::Need;
use crate::{Counters, Error, Sample, Shard};

/// A range up to this size gets its whole lease when it is issued, and then never has to wait.
const LARGEST_PREPAID: u64 = 4 << 20;
/// The size of samples is averaged over a batch, within these limits.
const FEWEST_AVERAGED: u64 = 4;
const MOST_AVERAGED: u64 = 1024;

#[derive(Default)]
pub(super) struct Ticket {
    /// The read, while no host has it and there is more to do.
    waiting: Option<Read>,
    /// Shared with the read that is out, if one is.
    token: Arc<()>,
    items: VecDeque<Item>,
    /// In the items.
    samples: u64,
    item_memory: u64,
    /// The mean memory of the latest samples.
    sample_memory: u64,
    /// Of samples that have been popped, and that have no place yet.
    held: u64,
    /// What was leased for the read that is out, until it is over.
    prepaid: u64,
    /// For the items and for the parser, from the first issue on.
    leases: Option<[Lease; 2]>,
}

impl Ticket {
    pub fn offer(&mut self, id: ReadId, shard: Arc<Shard>, bytes: Option<Range<u64>>, task: Task) {
        if self.leases.is_some() {
            self.token = Arc::new(());
        }
        let token = self.token.clone();
        self.waiting = Some(Read { id, shard, bytes, task, token, is_prepaid: false });
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// What the waiting read would lease at once. Longer ones lease as they go.
    pub fn price(&self) -> u64 {
        let length = self.waiting.as_ref().and_then(Read::size_in_memory);
        length.filter(|length| *length <= LARGEST_PREPAID).unwrap_or(0)
    }

    pub fn is_prepaid(&self) -> bool {
        self.prepaid > 0
    }

    pub fn issue(&mut self, budget: &Arc<Budget>, account: Account) -> Option<Read> {
        self.prepaid = self.price();
        // Only a read that is paid for is sure to end while its window is near.
        let account = if self.is_prepaid() { account } else { Account::ReadAhead };
        self.leases = None;
        self.leases = Some([
            budget.lease(account, self.prepaid.max(self.item_memory)),
            budget.lease(Account::Buffers, 0),
        ]);
        Some(Read { is_prepaid: self.is_prepaid(), ..self.waiting.take()? })
    }

    pub fn is_for(&self, read: &Read) -> bool {
        Arc::ptr_eq(&self.token, &read.token)
    }

    /// Takes over what the read has parsed. Returns what its parser needs, or `None` if it is over.
    pub fn collect(
        &mut self,
        read: &mut Read,
        counters: &mut Counters,
        batch_size: u64,
    ) -> Option<Need> {
        let (parser, batch_size) =
            (read.parser()?, batch_size.clamp(FEWEST_AVERAGED, MOST_AVERAGED));
        counters.add(&parser.take_counters());
        while let Some(item) = parser.pop() {
            let (samples, memory) = size_of_item(&item);
            (self.samples, self.item_memory) = (self.samples + samples, self.item_memory + memory);
            self.items.push_back(item);
            let weight = samples.min(batch_size);
            self.sample_memory = (self.sample_memory * (batch_size - weight)
                + memory.checked_div(samples).unwrap_or(0) * weight)
                / batch_size;
        }
        let need = parser.need();
        if need == Need::Nothing {
            self.prepaid = 0;
        }
        let parser_memory = if need == Need::Nothing { 0 } else { parser.memory() };
        if let Some([_, lease]) = &mut self.leases {
            lease.resize(parser_memory.saturating_sub(self.prepaid));
        }
        self.book_items();
        if need == Need::Rewind {
            parser.rewind();
            self.offer(read.id, read.shard.clone(), None, mem::replace(&mut read.task, Task::Over));
        }
        matches!(need, Need::Input | Need::Step).then_some(need)
    }

    /// The caller answers for the item's memory from now on.
    pub fn pop(&mut self) -> Option<Item> {
        let item = self.items.pop_front()?;
        let (samples, memory) = size_of_item(&item);
        (self.samples, self.item_memory) = (self.samples - samples, self.item_memory - memory);
        self.book_items();
        Some(item)
    }

    /// Answers again for so many bytes of popped samples.
    pub fn hold(&mut self, bytes: u64) {
        self.held = bytes;
        self.book_items();
    }

    fn book_items(&mut self) {
        if let Some([lease, _]) = &mut self.leases {
            lease.resize(self.prepaid.max(self.item_memory + self.held));
        }
    }

    pub fn has_items(&self) -> bool {
        !self.items.is_empty()
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// A read that is far ahead can show that samples get larger, long before a batch does.
    pub fn sample_memory(&self) -> u64 {
        self.sample_memory
    }

    /// Fails if the read can never go on, because its host dropped it.
    pub fn check_not_abandoned(&self) -> Result<(), Error> {
        if self.has_items() || Arc::strong_count(&self.token) > 1 {
            return Ok(());
        }
        let remedy = "Serve each read until it demands to be closed, or make it fail";
        Err(Error::usage("a read was dropped before it was over", remedy))
    }
}

/// In samples and in bytes.
fn size_of_item(item: &Item) -> (u64, u64) {
    match item {
        Item::Samples(samples) => (samples.len() as u64, samples.iter().map(Sample::memory).sum()),
        _ => (0, 0),
    }
}
