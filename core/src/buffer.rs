//! Recycled storage for payloads that are copied out of their read buffer.
//!
//! Samples are made on one thread and freed on another. A usual allocator keeps each thread's peak
//! for that thread, which took a loader on eight threads to more than twice its budget.

use std::collections::{BTreeMap, TryReserveError};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Smaller buffers are cheap to allocate, and larger ones go straight back to the system.
const RECYCLED: std::ops::RangeInclusive<usize> = 4 << 10..=32 << 20;
/// Idle buffers of so many bytes are kept even when the budget has no room.
const ALWAYS_KEPT: usize = 8 << 20;

/// Bytes that go back to their recycler, if it still exists.
#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    home: Weak<Recycler>,
}

#[derive(Default)]
pub(crate) struct Recycler {
    /// By capacity.
    idle: Mutex<BTreeMap<usize, Vec<Vec<u8>>>>,
    idle_size: AtomicUsize,
    /// What the budget leaves for idle buffers.
    room: AtomicUsize,
}

impl Recycler {
    pub fn set_room(&self, room: u64) {
        self.room.store(room.min(isize::MAX as u64) as usize, Ordering::Relaxed);
    }

    pub fn idle_size(&self) -> u64 {
        self.idle_size.load(Ordering::Relaxed) as u64
    }

    /// An idle buffer that holds `size` bytes with little to spare.
    pub fn reuse(self: &Arc<Self>, size: usize) -> Option<Buffer> {
        if !RECYCLED.contains(&size) {
            return None;
        }
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes =
            idle.range_mut(size..=size + size / 6).find_map(|(_, buffers)| buffers.pop())?;
        self.idle_size.fetch_sub(bytes.capacity(), Ordering::Relaxed);
        Some(Buffer { bytes, home: Arc::downgrade(self) })
    }

    /// An empty buffer that holds `size` bytes.
    pub fn take(self: &Arc<Self>, size: usize) -> Result<Buffer, TryReserveError> {
        if let Some(buffer) = self.reuse(size) {
            return Ok(buffer);
        }
        let mut buffer = Buffer::default();
        if RECYCLED.contains(&size) {
            self.trim();
            buffer.home = Arc::downgrade(self);
            // Sixteen sizes to each doubling, so that buffers fit other samples too.
            buffer.bytes.try_reserve_exact(size.next_multiple_of(1 << (size.ilog2() - 4)))?;
        } else {
            buffer.bytes.try_reserve_exact(size)?;
        }
        Ok(buffer)
    }

    /// Makes a buffer hold `size` bytes, keeping what is in it.
    pub fn grow(self: &Arc<Self>, buffer: &mut Buffer, size: usize) -> Result<(), TryReserveError> {
        if buffer.len() > *RECYCLED.end() {
            let more = size.saturating_sub(buffer.len());
            return buffer.try_reserve_exact(more);
        }
        if buffer.capacity() < size {
            buffer.move_to(self.take(size)?);
        }
        Ok(())
    }

    fn is_over_room(&self) -> bool {
        self.idle_size.load(Ordering::Relaxed) > self.room.load(Ordering::Relaxed) + ALWAYS_KEPT
    }

    /// Frees buffers of the size that has the most idle bytes.
    fn trim(&self) {
        while self.is_over_room() {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let fullest =
                idle.iter_mut().max_by_key(|(capacity, buffers)| *capacity * buffers.len());
            let Some(bytes) = fullest.and_then(|(_, buffers)| buffers.pop()) else { return };
            self.idle_size.fetch_sub(bytes.capacity(), Ordering::Relaxed);
        }
    }
}

impl Buffer {
    /// Storage that no recycler knows of.
    pub fn with_capacity(size: usize) -> Self {
        Self { bytes: Vec::with_capacity(size), home: Weak::new() }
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
        const TRIES: usize = 100;
        let capacity = self.bytes.capacity();
        let Some(home) = self.home.upgrade().filter(|_| RECYCLED.contains(&capacity)) else {
            return;
        };
        // Never waits: after a fork the lock may be held by a thread that no longer exists.
        if let Some(mut idle) = (0..TRIES).find_map(|_| home.idle.try_lock().ok()) {
            self.bytes.clear();
            idle.entry(capacity).or_default().push(std::mem::take(&mut self.bytes));
            home.idle_size.fetch_add(capacity, Ordering::Relaxed);
        }
    }
}
