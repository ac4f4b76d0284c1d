//! What any thread can count or warn of, for the loader to pass on.

use std::collections::{HashSet, VecDeque};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use wds_core::{Counters, Error, Kind, Warning, lock};

/// A long outage is mentioned again, so that a log shows that the job is alive.
const BETWEEN_OUTAGE_WARNINGS: Duration = Duration::from_secs(60);

static OUTAGE_LISTENER: OnceLock<fn(&Error)> = OnceLock::new();

/// For a program that can show a warning at once, also while it waits in a call that has no way to give one.
pub fn report_outages_to(listener: fn(&Error)) {
    _ = OUTAGE_LISTENER.set(listener);
}

#[derive(Default)]
pub(crate) struct Meters(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    counters: Counters,
    warnings: VecDeque<Warning>,
    warned: HashSet<Kind>,
    last_outage_warning: Option<Instant>,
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

    /// All transfers meet an outage at once, and one warning stands for them.
    pub fn warn_of_outage(&self, cause: Error) {
        let mut readings = lock(&self.0);
        if readings.last_outage_warning.is_some_and(|last| last.elapsed() < BETWEEN_OUTAGE_WARNINGS)
        {
            return;
        }
        readings.last_outage_warning = Some(Instant::now());
        readings.counters.warnings += 1;
        match OUTAGE_LISTENER.get() {
            Some(listener) => listener(&cause),
            None => readings.warnings.push_back(Warning::new(cause)),
        }
    }

    pub fn counters(&self) -> Counters {
        lock(&self.0).counters.clone()
    }

    pub fn next_warning(&self) -> Option<Warning> {
        lock(&self.0).warnings.pop_front()
    }
}
