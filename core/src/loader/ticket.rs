//! The loader's end of one read: what it lends to the host, and what comes back.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::read::{Read, ReadId, Task};
use crate::group::Item;
use crate::parser::Need;
use crate::{Counters, Error, Sample, Shard};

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
    parser_memory: u64,
}

impl Ticket {
    pub fn offer(&mut self, id: ReadId, shard: Arc<Shard>, bytes: Option<Range<u64>>, task: Task) {
        self.token = Arc::new(());
        self.waiting = Some(Read { id, shard, bytes, task, token: self.token.clone() });
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn issue(&mut self) -> Option<Read> {
        self.waiting.take()
    }

    pub fn is_for(&self, read: &Read) -> bool {
        Arc::ptr_eq(&self.token, &read.token)
    }

    /// Takes over what the read has parsed. Returns what its parser needs, or `None` if it is over.
    pub fn collect(&mut self, read: &mut Read, counters: &mut Counters) -> Option<Need> {
        let parser = read.parser()?;
        counters.add(&parser.take_counters());
        while let Some(item) = parser.pop() {
            let (samples, memory) = size_of_item(&item);
            (self.samples, self.item_memory) = (self.samples + samples, self.item_memory + memory);
            self.items.push_back(item);
        }
        let need = parser.need();
        self.parser_memory = if need == Need::Nothing { 0 } else { parser.memory() };
        if need == Need::Rewind {
            parser.rewind();
            self.offer(read.id, read.shard.clone(), None, mem::replace(&mut read.task, Task::Over));
        }
        matches!(need, Need::Input | Need::Step).then_some(need)
    }

    pub fn pop(&mut self) -> Option<Item> {
        let item = self.items.pop_front()?;
        let (samples, memory) = size_of_item(&item);
        (self.samples, self.item_memory) = (self.samples - samples, self.item_memory - memory);
        Some(item)
    }

    pub fn has_items(&self) -> bool {
        !self.items.is_empty()
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// What its items and its parser hold.
    pub fn memory(&self) -> u64 {
        self.item_memory + self.parser_memory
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
