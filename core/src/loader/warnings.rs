//! Warnings that wait for the shell to pass them on.

use std::collections::{HashSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::Warning;

/// Bounds the memory of a host that never asks. The counters miss none.
const MOST_WAITING: usize = 1000;

#[derive(Default)]
pub(super) struct Warnings {
    waiting: VecDeque<Warning>,
    /// Hashes of kind and shard, so that a shard which is read again is not reported again.
    reported: HashSet<u64, FixedState>,
}

impl Warnings {
    pub fn push(&mut self, warning: Warning) {
        let cause = warning.cause();
        let identity = (cause.kind(), cause.shard(), warning.is_skipped_error());
        if self.waiting.len() < MOST_WAITING
            && self.reported.insert(FixedState::default().hash_one(identity))
        {
            self.waiting.push_back(warning);
        }
    }

    pub fn pop(&mut self) -> Option<Warning> {
        self.waiting.pop_front()
    }
}
