//! When a broken transfer is tried again.

use std::time::Duration;

use wds_core::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Retries {
    /// Since the transfer last got further.
    used: u64,
    has_progressed: bool,
}

impl Retries {
    pub fn progress(&mut self) {
        *self = Self { used: 0, has_progressed: true };
    }

    /// How long to wait before the next try, unless `most` have been used.
    pub fn next_pause(&mut self, most: u64) -> Option<Duration> {
        if self.used >= most {
            return None;
        }
        let longest = FIRST_PAUSE.saturating_mul(1 << self.used.min(16)).min(LONGEST_PAUSE);
        self.used += 1;
        // Ranks that failed together must not come back together.
        let pause = longest.mul_f64(0.5 + fastrand::f64() / 2.0);
        Some(if std::mem::take(&mut self.has_progressed) { Duration::ZERO } else { pause })
    }

    /// The last failure, which says that it was not the only one.
    pub fn give_up(&self, error: Error) -> Error {
        if self.used == 0 {
            return error;
        }
        Error::new(
            error.kind(),
            format!("{}, in {} tries", error.problem(), self.used + 1),
            error.remedy(),
        )
    }
}

/// None waits for ever.
pub(crate) fn patience(stall_timeout: Option<Duration>) -> Option<Duration> {
    stall_timeout.filter(|timeout| !timeout.is_zero())
}
