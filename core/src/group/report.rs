//! What parsing a shard has produced and not yet handed over, in order.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::{Counters, Error, Kind, Sample, Shard, Warning};

pub(crate) enum Item {
    Samples(Vec<Sample>),
    Warning(Warning),
    /// Always the last item.
    Failed(Error),
    /// Always the last item. `samples` includes those that were skipped.
    End {
        samples: u64,
    },
}

pub(crate) struct Report {
    shard: Arc<Shard>,
    items: VecDeque<Item>,
    /// Samples that follow the last item.
    pub samples: Vec<Sample>,
    pub counters: Counters,
    warned: Vec<(Kind, bool)>,
    is_over: bool,
}

impl Report {
    pub fn new(shard: Arc<Shard>) -> Self {
        Self {
            shard,
            items: VecDeque::new(),
            samples: Vec::new(),
            counters: Counters::default(),
            warned: Vec::new(),
            is_over: false,
        }
    }

    /// Counts a warning, and returns whether it is the first of its kind in this shard.
    pub fn count_warning(&mut self, kind: Kind, is_skipped_error: bool) -> bool {
        self.counters.warnings += 1;
        self.counters.skipped_errors += u64::from(is_skipped_error);
        let is_first = !self.warned.contains(&(kind, is_skipped_error));
        if is_first {
            self.warned.push((kind, is_skipped_error));
        }
        is_first
    }

    pub fn place(&self, error: Error) -> Error {
        error.in_shard(self.shard.url())
    }

    pub fn push(&mut self, item: Item) {
        if self.is_over {
            return;
        }
        if !self.samples.is_empty() {
            self.items.push_back(Item::Samples(mem::take(&mut self.samples)));
        }
        self.is_over = matches!(item, Item::Failed(_) | Item::End { .. });
        self.items.push_back(item);
    }

    pub fn pop(&mut self) -> Option<Item> {
        self.items.pop_front().or_else(|| {
            let is_due = !self.is_over && !self.samples.is_empty();
            is_due.then(|| Item::Samples(mem::take(&mut self.samples)))
        })
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over
    }
}
