//! A trainer's steps, cut into requests.

use std::collections::BTreeMap;

use super::request::{Identity, MOST_STEPS, Request, is_carried};
use crate::{Error, Kind, Options, Plan, Result, ShardList};

/// Steps are asked for together up to about so many bytes, stored and decoded.
const STRETCH_BYTES: u64 = 16 << 20;

/// Fails unless a node can read any step of these shards without reading the steps before it.
pub fn check_servable(shards: &ShardList, options: &Options) -> Result<()> {
    if options.members {
        return Err(Error::usage("a loader node serves only whole samples", "Leave `members` off"));
    } else if !shards.has_counts() || options.resample {
        return Err(crate::plan::no_counts("a loader node"));
    }
    let mut records = shards.manifests().flat_map(|it| it.records()).flat_map(|it| it.layers());
    match records.find(|record| !record.is_seekable() && record.samples() > 0) {
        None => Ok(()),
        Some(record) => Err(Error::new(
            Kind::NoOffsets,
            "a loader node needs offsets, and this shard has none",
            "Give it some with `wds index --seekable`, or write it again with `wds repack --seekable`",
        )
        .in_shard(record.url())),
    }
}

/// The requests for what one reader has left of its epoch.
pub struct Errands {
    /// It has the next step.
    request: Request,
    end: u64,
    /// Between the steps of one worker.
    pub stride: u64,
    batch_size: u64,
    stored_size: u64,
}

impl Errands {
    /// `state` is the one that the plan was resumed from.
    pub fn new(
        identity: &Identity,
        (plan, state): (&Plan, Option<&[u8]>),
        options: &Options,
    ) -> Self {
        let mut options = options.clone();
        options.epoch = plan.epoch();
        let mut carried = BTreeMap::from_iter(options.changed());
        Options::describe()
            .iter()
            .filter(|it| !is_carried(it.name, it.topic))
            .for_each(|it| _ = carried.remove(it.name));
        if options.limits_lost_samples() {
            carried.insert("max_skip_run", options.max_skip_run.to_string());
        }
        let carried = carried.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let mut request = Request::new(identity.clone(), carried, state);
        request.step = plan.steps().start.saturating_add(options.worker);
        Self {
            request,
            end: plan.steps().end,
            stride: options.num_workers,
            batch_size: plan.mean_batch_size(),
            stored_size: plan.footprint().sample_bytes,
        }
    }

    /// The samples in a batch, on average.
    pub fn batch_size(&self) -> u64 {
        self.batch_size
    }

    /// Whether every step has been asked for.
    pub fn is_over(&self) -> bool {
        self.request.step >= self.end
    }

    /// The steps that are worth one request, where each sample arrives with `size` bytes.
    pub fn usual_count(&self, size: u64) -> u64 {
        let step = self.batch_size.saturating_mul(self.stored_size.saturating_add(size));
        (STRETCH_BYTES / step.max(1)).clamp(1, MOST_STEPS)
    }

    /// The request for up to `most` further steps, which is at least 1.
    pub fn next(&mut self, most: u64) -> Request {
        let mut request = self.request.clone();
        request.count = most.min(self.end.saturating_sub(request.step).div_ceil(self.stride));
        self.request.step += request.count * self.stride;
        request
    }
}
