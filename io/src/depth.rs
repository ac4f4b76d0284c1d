//! How many reads of files are under way at once. It grows while they keep threads waiting, as those of
//! a network file system do.

use wds_core::Options;

use crate::pool::CHUNK;

/// A few waits close together double the depth.
const DOUBLING_SCORE: u32 = 6;

pub(crate) struct Depth {
    pub reads: usize,
    most: usize,
    score: u32,
}

impl Depth {
    pub fn new(threads: usize, options: &Options) -> Self {
        // Each read holds up to two chunks, and together they may take a quarter of the budget.
        let most = options.connections.min(options.memory_budget / (8 * CHUNK as u64));
        Self { reads: threads, most: threads.max(most as usize), score: 0 }
    }

    /// Hears how a read went, and returns how many threads to add.
    pub fn note(&mut self, has_waited: bool) -> usize {
        self.score = if has_waited { self.score + 2 } else { self.score.saturating_sub(1) };
        if self.score < DOUBLING_SCORE {
            return 0;
        }
        let more = self.reads.min(self.most - self.reads);
        (self.reads, self.score) = (self.reads + more, 0);
        more
    }
}
