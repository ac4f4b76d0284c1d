//! The threads around the two stages: what each does next, who wakes whom, and how all of them stop.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use wds_core::budget::{Account, Budget};
use wds_core::{Demand, Read, Result, lock};
use wds_media::Decoder;

use super::alarm::Alarms;
use super::costs::{Costs, timed};
use super::decoding::{Claimed, Decoding};
use super::depth::Depth;
use super::file_job::{Chunk, FileJob, fetch};
use super::job::Origin;
use super::open_files::cannot_seek;
use super::schedule::{Schedule, Task};
use super::short_reads::ShortReads;
use crate::failure::{cannot, thread_panicked};
use crate::pool::{CHUNK, Pool};
use crate::source::{Source, Stream};
use crate::storage::Storage;
use crate::unix::{self, Interrupt, Waited};

type Guard<'a> = MutexGuard<'a, Schedule>;

/// Workers are started only when there is a task and nobody is free for it, so threads that a job
/// cannot use cost nothing. Whoever needs both locks takes the schedule's first.
pub(crate) struct Driver {
    schedule: Mutex<Schedule>,
    pub decoding: OnceLock<Decoding>,
    pub alarms: Arc<Alarms>,
    pub storage: Arc<Storage>,
    pub budget: Arc<Budget>,
    pool: Arc<Pool>,
    short_reads: ShortReads,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// How many more workers may be started.
    vacancies: AtomicUsize,
    /// Reads take long, so they must be under way well before the decoder runs dry.
    is_storage_slow: AtomicBool,
    is_stopped: AtomicBool,
}

impl Driver {
    pub fn new(machine: wds_core::Loader, storage: Arc<Storage>) -> Arc<Self> {
        let budget = machine.budget().clone();
        let (alarms, pool) = (Arc::<Alarms>::default(), Pool::within(&budget));
        Arc::new(Self {
            schedule: Mutex::new(Schedule::new(
                machine,
                storage.clone(),
                pool.clone(),
                alarms.clone().into(),
            )),
            decoding: OnceLock::new(),
            short_reads: ShortReads::new(storage.clone(), pool.clone()),
            alarms,
            storage,
            budget,
            pool,
            threads: Mutex::default(),
            vacancies: 0.into(),
            is_storage_slow: false.into(),
            is_stopped: false.into(),
        })
    }

    pub fn lock(&self) -> Guard<'_> {
        lock(&self.schedule)
    }

    /// Sets the number of threads. Returns whether the caller's is one of them, and should take reading tasks
    /// whenever it would otherwise wait. It never decodes: a slow sample would keep it from taking batches.
    /// Nor does it read if storage `may_stall`, since nothing could then end its wait.
    pub fn begin(&self, threads: usize, decoder: Option<Decoder>, may_stall: bool) -> bool {
        let mut schedule = self.lock();
        schedule.depth = Depth::new(threads, schedule.machine.options());
        let readers = schedule.depth.reads;
        let (workers, caller_helps) = match decoder {
            Some(decoder) => {
                self.decoding.get_or_init(|| Decoding::new(decoder, self.budget.clone(), threads));
                (threads, false)
            }
            None if may_stall => (readers, false),
            None => ((readers - 1).max(1), readers > 1),
        };
        // The first is not counted, since it calls others as soon as it runs.
        self.vacancies.store(workers - 1, Relaxed);
        caller_helps
    }

    /// The first worker must start, since nothing would go on without it.
    pub fn start_first_worker(self: &Arc<Self>) -> Result<()> {
        self.spawn(Self::work).map_err(|error| cannot("start a thread", &error))
    }

    /// Gets so many workers to look for a task. Each that finds one calls the next.
    fn call_workers(self: &Arc<Self>, count: usize) {
        for _ in self.alarms.workers.ring(count)..count {
            if self.vacancies.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
                // If this fails, the threads that exist can do the work.
                let _ = self.spawn(Self::work);
            }
        }
    }

    fn spawn(self: &Arc<Self>, body: impl FnOnce(&Arc<Self>) + Send + 'static) -> io::Result<()> {
        let driver = self.clone();
        let thread = thread::Builder::new().name("wds".into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| body(&driver))).is_err() {
                driver.lock().defect = Some(thread_panicked());
                driver.alarms.caller.ring_all();
            }
        })?;
        let mut threads = lock(&self.threads);
        threads.extract_if(.., |thread| thread.is_finished()).for_each(|thread| _ = thread.join());
        threads.push(thread);
        Ok(())
    }

    fn work(self: &Arc<Self>) {
        loop {
            let ticket = self.alarms.workers.ticket();
            if self.is_stopped.load(SeqCst) {
                return;
            }
            // Bytes that are read just before they are decoded need little memory.
            let reads_first = self.decoding.get().is_some_and(Decoding::is_hungry)
                || self.is_storage_slow.load(Relaxed);
            if !((reads_first && self.read()) || self.decode() || self.read()) {
                self.alarms.workers.sleep(ticket, None);
            }
        }
    }

    /// Does one task of the decoding stage, and returns whether there was any.
    fn decode(self: &Arc<Self>) -> bool {
        let Some(decoding) = self.decoding.get() else { return false };
        let Claimed { part, has_more, wants_batch } = decoding.claim();
        if has_more {
            self.call_workers(2);
        }
        if wants_batch {
            self.move_on(&mut self.lock());
        }
        let Some((number, part)) = part else { return false };
        self.pool.trim();
        if decoding.ran(number, part.run()) {
            self.alarms.caller.ring(1);
        }
        true
    }

    /// The same for the reading stage.
    fn read(self: &Arc<Self>) -> bool {
        if !self.alarms.may_read.load(SeqCst) {
            return false;
        }
        let mut schedule = self.lock();
        self.alarms.may_read.store(false, SeqCst);
        schedule.take_task().map(|task| self.run(schedule, task)).is_some()
    }

    /// Hands finished batches on to be decoded, and has the threads go on with whatever is possible now.
    /// Returns how the epoch has ended, once the decoder has given all its batches.
    pub fn move_on(self: &Arc<Self>, schedule: &mut Schedule) -> Option<Result<()>> {
        let end = self.feed_decoder(schedule);
        self.offer_reading(schedule);
        self.alarms.pipes.ring_all();
        end
    }

    fn feed_decoder(self: &Arc<Self>, schedule: &mut Schedule) -> Option<Result<()>> {
        let fed = self.decoding.get()?.feed(&mut schedule.machine);
        if fed.added > 0 {
            self.call_workers(fed.added.min(2));
        }
        if fed.end.is_some() {
            self.alarms.caller.ring(1);
        }
        fed.end
    }

    fn offer_reading(self: &Arc<Self>, schedule: &mut Schedule) {
        if schedule.has_task() {
            self.alarms.may_read.store(true, SeqCst);
            self.call_workers(1);
        }
    }

    /// A read has got further.
    fn progressed(self: &Arc<Self>, schedule: &mut Schedule) {
        self.alarms.may_read.store(true, SeqCst);
        if self.decoding.get().is_some() {
            self.move_on(schedule);
        } else {
            self.alarms.caller.ring(1);
        }
    }

    /// Does a reading task without the lock, and takes the lock again to record the result.
    pub fn run<'a>(self: &'a Arc<Self>, mut schedule: Guard<'a>, task: Task) -> Guard<'a> {
        self.offer_reading(&mut schedule);
        drop(schedule);
        self.pool.trim();
        let mut costs = Costs::default();
        let mut schedule = match task {
            Task::Open(read) => self.open(read),
            Task::ShortRead(mut read, is_parsing_dear) => {
                let serve = || self.short_reads.serve(&mut read, is_parsing_dear, &mut costs);
                let mut schedule = self.lock_after(unix::watching_waits(serve).1);
                schedule.served(&mut read);
                schedule
            }
            Task::Picks(mut picks) => {
                let serve = || self.short_reads.pick(&mut picks);
                let mut schedule = self.lock_after(unix::watching_waits(serve).1);
                schedule.machine.collect_picks(picks);
                schedule
            }
            Task::ReadAhead(hints) => {
                hints.into_iter().for_each(|hint| self.short_reads.read_ahead(hint));
                let mut schedule = self.lock();
                schedule.has_read_ahead();
                schedule
            }
            Task::Fetch { file, offset, size } => {
                let fetch = || unix::watching_waits(|| fetch(&self.pool, &file, offset, size));
                let (chunk, waited) = timed(&mut costs.fetching, fetch);
                let mut schedule = self.lock_after(waited);
                schedule.fetched(&file, offset, chunk);
                schedule
            }
            Task::Parse(mut read, chunk) => {
                let (chunk, lease) = chunk.unzip();
                timed(&mut costs.parsing, || match chunk {
                    Some(chunk) => chunk.feed(&mut read),
                    None => read.parse(),
                });
                let mut schedule = self.lock();
                drop(lease);
                schedule.parsed(read);
                schedule
            }
            Task::FetchAndParse(mut read, stretch, lease) => {
                let run = || stretch.run(&mut read, &self.pool, &mut costs);
                let mut schedule = self.lock_after(unix::watching_waits(run).1);
                drop(lease);
                schedule.parsed(read);
                schedule
            }
        };
        schedule.task_ended(costs);
        self.progressed(&mut schedule);
        schedule
    }

    /// Takes the lock after a file was read, and allows more threads if that keeps them waiting.
    fn lock_after(&self, waited: Waited) -> Guard<'_> {
        let mut schedule = self.lock();
        let more = schedule.depth.note(waited);
        if more > 0 {
            self.vacancies.fetch_add(more, Relaxed);
            self.is_storage_slow.store(true, Relaxed);
        }
        schedule
    }

    fn open(self: &Arc<Self>, mut read: Read) -> Guard<'_> {
        let bytes = read.offset()..read.length().map_or(u64::MAX, |length| read.offset() + length);
        let (source, waited) =
            unix::watching_waits(|| self.storage.open(read.shard().url(), bytes));
        let (origin, waited) = match source {
            Ok(Source::File(file, size)) => {
                read.set_shard_size(size);
                (Origin::File(FileJob::new(&read, file, size)), waited)
            }
            Ok(Source::Stream(Stream::Download(mut download))) => {
                download.serve(&read, &self.budget);
                self.is_storage_slow.store(true, Relaxed);
                (Origin::Download { download, chunk: None, has_begun: false }, Waited::No)
            }
            Ok(Source::Stream(_)) if read.length().is_some() => {
                return self.refuse(read, cannot_seek());
            }
            Ok(Source::Stream(pipe)) => return self.start_pipe(read, pipe),
            Err(error) => return self.refuse(read, error),
        };
        let mut schedule = self.lock_after(waited);
        schedule.opened(read, origin);
        schedule
    }

    fn refuse(&self, mut read: Read, error: wds_core::Error) -> Guard<'_> {
        read.fail(error);
        let mut schedule = self.lock();
        schedule.served(&mut read);
        schedule
    }

    /// A pipe can stall, and nothing tells when it has bytes again. So each has a thread of its own.
    fn start_pipe(self: &Arc<Self>, mut read: Read, pipe: Stream) -> Guard<'_> {
        let interrupt = match Interrupt::new() {
            Ok(interrupt) => Arc::new(interrupt),
            Err(error) => return self.refuse(read, cannot("watch the stream", &error)),
        };
        self.is_storage_slow.store(true, Relaxed);
        let mut schedule = self.lock();
        schedule.interrupts.push(interrupt.clone());
        let started = self.spawn(move |driver| {
            driver.read_pipe(pipe, &mut read, &interrupt);
            let mut schedule = driver.lock();
            schedule.interrupts.retain(|other| !Arc::ptr_eq(other, &interrupt));
            schedule.served(&mut read);
            driver.offer_reading(&mut schedule);
        });
        if let Err(error) = started {
            schedule.defect = Some(cannot("start a thread", &error));
            self.alarms.caller.ring_all();
        }
        schedule
    }

    fn read_pipe(self: &Arc<Self>, mut pipe: Stream, read: &mut Read, interrupt: &Interrupt) {
        let _buffer = self.budget.lease(Account::Buffers, CHUNK as u64);
        read.forbid_rewind();
        loop {
            match self.wait_for_demand(read) {
                Demand::Bytes => {
                    Chunk::of_stream(pipe.next_chunk(&self.pool, interrupt)).feed(read)
                }
                Demand::Parse => read.parse(),
                Demand::Wait | Demand::Close => return,
            }
            self.pool.trim();
        }
    }

    /// Hands over what was parsed from a pipe, and waits until there is room for more.
    fn wait_for_demand(self: &Arc<Self>, read: &mut Read) -> Demand {
        let mut schedule = self.lock();
        schedule.machine.collect(read);
        self.progressed(&mut schedule);
        loop {
            let ticket = self.alarms.pipes.ticket();
            match schedule.machine.collect(read) {
                _ if self.is_stopped.load(SeqCst) => return Demand::Close,
                Demand::Wait => drop(schedule),
                demand => return demand,
            }
            self.alarms.pipes.sleep(ticket, None);
            schedule = self.lock();
        }
    }

    /// The machine has given up its reads: lets their files, downloads and commands go.
    pub fn abandon_reads(&self, schedule: &mut Schedule) {
        schedule.close_abandoned();
        self.short_reads.close_all();
        self.alarms.pipes.ring_all();
    }

    /// Returns when every thread and command has ended. Unless it `is_patient`, it leaves threads behind that
    /// are stuck in a read. They end by themselves, and call no map.
    pub fn stop(&self, is_patient: bool) {
        const GRACE: Duration = Duration::from_millis(200);
        self.is_stopped.store(true, SeqCst);
        self.alarms.workers.ring_all();
        self.alarms.pipes.ring_all();
        let start = Instant::now();
        // A worker that is still at a task may add one more thread.
        loop {
            let mut schedule = self.lock();
            schedule.interrupts.drain(..).for_each(|interrupt| interrupt.raise());
            let mut threads = lock(&self.threads);
            let next = threads.iter().position(|thread| is_patient || thread.is_finished());
            let (left, reading) = (threads.len(), schedule.running);
            let thread = next.map(|position| threads.swap_remove(position));
            drop((threads, schedule));
            match thread {
                Some(thread) => _ = thread.join(),
                None if left == 0 || (left <= reading && start.elapsed() > GRACE) => return,
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}
