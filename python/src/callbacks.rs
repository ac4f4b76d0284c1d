//! Calls into Python from the loader's threads, which must be over before the interpreter ends.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use pyo3::prelude::*;
use wds_core::{Error, Kind, Result};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static RUNNING: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub fn call<T>(work: impl FnOnce(Python) -> Result<T>) -> Result<T> {
    struct Running;

    impl Drop for Running {
        fn drop(&mut self) {
            IS_IN_CALL.set(false);
            RUNNING.fetch_sub(1, SeqCst);
        }
    }

    RUNNING.fetch_add(1, SeqCst);
    IS_IN_CALL.set(true);
    let _running = Running;
    let outcome = (!IS_EXITING.load(SeqCst)).then(|| Python::try_attach(work)).flatten();
    outcome
        .unwrap_or_else(|| Err(Error::new(Kind::Usage, "Python is exiting", "Read before it does")))
}

/// Drops something that waits for threads which may be waiting for the GIL.
pub fn drop_detached<T: Send + 'static>(owner: T) {
    // The garbage collector can run inside a call, and a thread cannot wait for itself.
    if IS_IN_CALL.get() {
        let mut owner = std::mem::ManuallyDrop::new(Some(owner));
        let _ = std::thread::Builder::new().spawn(move || drop(owner.take()));
    } else {
        Python::try_attach(|py| py.detach(|| drop(owner)));
    }
}

/// For `atexit`. Python would otherwise end a thread in the middle of its call, which aborts the process.
#[pyfunction]
pub fn end_callbacks(py: Python) -> PyResult<()> {
    IS_EXITING.store(true, SeqCst);
    while RUNNING.load(SeqCst) > 0 {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
        py.check_signals()?;
    }
    Ok(())
}

/// For a forked child, which has none of its parent's threads.
#[pyfunction]
pub fn forget_callbacks() {
    RUNNING.store(IS_IN_CALL.get().into(), SeqCst);
}
