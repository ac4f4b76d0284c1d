//! A loader's handle. It refuses a second thread instead of racing with it.

use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use wds_core::{Error, Result};
use wds_io::{Canceller, Loader};

use crate::boundary::required;

pub struct Guarded {
    loader: RwLock<Loader>,
    pub canceller: Canceller,
}

impl Guarded {
    pub fn new(loader: Loader) -> Self {
        Self { canceller: loader.canceller(), loader: RwLock::new(loader) }
    }
}

/// For a call that only looks. Several may run at once.
pub fn shared(handle: Option<&Guarded>) -> Result<RwLockReadGuard<'_, Loader>> {
    unless_busy(required(handle, "loader")?.loader.try_read())
}

/// # Safety
/// `handle` is null, or a loader that is not freed within `'a`.
#[inline]
pub unsafe fn alone<'a>(handle: *mut Guarded) -> Result<RwLockWriteGuard<'a, Loader>> {
    // SAFETY: the caller vouches for it, and only shared references to it are ever made.
    unless_busy(required(unsafe { handle.as_ref() }, "loader")?.loader.try_write())
}

#[inline]
fn unless_busy<Guard>(tried: TryLockResult<Guard>) -> Result<Guard> {
    match tried {
        Ok(guard) => Ok(guard),
        Err(TryLockError::Poisoned(after_panic)) => Ok(after_panic.into_inner()),
        Err(TryLockError::WouldBlock) => Err(Error::usage(
            "another call is using this loader",
            "Use it from one thread at a time. Only cancelling may come from any",
        )),
    }
}
