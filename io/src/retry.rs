//! When a broken transfer is tried again.

use std::time::{Duration, Instant};

use wds_core::{Error, Kind, Options};

use crate::meters::Meters;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// Shorter troubles are everyday life, and only counted.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(5);

/// Trying ends when either is reached.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub tries: u64,
    pub time: Duration,
}

impl Limits {
    pub fn of_tries(tries: u64) -> Self {
        Self { tries, time: Duration::MAX }
    }

    /// Those that the user has set, if any.
    pub fn chosen(options: &Options) -> Option<Self> {
        (options.retries.is_some() || options.retry_timeout.is_some()).then(|| Self {
            tries: options.retries.unwrap_or(u64::MAX),
            time: options.retry_timeout.unwrap_or(Duration::MAX),
        })
    }
}

#[derive(Default)]
pub(crate) struct Retries {
    /// Since the transfer last got further.
    used: u64,
    first_failure: Option<Instant>,
    has_progressed: bool,
}

impl Retries {
    pub fn progress(&mut self) {
        *self = Self { has_progressed: true, ..Self::default() };
    }

    /// The next try comes at once, but the time goes on counting.
    pub fn skip_pause(&mut self) {
        (self.used, self.has_progressed) = (0, true);
    }

    /// How long to wait after this failure, unless there is to be no other try. The server has `asked` for a pause.
    pub fn next_pause(
        &mut self,
        (failure, asked): (&Error, Duration),
        limits: Limits,
        meters: &Meters,
    ) -> Option<Duration> {
        let lasted = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = limits.time.checked_sub(lasted + asked).filter(|left| !left.is_zero())?;
        if self.used >= limits.tries {
            return None;
        }
        let longest = FIRST_PAUSE.saturating_mul(1 << self.used.min(16)).min(LONGEST_PAUSE);
        self.used += 1;
        // Ranks that failed together must not come back together.
        let own = longest.mul_f64(0.5 + fastrand::f64() / 2.0).min(left);
        let pause =
            asked + if std::mem::take(&mut self.has_progressed) { Duration::ZERO } else { own };
        meters.count(|counters| counters.retries += 1);
        if lasted + pause >= SHORTEST_OUTAGE {
            let until = match limits.time {
                Duration::MAX => format!("up to {} more times", limits.tries - self.used + 1),
                time => format!("for up to {} s more", (time - lasted).as_secs()),
            };
            let problem = format!("{}. wds keeps trying, {until}", failure.problem());
            let remedy = "Wait, or set how long with `retry_timeout`";
            meters.warn_of_outage(in_place_of(failure, Error::new(Kind::Outage, problem, remedy)));
        }
        Some(pause)
    }

    /// The last failure, which says that it was not the only one.
    pub fn give_up(&self, error: Error) -> Error {
        if self.used == 0 {
            return error;
        }
        let problem = format!("{}, in {} tries", error.problem(), self.used + 1);
        in_place_of(&error, Error::new(error.kind(), problem, error.remedy()))
    }
}

fn in_place_of(failure: &Error, error: Error) -> Error {
    failure.shard().into_iter().fold(error, Error::in_shard)
}

/// None waits for ever.
pub(crate) fn patience(stall_timeout: Option<Duration>) -> Option<Duration> {
    stall_timeout.filter(|timeout| !timeout.is_zero())
}
