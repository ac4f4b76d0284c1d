//! Ending a loader's wait from outside.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wds_core::{Error, Kind, Result};

/// How often a waiting thread looks. Nothing that would wake it is safe in a signal handler.
pub(crate) const GLANCE: Duration = Duration::from_millis(10);

/// Cancels a [`Loader`](crate::Loader) from another thread or from a signal handler.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<Calls>);

/// They are counted, so that none is lost when it comes just as the loader starts again.
#[derive(Debug, Default)]
struct Calls {
    made: AtomicU64,
    reported: AtomicU64,
    settled: AtomicU64,
}

impl Canceller {
    /// Has the call for a batch that is waiting, or else the next one, fail with [`Kind::Cancelled`].
    /// It takes no lock and allocates nothing.
    pub fn cancel(&self) {
        self.0.made.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.made.load(Relaxed) != self.0.settled.load(Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    /// The error, for the loader's caller.
    pub(crate) fn report(&self) -> Error {
        self.0.reported.store(self.0.made.load(Relaxed), Relaxed);
        cancelled()
    }

    /// Forgets the calls that the loader's caller has heard of.
    pub(crate) fn settle(&self) {
        self.0.settled.store(self.0.reported.load(Relaxed), Relaxed);
    }
}

fn cancelled() -> Error {
    let remedy = "Save its state, and resume from that to go on";
    Error::new(Kind::Cancelled, "the loader was cancelled", remedy)
}
