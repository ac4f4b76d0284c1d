//! Recycled storage for payloads that are copied out of their read buffer.
//!
//! Samples are made on one thread and freed on another. A usual allocator keeps each thread's peak
//! for that thread, which takes a loader on eight threads to more than twice its budget.

use std::collections::{BTreeMap, TryReserveError};
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Smaller buffers are cheap to allocate, and larger ones go straight back to the system.
const RECYCLED: RangeInclusive<usize> = 4 << 10..=32 << 20;
/// Idle buffers of so many bytes are kept even past the budget.
const ALWAYS_KEPT: usize = 8 << 20;

/// Bytes that go back to their recycler, if it still exists.
#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    home: Weak<Recycler>,
    /// The capacity that the recycler has on its books.
    booked: usize,
}

struct Idle {
    by_capacity: BTreeMap<usize, Vec<Vec<u8>>>,
    returned: Receiver<Vec<u8>>,
}

pub(crate) struct Recycler {
    idle: Mutex<Idle>,
    /// Freeing a sample takes no lock: after a fork, its holder may be a thread that is gone.
    returns: Sender<Vec<u8>>,
    idle_size: AtomicUsize,
    /// Of buffers that are idle or in use.
    total_size: AtomicUsize,
    budget: usize,
}

impl Default for Recycler {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Recycler {
    pub fn new(budget: u64) -> Self {
        let (returns, returned) = channel();
        Self {
            idle: Mutex::new(Idle { by_capacity: BTreeMap::new(), returned }),
            returns,
            idle_size: AtomicUsize::new(0),
            total_size: AtomicUsize::new(0),
            budget: usize::try_from(budget).unwrap_or(usize::MAX),
        }
    }

    pub fn idle_size(&self) -> u64 {
        self.idle_size.load(Relaxed) as u64
    }

    /// An idle buffer that holds `size` bytes with little to spare.
    pub fn reuse(self: &Arc<Self>, size: usize) -> Option<Buffer> {
        if !RECYCLED.contains(&size) {
            return None;
        }
        let fitting = size..=size + size / 6;
        let bytes =
            self.idle().by_capacity.range_mut(fitting).find_map(|(_, buffers)| buffers.pop())?;
        self.idle_size.fetch_sub(bytes.capacity(), Relaxed);
        Some(self.lend(bytes))
    }

    /// Makes a buffer hold `size` bytes, keeping what is in it.
    pub fn grow(self: &Arc<Self>, buffer: &mut Buffer, size: usize) -> Result<(), TryReserveError> {
        if buffer.capacity() >= size {
            return Ok(());
        }
        if !RECYCLED.contains(&size) {
            let more = size - buffer.len();
            return buffer.try_reserve_exact(more);
        }
        buffer.move_to(self.reuse(size).map_or_else(|| self.allocate(size), Ok)?);
        Ok(())
    }

    fn allocate(self: &Arc<Self>, size: usize) -> Result<Buffer, TryReserveError> {
        self.trim();
        let mut bytes = Vec::new();
        // Sixteen sizes to each doubling, so that buffers fit other samples too.
        bytes.try_reserve_exact(size.next_multiple_of(1 << (size.ilog2() - 4)))?;
        self.total_size.fetch_add(bytes.capacity(), Relaxed);
        Ok(self.lend(bytes))
    }

    fn lend(self: &Arc<Self>, bytes: Vec<u8>) -> Buffer {
        Buffer { booked: bytes.capacity(), bytes, home: Arc::downgrade(self) }
    }

    /// Frees sizes that have gone out of use. Only past the budget: freeing fragments the heap.
    fn trim(&self) {
        while self.total_size.load(Relaxed) > self.budget
            && self.idle_size.load(Relaxed) > ALWAYS_KEPT
        {
            let idle = &mut self.idle().by_capacity;
            let fullest =
                idle.iter_mut().max_by_key(|(capacity, buffers)| *capacity * buffers.len());
            let Some(bytes) = fullest.and_then(|(_, buffers)| buffers.pop()) else { return };
            self.idle_size.fetch_sub(bytes.capacity(), Relaxed);
            self.total_size.fetch_sub(bytes.capacity(), Relaxed);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        while let Ok(bytes) = idle.returned.try_recv() {
            idle.by_capacity.entry(bytes.capacity()).or_default().push(bytes);
        }
        idle
    }
}

impl Buffer {
    /// Storage that no recycler knows of.
    pub fn with_capacity(size: usize) -> Self {
        Self { bytes: Vec::with_capacity(size), home: Weak::new(), booked: 0 }
    }

    pub fn move_to(&mut self, mut larger: Self) {
        larger.extend_from_slice(self);
        *self = larger;
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else { return };
        // A caller who lets go of a whole dataset should get the memory back.
        if self.bytes.capacity() != self.booked || home.idle_size.load(Relaxed) > home.budget {
            home.total_size.fetch_sub(self.booked, Relaxed);
            return;
        }
        home.idle_size.fetch_add(self.booked, Relaxed);
        self.bytes.clear();
        let _ = home.returns.send(std::mem::take(&mut self.bytes));
    }
}
