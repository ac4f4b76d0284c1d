//! How a pool's sizes become groups. Every function here takes them sorted, the largest first.

use std::collections::BinaryHeap;

use crate::Options;
use crate::options::Pack;

/// Ratios of width to height are kept in whole numbers of this fraction.
const ASPECT_UNITS: u64 = 1_000_000;

/// What a group is. Its sizes are whole numbers of a unit that suits it.
#[derive(Clone, Debug)]
pub(super) enum Rule {
    /// A batch of so many samples, which takes the nearest of the buckets if there are any.
    Count { count: u64, buckets: Vec<[u64; 2]> },
    /// A batch of up to `most` samples, whose count times longest is within the budget.
    Budget { budget: u64, most: u64, units: u64 },
    /// A row of whole samples.
    Fit { length: u64 },
    /// A full row.
    Cut { length: u64 },
}

impl Rule {
    pub fn new(options: &Options, buckets: Vec<[u64; 2]>) -> Self {
        let (length, thousandths) = (options.row_length, options.batch_budget.thousandths);
        if options.packs() {
            return if options.pack == Pack::Cut {
                Self::Cut { length }
            } else {
                Self::Fit { length }
            };
        } else if thousandths == 0 {
            return Self::Count { count: options.batch_size / options.served_ranks(), buckets };
        }
        // The finest power of ten in which the budget has 32 bits. Whole measures then stay exact.
        let in_units = |units: u64| thousandths * units / 1000;
        let mut units = 1;
        while in_units(10 * units) <= u32::MAX.into() {
            units *= 10;
        }
        let most = if options.batch_size > 1 { options.batch_size } else { u64::MAX };
        Self::Budget { budget: in_units(units), most, units }
    }

    /// How many units make a measure of 1, and the most that a sample may have. Without a unit, a size
    /// is the bits of a 32-bit float, which sort as the measures do.
    pub fn scale(&self) -> (Option<u64>, u64) {
        match self {
            Self::Count { buckets, .. } => {
                ((!buckets.is_empty()).then_some(ASPECT_UNITS), u64::MAX)
            }
            Self::Budget { budget, units, .. } => (Some(*units), *budget),
            Self::Fit { length } => (Some(1), *length),
            Self::Cut { .. } => (Some(1), u32::MAX.into()),
        }
    }

    /// Where each batch ends.
    pub fn batch_ends(&self, sizes: &[u32]) -> Vec<usize> {
        match *self {
            Self::Count { count, .. } => greedy_ends(sizes, u64::MAX, count),
            Self::Budget { budget, most, .. } => even_ends(sizes, budget, most),
            _ => Vec::new(),
        }
    }

    /// The place of the bucket that crops the least from the batch's median.
    pub fn bucket_of(&self, batch: &[u32]) -> Option<(usize, [u64; 2])> {
        let Self::Count { buckets, .. } = self else { return None };
        let middle = |place: usize| u64::from(batch[place / 2]);
        let median = middle(batch.len() - 1).midpoint(middle(batch.len())).max(1);
        buckets.iter().copied().enumerate().min_by_key(|(_, shape)| distance(median, *shape))
    }

    /// Whether every bucket would crop three quarters off an image of this size.
    pub fn is_far_from_buckets(&self, size: u32) -> bool {
        let is_far = |(_, shape)| distance(size.max(1).into(), shape) > 4 << 32;
        self.bucket_of(&[size]).is_some_and(is_far)
    }
}

/// The larger of two ratios over the smaller, with 32 bits after the point.
fn distance(ratio: u64, [height, width]: [u64; 2]) -> u128 {
    let (own, other) = (u128::from(ratio * height), u128::from(width * ASPECT_UNITS));
    (own.max(other) << 32) / own.min(other)
}

/// Each batch takes as many as it can, which gives the fewest batches.
fn greedy_ends(sizes: &[u32], budget: u64, most: u64) -> Vec<usize> {
    let (mut ends, mut end) = (Vec::new(), 0);
    while let Some(longest) = sizes.get(end) {
        let fitting = budget.checked_div((*longest).into()).unwrap_or(most).min(most);
        end += fitting.min((sizes.len() - end) as u64) as usize;
        ends.push(end);
    }
    ends
}

/// As few batches, but the last does not get a mere remainder.
fn even_ends(sizes: &[u32], budget: u64, most: u64) -> Vec<usize> {
    /// Only so many at the end give up samples, which leaves the others full.
    const EVENED: usize = 8;
    let mut ends = greedy_ends(sizes, budget, most);
    let kept = ends.len().saturating_sub(EVENED);
    let (count, start) = (ends.len() - kept, kept.checked_sub(1).map_or(0, |last| ends[last]));
    let rest = &sizes[start..];
    let (mut least, mut enough) = (rest.first().map_or(0, |longest| u64::from(*longest)), budget);
    while least < enough {
        let middle = least.midpoint(enough);
        match greedy_ends(rest, middle, most).len() <= count {
            true => enough = middle,
            false => least = middle + 1,
        }
    }
    ends.truncate(kept);
    ends.extend(greedy_ends(rest, enough, most).into_iter().map(|end| start + end));
    // A lower budget does not help where `most` is what fills the batches.
    let before_last_two = ends.len().checked_sub(3).map_or(0, |place| ends[place]);
    if let [.., second_last, last] = &mut ends[..] {
        *second_last = (*second_last).min((before_last_two + *last).div_ceil(2));
    }
    ends
}

/// Best fit, longest first. It tells `each` the row of every sample in turn, and returns the number of rows.
pub(super) fn fit(sizes: &[u32], length: u64, mut each: impl FnMut(u64)) -> u64 {
    // A row is its free places and its number in one. Sizes only fall, so each row that becomes roomy
    // is tighter than those that already are, and the best fit is always the last.
    let (mut roomy, mut tight, mut rows) = (Vec::<u64>::new(), BinaryHeap::<u64>::new(), 0);
    let smallest = sizes.last().map_or(0, |size| u64::from(*size) << 32);
    for size in sizes.iter().map(|size| u64::from(*size) << 32) {
        while tight.peek().is_some_and(|row| *row >= size) {
            roomy.extend(tight.pop());
        }
        let row = roomy.pop().unwrap_or_else(|| {
            rows += 1;
            length << 32 | (rows - 1)
        }) - size;
        each(row & u64::from(u32::MAX));
        if row >= size {
            roomy.push(row);
        } else if row >= smallest {
            tight.push(row);
        }
    }
    rows
}
