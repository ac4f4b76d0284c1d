//! Read buffers. They are page-aligned and recycled, warmest first: either makes a read several
//! times faster.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::MmapMut;
use wds_core::Bytes;

use crate::unix::Process;

/// Smaller chunks cut more samples in two, which then have to be copied. Larger ones gain nothing.
pub(crate) const CHUNK: usize = 1 << 20;

pub(crate) struct Pool {
    idle: Mutex<Vec<MmapMut>>,
    owner: Process,
}

/// A filled buffer. It goes back to its pool, if that still exists, with the last sample in it.
struct Loan {
    buffer: Option<MmapMut>,
    length: usize,
    pool: Weak<Pool>,
}

impl Pool {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { idle: Mutex::default(), owner: Process::current() })
    }

    /// A chunk that `fill` writes, returning its length.
    pub fn fill(
        self: &Arc<Self>,
        fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<Bytes> {
        let recycled = self.idle().pop();
        let mut buffer = recycled.map_or_else(|| MmapMut::map_anon(CHUNK), Ok)?;
        let length = fill(&mut buffer)?;
        let loan = Loan { buffer: Some(buffer), length, pool: Arc::downgrade(self) };
        // Chunks are counted by their length, so a short one must not keep a whole buffer alive.
        Ok(if length == CHUNK {
            Bytes::from_owner(loan)
        } else {
            Bytes::copy_from_slice(loan.as_ref())
        })
    }

    /// Gives the coldest idle buffers back to the system, down to `room` bytes.
    pub fn trim(&self, room: u64) {
        /// Enough for a few threads that are between two reads.
        const ALWAYS_KEPT: u64 = 4;
        let kept = (room / CHUNK as u64).saturating_add(ALWAYS_KEPT);
        let mut idle = self.idle();
        let surplus = (idle.len() as u64).saturating_sub(kept);
        idle.drain(..surplus as usize);
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<MmapMut>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer[..self.length])
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // After a fork the lock may be held by a thread that no longer exists.
        if let Some(pool) = self.pool.upgrade().filter(|pool| pool.owner.is_current()) {
            pool.idle().extend(self.buffer.take());
        }
    }
}
