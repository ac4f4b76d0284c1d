//! Long work on shards, whose warnings reach Python when it is over.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use wds_core::{Result, Warning, lock};
use wds_io::tools::Observer;

use crate::boundary::{Outcome, interruptibly, warn};

#[derive(Default)]
pub struct Warnings(Mutex<Vec<Warning>>);

impl Observer for Warnings {
    fn warn(&self, warning: &Warning) {
        lock(&self.0).push(warning.clone());
    }
}

impl Warnings {
    /// Runs the work, and then passes on what has been observed, even if it has failed.
    pub fn during<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let outcome = interruptibly(py, work);
        let observed = std::mem::take(&mut *lock(&self.0));
        warn(py, observed)?;
        outcome
    }
}

pub fn observed<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Arc<dyn Observer>) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    let warnings = Arc::new(Warnings::default());
    let observer = warnings.clone();
    warnings.during(py, move || work(observer))
}
