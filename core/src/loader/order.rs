//! The order: which samples form each batch. It knows nothing of bytes, reads or memory.

use std::collections::VecDeque;
use std::mem;

use super::listing::Listing;
use crate::layout::Layout;
use crate::order::state::Shape;
use crate::order::{Deal, Dealt, Reader};
use crate::plan::{Lane, Portion, Window, no_counts};
use crate::{Error, Kind, Options, Plan, Result, ShardList};

/// Says what one reader gets. It is asked two things, each at its own pace:
///
/// ```text
/// // The fetcher asks what to read, well ahead of the batches.
/// order.next_window(3)  ->  samples 7, 2, 9     (or next_shard, where shards have no counts)
/// // The assembler asks where to cut.
/// order.next_portion()  ->  step 0 takes the next 2
/// order.next_portion()  ->  step 1 takes the next 1
/// ```
pub(super) enum Order {
    /// Whole shards in turn. Which samples they hold shows only when they are read.
    Dealt { deal: Box<Deal>, steps: Steps },
    /// One reader's part of a plan.
    Planned { plan: Box<Plan>, lane: Lane },
    /// The same where batches are groups, or those of several virtual ranks.
    Listed(Box<Listing>),
    /// The lists of numbers that the caller has asked for.
    Requested { unread: VecDeque<Vec<u64>>, portions: VecDeque<Portion>, step: u64 },
}

/// The steps of one worker. A rank's workers take its steps in turn.
pub(super) struct Steps {
    next: u64,
    stride: u64,
    end: u64,
    batch_size: u64,
}

impl Order {
    /// `options` are those of the epoch, and of the worker whose shards these are.
    pub fn dealt(shard_count: u64, options: &Options) -> Result<Self> {
        let Options { worker, num_workers, steps_per_epoch, batch_size, .. } = *options;
        let end = if steps_per_epoch == 0 { u64::MAX } else { steps_per_epoch };
        Ok(Self::Dealt {
            deal: Box::new(Deal::new(shard_count, options)?),
            steps: Steps { next: worker, stride: num_workers, end, batch_size },
        })
    }

    /// The options for dealing an epoch. After a resume, a worker takes over the shards of the one
    /// whose turn it was.
    pub fn options_for_dealing(options: &Options, epoch: u64, first_step: u64) -> Options {
        let worker = Shape::new(options, 0).lane_of(options.worker, first_step);
        Options { epoch, worker, ..options.clone() }
    }

    pub fn planned(plan: &Plan) -> Self {
        if plan.is_listed() {
            return Self::Listed(Box::new(Listing::new(plan)));
        }
        Self::Planned { lane: plan.own_lane(), plan: Box::new(plan.clone()) }
    }

    pub fn requested() -> Self {
        Self::Requested { unread: VecDeque::new(), portions: VecDeque::new(), step: 0 }
    }

    /// Adds a batch of these samples, if this order serves requests.
    pub fn request(&mut self, samples: &[u64], layout: Option<Box<Layout>>) {
        if let Self::Requested { unread, portions, step } = self {
            let (step, size) = (mem::replace(step, *step + 1), samples.len() as u64);
            portions.push_back(Portion { step, samples: size, is_borrowed: false, layout });
            unread.extend((!samples.is_empty()).then(|| samples.to_vec()));
        }
    }

    /// The next batch's step, and how many samples it takes.
    #[inline]
    pub fn next_portion(&mut self) -> Option<Portion> {
        match self {
            Self::Planned { plan, lane } => plan.next_portion(lane),
            Self::Listed(listing) => listing.next_portion(),
            Self::Dealt { steps, .. } => {
                let step = Some(steps.next).filter(|step| *step < steps.end)?;
                steps.next = step.saturating_add(steps.stride);
                Some(Portion { step, samples: steps.batch_size, is_borrowed: false, layout: None })
            }
            Self::Requested { portions, .. } => portions.pop_front(),
        }
    }

    /// Fails if an error is why there is no next portion.
    pub fn check(&self) -> Result<()> {
        let Self::Listed(listing) = self else { return Ok(()) };
        listing.failure.clone().map_or(Ok(()), Err)
    }

    /// Whether another batch may follow.
    pub fn has_next_portion(&self) -> bool {
        match self {
            Self::Dealt { steps, .. } => steps.next < steps.end,
            Self::Planned { plan, lane } => plan.next_portion(&mut { *lane }).is_some(),
            Self::Listed(listing) => listing.has_next_portion(),
            Self::Requested { portions, .. } => !portions.is_empty(),
        }
    }

    /// Whether dealt shards are giving the worker its first batch.
    pub fn is_at_first_step(&self) -> bool {
        matches!(self, Self::Dealt { steps, .. } if steps.next < 2 * steps.stride)
    }

    /// The numbers of the next samples. `most` does not count where the plan has shuffled windows.
    pub fn next_window(&mut self, most: u64) -> Option<Window> {
        match self {
            Self::Dealt { .. } => None,
            Self::Planned { plan, lane } => plan.next_window(lane, most),
            Self::Listed(listing) => listing.next_window(most),
            Self::Requested { unread, .. } => {
                let samples = unread.pop_front()?;
                Some(Window { furthest: *samples.iter().max()?, samples, slack: u64::MAX })
            }
        }
    }

    pub fn next_shard(&mut self) -> Option<Dealt> {
        let Self::Dealt { deal, .. } = self else { return None };
        deal.next()
    }

    /// Whether dealing starts over when the reader has had each of its shards.
    pub fn is_endless(&self) -> bool {
        matches!(self, Self::Dealt { deal, .. } if deal.is_endless())
    }

    /// The most samples that dealt shards have yet to give.
    pub fn samples_wanted(&self) -> u64 {
        let Self::Dealt { steps, .. } = self else { return u64::MAX };
        steps.end.saturating_sub(steps.next).div_ceil(steps.stride).saturating_mul(steps.batch_size)
    }
}

/// Fails for options that need counts. Otherwise it may give a warning about the shape.
pub(super) fn judge_dealing(shard_count: u64, options: &Options) -> Result<Option<Error>> {
    let usual = Options::default();
    let needing_counts = [
        ("block_samples", options.block_samples != usual.block_samples),
        ("window_samples", options.window_samples != usual.window_samples),
        ("epoch_samples", options.epoch_samples != usual.epoch_samples),
        ("repeats", options.repeats != usual.repeats),
        ("weights", options.weights != usual.weights),
        ("in_turn", options.in_turn),
        ("batch_by", !options.batch_by.is_empty()),
        ("pack_by", options.packs()),
        ("virtual_ranks", options.virtual_ranks > 0),
    ];
    if let Some((name, _)) = needing_counts.iter().find(|(_, is_set)| *is_set) {
        return Err(no_counts(name));
    }
    let readers = Reader::of_shards(options).count;
    Ok(if options.resample {
        None
    } else if options.world_size > 1 && options.steps_per_epoch == 0 {
        Some(Error::new(
            Kind::UnevenRanks,
            "the ranks' batch counts can differ, and a rank that waits for the others would then hang",
            "Set `steps_per_epoch`, or count the samples with `wds index`",
        ))
    } else {
        (options.steps_per_epoch > 0 && shard_count < readers).then(|| {
            let problem = format!(
                "{readers} readers share {shard_count} shards, so some get the same samples"
            );
            Error::new(
                Kind::NoShard,
                problem,
                "Set `split` to sample, or count the samples with `wds index`",
            )
        })
    })
}

/// Dealing whole shards would give other samples than a view has, so all that needs it is refused.
pub(super) fn check_views(shards: &ShardList, options: &Options) -> Result<()> {
    let (what, remedy) = if options.resample {
        ("resampled", "Leave `resample` off, and set `epoch_samples` for an epoch of any length")
    } else if options.members {
        ("read member by member", "Leave `members` off, or name the shards themselves")
    } else if !shards.has_counts() {
        ("read together with shards that have no manifest", "Count those with `wds index`")
    } else {
        return Ok(());
    };
    shards.refuse_views(what, remedy)
}
