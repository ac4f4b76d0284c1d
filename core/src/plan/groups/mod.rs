//! Groups: batches of similar sizes, and packed rows.
//!
//! ```text
//! tape     | 7 2 9 4 4 8 | 3 3 9 1 6 5 |      the samples' sizes, cut into pools
//! groups     [9 8] [7 4 4] [2]   ...          each pool is sorted and cut, and its groups are shuffled
//! ```
//!
//! The plan then deals groups as it otherwise deals samples. Nothing here depends on the number of ranks.

mod column;
mod pool;
mod rule;
mod saved;
mod tally;

use std::ops::Range;
use std::sync::Arc;

pub(super) use pool::{Member, Pool};
pub use saved::is_saved_plan;

use super::census::Census;
use super::tape::Tape;
use crate::budget::Allowance;
use crate::order::Purpose;
use crate::source::FilePart;
use crate::{Error, Generator, Kind, Options, Result, ShardList};
use column::Column;
use rule::Rule;
use tally::Tally;

const USUAL_POOL: u64 = 10_000;
const FEWEST_BATCHES_IN_POOL: u64 = 100;
/// Counting so many takes about half an hour.
const MOST_COUNTED: u64 = 1 << 36;

/// How long an epoch of groups is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Samples(u64),
    Groups(u64),
}

/// What stays the same in all epochs.
#[derive(Debug)]
pub(super) struct Grouping {
    rule: Rule,
    column: Column,
    pub pool_samples: u64,
    /// The first samples suit no bucket, so their measure is hardly a ratio of sides.
    pub misses_buckets: bool,
}

/// The groups of one epoch, numbered from 0.
#[derive(Clone, Debug)]
pub(super) struct Groups {
    pub grouping: Arc<Grouping>,
    /// On the tape.
    samples: u64,
    pub count: u64,
    /// Batches of a fixed size need none.
    tally: Option<Arc<Tally>>,
    /// Stands for all that the tally depends on, but the epoch.
    digest: u64,
    /// The saved plan was of no use.
    pub has_recounted: bool,
}

/// What an epoch's batches by size or packed rows come to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Grouped {
    /// The batches or the rows, over all ranks.
    pub groups: u64,
    /// The samples in a pool.
    pub pool_samples: u64,
    /// The share of the tensors that is no padding, from 0 to 1.
    pub fill: f64,
    /// Each bucket's height and width, and its samples.
    pub buckets: Vec<([u64; 2], u64)>,
}

impl Grouping {
    /// `held_samples` is the most that a pool may have by default, if it must be held whole.
    pub fn new(
        (shards, census): (&ShardList, &Arc<Census>),
        (measure, held_samples): (&str, u64),
        options: &Options,
    ) -> Result<Self> {
        let rule = Rule::new(options, options.bucket_shapes()?);
        let count = if let Rule::Count { count, .. } = rule { count } else { 1 };
        let pool = match options.pool_samples {
            0 => USUAL_POOL.max(FEWEST_BATCHES_IN_POOL * count).min(held_samples).max(1),
            samples => samples,
        };
        let column = Column::new((shards, census), (measure, &rule), options)?;
        let first = 0..if options.buckets.is_empty() { 0 } else { census.samples().min(64) };
        let sizes = column.sizes(std::slice::from_ref(&first))?;
        let misses_buckets =
            !sizes.is_empty() && sizes.iter().all(|size| rule.is_far_from_buckets(*size));
        Ok(Self { column, pool_samples: pool.next_multiple_of(count), rule, misses_buckets })
    }

    /// What a state stores of it, in the order of [`GROUP_SETTINGS`](crate::order::state::GROUP_SETTINGS).
    pub fn settings(&self, options: &Options) -> [u64; 6] {
        let (count, cuts) = match self.rule {
            Rule::Count { count, .. } => (count, 0),
            Rule::Budget { .. } => (options.batch_size, 0),
            Rule::Fit { .. } => (0, 0),
            Rule::Cut { .. } => (0, 1),
        };
        let (budget, digest) = (options.batch_budget.thousandths, self.column.digest >> 29);
        [budget, options.row_length, cuts, count, self.pool_samples, digest]
    }

    pub fn memory(&self) -> u64 {
        self.column.memory()
    }

    fn pool_at(&self, number: u64, samples: u64) -> Range<u64> {
        number * self.pool_samples..samples.min((number + 1) * self.pool_samples)
    }

    fn count(&self, extent: Extent, tape: &mut Tape, options: &Options) -> Result<Tally> {
        let (mut tally, mut runs) = (Tally::new(&self.rule), Vec::new());
        let room = Allowance::Counting.of(options.memory_budget);
        loop {
            let (done, found) = (tally.pools() * self.pool_samples, tally.groups(&self.rule));
            let (end, expected) = match extent {
                Extent::Samples(samples) if done < samples => (samples, samples),
                // How many pools it takes shows only as they are counted.
                Extent::Groups(wanted) if found < wanted => {
                    let expected = u128::from(done) * u128::from(wanted) / u128::from(found.max(1));
                    (2 * done + self.pool_samples, expected.try_into().unwrap_or(u64::MAX))
                }
                _ => return Ok(tally),
            };
            // Such an epoch would never end.
            if found == 0 && done / options.repeats / tape.mix.period() > tape.census.samples() {
                let problem = "the samples have no token to fill a row with";
                return Err(Error::new(
                    Kind::NoSamples,
                    problem,
                    "Check the measure with `wds table`",
                ));
            } else if expected > MOST_COUNTED {
                let problem = format!("this epoch has more than {MOST_COUNTED} samples to count");
                return Err(Error::new(
                    Kind::Limit,
                    problem,
                    "Lower `epoch_samples` or `steps_per_epoch`",
                ));
            }
            // Measures that are not held cost a pass over their files, so each pass serves many pools.
            let mut reached = done;
            runs.clear();
            while reached < end {
                let pool = self.pool_at(reached / self.pool_samples, end);
                reached = pool.end;
                tape.add_runs(pool, &mut runs, options);
                if self.memory() > 0 || 4 * (reached - done) + 32 * runs.len() as u64 >= room {
                    break;
                }
            }
            for pool in self.column.sizes(&runs)?.chunks(self.pool_samples as usize) {
                tally.add_pool(pool, &self.rule);
                if matches!(extent, Extent::Groups(wanted) if tally.groups(&self.rule) >= wanted) {
                    break;
                }
            }
        }
    }

    fn members(
        &self,
        positions: Range<u64>,
        tape: &mut Tape,
        options: &Options,
    ) -> Result<Vec<Member>> {
        let mut runs = Vec::new();
        tape.add_runs(positions.clone(), &mut runs, options);
        let sized = self.column.sizes(&runs)?.into_iter().zip(runs.into_iter().flatten());
        let member =
            |((size, sample), position)| Member { sample, position, size, start: 0, length: size };
        Ok(sized.zip(positions).map(member).collect())
    }
}

impl Groups {
    /// `order` stands for the data and the options that the tape depends on.
    pub fn new(
        (grouping, extent): (Arc<Grouping>, Extent),
        (tape, order): (&mut Tape, u64),
        options: &Options,
    ) -> Result<Self> {
        let (samples, wanted) = match extent {
            Extent::Samples(samples) => (samples, 0),
            Extent::Groups(groups) => (u64::MAX, groups),
        };
        let digest = Generator::keyed(&[order, samples, wanted]).bits();
        let mut groups =
            Self { grouping, samples, count: wanted, tally: None, digest, has_recounted: false };
        let found = if let Rule::Count { count, .. } = groups.grouping.rule {
            // The samples that fill no batch are the tape's last, and not a pool's shortest.
            groups.samples -=
                if options.tail == crate::options::Tail::Drop { samples % count } else { 0 };
            groups.samples.div_ceil(count)
        } else {
            let tally = groups.saved_or_counted(extent, tape, options)?;
            groups.tally.insert(tally.clone()).groups(&groups.grouping.rule)
        };
        groups.count = if wanted > 0 { wanted } else { found };
        Ok(groups)
    }

    fn saved_or_counted(
        &mut self,
        extent: Extent,
        tape: &mut Tape,
        options: &Options,
    ) -> Result<Arc<Tally>> {
        let (measures, epoch) = (&self.grouping.column.shards().measures, order_epoch(options));
        if cfg!(not(target_family = "wasm")) && !options.saved_plan.is_empty() {
            let part = FilePart { address: options.saved_plan.clone(), bytes: 0..u64::MAX };
            let bytes = measures.read(&[part])?.pop().unwrap_or_default();
            match saved::decode(&bytes, self.digest, epoch) {
                Ok(Some(tally)) => return Ok(Arc::new(tally)),
                Ok(None) => self.has_recounted = true,
                Err(error) => return Err(error.in_shard(&options.saved_plan)),
            }
        }
        let key = Generator::keyed(&[self.digest, epoch]).bits();
        measures.remembered(key, || self.grouping.count(extent, tape, options))
    }

    /// The samples of a group, and its bucket. `pool` keeps the last one that was formed.
    pub fn get(
        &self,
        (number, pool): (u64, &mut Pool),
        tape: &mut Tape,
        options: &Options,
    ) -> Result<(Vec<Member>, Option<[u64; 2]>)> {
        let rule = &self.grouping.rule;
        if !pool.groups.contains(&number) {
            *pool = self.form(number, tape, options)?;
        }
        let members = pool.group(number, rule);
        let sizes = Vec::from_iter(members.iter().map(|member| member.size));
        Ok((members, rule.bucket_of(&sizes).map(|(_, shape)| shape)))
    }

    fn form(&self, group: u64, tape: &mut Tape, options: &Options) -> Result<Pool> {
        /// A row seldom needs more from the next pool.
        const LOOKED_AHEAD: u64 = 64;
        let Grouping { rule, pool_samples, .. } = &*self.grouping;
        let (number, start) = match (&self.tally, rule) {
            (Some(tally), _) => {
                let number = tally.pool_of(group, rule);
                (number, tally.starts[number as usize])
            }
            (None, Rule::Count { count, .. }) => {
                let in_pool = pool_samples / count;
                (group / in_pool, group - group % in_pool)
            }
            _ => (0, 0),
        };
        let positions = self.grouping.pool_at(number, self.samples);
        let (mut next, members) = (positions.end, self.grouping.members(positions, tape, options)?);
        let generator = options.shuffle.then(|| Purpose::Groups.generator(options, [number, 0]));
        let pool = if let Rule::Cut { length } = *rule {
            let mut pool = Pool::concatenated(members, (length, start), generator);
            while pool.end_token() < pool.groups.end * length && next < self.samples {
                let positions = next..self.samples.min(next + LOOKED_AHEAD);
                next = positions.end;
                pool.append(self.grouping.members(positions, tape, options)?);
            }
            pool
        } else {
            Pool::sorted(members, (rule, start), generator)
        };
        let is_as_counted = self
            .tally
            .as_ref()
            .is_none_or(|it| it.groups_before(number + 1, rule) == pool.groups.end);
        is_as_counted.then_some(pool).ok_or_else(|| {
            Error::new(
                Kind::BadState,
                "a pool has other groups than were counted",
                "Leave `saved_plan` out",
            )
        })
    }

    /// The samples in a group, on average.
    pub fn mean_size(&self) -> u64 {
        match (&self.tally, &self.grouping.rule) {
            (Some(tally), rule) => {
                let samples = self.samples.min(tally.pools() * self.grouping.pool_samples);
                samples.div_ceil(tally.groups(rule).max(1))
            }
            (None, Rule::Count { count, .. }) => *count,
            _ => 1,
        }
    }

    /// It counts batches of a fixed size only now.
    pub fn summary(&self, tape: &mut Tape, options: &Options) -> Result<Grouped> {
        let extent = Extent::Samples(self.samples.min(self.count.saturating_mul(self.mean_size())));
        let count = || self.grouping.count(extent, tape, options).map(Arc::new);
        let tally = self.tally.clone().map_or_else(count, Ok)?;
        Ok(Grouped {
            groups: self.count,
            pool_samples: self.grouping.pool_samples,
            fill: if tally.room > 0.0 { tally.used / tally.room } else { 1.0 },
            buckets: options.bucket_shapes()?.into_iter().zip(tally.buckets.clone()).collect(),
        })
    }

    /// The content of a saved plan, if there was anything to count.
    pub fn saved(&self, options: &Options) -> Option<Vec<u8>> {
        self.tally.as_ref().map(|tally| saved::encode(tally, self.digest, order_epoch(options)))
    }
}

/// Without shuffling, all epochs are alike.
fn order_epoch(options: &Options) -> u64 {
    if options.shuffle { options.epoch } else { 0 }
}
