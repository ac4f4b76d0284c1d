//! The memory that a plan needs, as far as a manifest can tell. None of this affects the order.

use super::census::{Census, Dataset};
use crate::budget::{Account, Budget};
use crate::compact::sorted;

/// What one reader cannot do without, apart from its batches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    /// The most that two windows hold.
    pub windows: u64,
    /// For the shards that are open at once, each with its decompressor.
    pub streams: u64,
    /// For the measure that groups are made by.
    pub measure: u64,
}

impl Needs {
    /// `held` is the number of samples in two windows. With `picks`, large samples are not held.
    pub fn new(census: &Census, weights: &[u64], held: u64, picks: bool) -> Self {
        let (mut needs, period) = (Self::default(), weights.iter().sum::<u64>());
        for (dataset, weight) in census.datasets.iter().zip(weights).filter(|(_, w)| **w > 0) {
            let share = held.saturating_mul(*weight).div_ceil(period);
            needs.windows = needs.windows.saturating_add(largest_run(dataset, share, picks));
            needs.streams += dataset.stream_memory;
        }
        needs
    }

    /// `two_batches` is what the batch in the making and the caller's take.
    pub fn reserve(self, budget: &Budget, two_batches: u64) {
        // Small batches lie within the two windows. Larger ones keep further windows alive.
        let batches = if two_batches > self.windows / 2 { two_batches } else { 0 };
        budget.reserve(Account::Samples, self.windows.saturating_add(batches));
        budget.reserve(Account::Buffers, self.streams + self.measure);
    }
}

/// The most bytes that so many samples can take. A shard without offsets comes in one run, so a
/// window can be full of the largest samples. Blocks are mixed, so their mean is what counts.
fn largest_run(dataset: &Dataset, mut samples: u64, picks: bool) -> u64 {
    let blocks = dataset.seekable_count();
    let held_bytes = dataset.seekable_bytes - if picks { dataset.pickable_bytes } else { 0 };
    let mean = (held_bytes / u128::from(blocks.max(1))) as u64;
    let streams = dataset.streams.iter().zip(&dataset.stream_sample_sizes);
    let runs = streams.map(|(stream, size)| (*size, stream.end - stream.start));
    let mut bytes = 0u64;
    for (size, count) in sorted(runs.chain([(mean, blocks)])).into_iter().rev() {
        bytes = bytes.saturating_add(size.saturating_mul(count.min(samples)));
        samples = samples.saturating_sub(count);
    }
    bytes
}
