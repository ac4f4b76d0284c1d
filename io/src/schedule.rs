//! Chooses what a free thread does next: always the work that the next batch needs soonest.

use std::fs::File;
use std::io;
use std::sync::Arc;

use wds_core::source::Location;
use wds_core::{Bytes, Demand, Next, Read, Result};
use wds_media::Part;

use crate::Storage;
use crate::costs::Costs;
use crate::decoding::Decoding;
use crate::depth::Depth;
use crate::failure::standard_input_used;
use crate::file_job::{Chunk, FileJob, Stretch};
use crate::pool::CHUNK;

/// Work that is done without the lock.
pub(crate) enum Task {
    Open(Read),
    Fetch {
        file: Arc<File>,
        offset: u64,
        size: usize,
    },
    /// With the next chunk, or with what the read already has.
    Parse(Read, Option<Chunk>),
    FetchAndParse(Stretch),
    /// With the number of its batch.
    Decode(u64, Part),
}

/// A task that is possible, before it is claimed.
#[derive(Clone, Copy)]
enum Choice {
    Open,
    Fetch(usize),
    Parse { job: usize, takes_chunk: bool },
    FetchAndParse(usize),
    Decode,
}

pub(crate) struct Schedule {
    pub machine: wds_core::Loader,
    pub decoding: Option<Decoding>,
    /// In the order of their ids.
    jobs: Vec<FileJob>,
    /// A read that the machine has issued and no thread has taken.
    unopened: Option<Read>,
    /// Reads that are being opened, or that have a thread of their own.
    other_reads: usize,
    /// The peak is what counts: memory that samples took in between would stay with the heap.
    most_bytes_held: u64,
    threads: usize,
    pub depth: Depth,
    pub costs: Costs,
    /// Whether the last file was read in one piece, so that only further files can add to the depth.
    was_one_piece: bool,
    storage: Arc<Storage>,
    has_used_standard_input: bool,
}

impl Schedule {
    pub fn new(machine: wds_core::Loader, threads: usize, storage: Arc<Storage>) -> Self {
        Self {
            depth: Depth::new(threads, machine.options()),
            costs: Costs::default(),
            was_one_piece: false,
            storage,
            machine,
            decoding: None,
            jobs: Vec::new(),
            unopened: None,
            other_reads: 0,
            most_bytes_held: 0,
            threads,
            has_used_standard_input: false,
        }
    }

    pub fn has_task(&mut self) -> bool {
        self.choose().is_some()
    }

    pub fn take_task(&mut self) -> Option<Task> {
        let task = match self.choose()? {
            Choice::Open => {
                self.other_reads += 1;
                Task::Open(self.unopened.take()?)
            }
            Choice::Fetch(job) => {
                let job = &mut self.jobs[job];
                let (offset, size) = job.claim();
                Task::Fetch { file: job.file.clone(), offset, size }
            }
            Choice::Parse { job, takes_chunk } => {
                let job = &mut self.jobs[job];
                Task::Parse(job.read.take()?, if takes_chunk { job.take_chunk() } else { None })
            }
            Choice::FetchAndParse(job) => Task::FetchAndParse(self.jobs[job].claim_stretch()?),
            Choice::Decode => {
                let (number, part) = self.decoding.as_mut()?.claim()?;
                Task::Decode(number, part)
            }
        };
        self.count_memory();
        Some(task)
    }

    pub fn next_batch(&mut self) -> Result<Next> {
        match &mut self.decoding {
            Some(decoding) => decoding.next_batch(&mut self.machine),
            None => self.machine.next_batch(),
        }
    }

    /// Hands finished batches on to be decoded. Returns whether that made room in the budget.
    pub fn refill(&mut self) -> bool {
        self.decoding.as_mut().is_some_and(|decoding| decoding.refill(&mut self.machine))
    }

    fn choose(&mut self) -> Option<Choice> {
        let Some(decoding) = self.decoding.as_ref().filter(|decoding| decoding.has_part()) else {
            return self.choose_read();
        };
        if decoding.is_hungry {
            return self.choose_read().or(Some(Choice::Decode));
        }
        // Bytes that are read just before they are decoded are still warm. Opening cannot wait so long.
        self.choose_open().or(Some(Choice::Decode))
    }

    fn choose_read(&mut self) -> Option<Choice> {
        // Each job may hold two chunks. Beyond that they share two for each thread.
        let held: usize = self.jobs.iter().map(FileJob::chunks_held).sum();
        let window = if held < 2 * self.depth.reads { usize::MAX } else { 2 };
        // Storage that keeps threads waiting must be read ahead, whatever parsing costs.
        let is_parsing_dear = self.costs.is_parsing_dear() && self.depth.reads == self.threads;
        let (mut position, mut fetch) = (0, None);
        while let Some(job) = self.jobs.get_mut(position) {
            match job.read.as_mut().map(|read| self.machine.collect(read)) {
                Some(Demand::Close) => {
                    self.jobs.remove(position);
                    continue;
                }
                Some(Demand::Parse) => {
                    return Some(Choice::Parse { job: position, takes_chunk: false });
                }
                Some(Demand::Bytes) if job.has_chunk() => {
                    return Some(Choice::Parse { job: position, takes_chunk: true });
                }
                Some(Demand::Bytes) if is_parsing_dear && job.chunks_held() == 0 => {
                    return Some(Choice::FetchAndParse(position));
                }
                _ if job.can_fetch(window) && self.machine.has_room_for(job.id) => {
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
        self.unopened.is_some().then_some(Choice::Open)
    }

    fn most_open(&self) -> usize {
        let files = if self.was_one_piece { self.depth.reads } else { self.threads };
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

    /// A read that was taken for opening has become a job, or is over.
    pub fn opened(&mut self, job: Option<FileJob>) {
        self.other_reads -= 1;
        if let Some(mut job) = job {
            self.was_one_piece = job.is_short();
            let read = job.read.take();
            self.jobs.insert(self.jobs.partition_point(|earlier| earlier.id < job.id), job);
            // The read may be over already, and the consumer must see that before it sleeps.
            read.into_iter().for_each(|read| self.parsed(read));
        }
        self.count_memory();
    }

    pub fn fetched(&mut self, file: &Arc<File>, offset: u64, chunk: io::Result<Bytes>) {
        if let Some(job) = self.jobs.iter_mut().find(|job| Arc::ptr_eq(&job.file, file)) {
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

    /// Closes the files of reads that the machine has given up, unless a thread is parsing them.
    pub fn close_abandoned(&mut self) {
        self.unopened = None;
        let mut is_closed = |read: &mut Read| self.machine.collect(read) == Demand::Close;
        self.jobs.retain_mut(|job| !job.read.as_mut().is_some_and(&mut is_closed));
    }

    pub fn count_memory(&mut self) {
        let downloads = self.storage.started_remote().map_or(0, |remote| remote.memory());
        let streams = downloads.max((self.other_reads * CHUNK) as u64);
        let held = self.jobs.iter().map(FileJob::memory).sum::<u64>() + streams;
        self.most_bytes_held = self.most_bytes_held.max(held);
        let decoding = self.decoding.as_ref().map_or(0, |decoding| decoding.memory(&self.machine));
        self.machine.set_host_memory(self.most_bytes_held + decoding);
    }
}
