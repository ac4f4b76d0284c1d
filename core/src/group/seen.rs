//! Notices a key that comes back later in its shard.

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// Bounds the memory for a shard of any length. Later keys are still looked up, and in an unsorted
/// shard some of the early ones come back.
const REMEMBERED: usize = 1 << 17;

/// Holds 64-bit hashes of keys. A collision could only cause a needless warning.
pub(crate) enum SeenKeys {
    /// No key can have come back yet, so there is nothing to look up.
    Ascending(Vec<u64>),
    Unordered(HashSet<u64, FixedState>),
}

impl SeenKeys {
    pub fn new() -> Self {
        Self::Ascending(Vec::new())
    }

    /// Remembers the key, and returns whether it was there before.
    #[inline]
    pub fn insert(&mut self, key: &[u8], previous: &[u8]) -> bool {
        let hash = FixedState::default().hash_one(key);
        match self {
            Self::Ascending(hashes) if key > previous => {
                if hashes.len() < REMEMBERED {
                    hashes.push(hash);
                }
                false
            }
            Self::Ascending(hashes) => {
                *self = Self::Unordered(hashes.drain(..).collect());
                self.insert(key, previous)
            }
            Self::Unordered(hashes) if hashes.len() < REMEMBERED => !hashes.insert(hash),
            Self::Unordered(hashes) => hashes.contains(&hash),
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Ascending(hashes) => hashes.capacity() * 8,
            Self::Unordered(hashes) => hashes.capacity() * 10,
        }
    }
}
