//! Who may work now: the limits on requests, memory and rate.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wds_core::{Error, Kind, Result, lock};

/// A short wait keeps the order of arrival. After it, another server may have room.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const MEMORY_UNIT: u64 = 1 << 20;

pub struct Admission {
    requests: Arc<Semaphore>,
    most_requests: usize,
    memory: Arc<Semaphore>,
    most_memory: u32,
    rate: Option<NonZeroU64>,
    /// When the samples that were admitted so far are paid for.
    paid_until: Mutex<Instant>,
}

impl Admission {
    pub fn new(most_requests: usize, memory: u64, rate: Option<NonZeroU64>) -> Self {
        let most_memory = units(memory);
        Self {
            requests: Semaphore::new(most_requests).into(),
            most_requests,
            memory: Semaphore::new(most_memory as usize).into(),
            most_memory,
            rate,
            paid_until: Instant::now().into(),
        }
    }

    pub async fn place(&self) -> Result<OwnedSemaphorePermit> {
        take(&self.requests, 1).await
    }

    pub async fn memory(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        take(&self.memory, units(bytes).min(self.most_memory)).await
    }

    /// The time before which so many samples may not be sent.
    pub fn due(&self, samples: u64) -> Instant {
        let cost = self.rate.map_or(0.0, |rate| samples as f64 / rate.get() as f64);
        let mut paid_until = lock(&self.paid_until);
        *paid_until = Instant::now().max(*paid_until) + Duration::from_secs_f64(cost);
        *paid_until
    }

    /// The requests and the bytes that are taken.
    pub fn in_use(&self) -> (u64, u64) {
        let memory = u64::from(self.most_memory) - self.memory.available_permits() as u64;
        ((self.most_requests - self.requests.available_permits()) as u64, memory * MEMORY_UNIT)
    }
}

fn units(bytes: u64) -> u32 {
    bytes.div_ceil(MEMORY_UNIT).try_into().unwrap_or(u32::MAX)
}

async fn take(room: &Arc<Semaphore>, count: u32) -> Result<OwnedSemaphorePermit> {
    let taken = tokio::time::timeout(LONGEST_WAIT, room.clone().acquire_many_owned(count)).await;
    taken.ok().and_then(Result::ok).ok_or_else(|| {
        Error::new(
            Kind::Busy,
            "the loader node is busy",
            "Start more nodes, or give them more memory",
        )
    })
}
