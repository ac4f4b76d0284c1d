//! What any thread can count or warn of, for the loader to pass on.

use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;

use wds_core::{Counters, Error, Kind, Warning, lock};

#[derive(Default)]
pub(crate) struct Meters(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    counters: Counters,
    warnings: VecDeque<Warning>,
    warned: HashSet<Kind>,
}

impl Meters {
    pub fn count(&self, add: impl FnOnce(&mut Counters)) {
        add(&mut lock(&self.0).counters);
    }

    /// Each kind comes once: these are faults of the machine or the server, and not of a shard.
    pub fn warn(&self, cause: Error) {
        let mut readings = lock(&self.0);
        readings.counters.warnings += 1;
        if readings.warned.insert(cause.kind()) {
            readings.warnings.push_back(Warning::new(cause));
        }
    }

    pub fn counters(&self) -> Counters {
        lock(&self.0).counters.clone()
    }

    pub fn next_warning(&self) -> Option<Warning> {
        lock(&self.0).warnings.pop_front()
    }
}
