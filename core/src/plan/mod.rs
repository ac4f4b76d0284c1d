//! The plan of an epoch over counted samples, in integers only. Users store it by storing a seed or
//! a state, so everything here is frozen.

mod batches;
mod census;
mod groups;
mod lane;
mod leg;
mod lineup;
mod needs;
mod pass;
mod sizes;
mod tape;

use std::ops::Range;
use std::sync::Arc;

pub use batches::PlannedBatch;
pub(crate) use census::{Census, SMALLEST_PICKED_SAMPLE};
pub use groups::{Grouped, is_saved_plan};
pub(crate) use lane::{Lane, Portion, Window};
pub(crate) use lineup::{Lineup, Listed};
pub(crate) use needs::Needs;

use crate::budget::{Account, Allowance, Budget};
use crate::options::Tail;
use crate::order::state::{self, Shape, State};
use crate::{Error, Generator, Kind, Options, Result, ShardList, Warning};
use groups::{Extent, Grouping, Groups};
use leg::Leg;
use tape::{Mix, Tape};

/// Which samples each rank gets at each step. Every rank computes the same plan by itself.
///
/// Samples are known by their numbers, which count from 0 through all shards in their order.
#[derive(Clone, Debug)]
pub struct Plan {
    options: Options,
    tape: Tape,
    /// The legs before a change of shape.
    earlier: Vec<Leg>,
    leg: Leg,
    sample_size: u64,
    /// With them, the legs deal groups instead of samples.
    groups: Option<Groups>,
    /// For a loader node: the step of the leg at which its reader stops.
    stop: Option<u64>,
}

/// What one rank gets from the plan's next step to the epoch's end. With `batch_by` or `pack_by`, it counts
/// batches or rows instead of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Share {
    /// Samples, without padding.
    pub samples: u64,
    /// The repeats that fill its last batch.
    pub padding: u64,
    /// The size of its last batch, with padding.
    pub last_batch: u64,
}

/// What a plan asks of the storage and the memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The mean size of a sample in its tar.
    pub sample_bytes: u64,
    /// For each mixed dataset, the samples in a block and about their bytes. Empty without shuffling.
    pub blocks: Vec<(u64, u64)>,
    /// The samples in a window. 0 without shuffling.
    pub window_samples: u64,
    /// About how much memory one reader's two windows take.
    pub window_memory: u64,
    /// The shards that can be read only from their start.
    pub streamed_shards: u64,
}

impl Plan {
    /// The plan at the start of the epoch that the options name. All shards must have counts.
    pub fn new(shards: &ShardList, options: &Options) -> Result<Self> {
        options.validate()?;
        if !shards.has_counts() || options.resample {
            return Err(no_counts("a plan"));
        }
        let census = Arc::new(Census::new(shards, options.is_mixed())?);
        let mix = Arc::new(Mix::new(&census, options)?);
        // A pool of shards without offsets cannot be read in parts.
        let held_samples = match census.stream_count() {
            0 => u64::MAX,
            _ => sizes::window_samples(sizes::sample_size(&census, &mix), options),
        };
        let grouping = options.grouping_measure().map(|measure| {
            Grouping::new((shards, &census), (measure, held_samples), options).map(Arc::new)
        });
        let plan = Self::starting((census, mix, grouping.transpose()?), options.clone(), None)?;
        let needed = plan.footprint().window_memory;
        let (what, option, is_chosen) = match plan.holds_pools() {
            true => ("pools of shards without offsets", "pool_samples", true),
            false => ("windows", "window_samples", options.window_samples > 1),
        };
        if is_chosen && needed > options.memory_budget && !options.origins.is_confined {
            let problem = format!(
                "two {what} take about {needed} bytes, which the memory budget does not hold"
            );
            return Err(Error::usage(
                problem,
                format!("Raise `memory_budget`, or lower `{option}`"),
            ));
        }
        Ok(plan)
    }

    /// A stored state says how large the blocks were, and with fixed steps how long the epoch.
    fn starting(
        (census, mix, grouping): (Arc<Census>, Arc<Mix>, Option<Arc<Grouping>>),
        options: Options,
        stored: Option<&State>,
    ) -> Result<Self> {
        let length = sizes::epoch_length(&census, &options)?;
        if length > 0 {
            mix.check_samples(&census)?;
        }
        let sample_size = sizes::sample_size(&census, &mix);
        let window = sizes::window(sample_size, &options);
        let blocks = match stored {
            Some(stored) => stored.blocks.clone(),
            None => sizes::blocks(&census, window / options.repeats * sample_size, &options),
        };
        // Groups are shuffled within their pools, so their legs have no windows.
        let shape = Shape::new(&options, if grouping.is_some() { 0 } else { window });
        let leg =
            Leg::first(shape, length, if options.in_turn { mix.period() } else { 1 }, &options);
        let tape = Tape::new(census, mix, blocks);
        let (earlier, groups, stop) = Default::default();
        let mut plan = Self { tape, earlier, leg, sample_size, options, groups, stop };
        if let Some(grouping) = grouping {
            plan.group(grouping, stored.map(|stored| stored.length))?;
        }
        Ok(plan)
    }

    fn group(&mut self, grouping: Arc<Grouping>, stored_length: Option<u64>) -> Result<()> {
        let (options, Shape { ranks, batch, .. }) = (&self.options, self.leg.shape);
        let own = options.steps_per_epoch.saturating_mul(ranks * batch).min(sizes::LONGEST_EPOCH);
        let extent = match own {
            0 => Extent::Samples(self.leg.length),
            _ => Extent::Groups(stored_length.unwrap_or(own).min(sizes::LONGEST_EPOCH)),
        };
        let mut order = state::values(options, true);
        order.extend(grouping.settings(options).iter().chain(&self.tape.blocks));
        order.push(self.tape.census.digest);
        let order = Generator::keyed(&order).bits();
        let groups = Groups::new((grouping, extent), (&mut self.tape, order), options)?;
        self.leg.length = if own > 0 { own } else { groups.count };
        self.groups = Some(groups);
        Ok(())
    }

    /// The plan at the start of another epoch.
    pub fn at_epoch(&self, epoch: u64) -> Result<Self> {
        self.restarted(epoch, None)
    }

    fn restarted(&self, epoch: u64, stored: Option<&State>) -> Result<Self> {
        let grouping = self.groups.as_ref().map(|groups| groups.grouping.clone());
        let lasting = (self.tape.census.clone(), self.tape.mix.clone(), grouping);
        Self::starting(lasting, Options { epoch, ..self.options.clone() }, stored)
    }

    /// The plan from where a [`state`](Self::state) was taken, in that state's epoch. On the same
    /// shape the batches are the same. On another, the samples that were left are dealt anew.
    pub fn resumed(&self, state: &[u8]) -> Result<Self> {
        let stored = State::stored(state, &self.to_state(0), &self.options)?;
        let mut plan = self.restarted(stored.epoch, Some(&stored))?;
        let (own, mut length) = (plan.leg.shape, stored.length);
        let is_like_first = |first: &Shape| (first.ranks, first.batch) == (own.ranks, own.batch);
        if length != plan.leg.length && self.options.steps_per_epoch == 0
            || length > sizes::LONGEST_EPOCH
        {
            return Err(state::damaged());
        } else if length != plan.leg.length
            && matches!(&stored.legs[..], [(first, _)] if is_like_first(first))
        {
            return Err(state::refused(
                "it was saved with another steps_per_epoch",
                "Set `steps_per_epoch` as it was",
            ));
        }
        for (shape, consumed) in stored.legs {
            let mut leg = plan.leg.following(plan.earlier.len() as u64, shape, length);
            leg.consumed =
                Some(consumed).filter(|steps| *steps <= leg.steps()).ok_or_else(state::damaged)?;
            length = leg.left();
            plan.earlier.push(leg);
        }
        plan.earlier.retain(|leg| leg.consumed > 0);
        let same = plan.earlier.pop_if(|leg| leg.shape == own);
        plan.leg =
            same.unwrap_or_else(|| plan.leg.following(plan.earlier.len() as u64, own, length));
        Ok(plan)
    }

    /// The plan of a reader that takes only `count` steps of a rank: `first`, and those that the same worker
    /// gets next. `first` must be among its [steps](Self::steps).
    #[doc(hidden)]
    pub fn confined(&self, rank: u64, first: u64, count: u64) -> Self {
        let mut plan = self.clone();
        (plan.options.rank, plan.options.worker) = (rank, 0);
        plan.leg.consumed = first - self.first_step();
        plan.stop = Some(plan.leg.consumed + (count - 1) * self.leg.shape.workers + 1);
        plan
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.stop.is_some()
    }

    /// The step of the leg after its reader's last.
    fn end(&self) -> u64 {
        self.leg.steps().min(self.stop.unwrap_or(u64::MAX))
    }

    /// The state once the trainer has consumed the steps before this one. It is the same on all ranks.
    pub fn state(&self, step: u64) -> Result<Vec<u8>> {
        let consumed = step.checked_sub(self.first_step()).ok_or_else(|| {
            let problem = format!(
                "step {step} lies before step {}, where this job resumed with other ranks, workers or batches",
                self.first_step()
            );
            Error::usage(problem, "Count the steps from the epoch's start, as a batch's step does")
        })?;
        Ok(self.to_state(consumed.min(self.leg.steps())).to_bytes())
    }

    fn to_state(&self, consumed: u64) -> State {
        let earlier = self.earlier.iter().map(|leg| (leg.shape, leg.consumed));
        let mut settings = state::values(&self.options, true);
        settings.extend(self.groups.iter().flat_map(|it| it.grouping.settings(&self.options)));
        State {
            epoch: self.options.epoch,
            dataset: self.tape.census.digest,
            settings,
            length: self.earlier.first().unwrap_or(&self.leg).length,
            blocks: self.tape.blocks.clone(),
            legs: earlier.chain([(self.leg.shape, consumed)]).collect(),
        }
    }

    /// The epoch.
    pub fn epoch(&self) -> u64 {
        self.options.epoch
    }

    /// The samples in all shards.
    pub fn samples(&self) -> u64 {
        self.tape.census.samples()
    }

    /// The steps that every rank has yet to take. They count on through changes of shape.
    pub fn steps(&self) -> Range<u64> {
        self.first_step() + self.leg.consumed..self.first_step() + self.leg.steps()
    }

    fn first_step(&self) -> u64 {
        self.earlier.iter().map(|leg| leg.consumed).sum()
    }

    /// The samples that the tail `drop` leaves out, or with `batch_by` or `pack_by` the batches or rows.
    pub fn dropped(&self) -> u64 {
        if self.options.tail == Tail::Drop { self.leg.tail() } else { 0 }
    }

    /// What a rank has yet to get. There is none past the last rank.
    pub fn share(&self, rank: u64) -> Option<Share> {
        let ranks = (rank < self.options.world_size).then(|| self.served_by(rank))?;
        let (leg, batch) = (&self.leg, self.leg.shape.batch);
        let has_tail = leg.consumed <= leg.full_steps() && leg.steps() > leg.full_steps();
        let tail = if has_tail { ranks.clone().map(|rank| leg.tail_of(rank)).sum() } else { 0 };
        let whole_batch = batch * self.options.served_ranks();
        let padding = match self.options.tail {
            _ if !has_tail || self.shares_tail() => 0,
            Tail::Pad => whole_batch - tail,
            _ => leg.borrows(ranks.start).into(),
        };
        let full_of = |rank| match leg.full_steps().saturating_sub(leg.consumed) {
            0 => 0,
            steps => (steps - 1) * batch + leg.batch_of(rank, leg.full_steps() - 1),
        };
        let full: u64 = ranks.map(full_of).sum();
        Some(Share {
            samples: full + tail,
            padding,
            last_batch: if has_tail { tail + padding } else { full.min(whole_batch) },
        })
    }

    /// With `batch_by` or `pack_by`, the number of groups in the whole epoch, and how full they are.
    #[doc(hidden)]
    pub fn grouped(&mut self) -> Result<Option<Grouped>> {
        self.groups.as_ref().map(|it| it.summary(&mut self.tape, &self.options)).transpose()
    }

    /// The content of a file for the option `saved_plan`, if this plan had to count its groups.
    #[doc(hidden)]
    pub fn saved(&self) -> Option<Vec<u8>> {
        self.groups.as_ref()?.saved(&self.options)
    }

    /// The samples in a batch of this rank, on average.
    pub(crate) fn mean_batch_size(&self) -> u64 {
        let in_group = self.groups.as_ref().map_or(1, Groups::mean_size).max(1);
        in_group * self.leg.shape.batch * self.options.served_ranks()
    }

    /// Whether each pool is read in one window, as shards without offsets require.
    pub(crate) fn holds_pools(&self) -> bool {
        self.groups.is_some() && self.tape.census.stream_count() > 0
    }

    /// The positions in a window. Where batches are listed, the order does not depend on it.
    fn window(&self) -> u64 {
        let fitting = Allowance::ListedWindow.of(self.options.memory_budget) / self.sample_size;
        let window = match &self.groups {
            Some(groups) if self.holds_pools() => return groups.grouping.pool_samples,
            // More would only delay the first batch.
            Some(groups) => fitting.min(groups.grouping.pool_samples.max(self.fewest_in_window())),
            None if self.is_listed() => {
                let lanes_windows = self.leg.shape.window * self.options.served_ranks();
                fitting.min((lanes_windows + lanes_windows / 8).max(self.fewest_in_window()))
            }
            None => return self.leg.shape.window,
        };
        window.max(self.options.repeats)
    }

    fn fewest_in_window(&self) -> u64 {
        Allowance::UnshuffledWindow.of(self.options.memory_budget) / self.sample_size
    }

    /// About how many samples one reader has in the epoch.
    fn lane_length(&self) -> u64 {
        self.leg.stretch(0).end.saturating_mul(self.mean_batch_size() / self.leg.shape.batch)
    }

    /// The sizes of reads and of what is held.
    pub fn footprint(&self) -> Footprint {
        let (census, repeats) = (&self.tape.census, self.options.repeats);
        let blocks = self.tape.blocks.iter().zip(&census.datasets).filter(|_| self.options.shuffle);
        Footprint {
            sample_bytes: self.sample_size,
            blocks: blocks
                .map(|(block, dataset)| (*block, block.saturating_mul(dataset.sample_size())))
                .collect(),
            window_samples: self.window().div_ceil(repeats),
            window_memory: self.held_samples() * self.sample_size,
            streamed_shards: census.stream_count(),
        }
    }

    /// The samples in one reader's two windows.
    fn held_samples(&self) -> u64 {
        (2 * self.window()).min(self.lane_length()).div_ceil(self.options.repeats)
    }

    pub(crate) fn needs(&self, picks: bool) -> Needs {
        let mut needs =
            Needs::new(&self.tape.census, &self.tape.mix.weights, self.held_samples(), picks);
        needs.measure = self.groups.as_ref().map_or(0, |groups| groups.grouping.memory());
        needs
    }

    /// The memory that a reader needs at least, and a warning if the budget has less. `picks` says that
    /// large samples are read one by one, and `decoded_size` is what each adds in tensors.
    #[doc(hidden)]
    pub fn needed_memory(&self, picks: bool, decoded_size: u64) -> (u64, Option<Warning>) {
        let budget = Budget::new(self.options.memory_budget);
        let samples = (2 * self.mean_batch_size()).min(self.lane_length());
        self.needs(picks).reserve(&budget, samples.saturating_mul(self.sample_size));
        budget.reserve(Account::Tensors, samples.saturating_mul(decoded_size));
        (budget.needed(), budget.shortfall())
    }

    /// A reader can begin a shard without offsets only at its start, and may have to pass over much.
    fn rereads(&self) -> Option<Error> {
        let (census, mix) = (&self.tape.census, &self.tape.mix);
        let lanes = self.leg.shape.ranks * self.leg.shape.workers;
        let length =
            self.leg.length.saturating_mul(self.groups.as_ref().map_or(1, Groups::mean_size));
        let (mut streams, mut passed_over, share) = (0, 0u64, length / lanes);
        for (dataset, weight) in census.datasets.iter().zip(&mix.weights) {
            if !dataset.seekable.is_empty() || *weight == 0 {
                continue;
            }
            let count = dataset.streams.len() as u64;
            let before_last_lane = (length - share) / mix.period() * weight;
            let samples = (dataset.count() / count.max(1)).min(before_last_lane);
            passed_over = passed_over.saturating_add(samples.saturating_mul(dataset.sample_size()));
            streams += count;
        }
        let is_wasteful = passed_over > share.max(1).saturating_mul(self.sample_size)
            || self.options.served_ranks() > 1;
        (streams > 0 && (lanes > census.stream_count() || is_wasteful)).then(|| {
            Error::new(
                Kind::NoOffsets,
                format!("{lanes} readers share {streams} shards without offsets, so each reads much that it does not deliver"),
                "Give them offsets with `wds index --seekable`, or make more or seekable shards with `wds repack`",
            )
        })
    }

    /// What the user should know before the job starts.
    pub fn warnings(&self) -> Vec<Warning> {
        let unit = if self.groups.is_some() { "groups" } else { "samples" };
        let no_step = (self.earlier.is_empty() && self.leg.steps() == 0).then(|| {
            let problem = format!(
                "the epoch has no step: its {} {unit} fill no batch on every rank",
                self.leg.length
            );
            Error::new(
                Kind::NoSamples,
                problem,
                "Lower `batch_size`, or set `tail` to exact or pad",
            )
        });
        let Shape { ranks, batch, .. } = self.leg.shape;
        // With batches of one, whoever chose this tail chose these repeats.
        let cannot_spread = self.options.tail == Tail::Spread
            && batch > 1
            && self.leg.borrows(ranks - self.options.served_ranks());
        let borrows = cannot_spread.then(|| {
            let samples = self.leg.tail();
            let problem = format!(
                "{samples} {unit} are left for {ranks} ranks, so the other ranks repeat one, marked as padding"
            );
            Error::new(Kind::RepeatedSamples, problem, "To give them none, set `tail` to exact")
        });
        let recounted = self.groups.as_ref().filter(|groups| groups.has_recounted).map(|_| {
            let problem = format!(
                "the saved plan is not that of epoch {}, so each rank counts that epoch's groups again",
                self.epoch()
            );
            Error::new(Kind::IdleOption, problem, "Save one with that `epoch`")
        });
        let misfit = self.groups.as_ref().filter(|it| it.grouping.misses_buckets).map(|_| {
            let problem = "the measure of `batch_by` is far from the ratio of every bucket";
            Error::new(Kind::IdleOption, problem, "Measure the width divided by the height")
        });
        let causes = [no_step, borrows, recounted, misfit].into_iter().flatten();
        let causes = self.rereads().into_iter().chain(causes);
        let mut warnings: Vec<_> = causes.map(Warning::new).collect();
        warnings.extend(self.options.launcher_warning());
        warnings.extend(self.options.idle_in_order(true));
        warnings
    }
}

pub(crate) fn no_counts(what: &str) -> Error {
    let problem = format!("{what} needs the number of samples in every shard");
    Error::usage(problem, "Name only manifests, which `wds index` makes, and leave `resample` off")
}
