//! Cuts a window's samples into stretches that are worth one read each.

use std::ops::Range;

use crate::compact::sorted;
use crate::compress::SPACING;
use crate::plan::Census;

/// Reading so many bytes that nobody wants costs about as much as a second read.
pub(super) const LARGEST_GAP: u64 = 64 << 10;
/// The same in a local file, for the gaps that a selection leaves.
pub(super) const LARGEST_LOCAL_GAP: u64 = 8 << 10;
/// Longer ranges are cut, so that several threads can parse them.
const LARGEST_RANGE: u64 = 16 << 20;
/// The same for a compressed shard, whose ranges take longer. This one's memory is still leased at once.
const LARGEST_DECOMPRESSED_RANGE: u64 = 7 << 19;

/// A sample's number, and the slot that waits for it.
pub(super) type Wanted = (u64, u64);

/// What a window wants of one shard.
pub(super) struct InShard<'a> {
    pub shard: u64,
    /// The numbers of all the shard's samples.
    pub samples: Range<u64>,
    pub wanted: &'a [Wanted],
}

/// `wanted` is sorted. The shard with the sample `furthest` comes last: its stream may go on in the
/// next window, and a host can then finish each read before it takes the next.
pub(super) fn by_shard<'a>(
    census: &Census,
    mut wanted: &'a [Wanted],
    furthest: u64,
) -> Vec<InShard<'a>> {
    let mut groups = Vec::new();
    while let Some((sample, _)) = wanted.first() {
        let (shard, samples) = census.shard_of(*sample);
        let (own, later) =
            wanted.split_at(wanted.partition_point(|(sample, _)| *sample < samples.end));
        groups.push(InShard { shard, samples, wanted: own });
        wanted = later;
    }
    if let Some(last) = groups.iter().position(|group| group.samples.contains(&furthest)) {
        let group = groups.remove(last);
        groups.push(group);
    }
    groups
}

impl<'a> InShard<'a> {
    pub fn count(&self) -> u64 {
        self.samples.end - self.samples.start
    }

    pub fn wants_all(&self) -> bool {
        self.wanted.chunk_by(|one, next| one.0 == next.0).count() as u64 == self.count()
    }

    /// Joins samples over gaps of up to `largest_gap`, in a tar of `size` bytes. If it is compressed, a second read
    /// would decompress a short gap all the same.
    pub fn ranges(&self, size: u64, is_compressed: bool, largest_gap: u64) -> Vec<&'a [Wanted]> {
        let sample_size = (size / self.count()).max(1);
        let (largest_gap, longest) = match is_compressed {
            true => (SPACING / 2 / sample_size, LARGEST_DECOMPRESSED_RANGE),
            false => (largest_gap.min(LARGEST_GAP / sample_size), LARGEST_RANGE),
        };
        let (longest, mut ranges) = ((longest / sample_size).max(1), Vec::new());
        for mut run in self.wanted.chunk_by(|one, next| next.0 - one.0 <= largest_gap + 1) {
            while let Some((first, _)) = run.first() {
                let (range, rest) =
                    run.split_at(run.partition_point(|(sample, _)| *sample < first + longest));
                ranges.push(range);
                run = rest;
            }
        }
        ranges
    }
}

/// The most samples in a gap, such that all gaps up to that size hold no more than `slack`.
pub(super) fn largest_gap(wanted: &[Wanted], slack: u64) -> u64 {
    if slack == 0 {
        return 0;
    }
    let gaps = sorted(wanted.windows(2).map(|pair| (pair[1].0 - pair[0].0).saturating_sub(1)));
    let mut total = 0;
    let is_too_much = |gap: &u64| {
        total += gap;
        total > slack
    };
    gaps.into_iter().find(is_too_much).map_or(u64::MAX, |gap| gap - 1)
}
