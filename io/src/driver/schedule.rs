//! The reading stage. It chooses what a free thread does next: always the work that the next batch needs soonest.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use wds_core::budget::{Account, Budget, Claim, Lease};
use wds_core::source::Location;
use wds_core::{Bytes, Demand, Error, Hint, Picks, Read};

use super::costs::Costs;
use super::depth::Depth;
use super::file_job::{Chunk, Stretch};
use super::job::{Job, Origin};
use crate::failure::standard_input_used;
use crate::file::AnyFile;
use crate::pool::{CHUNK, Pool};
use crate::storage::Storage;
use crate::unix::Interrupt;

/// A thread takes single samples up to about this size at once, which spares the lock.
const PICKED_AT_ONCE: u64 = 1 << 20;
const HINTS_AT_ONCE: usize = 8;

/// Work that is done without the lock.
pub(crate) enum Task {
    Open(Read),
    /// With whether parsing is what takes the time.
    ShortRead(Read, bool),
    Picks(Picks),
    ReadAhead(Vec<Hint>),
    Fetch {
        file: Arc<AnyFile>,
        offset: u64,
        size: usize,
    },
    /// With the next chunk, or with what the read already has.
    Parse(Read, Option<(Chunk, Lease)>),
    FetchAndParse(Read, Stretch, Lease),
}

/// A task that is possible, before it is claimed.
#[derive(Clone, Copy)]
enum Choice {
    Open,
    Pick,
    ReadAhead,
    Fetch(usize),
    Parse { job: usize, takes_chunk: bool },
    FetchAndParse(usize),
}

/// The core's loader, and the state of each read that it has issued.
///
/// ```text
/// while let Some(task) = schedule.take_task() {     // under the lock
///     ...                                           // open, fetch or parse, without the lock
///     schedule.parsed(read);                        // under the lock again: or opened, or fetched
///     schedule.task_ended(costs);
/// }
/// ```
pub(crate) struct Schedule {
    pub machine: wds_core::Loader,
    /// A thread has panicked, and what it held is lost.
    pub defect: Option<Error>,
    /// One for each pipe that a thread is reading.
    pub interrupts: Vec<Arc<Interrupt>>,
    pub depth: Depth,
    /// In the order of their ids.
    jobs: Vec<Job>,
    /// A read that the machine has issued and no thread has taken.
    unopened: Option<Read>,
    picks: Option<Picks>,
    hint: Option<Hint>,
    is_reading_ahead: bool,
    /// Reads that are being opened or served at once, or that have a thread of their own.
    other_reads: usize,
    /// The tasks that threads have taken.
    pub running: usize,
    costs: Costs,
    /// Whether the last file was read in one piece, so that only further files can add to the depth.
    was_one_piece: bool,
    has_used_standard_input: bool,
    storage: Arc<Storage>,
    pool: Arc<Pool>,
    budget: Arc<Budget>,
    waker: Waker,
}

impl Schedule {
    /// Downloads call `waker` when a piece has arrived.
    pub fn new(
        machine: wds_core::Loader,
        storage: Arc<Storage>,
        pool: Arc<Pool>,
        waker: Waker,
    ) -> Self {
        Self {
            depth: Depth::new(1, machine.options()),
            budget: machine.budget().clone(),
            machine,
            defect: None,
            interrupts: Vec::new(),
            jobs: Vec::new(),
            unopened: None,
            picks: None,
            hint: None,
            is_reading_ahead: false,
            other_reads: 0,
            running: 0,
            costs: Costs::default(),
            was_one_piece: false,
            has_used_standard_input: false,
            storage,
            pool,
            waker,
        }
    }

    pub fn has_task(&mut self) -> bool {
        self.choose().is_some()
    }

    pub fn take_task(&mut self) -> Option<Task> {
        let choice = self.choose()?;
        let chunk_lease = || self.budget.lease(Account::Buffers, CHUNK as u64);
        let task = match choice {
            Choice::Open => {
                self.other_reads += 1;
                match self.unopened.take()? {
                    read if read.is_prepaid() && self.storage.is_file(read.shard().url()) => {
                        Task::ShortRead(read, self.is_parsing_dear())
                    }
                    read => Task::Open(read),
                }
            }
            Choice::Pick => Task::Picks(self.picks.take()?),
            Choice::ReadAhead => {
                self.is_reading_ahead = true;
                let more = std::iter::from_fn(|| self.machine.next_hint());
                Task::ReadAhead(
                    self.hint.take().into_iter().chain(more).take(HINTS_AT_ONCE).collect(),
                )
            }
            Choice::Fetch(job) => {
                let job = self.jobs[job].file()?;
                let (offset, size) = job.claim(chunk_lease());
                Task::Fetch { file: job.file.clone(), offset, size }
            }
            Choice::Parse { job, takes_chunk } => {
                let job = &mut self.jobs[job];
                Task::Parse(job.read.take()?, if takes_chunk { job.take_chunk() } else { None })
            }
            Choice::FetchAndParse(job) => {
                let job = &mut self.jobs[job];
                Task::FetchAndParse(job.read.take()?, job.file()?.claim_stretch(), chunk_lease())
            }
        };
        self.running += 1;
        Some(task)
    }

    /// Storage that keeps threads waiting must be read ahead, whatever parsing costs.
    fn is_parsing_dear(&self) -> bool {
        self.costs.is_parsing_dear() && !self.depth.has_grown()
    }

    fn choose(&mut self) -> Option<Choice> {
        if self.running >= self.depth.reads {
            return None;
        }
        // Each file may hold two chunks. Beyond that they share two for each thread.
        let held: usize = self.jobs.iter().map(Job::chunks_held).sum();
        let window = match self.budget.has_room(Claim::Buffer, CHUNK as u64) {
            false => 1,
            true if held < 2 * self.depth.reads => usize::MAX,
            true => 2,
        };
        let is_parsing_dear = self.is_parsing_dear();
        let (mut position, mut fetch) = (0, None);
        while let Some(job) = self.jobs.get_mut(position) {
            let (id, demand) = (job.id, job.read.as_mut().map(|read| self.machine.collect(read)));
            match demand {
                Some(Demand::Close) => {
                    self.jobs.remove(position);
                    continue;
                }
                Some(Demand::Parse) => {
                    return Some(Choice::Parse { job: position, takes_chunk: false });
                }
                Some(Demand::Bytes) if job.poll(&self.pool, &self.budget, &self.waker) => {
                    return Some(Choice::Parse { job: position, takes_chunk: true });
                }
                _ => {}
            }
            match job.file() {
                Some(file)
                    if demand == Some(Demand::Bytes)
                        && is_parsing_dear
                        && file.chunks_held() == 0 =>
                {
                    return Some(Choice::FetchAndParse(position));
                }
                Some(file) if file.can_fetch(window) && self.machine.has_room_for(id) => {
                    fetch = fetch.or(Some(Choice::Fetch(position)));
                    if !is_parsing_dear {
                        return fetch;
                    }
                }
                _ => {}
            }
            position += 1;
        }
        self.choose_open().or(fetch)
    }

    fn choose_open(&mut self) -> Option<Choice> {
        // A read that starts over may have to pass later ones that wait for room.
        if self.jobs.len() + self.other_reads < self.most_open() || self.machine.awaits_new_read() {
            self.issue();
        }
        self.hint = self.hint.take().or_else(|| self.machine.next_hint());
        // One thread at a time keeps a disk's queue full.
        if self.hint.is_some() && !self.is_reading_ahead {
            return Some(Choice::ReadAhead);
        }
        if self.unopened.is_some() {
            return Some(Choice::Open);
        }
        self.picks = self.picks.take().or_else(|| self.machine.next_picks(PICKED_AT_ONCE));
        self.picks.is_some().then_some(Choice::Pick)
    }

    fn most_open(&self) -> usize {
        let files = if self.was_one_piece { self.depth.reads } else { self.depth.least() };
        (files + 1).max(self.storage.started_remote().map_or(0, |remote| remote.worth_opening()))
    }

    fn issue(&mut self) {
        if self.unopened.is_some() {
            return;
        }
        self.unopened = self.machine.next_read();
        if let Some(read) = &mut self.unopened
            && read.shard().location() == Location::StandardInput
            && std::mem::replace(&mut self.has_used_standard_input, true)
        {
            read.fail(standard_input_used());
        }
    }

    /// A read that was taken for opening has its source.
    pub fn opened(&mut self, read: Read, origin: Origin) {
        self.other_reads -= 1;
        if let Origin::File(file) = &origin {
            self.was_one_piece = file.is_short();
        }
        let mut job = Job::new(read, origin);
        let read = job.read.take();
        self.jobs.insert(self.jobs.partition_point(|earlier| earlier.id < job.id), job);
        // The read may be over already, and the caller must see that before it sleeps.
        read.into_iter().for_each(|read| self.parsed(read));
    }

    /// A read that never became a job has nothing more to do.
    pub fn served(&mut self, read: &mut Read) {
        self.other_reads -= 1;
        self.was_one_piece |= read.is_prepaid();
        self.machine.collect(read);
    }

    pub fn has_read_ahead(&mut self) {
        self.is_reading_ahead = false;
    }

    pub fn fetched(&mut self, file: &Arc<AnyFile>, offset: u64, chunk: io::Result<Bytes>) {
        let mut jobs = self.jobs.iter_mut().filter_map(Job::file);
        if let Some(job) = jobs.find(|job| Arc::ptr_eq(&job.file, file)) {
            job.fetched(offset, chunk);
        }
    }

    pub fn parsed(&mut self, mut read: Read) {
        let demand = self.machine.collect(&mut read);
        let Some(position) = self.jobs.iter().position(|job| job.id == read.id()) else { return };
        if demand == Demand::Close {
            self.jobs.remove(position);
        } else {
            self.jobs[position].read = Some(read);
        }
    }

    pub fn task_ended(&mut self, costs: Costs) {
        self.running -= 1;
        self.costs.add(costs);
    }

    /// Closes the sources of reads that the machine has given up, unless a thread is parsing them.
    pub fn close_abandoned(&mut self) {
        (self.unopened, self.picks, self.hint) = (None, None, None);
        self.interrupts.drain(..).for_each(|interrupt| interrupt.raise());
        let mut is_closed = |read: &mut Read| self.machine.collect(read) == Demand::Close;
        self.jobs.retain_mut(|job| !job.read.as_mut().is_some_and(&mut is_closed));
    }
}
