//! The loader that does its own I/O.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use wds_core::source::Location;
use wds_core::{
    Batch, Counters, Error, Kind, Next, Options, Plan, Position, Result, Sample, Shard, ShardList,
    Warning,
};
use wds_media::{Allocator, BufferNeed, Decoder, Edit};

use crate::cancel::{Canceller, GLANCE};
use crate::delivery::Delivery;
use crate::driver::{Decoding, Driver, Schedule};
use crate::failure::inherited;
use crate::file::FileSystem;
use crate::measures::MeasureFiles;
use crate::picking::picking_for;
use crate::pool::TensorPool;
use crate::prefetch::prefetch;
use crate::resources::{self, Work, thread_count};
use crate::served::Served;
use crate::unix::{self, Process};
use crate::{Local, Storage};

const MOST_TAKEN_WARNINGS: usize = 64;

/// Gives one reader its share of some shards, as batches, reading ahead on threads of its own.
///
/// Reading starts with the first call for a batch. Dropping the loader ends its threads and
/// commands before it returns, unless it is cancelled and a thread is stuck in a read. In a forked child an inherited loader fails on use and leaks on drop.
///
/// As an iterator it yields one epoch, and ends after an error.
pub struct Loader {
    driver: Arc<Driver>,
    /// Until reading starts.
    decoder: Option<Decoder>,
    /// With the option `servers`, all batches come from there, and the driver never starts.
    served: Option<Served>,
    has_worker: bool,
    /// Whether the caller's thread reads whenever it would otherwise wait.
    helps: bool,
    owner: Process,
    delivery: Delivery,
    /// The batches and the samples that the caller has got.
    delivered: (u64, u64),
    warnings: VecDeque<Warning>,
    /// The machine may have a warning about a state that was taken.
    has_given_state: AtomicBool,
    has_yielded_error: bool,
    /// The step after the last batch that the caller got. The machine may be further.
    step: u64,
    /// The step at which a resume would give this worker the rest of its own batches.
    own_step: u64,
    /// How far that lies past the step of its last batch.
    own_stride: u64,
    serves_requests: bool,
    /// The last call was a fetch, so the next batch is the epoch's again.
    has_fetched: bool,
    canceller: Canceller,
    waited: Duration,
}

impl Loader {
    /// Resolves the sources against the file system, the environment and any servers that they name.
    pub fn open(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        options: &Options,
    ) -> Result<Self> {
        Self::resolving(sources, options, Storage::new(options))
    }

    /// Opens a loader that asks your own file system for every address, whatever it looks like.
    pub fn open_in(
        file_system: Arc<dyn FileSystem>,
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        options: &Options,
    ) -> Result<Self> {
        Self::resolving(sources, options, Storage::with_host(options, Some(file_system)))
    }

    fn resolving(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        options: &Options,
        storage: Storage,
    ) -> Result<Self> {
        options.validate()?;
        Self::with_storage(ShardList::resolve(sources, options, &storage)?, options, storage)
    }

    /// A loader for shards that are resolved already.
    pub fn new(shards: ShardList, options: &Options) -> Result<Self> {
        Self::with_storage(shards, options, Storage::new(options))
    }

    fn with_storage(shards: ShardList, options: &Options, storage: Storage) -> Result<Self> {
        let options = options.with_environment(&Local)?;
        let mut undecoded = options.clone();
        undecoded.decode.clear();
        let canceller = Canceller::default();
        let shards =
            MeasureFiles::add_to(shards, &options, storage.host.clone(), canceller.clone());
        let served = Served::if_asked(&shards, &options, &storage)?;
        let picking = picking_for(&shards, &storage);
        let machine =
            wds_core::Loader::picking(shards, &undecoded, picking, resources::most_memory())?;
        let mut loader = Self::driving(machine, &options, storage.into(), canceller)?;
        loader.served = served;
        Ok(loader)
    }

    pub(crate) fn driving(
        mut machine: wds_core::Loader,
        options: &Options,
        storage: Arc<Storage>,
        canceller: Canceller,
    ) -> Result<Self> {
        let mut decoder =
            Decoder::new(options, TensorPool::new(machine.budget()), machine.budget())?;
        // Manifests that disagree are warned of, and then name no class.
        decoder.set_classes(machine.shards().classes().unwrap_or_default())?;
        Ok(Self {
            decoder: Some(decoder),
            warnings: std::iter::from_fn(|| machine.next_warning()).collect(),
            driver: Driver::new(machine, storage),
            served: None,
            has_worker: false,
            helps: false,
            owner: Process::current(),
            delivery: Delivery::default(),
            delivered: (0, 0),
            has_given_state: false.into(),
            has_yielded_error: false,
            step: 0,
            own_step: 0,
            own_stride: options.num_workers - options.worker,
            serves_requests: false,
            has_fetched: false,
            canceller,
            waited: Duration::ZERO,
        })
    }

    /// Has `map` see each sample on the loader's threads, before it is decoded and after earlier maps.
    /// Its errors follow `on_error` if they are of the data. This must come before the first batch.
    pub fn add_map(
        &mut self,
        map: impl Fn(&Sample, &mut Edit) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.refuse_if_served(
            "maps and filters cannot run",
            "Apply them to the batches, filter with `wds select`",
        )?;
        self.unstarted_decoder().map(|decoder| decoder.add_map(Box::new(map)))
    }

    /// A map that drops the samples which `keeps` refuses. They become holes, and the steps stay the same.
    pub fn add_filter(
        &mut self,
        keeps: impl Fn(&Sample) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.add_map(move |sample, edit| {
            if !keeps(sample) {
                edit.drop_sample();
            }
            Ok(())
        })
    }

    /// Takes the memory of tensors from `allocator`, and recycles none. This must come before the first batch.
    pub fn set_allocator(&mut self, allocator: impl Allocator + 'static) -> Result<()> {
        self.share_allocator(Arc::new(allocator))
    }

    pub(crate) fn share_allocator(&mut self, allocator: Arc<dyn Allocator>) -> Result<()> {
        self.unstarted_decoder().map(|decoder| decoder.set_allocator(allocator))
    }

    /// What the allocator will be asked for: an entry for each tensor of a batch. It needs the option
    /// `prefetch_batches`.
    pub fn buffer_needs(&self) -> Result<Vec<BufferNeed>> {
        let started = self.driver.decoding.get().map(|decoding| &*decoding.decoder);
        self.decoder.as_ref().or(started).map_or(Ok(Vec::new()), Decoder::buffer_needs)
    }

    /// What cancels this loader. The state is then that after the last batch that it gave. The error
    /// repeats until an epoch is started or resumed, or samples are fetched.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    fn refuse_if_served(&self, what: &str, remedy: &str) -> Result<()> {
        let refusal = |_| {
            Error::usage(
                format!("{what} on a loader node"),
                format!("{remedy}, or leave `servers` out"),
            )
        };
        self.served.as_ref().map(refusal).map_or(Ok(()), Err)
    }

    fn unstarted_decoder(&mut self) -> Result<&mut Decoder> {
        let is_asking = self.served.as_ref().is_some_and(Served::has_begun);
        self.decoder.as_mut().filter(|_| !is_asking).ok_or_else(|| {
            Error::usage("reading has begun", "Set maps and the allocator before the first batch")
        })
    }

    /// The next batch, or `None` at the end of the epoch. An error repeats if asked again.
    #[inline]
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(match self.next_batch_within(Duration::MAX)? {
            Next::Batch(batch) => Some(batch),
            _ => None,
        })
    }

    /// The same for a caller who must not wait for long. After about that time it says [`Next::Pending`].
    #[inline]
    pub fn next_batch_within(&mut self, patience: Duration) -> Result<Next> {
        self.check_process()?;
        if self.canceller.is_cancelled() {
            return Err(self.give_up());
        }
        let mut is_over = false;
        if self.delivery.batches.is_empty() {
            if self.has_fetched {
                let step = self.own_step;
                self.move_machine(|machine| machine.leave_requests(step))?;
            }
            let start = Instant::now();
            let outcome = self.wait_for_batches(start.checked_add(patience));
            if self.driver.decoding.get().is_none() {
                prefetch(&self.delivery.batches);
            }
            self.waited += start.elapsed();
            self.warnings.extend(std::iter::from_fn(|| self.driver.storage.meters.next_warning()));
            if self.canceller.is_cancelled() {
                return Err(self.give_up());
            }
            is_over = outcome?;
        }
        let Some(batch) = self.delivery.batches.pop_front() else {
            return Ok(if is_over { Next::End } else { Next::Pending });
        };
        self.delivered = (self.delivered.0 + 1, self.delivered.1 + batch.samples().len() as u64);
        if !self.serves_requests {
            self.step = batch.step().saturating_add(1);
            self.own_step = batch.step().saturating_add(self.own_stride);
        }
        Ok(Next::Batch(batch))
    }

    /// Ends all reading, after a call of the canceller.
    #[cold]
    fn give_up(&mut self) -> Error {
        self.delivery.clear();
        self.served.iter_mut().for_each(Served::abandon);
        let mut schedule = self.driver.lock();
        let error = self.delivery.fail(self.canceller.report(), &self.driver, &mut schedule);
        self.driver.abandon_reads(&mut schedule);
        error
    }

    /// Whether the next batch is at hand, so that asking for it takes no lock and no time.
    #[inline]
    pub fn has_batch(&self) -> bool {
        !self.delivery.batches.is_empty()
    }

    /// Returns whether the epoch is over.
    fn wait_for_batches(&mut self, deadline: Option<Instant>) -> Result<bool> {
        if let Some((served, decoder)) = self.served.as_mut().zip(self.decoder.as_ref()) {
            let outcome =
                served.wait((&self.driver, decoder), &mut self.delivery, deadline, &self.canceller);
            take_warnings(&mut self.driver.lock(), &mut self.warnings);
            return outcome;
        }
        self.start()?;
        let (driver, is_decoding) = (&self.driver, self.driver.decoding.get().is_some());
        let mut schedule = driver.lock();
        loop {
            let ticket = driver.alarms.caller.ticket();
            let outcome = self.delivery.take(driver, &mut schedule);
            take_warnings(&mut schedule, &mut self.warnings);
            let has_batch = !self.delivery.batches.is_empty();
            if !matches!(outcome, Ok(false)) {
                // Requests keep their streams for the next ones.
                if outcome.is_err() || !self.serves_requests {
                    driver.abandon_reads(&mut schedule);
                }
                return if has_batch { Ok(false) } else { outcome };
            }
            let patience =
                deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let returns =
                has_batch || patience == Some(Duration::ZERO) || self.canceller.is_cancelled();
            if let Some(task) = (self.helps && !returns).then(|| schedule.take_task()).flatten() {
                driver.alarms.pipes.ring_all();
                schedule = driver.run(schedule, task);
                continue;
            }
            if !is_decoding {
                driver.move_on(&mut schedule);
            }
            if returns {
                return Ok(false);
            }
            drop(schedule);
            driver
                .alarms
                .caller
                .sleep(ticket, Some(patience.map_or(GLANCE, |left| left.min(GLANCE))));
            schedule = driver.lock();
        }
    }

    /// Only now is it known whether there are maps, and so how many threads are of use.
    fn start(&mut self) -> Result<()> {
        if let Some(decoder) = self.decoder.take() {
            let decoder = Some(decoder).filter(|decoder| !decoder.is_idle());
            let work = if decoder.is_some() { Work::Decoding } else { Work::Bytes };
            let mut schedule = self.driver.lock();
            let threads = thread_count(schedule.machine.options(), work);
            if decoder.is_none() {
                schedule.machine.note_no_decoder();
            }
            let first = schedule.machine.shards().get(0);
            drop(schedule);
            let is_mounted = |shard: Shard| matches!(shard.location(), Location::Path(path) if !unix::is_on_local_disk(&path));
            let may_stall = self.driver.storage.host.is_some() || first.is_some_and(is_mounted);
            self.helps = self.driver.begin(threads, decoder, may_stall);
        }
        if !self.has_worker {
            self.driver.start_first_worker()?;
            self.has_worker = true;
        }
        Ok(())
    }

    /// Goes to the start of an epoch, from anywhere, an error included.
    pub fn start_epoch(&mut self, epoch: u64) -> Result<()> {
        self.go_to(|machine| machine.start_epoch(epoch))?;
        self.served.iter_mut().for_each(|served| served.restart(None));
        Ok(())
    }

    /// Goes to where a [`state`](Self::state) was taken, in that state's epoch. With a manifest, it
    /// seeks, and the numbers of ranks and workers and the batch size may have changed. Without, it
    /// reads the epoch again up to there. If the state is refused, nothing changes.
    pub fn resume(&mut self, state: &[u8]) -> Result<()> {
        self.go_to(|machine| machine.resume(state))?;
        self.served.iter_mut().for_each(|served| served.restart(Some(state)));
        Ok(())
    }

    fn go_to(&mut self, place: impl FnOnce(&mut wds_core::Loader) -> Result<()>) -> Result<()> {
        self.check_process()?;
        self.canceller.settle();
        self.move_machine(place)?;
        if !self.serves_requests {
            self.step = self.driver.lock().machine.position().step;
            self.own_step = self.step;
            // An object may change between epochs.
            self.driver
                .storage
                .started_remote()
                .into_iter()
                .for_each(|remote| remote.forget_versions());
        }
        self.read_on();
        Ok(())
    }

    fn move_machine(
        &mut self,
        place: impl FnOnce(&mut wds_core::Loader) -> Result<()>,
    ) -> Result<()> {
        let mut schedule = self.driver.lock();
        // Counting an epoch's groups can wait for a server too.
        place(&mut schedule.machine).map_err(|error| match error.kind() {
            Kind::Cancelled => self.canceller.report(),
            _ => error,
        })?;
        self.driver.decoding.get().into_iter().for_each(Decoding::clear);
        self.driver.abandon_reads(&mut schedule);
        self.delivery.clear();
        self.serves_requests = schedule.machine.serves_requests();
        (self.has_yielded_error, self.has_fetched) = (false, false);
        Ok(())
    }

    /// Has the threads begin on what comes next, before it is asked for.
    fn read_on(&self) {
        if self.has_worker {
            self.driver.move_on(&mut self.driver.lock());
        }
    }

    /// A few dozen bytes from which to resume after the last batch that this loader gave.
    pub fn state(&self) -> Result<Vec<u8>> {
        self.state_at(self.step)
    }

    /// The state from which to resume at `step`: for a trainer that has fetched more batches than it
    /// has consumed, or that has several workers. It is the same on every rank and worker.
    pub fn state_at(&self, step: u64) -> Result<Vec<u8>> {
        self.check_process()?;
        self.has_given_state.store(true, Relaxed);
        self.driver.lock().machine.state(step)
    }

    /// The shards that it reads, with what their manifests know: classes, fields and counts.
    pub fn shards(&self) -> Result<ShardList> {
        self.check_process()?;
        Ok(self.driver.lock().machine.shards().clone())
    }

    /// Which samples each rank gets at each step of the current epoch. It needs a manifest.
    pub fn plan(&self) -> Result<Plan> {
        self.check_process()?;
        self.driver.lock().machine.plan().cloned()
    }

    /// The epoch, the step, and what is known of their number.
    pub fn position(&self) -> Result<Position> {
        self.check_process()?;
        let mut position = self.driver.lock().machine.position();
        position.step = self.step;
        Ok(position)
    }

    /// Asks for a batch of the samples with these numbers, which count through all shards of a
    /// manifest. Batches come in the order of asking, and later ones are read ahead. The first
    /// request abandons the epoch.
    pub fn request(&mut self, samples: &[u64]) -> Result<()> {
        self.check_process()?;
        if !self.serves_requests {
            return self.go_to_requests(|machine| machine.request(samples));
        }
        self.driver.lock().machine.request(samples)?;
        self.has_fetched = false;
        Ok(())
    }

    /// Abandons the epoch, earlier requests or an error, and asks for one batch.
    pub fn replace_requests(&mut self, samples: &[u64]) -> Result<()> {
        self.go_to_requests(|machine| machine.replace_requests(samples))
    }

    fn go_to_requests(
        &mut self,
        place: impl FnOnce(&mut wds_core::Loader) -> Result<()>,
    ) -> Result<()> {
        self.refuse_if_served(
            "samples cannot be asked for by number",
            "Use a second loader for them",
        )?;
        self.go_to(place)
    }

    /// The samples with these numbers, now. Batches that were requested and not taken are dropped.
    /// Afterwards the epoch goes on where it stood, unless batches are requested.
    pub fn fetch(&mut self, samples: &[u64]) -> Result<Batch> {
        self.replace_requests(samples)?;
        let batch = self.next_batch();
        self.has_fetched = !self.canceller.is_cancelled();
        batch?.ok_or_else(|| {
            Error::new(Kind::Internal, "a request gave no batch", "Please report this")
        })
    }

    /// The oldest warning that has not been passed on. Each kind comes once for each shard.
    #[inline]
    pub fn next_warning(&mut self) -> Option<Warning> {
        let has_given_state = std::mem::take(self.has_given_state.get_mut());
        if (self.warnings.len() == 1 || has_given_state) && self.owner.is_current() {
            take_warnings(&mut self.driver.lock(), &mut self.warnings);
        }
        self.warnings.pop_front()
    }

    /// The totals since the loader was made.
    pub fn counters(&self) -> Result<Counters> {
        self.check_process()?;
        let mut counters = self.own_counters();
        counters.add(&self.driver.storage.meters.counters());
        (counters.batches, counters.samples) = self.delivered;
        counters.wait_microseconds = self.waited.as_micros() as u64;
        Ok(counters)
    }

    /// Without those of the storage, which a node's loaders share.
    pub(crate) fn own_counters(&self) -> Counters {
        self.driver.lock().machine.counters().clone()
    }

    /// The most memory that the budget's ledger has ever shown.
    #[doc(hidden)]
    pub fn peak_memory(&self) -> u64 {
        self.driver.budget.peak()
    }

    #[inline]
    fn check_process(&self) -> Result<()> {
        if self.owner.is_current() {
            return Ok(());
        }
        Err(inherited("loader"))
    }
}

fn take_warnings(schedule: &mut Schedule, warnings: &mut VecDeque<Warning>) {
    let room = MOST_TAKEN_WARNINGS.saturating_sub(warnings.len());
    warnings.extend(std::iter::from_fn(|| schedule.machine.next_warning()).take(room));
}

impl Iterator for Loader {
    type Item = Result<Batch>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.has_yielded_error {
            return None;
        }
        let next = self.next_batch();
        self.has_yielded_error = next.is_err();
        next.transpose()
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        if self.owner.is_current() {
            self.served = None;
            self.driver.stop(!self.canceller.is_cancelled());
        } else {
            // Its locks may be held for ever, and its commands are the parent's.
            std::mem::forget((self.driver.clone(), self.served.take()));
        }
    }
}
