//! Small offsets files and selections, read whole and kept. A shuffled epoch comes back to a shard for each of its
//! blocks, which then take one read instead of two.

use std::collections::HashMap;

use foldhash::fast::FixedState;

/// Fetching this much takes little longer than fetching a few bytes.
const LARGEST_FILE: u64 = 128 << 10;

#[derive(Default)]
pub(super) struct KeptNumbers {
    by_file: HashMap<u64, Vec<u64>, FixedState>,
    memory: u64,
    /// Nothing is evicted: shards come at random, so no file is worth more than another.
    pub most_memory: u64,
}

impl KeptNumbers {
    pub fn has_room_for(&self, file_size: u64) -> bool {
        file_size <= LARGEST_FILE && self.memory + file_size <= self.most_memory
    }

    pub fn keep(&mut self, file: u64, numbers: Vec<u64>) {
        self.by_file.entry(file).or_insert_with(|| {
            self.memory += 8 * numbers.len() as u64;
            numbers
        });
    }

    pub fn get(&self, file: u64) -> Option<&[u64]> {
        self.by_file.get(&file).map(Vec::as_slice)
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }
}
