//! The reads under way. They finish in any order, and their results leave in the order of issue.

use std::collections::VecDeque;
use std::sync::Arc;

use super::read::{Read, ReadId};
use crate::group::Item;
use crate::parser::Need;
use crate::{Counters, Parser, Shard};

struct Slot {
    shard: Arc<Shard>,
    ends_pass: bool,
    items: VecDeque<Item>,
    /// The parser, while no read has it and there is more to do.
    waiting: Option<Box<Parser>>,
    parser_memory: u64,
    /// Shared with the read that is out, if one is.
    token: Arc<()>,
}

#[derive(Default)]
pub(super) struct ReadQueue {
    slots: VecDeque<Slot>,
    /// The number of the first slot. Numbers are never used twice, not even across epochs.
    first: u64,
    memory: u64,
    samples: u64,
}

impl ReadQueue {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// What queued samples and open parsers hold.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn is_head(&self, id: ReadId) -> bool {
        id.0 == self.first
    }

    pub fn next_id(&self) -> ReadId {
        ReadId(self.first + self.slots.len() as u64)
    }

    pub fn head_has_items(&self) -> bool {
        self.slots.front().is_some_and(|slot| !slot.items.is_empty())
    }

    /// Whether the head can never go on, because its host dropped the read.
    pub fn head_is_abandoned(&self) -> bool {
        self.slots.front().is_some_and(|slot| {
            slot.items.is_empty() && slot.waiting.is_none() && Arc::strong_count(&slot.token) == 1
        })
    }

    pub fn add(&mut self, shard: Arc<Shard>, parser: Parser, ends_pass: bool) {
        self.slots.push_back(Slot {
            shard,
            ends_pass,
            items: VecDeque::new(),
            waiting: Some(Box::new(parser)),
            parser_memory: 0,
            token: Arc::new(()),
        });
    }

    /// The earliest slot that needs a read.
    pub fn first_waiting(&self) -> Option<ReadId> {
        let position = self.slots.iter().position(|slot| slot.waiting.is_some())?;
        Some(ReadId(self.first + position as u64))
    }

    pub fn issue(&mut self, id: ReadId) -> Option<Read> {
        let slot = self.slot(id)?;
        let parser = Some(slot.waiting.take()?);
        Some(Read { id, shard: slot.shard.clone(), parser, token: slot.token.clone() })
    }

    /// Takes over what the read has parsed. Returns what its parser needs, or `None` if it is over.
    pub fn collect(&mut self, read: &mut Read, counters: &mut Counters) -> Option<Need> {
        let slot = self.slot(read.id).filter(|slot| Arc::ptr_eq(&slot.token, &read.token))?;
        let parser = read.parser.as_mut()?;
        counters.add(&parser.take_counters());
        let (mut samples, mut memory) = (0, 0);
        while let Some(item) = parser.pop() {
            let size = size_of_item(&item);
            (samples, memory) = (samples + size.0, memory + size.1);
            slot.items.push_back(item);
        }
        let need = parser.need();
        let released = slot.parser_memory;
        slot.parser_memory = if need == Need::Nothing { 0 } else { parser.memory() };
        memory += slot.parser_memory;
        if need == Need::Rewind {
            parser.rewind();
            slot.waiting = read.parser.take();
            slot.token = Arc::new(());
        }
        self.memory = self.memory + memory - released;
        self.samples += samples;
        matches!(need, Need::Input | Need::Step).then_some(need)
    }

    /// The next item in order, and whether its shard ends a pass.
    pub fn pop(&mut self) -> Option<(Item, bool)> {
        let head = self.slots.front_mut()?;
        let (item, ends_pass) = (head.items.pop_front()?, head.ends_pass);
        let (samples, memory) = size_of_item(&item);
        self.samples -= samples;
        self.memory -= memory;
        if matches!(item, Item::End { .. }) {
            self.slots.pop_front();
            self.first += 1;
        }
        Some((item, ends_pass))
    }

    /// Forgets everything. Reads that are out will be told to close.
    pub fn clear(&mut self) {
        *self = Self { first: self.next_id().0, ..Self::default() };
    }

    fn slot(&mut self, id: ReadId) -> Option<&mut Slot> {
        self.slots.get_mut(usize::try_from(id.0.checked_sub(self.first)?).ok()?)
    }
}

/// In samples and in bytes.
fn size_of_item(item: &Item) -> (u64, u64) {
    match item {
        Item::Samples(samples) => (samples.len() as u64, samples.iter().map(|s| s.memory()).sum()),
        _ => (0, 0),
    }
}
