//! One reader's pass over an epoch. It has no threads, so it can be asked at any time, and after a fork.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use pyo3::prelude::*;
use wds_core::{Loader as Machine, Options, Plan, PlannedBatch, Position, ShardList, lock};
use wds_io::Loader;

use crate::boundary::{Outcome, Settings, options, warn};
use crate::shards::Shards;

#[pyclass(frozen, module = "libwds._native")]
pub struct Epoch {
    shards: ShardList,
    pub options: Options,
    resumed_from: Option<Vec<u8>>,
    /// It never reads, and only gives states.
    machine: Mutex<Machine>,
    start: Position,
    /// That of this worker's next batch.
    next_step: AtomicU64,
    /// The steps that gave no item, since their only sample was skipped.
    holes: Mutex<Vec<u64>>,
}

#[pymethods]
impl Epoch {
    #[new]
    fn new(
        py: Python,
        shards: &Shards,
        settings: Settings,
        state: Option<Vec<u8>>,
    ) -> Outcome<Self> {
        let options = options(&settings)?;
        let mut undecoded = options.clone();
        undecoded.decode.clear();
        // Groups take their time to be counted, and their measures may come over the network.
        let mut machine = py.detach(|| Machine::new(shards.0.clone(), &undecoded))?;
        py.detach(|| state.iter().try_for_each(|state| machine.resume(state)))?;
        let start = machine.position();
        let next_step = start.step.saturating_add(options.worker).into();
        Ok(Self {
            shards: shards.0.clone(),
            options,
            resumed_from: state,
            machine: machine.into(),
            start,
            next_step,
            holes: Mutex::default(),
        })
    }

    #[getter]
    fn epoch(&self) -> u64 {
        self.start.epoch
    }

    #[getter]
    fn first_step(&self) -> u64 {
        self.start.step
    }

    #[getter]
    fn next_step(&self) -> u64 {
        self.next_step.load(Ordering::Relaxed)
    }

    /// For a caller that has taken a batch ahead of the trainer.
    #[setter]
    fn set_next_step(&self, step: u64) {
        self.next_step.store(step, Ordering::Relaxed);
    }

    #[getter]
    fn steps(&self) -> Option<u64> {
        self.start.steps
    }

    #[getter]
    fn samples(&self) -> Option<u64> {
        self.start.samples
    }

    #[getter]
    fn world_size(&self) -> u64 {
        self.start.world_size
    }

    /// What a rank has yet to get, repeats included. By default it is this one.
    #[pyo3(signature = (rank=None))]
    fn share(&self, rank: Option<u64>) -> Outcome<Option<u64>> {
        Ok(self
            .plan()?
            .share(rank.unwrap_or(self.start.rank))
            .map(|share| share.samples + share.padding))
    }

    /// Whether any rank fills its last step with repeats.
    fn has_repeats(&self) -> Outcome<bool> {
        let last = self.plan()?.share(self.start.world_size - 1);
        Ok(last.is_some_and(|share| share.padding > 0))
    }

    fn numbers(&self) -> Outcome<Numbers> {
        Ok(Numbers(Box::new(self.plan()?.into_numbers())))
    }

    fn batches(&self) -> Outcome<Batches> {
        Ok(Batches(Box::new(self.plan()?.into_batches())))
    }

    /// Gives the warnings that a reader would, for a caller who takes only numbers.
    fn warn(&self, py: Python) -> PyResult<()> {
        let warnings: Vec<_> = std::iter::from_fn(|| lock(&self.machine).next_warning()).collect();
        warn(py, warnings)
    }

    fn holes(&self) -> Vec<u64> {
        lock(&self.holes).clone()
    }

    fn state(&self, step: u64) -> Outcome<Vec<u8>> {
        Ok(lock(&self.machine).state(step)?)
    }
}

impl Epoch {
    fn plan(&self) -> wds_core::Result<Plan> {
        let plan = Plan::new(&self.shards, &self.options)?;
        self.resumed_from.iter().try_fold(plan, |plan, state| plan.resumed(state))
    }

    pub fn loader(&self) -> wds_core::Result<Loader> {
        let mut loader = Loader::new(self.shards.clone(), &self.options)?;
        self.resumed_from.iter().try_for_each(|state| loader.resume(state))?;
        Ok(loader)
    }

    pub fn note_hole(&self, step: u64) {
        lock(&self.holes).push(step);
    }

    pub fn note_delivered(&self, step: u64) {
        self.next_step.store(step.saturating_add(self.options.num_workers), Ordering::Relaxed);
    }
}

#[pyfunction]
pub fn state_epoch(state: &[u8]) -> Outcome<u64> {
    Ok(wds_core::state_epoch(state)?)
}

#[pyclass(module = "libwds._native")]
pub struct Numbers(Box<dyn Iterator<Item = u64> + Send + Sync>);

#[pymethods]
impl Numbers {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self) -> Option<u64> {
        self.0.next()
    }
}

/// Each step with the numbers of its samples.
#[pyclass(module = "libwds._native")]
pub struct Batches(Box<dyn Iterator<Item = wds_core::Result<(u64, PlannedBatch)>> + Send + Sync>);

#[pymethods]
impl Batches {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self) -> Outcome<Option<(u64, Vec<u64>)>> {
        Ok(self.0.next().transpose()?.map(|(step, batch)| (step, batch.samples)))
    }
}
