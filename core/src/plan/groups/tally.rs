//! How many groups each pool of an epoch has, and how well they are filled.

use super::rule::{Rule, fit};
use crate::compact::sorted_numbers;

/// What counting has found, pool after pool.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tally {
    /// The groups before each pool, and at last the total. Where rows are cut, these are tokens instead.
    pub starts: Vec<u64>,
    /// The sum of all sizes, and the same with the padding.
    pub used: f64,
    pub room: f64,
    /// The samples in each bucket.
    pub buckets: Vec<u64>,
}

impl Tally {
    pub fn new(rule: &Rule) -> Self {
        let buckets = if let Rule::Count { buckets, .. } = rule { buckets.len() } else { 0 };
        Self { starts: vec![0], used: 0.0, room: 0.0, buckets: vec![0; buckets] }
    }

    pub fn pools(&self) -> u64 {
        self.starts.len() as u64 - 1
    }

    pub fn groups(&self, rule: &Rule) -> u64 {
        self.groups_before(self.pools(), rule)
    }

    /// The groups that begin before a pool.
    pub fn groups_before(&self, pool: u64, rule: &Rule) -> u64 {
        in_groups(self.starts[pool as usize], rule)
    }

    pub fn pool_of(&self, group: u64, rule: &Rule) -> u64 {
        self.starts.partition_point(|start| in_groups(*start, rule) <= group) as u64 - 1
    }

    pub fn add_pool(&mut self, sizes: &[u32], rule: &Rule) {
        let is_scaled = rule.scale().0.is_some();
        let value =
            |size: u32| if is_scaled { size.into() } else { f64::from(f32::from_bits(size)) };
        let total = || sizes.iter().map(|size| u64::from(*size)).sum::<u64>();
        let largest_first = || {
            let mut sizes = sorted_numbers(sizes);
            sizes.reverse();
            sizes
        };
        self.used +=
            if is_scaled { total() as f64 } else { sizes.iter().map(|it| value(*it)).sum() };
        let count = match *rule {
            Rule::Cut { .. } => total(),
            Rule::Fit { length } => fit(&largest_first(), length, drop),
            _ => {
                let (sizes, mut start) = (largest_first(), 0);
                let ends = rule.batch_ends(&sizes);
                for end in &ends {
                    let batch = &sizes[std::mem::replace(&mut start, *end)..*end];
                    self.room += value(batch[0]) * batch.len() as f64;
                    if let Some((place, _)) = rule.bucket_of(batch) {
                        self.buckets[place] += batch.len() as u64;
                    }
                }
                ends.len() as u64
            }
        };
        self.starts.push(self.starts[self.starts.len() - 1].saturating_add(count));
        if let Rule::Fit { length } | Rule::Cut { length } = rule {
            self.room = self.groups(rule) as f64 * *length as f64;
        }
    }
}

fn in_groups(start: u64, rule: &Rule) -> u64 {
    if let Rule::Cut { length } = rule { start.div_ceil(*length) } else { start }
}
