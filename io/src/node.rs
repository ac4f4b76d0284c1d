//! The work of a loader node: it makes the batches that a request asks for. It keeps nothing that matters.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use wds_core::budget::Budget;
use wds_core::nodes::{Answer, Identity, Request, Stretch, check_servable};
use wds_core::{Bytes, Counters, Kind, Options, Plan, Result, ShardList, Warning, lock};
use wds_media::{Allocator, Decoder};

use crate::cancel::Canceller;
use crate::loader::Loader;
use crate::measures::with_measures;
use crate::picking::picking_for;
use crate::pool::TensorPool;
use crate::storage::Storage;

/// Two jobs, each with ranks on both sides of an epoch's end.
const MOST_PLANS: usize = 4;
/// What a loader takes beyond its batches.
const OVERHEAD: u64 = 8_000_000;

/// The shards that a node was started with.
pub struct Node {
    shards: ShardList,
    options: Options,
    identity: Identity,
    storage: Arc<Storage>,
    tensors: Arc<dyn Allocator>,
    /// By name, the one that was used last at the back.
    jobs: Mutex<VecDeque<(String, Arc<Job>)>>,
}

/// What all ranks of one epoch share.
#[derive(Default)]
struct Job {
    plan: OnceLock<Result<Plan>>,
    /// The most that decoding has added to a sample, on average over a request.
    decoded_size: AtomicU64,
}

/// A request that is allowed, and waits for its memory.
pub struct Task {
    job: Arc<Job>,
    options: Options,
    stretch: Stretch,
    decoded_fields: Vec<String>,
    request: Bytes,
}

impl Task {
    /// About how much memory it takes until its answer is sent.
    pub fn memory(&self) -> u64 {
        self.stretch.memory + OVERHEAD
    }

    /// About how many samples it has.
    pub fn samples(&self) -> u64 {
        self.stretch.samples
    }
}

impl Node {
    /// Fails if the shards cannot be served.
    pub fn new(shards: ShardList, options: &Options) -> Result<Self> {
        check_servable(&shards, options)?;
        Ok(Self {
            identity: Identity::new(&shards, options),
            shards: with_measures(shards, options),
            options: options.clone(),
            storage: Storage::new(options).into(),
            tensors: TensorPool::new(&Budget::new(options.memory_budget / 4)),
            jobs: Mutex::default(),
        })
    }

    /// What its trainers must agree with.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The memory that its tasks may take together. The rest is for buffers that wait to be used again.
    pub fn memory_for_tasks(&self) -> u64 {
        self.options.memory_budget / 4 * 3
    }

    /// What it has asked of the servers that hold its shards.
    pub fn transfers(&self) -> Counters {
        self.storage.meters.counters()
    }

    /// Judges a request's JSON. The first of an epoch can take long.
    pub fn prepare(&self, json: Bytes) -> Result<Task> {
        let request = Request::parse(&json)?;
        request.check_identity(&self.identity)?;
        let options = request.options(&self.options)?;
        let decoder = Decoder::new(&options, self.tensors.clone(), &Budget::new(0))?;
        let job = self.job(request.plan_name());
        let plan = job.plan.get_or_init(|| request.plan(&self.shards, &options)).as_ref();
        // The reason may pass, and a bad request must not displace a good plan for long.
        let forget = |_: &_| lock(&self.jobs).retain(|(_, other)| !Arc::ptr_eq(other, &job));
        let plan = plan.inspect_err(forget).map_err(Clone::clone)?;
        let decoded_size = decoder.most_in_place_size().max(job.decoded_size.load(Relaxed));
        let room = self.memory_for_tasks().saturating_sub(OVERHEAD);
        let stretch = request.stretch((plan, &options), decoded_size, room)?;
        let decoded_fields = decoder.fields().map(|(field, _)| field.into()).collect();
        Ok(Task { job, options, stretch, decoded_fields, request: json })
    }

    fn job(&self, name: String) -> Arc<Job> {
        let mut jobs = lock(&self.jobs);
        let known =
            jobs.iter().position(|(own, _)| *own == name).and_then(|place| jobs.remove(place));
        let (name, job) = known.unwrap_or((name, Arc::default()));
        jobs.push_back((name, job.clone()));
        if jobs.len() > MOST_PLANS {
            jobs.pop_front();
        }
        job
    }

    /// The pieces of the answer, and its counters. It has the steps before the first that fails.
    pub fn run(&self, task: Task, canceller: Canceller) -> Result<(Vec<Bytes>, Counters)> {
        let (memory, mut undecoded) = (task.memory(), task.options.clone());
        undecoded.decode.clear();
        let picking = picking_for(&self.shards, &self.storage);
        let plan = (task.stretch.plan, &undecoded);
        let machine = wds_core::Loader::following(self.shards.clone(), plan, picking, memory)?;
        let mut loader = Loader::driving(machine, &task.options, self.storage.clone(), canceller)?;
        loader.share_allocator(self.tensors.clone())?;
        let mut batches = Vec::new();
        for batch in &mut loader {
            match batch {
                Ok(batch) => batches.push(batch),
                Err(error) if batches.is_empty() => return Err(error),
                Err(_) => {}
            }
        }
        let decoded =
            batches.iter().flat_map(|batch| batch.tensors()).map(|it| it.data().len() as u64);
        task.job
            .decoded_size
            .fetch_max(decoded.sum::<u64>() / task.stretch.samples.max(1), Relaxed);
        let warnings = std::iter::from_fn(|| loader.next_warning());
        let (warnings, own): (Vec<_>, Vec<_>) = warnings.partition(concerns_trainer);
        let mut counters = loader.own_counters();
        counters.warnings = counters.warnings.saturating_sub(own.len() as u64);
        let answer = Answer { batches, warnings, counters: counters.clone() };
        Ok((answer.encode(&task.request, &task.decoded_fields), counters))
    }
}

/// A task's budget is only an estimate, and the trainer has judged its options by itself.
fn concerns_trainer(warning: &Warning) -> bool {
    let cause = warning.cause();
    cause.shard().is_some() || !matches!(cause.kind(), Kind::Limit | Kind::IdleOption)
}
