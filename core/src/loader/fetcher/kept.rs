//! Small offsets files and selections, read whole and kept. A shuffled epoch comes back to a shard for each of its
//! blocks, which then take one read instead of two.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use crate::manifest::offsets::Offsets;

/// Fetching this much takes little longer than fetching a few bytes.
const LARGEST_FILE: u64 = 128 << 10;

#[derive(Default)]
pub(super) struct KeptNumbers {
    offsets: HashMap<u64, Offsets, FixedState>,
    selections: HashMap<u64, Vec<u64>, FixedState>,
    memory: u64,
    /// Nothing is evicted: shards come at random, so no file is worth more than another.
    pub most_memory: u64,
}

impl KeptNumbers {
    pub fn has_room_for(&self, file_size: u64) -> bool {
        file_size <= LARGEST_FILE && self.memory + file_size <= self.most_memory
    }

    pub fn keep_offsets(&mut self, file: u64, offsets: Offsets) {
        self.offsets.entry(file).or_insert_with(|| {
            self.memory += offsets.memory();
            offsets
        });
    }

    pub fn keep_selection(&mut self, file: u64, indexes: Vec<u64>) {
        self.selections.entry(file).or_insert_with(|| {
            self.memory += 8 * indexes.len() as u64;
            indexes
        });
    }

    pub fn offsets(&self, file: u64) -> Option<&Offsets> {
        self.offsets.get(&file)
    }

    pub fn selection(&self, file: u64) -> Option<&[u64]> {
        self.selections.get(&file).map(Vec::as_slice)
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }
}
