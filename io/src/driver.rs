//! The threads around the schedule: who sleeps, who wakes whom, and how all of them stop.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use wds_core::{Demand, Error, Read, lock};

use crate::Storage;
use crate::costs::{Costs, timed};
use crate::failure::{cannot, thread_panicked};
use crate::file_job::{FileJob, fetch};
use crate::pool::Pool;
use crate::schedule::{Schedule, Task};
use crate::source::{Source, Stream};
use crate::unix::{self, Interrupt};

pub(crate) type Guard<'a> = MutexGuard<'a, State>;

pub(crate) struct Driver {
    state: Mutex<State>,
    /// One for each [`Sleeper`].
    alarms: [Condvar; 3],
    pub pool: Arc<Pool>,
    pub storage: Arc<Storage>,
}

pub(crate) struct State {
    pub schedule: Schedule,
    /// A thread has panicked, and what it held is lost.
    pub defect: Option<Error>,
    /// How many of each [`Sleeper`] have not been woken. Waking costs a system call, even of nobody.
    asleep: [usize; 3],
    threads: Vec<JoinHandle<()>>,
    interrupts: Vec<Arc<Interrupt>>,
    is_stopped: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Sleeper {
    /// Waits for a task.
    Worker,
    /// Waits for a batch, or for a task to help with.
    Consumer,
    /// Waits for room in the budget.
    Pump,
}

impl Driver {
    pub fn new(machine: wds_core::Loader, threads: usize, storage: Storage) -> Arc<Self> {
        let storage = Arc::new(storage);
        let state = State {
            schedule: Schedule::new(machine, threads, storage.clone()),
            defect: None,
            asleep: [0; 3],
            threads: Vec::new(),
            interrupts: Vec::new(),
            is_stopped: false,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            alarms: Default::default(),
            pool: Pool::new(),
            storage,
        })
    }

    pub fn lock(&self) -> Guard<'_> {
        lock(&self.state)
    }

    pub fn sleep<'a>(
        &self,
        mut state: Guard<'a>,
        sleeper: Sleeper,
        at_most: Option<Duration>,
    ) -> Guard<'a> {
        state.asleep[sleeper as usize] += 1;
        let alarm = &self.alarms[sleeper as usize];
        match at_most {
            Some(time) => alarm.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0,
            None => alarm.wait(state).unwrap_or_else(PoisonError::into_inner),
        }
    }

    fn wake_all(&self, state: &mut State, sleeper: Sleeper) {
        if std::mem::take(&mut state.asleep[sleeper as usize]) > 0 {
            self.alarms[sleeper as usize].notify_all();
        }
    }

    /// Wakes one worker if there is a task. That one wakes the next.
    fn offer_work(&self, state: &mut State) {
        if state.asleep[Sleeper::Worker as usize] > 0 && state.schedule.has_task() {
            state.asleep[Sleeper::Worker as usize] -= 1;
            self.alarms[Sleeper::Worker as usize].notify_one();
        }
    }

    /// The consumer has taken something, or has changed what is wanted.
    pub fn room_changed(&self, state: &mut State) {
        state.schedule.refill();
        self.offer_work(state);
        self.wake_all(state, Sleeper::Pump);
    }

    /// A read or a part has got further. Returns whether that has made room.
    fn progressed(&self, state: &mut State) -> bool {
        let has_made_room = state.schedule.refill();
        if has_made_room {
            self.room_changed(state);
        }
        self.wake_all(state, Sleeper::Consumer);
        has_made_room
    }

    pub fn start_worker(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        self.spawn(state, |driver| {
            let mut state = driver.lock();
            while !state.is_stopped {
                state = match state.schedule.take_task() {
                    Some(task) => driver.run(state, task),
                    None => driver.sleep(state, Sleeper::Worker, None),
                };
            }
        })
    }

    fn spawn(
        self: &Arc<Self>,
        state: &mut State,
        body: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        let driver = self.clone();
        let thread = thread::Builder::new().name("wds".into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| body(&driver))).is_err() {
                let mut state = driver.lock();
                state.defect = Some(thread_panicked());
                driver.wake_all(&mut state, Sleeper::Consumer);
            }
        })?;
        state
            .threads
            .extract_if(.., |thread| thread.is_finished())
            .for_each(|thread| _ = thread.join());
        state.threads.push(thread);
        Ok(())
    }

    /// Does a task without the lock, and takes the lock again to record the result.
    pub fn run<'a>(self: &'a Arc<Self>, mut state: Guard<'a>, task: Task) -> Guard<'a> {
        self.offer_work(&mut state);
        let room = state.schedule.machine.spare_memory();
        drop(state);
        self.pool.trim(room);
        let mut costs = Costs::default();
        let mut state = match task {
            Task::Open(read) => self.open(read),
            Task::Fetch { file, offset, size } => {
                let (chunk, has_waited) =
                    timed(&mut costs.fetching, || fetch(&self.pool, &file, offset, size));
                let mut state = self.lock();
                self.adapt(&mut state, has_waited);
                state.schedule.fetched(&file, offset, chunk);
                state
            }
            Task::Parse(mut read, chunk) => {
                timed(&mut costs.parsing, || match chunk {
                    Some(chunk) => chunk.feed(&mut read),
                    None => read.parse(),
                });
                let mut state = self.lock();
                state.schedule.parsed(read);
                state
            }
            Task::FetchAndParse(stretch) => {
                let (read, has_waited) = stretch.run(&self.pool, &mut costs);
                let mut state = self.lock();
                self.adapt(&mut state, has_waited);
                state.schedule.parsed(read);
                state
            }
            Task::Decode(number, part) => {
                let outcome = part.run();
                let mut state = self.lock();
                if let Some(decoding) = &mut state.schedule.decoding {
                    decoding.ran(number, outcome);
                }
                state
            }
        };
        state.schedule.costs.add(costs);
        self.progressed(&mut state);
        state
    }

    fn adapt(self: &Arc<Self>, state: &mut State, has_waited: bool) {
        for _ in 0..state.schedule.depth.note(has_waited && !state.is_stopped) {
            // The threads that exist can do the work.
            let _ = self.start_worker(state);
        }
    }

    fn open(self: &Arc<Self>, mut read: Read) -> Guard<'_> {
        let bytes = read.offset()..read.length().map_or(u64::MAX, |length| read.offset() + length);
        let (source, has_waited) =
            unix::watching_waits(|| self.storage.open(read.shard().url(), bytes));
        let stream = match source {
            Ok(Source::File(file, size)) => {
                read.set_shard_size(size);
                let mut job = FileJob::new(read, file, size);
                let has_waited = job.begin(&self.pool) || has_waited;
                let mut state = self.lock();
                self.adapt(&mut state, has_waited);
                state.schedule.opened(Some(job));
                return state;
            }
            Ok(Source::Stream(stream)) => Ok(stream),
            Err(error) => Err(error),
        };
        let mut state = self.lock();
        let failure = match stream {
            Ok(stream) if read.length().is_some() && !stream.can_seek() => Error::usage(
                "this is no regular file, so no range of it can be read",
                "Name the shards instead of their manifest",
            ),
            Ok(stream) => match Interrupt::new() {
                Ok(interrupt) => {
                    self.start_pump(&mut state, read, stream, Arc::new(interrupt));
                    return state;
                }
                Err(error) => cannot("watch the stream", &error),
            },
            Err(error) => error,
        };
        read.fail(failure);
        state.schedule.machine.collect(&mut read);
        state.schedule.opened(None);
        state
    }

    fn start_pump(
        self: &Arc<Self>,
        state: &mut State,
        read: Read,
        stream: Stream,
        interrupt: Arc<Interrupt>,
    ) {
        state.interrupts.push(interrupt.clone());
        let started = self.spawn(state, move |driver| {
            driver.pump(stream, read, &interrupt);
            let mut state = driver.lock();
            state.interrupts.retain(|other| !Arc::ptr_eq(other, &interrupt));
            state.schedule.opened(None);
            driver.offer_work(&mut state);
        });
        if let Err(error) = started {
            state.defect = Some(cannot("start a thread", &error));
        }
    }

    /// Serves a read until it is over. A stream can stall, so each has a thread of its own for this.
    fn pump(&self, mut stream: Stream, mut read: Read, interrupt: &Interrupt) {
        match &mut stream {
            Stream::Download(download) => download.rank_as(read.id()),
            _ => read.forbid_rewind(),
        }
        let mut is_first = true;
        loop {
            match self.wait_for_demand(&mut read) {
                Demand::Bytes => {
                    let chunk = stream.next_chunk(&self.pool, interrupt);
                    if let Some(size) =
                        stream.size().filter(|_| std::mem::take(&mut is_first) && chunk.is_ok())
                    {
                        read.set_shard_size(size);
                    }
                    match chunk {
                        Ok(Some(chunk)) => read.push(chunk),
                        Ok(None) => read.finish(),
                        Err(error) => read.fail(error),
                    }
                }
                Demand::Parse => read.parse(),
                Demand::Wait | Demand::Close => return,
            }
        }
    }

    /// Hands over what a pump has parsed, and waits until there is room for more.
    fn wait_for_demand(&self, read: &mut Read) -> Demand {
        let mut state = self.lock();
        while !state.is_stopped {
            state.schedule.count_memory();
            let demand = state.schedule.machine.collect(read);
            if self.progressed(&mut state) && demand == Demand::Wait {
                continue;
            }
            if demand != Demand::Wait {
                let room = state.schedule.machine.spare_memory();
                drop(state);
                self.pool.trim(room);
                return demand;
            }
            state = self.sleep(state, Sleeper::Pump, None);
        }
        Demand::Close
    }

    /// The machine has given up its reads: lets their files, pumps and commands go.
    pub fn abandon_reads(&self, state: &mut State) {
        state.interrupts.drain(..).for_each(|interrupt| interrupt.raise());
        state.schedule.close_abandoned();
        self.room_changed(state);
    }

    /// Returns when every thread and command has ended.
    pub fn stop(&self) {
        let mut state = self.lock();
        state.is_stopped = true;
        self.wake_all(&mut state, Sleeper::Worker);
        self.wake_all(&mut state, Sleeper::Pump);
        // A worker that was opening a stream may add one more thread.
        while let Some(thread) = state.threads.pop() {
            state.interrupts.drain(..).for_each(|interrupt| interrupt.raise());
            drop(state);
            let _ = thread.join();
            state = self.lock();
        }
    }
}
