//! Locking, for all of wds's crates.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No panic under one of our locks leaves its value half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
