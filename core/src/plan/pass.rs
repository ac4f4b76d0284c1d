//! One shuffled pass over a dataset: its blocks in a computed order.
//!
//! The samples that can be read by range form a ring, which is turned by a random amount and cut into
//! blocks. The short block that is left, and each shard that can only be read from its start, is put
//! in at a random place between the full blocks.

use std::ops::Range;

use super::census::Dataset;
use crate::compact::sorted;
use crate::{Generator, Permutation};

#[derive(Clone, Debug)]
pub(super) struct Pass {
    block: u64,
    turn: u64,
    blocks: Permutation,
    inserts: Vec<Insert>,
}

#[derive(Clone, Debug)]
struct Insert {
    positions: Range<u64>,
    blocks_before: u64,
    /// A shard's first sample. The short block has none.
    first_sample: Option<u64>,
}

impl Pass {
    pub fn new(dataset: &Dataset, block: u64, mut generator: Generator) -> Self {
        let ring = dataset.seekable_count();
        let (full_blocks, turn) = (ring / block, generator.below(ring));
        let shards =
            dataset.streams.iter().map(|shard| (shard.end - shard.start, Some(shard.start)));
        let units = shards.chain([(ring % block, None)]);
        let units =
            sorted(units.map(|unit| (generator.below(full_blocks + 1), generator.bits(), unit)));
        let mut inserted = 0;
        let inserts = units.into_iter().map(|(blocks_before, _, (length, first_sample))| {
            let start = blocks_before * block + inserted;
            inserted += length;
            Insert { positions: start..start + length, blocks_before, first_sample }
        });
        Self {
            block,
            turn,
            inserts: inserts.collect(),
            blocks: Permutation::new(full_blocks, generator),
        }
    }

    /// The sample at a position, and those that follow it both there and in the dataset.
    pub fn run_at(&self, dataset: &Dataset, position: u64) -> Range<u64> {
        let ring = dataset.seekable_count();
        let in_blocks = |place: u64| {
            (
                self.blocks.get(place / self.block) * self.block + place % self.block,
                self.block - place % self.block,
            )
        };
        let earlier = &self.inserts
            [..self.inserts.partition_point(|insert| insert.positions.start <= position)];
        let (place, length) = match earlier.last() {
            None => in_blocks(position),
            Some(insert) if position >= insert.positions.end => {
                in_blocks(insert.blocks_before * self.block + position - insert.positions.end)
            }
            Some(Insert { positions, first_sample, .. }) => {
                let (within, left) = (position - positions.start, positions.end - position);
                match first_sample {
                    Some(first) => return first + within..first + within + left,
                    None => (ring - ring % self.block + within, left),
                }
            }
        };
        let place = (place + self.turn) % ring;
        let (before, stretch) =
            &dataset.seekable[dataset.seekable.partition_point(|(before, _)| *before <= place) - 1];
        let first = stretch.start + place - before;
        first..stretch.end.min(first + length)
    }
}
