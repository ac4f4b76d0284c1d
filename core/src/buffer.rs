//! Recycled storage for payloads that are copied out of their read buffer.
//!
//! Samples are made on one thread and freed on another. A usual allocator keeps each thread's peak
//! for that thread, which takes a loader on eight threads to more than twice its budget.

use std::collections::{BTreeMap, TryReserveError};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

/// Smaller buffers are cheap to allocate.
const SMALLEST: usize = 4 << 10;
/// From this size on, an allocator resizes by remapping pages. So one such buffer serves every size.
const LARGE: usize = 2 << 20;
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

    /// Moves a buffer that is too small for `size` into an idle one that suits that size, if there is
    /// one. A large one may still have to grow.
    pub fn reuse(self: &Arc<Self>, buffer: &mut Buffer, size: usize) {
        if size < SMALLEST || buffer.capacity() >= size.min(LARGE) {
            return;
        }
        let Some(bytes) = self.idle().take(size) else { return };
        self.idle_size.fetch_sub(bytes.capacity(), Relaxed);
        buffer.move_to(self.lend(bytes));
        if buffer.capacity() > roomiest(size) {
            buffer.shrink_to(size);
            self.rebook(buffer);
        }
    }

    /// Makes a buffer hold `size` bytes, keeping what is in it.
    pub fn grow(self: &Arc<Self>, buffer: &mut Buffer, size: usize) -> Result<(), TryReserveError> {
        self.reuse(buffer, size);
        if buffer.capacity() >= size {
            return Ok(());
        }
        self.trim();
        if size >= SMALLEST && buffer.capacity() < LARGE {
            buffer.move_to(self.allocate(size)?);
        } else {
            let more = size - buffer.len();
            buffer.try_reserve_exact(more)?;
            self.rebook(buffer);
        }
        Ok(())
    }

    fn rebook(&self, buffer: &mut Buffer) {
        if buffer.booked > 0 {
            self.total_size.fetch_add(buffer.capacity(), Relaxed);
            self.total_size.fetch_sub(buffer.booked, Relaxed);
            buffer.booked = buffer.capacity();
        }
    }

    fn allocate(self: &Arc<Self>, size: usize) -> Result<Buffer, TryReserveError> {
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
            let Some(bytes) = self.idle().take_most_plentiful() else { return };
            self.idle_size.fetch_sub(bytes.capacity(), Relaxed);
            self.total_size.fetch_sub(bytes.capacity(), Relaxed);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        let mut idle = crate::lock(&self.idle);
        while let Ok(bytes) = idle.returned.try_recv() {
            idle.by_capacity.entry(bytes.capacity()).or_default().push(bytes);
        }
        idle
    }
}

impl Idle {
    fn take(&mut self, size: usize) -> Option<Vec<u8>> {
        let nearest = if size < LARGE {
            self.by_capacity.range(size..=roomiest(size)).next()
        } else {
            self.by_capacity.range(size..).next().or(self.by_capacity.range(LARGE..).next_back())
        };
        self.pop(*nearest?.0)
    }

    fn take_most_plentiful(&mut self) -> Option<Vec<u8>> {
        let sizes = self.by_capacity.iter();
        self.pop(*sizes.max_by_key(|(capacity, buffers)| *capacity * buffers.len())?.0)
    }

    fn pop(&mut self, capacity: usize) -> Option<Vec<u8>> {
        let buffers = self.by_capacity.get_mut(&capacity)?;
        let bytes = buffers.pop();
        if buffers.is_empty() {
            self.by_capacity.remove(&capacity);
        }
        bytes
    }
}

/// The largest capacity that still suits a size.
fn roomiest(size: usize) -> usize {
    size.saturating_add(size / 6)
}

impl Buffer {
    /// Storage that no recycler knows of.
    pub fn with_capacity(size: usize) -> Self {
        Self { bytes: Vec::with_capacity(size), home: Weak::new(), booked: 0 }
    }

    fn move_to(&mut self, mut larger: Self) {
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
