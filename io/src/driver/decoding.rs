//! The decoding stage: the batches between the core's loader and the caller, and their parts.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use wds_core::budget::{Account, Budget, Claim, Lease};
use wds_core::{Batch, Loader as Machine, Next, Result, lock};
use wds_media::{Decoder, Job, Outcome, Part, Ran};

/// So much work is kept in stock, and so many samples are kept ready for the caller.
const SAMPLES_PER_THREAD: usize = 16;
/// The caller can take one batch, and another right after it.
const READY_BATCHES: usize = 2;
/// How far the threads go on past a sample that takes long, if the budget allows.
const MOST_SAMPLES_PER_THREAD: usize = 1024;
/// What the reads for one batch take beyond its samples.
const URGENT_READS: u64 = 4 << 20;

/// Keeps every thread busy with the earliest samples that nobody has. It takes a further batch whenever
/// its parts run low, so a slow sample delays its own batch and idles no other thread.
///
/// ```text
/// decoding.feed(machine);                      // under the schedule's lock
/// let (number, part) = decoding.claim().part?; // on any thread, from here on
/// decoding.ran(number, part.run());
/// decoding.take()                              // the earliest batch, once its last part has run
/// ```
pub(crate) struct Decoding {
    pub decoder: Arc<Decoder>,
    budget: Arc<Budget>,
    threads: usize,
    /// The option `prefetch_batches`, if it is set.
    pub depth: Option<usize>,
    queue: Mutex<Queue>,
    /// It has room, and the machine has no batch for it yet.
    is_hungry: AtomicBool,
}

#[derive(Default)]
struct Queue {
    batches: VecDeque<Entry>,
    /// The next batch, with its payloads' lease, while its tensors do not fit.
    waiting: Option<(Batch, Lease)>,
    /// The number of the first. Parts of abandoned batches have lower ones.
    first: u64,
    /// Each with the number of its batch.
    parts: VecDeque<(u64, Part)>,
    /// The samples in all batches, and in those parts.
    samples: usize,
    unclaimed: usize,
    /// The batches at the front that are finished, and their samples.
    ready: (usize, usize),
    running: usize,
    /// How many of those are of abandoned batches.
    abandoned: usize,
    /// The number of the first batch that is not abandoned.
    first_kept: u64,
    /// The machine has given its last batch, or an error.
    has_all: bool,
}

struct Entry {
    /// At least 1.
    samples: usize,
    payloads: Lease,
    outcome: Option<Result<Outcome>>,
}

/// What a free thread can do for this stage.
pub(crate) struct Claimed {
    pub part: Option<(u64, Part)>,
    /// Further parts are there for other threads.
    pub has_more: bool,
    /// It is time to call [`Decoding::feed`].
    pub wants_batch: bool,
}

impl Decoding {
    pub fn new(decoder: Decoder, budget: Arc<Budget>, threads: usize) -> Self {
        // However little is reserved, it keeps reads from running far ahead before the first batch.
        budget.reserve_at_least(Account::Tensors, 1);
        Self {
            depth: Some(decoder.options().prefetch_batches as usize).filter(|depth| *depth > 0),
            decoder: Arc::new(decoder),
            budget,
            threads,
            queue: Mutex::default(),
            is_hungry: false.into(),
        }
    }

    pub fn is_hungry(&self) -> bool {
        self.is_hungry.load(Relaxed)
    }

    /// Takes batches from the machine while there is room. Returns how many parts that has added, or,
    /// once no batch is left in either, what the machine has said.
    pub fn feed(&self, machine: &mut Machine) -> Fed {
        let mut added = 0;
        let last = loop {
            if !self.has_room(&lock(&self.queue), SAMPLES_PER_THREAD) {
                break None;
            }
            let waiting = lock(&self.queue).waiting.take();
            let (batch, payloads) = match waiting {
                Some(waiting) => waiting,
                None => match machine.next_batch() {
                    Ok(Next::Batch(batch)) => {
                        let payloads = machine.take_batch_lease(&batch);
                        (batch, payloads)
                    }
                    // An error or the end repeats, and is met again when the queue is empty.
                    other => break Some(other),
                },
            };
            let mut queue = lock(&self.queue);
            if !queue.batches.is_empty() && !self.fits(&batch) {
                queue.waiting = Some((batch, payloads));
                break None;
            }
            drop(queue);
            added += self.push((batch, payloads), machine);
        };
        let is_hungry = matches!(last, Some(Ok(Next::Pending)));
        self.is_hungry.store(is_hungry, Relaxed);
        let mut queue = lock(&self.queue);
        queue.has_all = last.is_some() && !is_hungry;
        let end = last.filter(|_| queue.has_all && queue.batches.is_empty());
        Fed { added, end: end.map(|end| end.map(drop)) }
    }

    /// The machine reads its next batch without asking the budget, so room must be left for that too.
    fn fits(&self, batch: &Batch) -> bool {
        let (expected, next) = (self.decoder.expected_memory(batch), batch.memory() + URGENT_READS);
        expected.is_some_and(|bytes| self.budget.has_room(Claim::Tensors, bytes + next))
    }

    /// The earliest batch is taken whatever the budget says.
    fn has_room(&self, queue: &Queue, stock_per_thread: usize) -> bool {
        let Some(last) = queue.batches.back() else { return true };
        let has_enough_ready =
            queue.ready.0 >= READY_BATCHES && queue.ready.1 >= SAMPLES_PER_THREAD * self.threads;
        let is_far_ahead = queue.batches.len() > READY_BATCHES
            && queue.samples >= MOST_SAMPLES_PER_THREAD * self.threads;
        let is_full = self
            .depth
            .map_or(has_enough_ready || is_far_ahead, |depth| queue.batches.len() >= depth);
        queue.unclaimed < stock_per_thread * self.threads
            && !is_full
            && match &queue.waiting {
                Some((batch, _)) => self.fits(batch),
                None => self.budget.has_room(Claim::Tensors, last.payloads.bytes() + URGENT_READS),
            }
    }

    fn push(&self, (batch, payloads): (Batch, Lease), machine: &Machine) -> usize {
        let entry = Entry { samples: batch.samples().len().max(1), payloads, outcome: None };
        let keeps_size = machine.options().keeps_batch_size() && !machine.serves_requests();
        let epoch = machine.position().epoch;
        let parts = Job::start(self.decoder.clone(), batch, epoch, keeps_size, self.threads);
        let (mut queue, count) = (lock(&self.queue), parts.len());
        let number = queue.first + queue.batches.len() as u64;
        queue.samples += entry.samples;
        queue.unclaimed += parts.iter().map(Part::samples).sum::<usize>();
        queue.batches.push_back(entry);
        queue.parts.extend(parts.into_iter().map(|part| (number, part)));
        count
    }

    pub fn claim(&self) -> Claimed {
        let mut queue = lock(&self.queue);
        let part = self.can_claim(&queue).then(|| queue.parts.pop_front()).flatten();
        if let Some((_, part)) = &part {
            queue.running += 1;
            queue.unclaimed -= part.samples();
        }
        // Feeding waits until half the stock is gone, so that small batches are taken several at a time.
        let wants_batch =
            !queue.has_all && !self.is_hungry() && self.has_room(&queue, SAMPLES_PER_THREAD / 2);
        Claimed { part, has_more: self.can_claim(&queue), wants_batch }
    }

    /// Threads that were added for a slow file system do not decode. If samples turn out larger than was
    /// expected, only the earliest batch goes on.
    fn can_claim(&self, queue: &Queue) -> bool {
        let Some((number, part)) = queue.parts.front() else { return false };
        let is_earliest = *number == queue.first + queue.ready.0 as u64;
        // Abandoned batches have their buffers until their last part ends, and the depth limits those too.
        queue.running < self.threads
            && (self.depth.is_none() || queue.abandoned == 0)
            && (is_earliest || part.samples() == 0 || !self.budget.is_overdrawn())
    }

    /// Returns whether the caller can now take a batch.
    pub fn ran(&self, number: u64, ran: Ran) -> bool {
        let mut guard = lock(&self.queue);
        let Some(position) = number.checked_sub(guard.first) else {
            drop((guard, ran));
            let mut queue = lock(&self.queue);
            queue.running -= 1;
            // A part may also report only after its batch has been finished by another, and taken.
            queue.abandoned -= usize::from(number < queue.first_kept);
            return false;
        };
        let queue = &mut *guard;
        queue.running -= 1;
        match ran {
            Ran::Partly => return false,
            Ran::Next(parts) => {
                parts.into_iter().for_each(|part| queue.parts.push_front((number, part)))
            }
            Ran::Wholly(outcome) => queue.batches[position as usize].outcome = Some(outcome),
        }
        while let Some(entry) = queue.batches.get(queue.ready.0).filter(|it| it.outcome.is_some()) {
            queue.ready = (queue.ready.0 + 1, queue.ready.1 + entry.samples);
        }
        queue.ready.0 > 0
    }

    /// The earliest batch if it is finished, and the lease for its payloads.
    pub fn take(&self) -> Option<(Result<Outcome>, Lease)> {
        let mut queue = lock(&self.queue);
        let entry = queue.batches.pop_front_if(|entry| entry.outcome.is_some())?;
        queue.first += 1;
        queue.samples -= entry.samples;
        queue.ready = (queue.ready.0 - 1, queue.ready.1 - entry.samples);
        Some((entry.outcome?, entry.payloads))
    }

    /// For a machine that has gone elsewhere.
    pub fn clear(&self) {
        let mut queue = lock(&self.queue);
        let (first, running) = (queue.first + queue.batches.len() as u64, queue.running);
        let fresh =
            Queue { first, running, abandoned: running, first_kept: first, ..Queue::default() };
        let abandoned = std::mem::replace(&mut *queue, fresh);
        // Freeing tensors may call the user's allocator, which is not done under the lock.
        drop((queue, abandoned));
    }
}

pub(crate) struct Fed {
    pub added: usize,
    pub end: Option<Result<()>>,
}
