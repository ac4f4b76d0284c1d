//! The caller's end of the driver: the batches that it has taken, and has yet to hand out.

use std::collections::VecDeque;
use std::sync::Arc;

use wds_core::budget::Lease;
use wds_core::{Batch, Error, Next, Result, Tensor};
use wds_media::Outcome;

use crate::driver::{Decoding, Driver, Schedule};

/// Small batches are taken several at a time, which spares the locks.
const MOST_TAKEN_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct Delivery {
    pub batches: VecDeque<Batch>,
    /// For the decoded batches that were taken last. The caller is taken to hold them until it gets others.
    leases: Vec<Lease>,
    /// The decoder's error, which repeats as the machine's do.
    failure: Option<Error>,
    /// Those for a batch without samples, which cannot tell its arrays' types and axes by itself.
    empty_tensors: Vec<Tensor>,
}

impl Delivery {
    /// Takes the batches that are ready, and has the threads go on. Returns whether the epoch is over.
    pub fn take(&mut self, driver: &Arc<Driver>, schedule: &mut Schedule) -> Result<bool> {
        if let Some(error) = schedule.defect.as_ref().or(self.failure.as_ref()) {
            return Err(error.clone());
        }
        let Some(decoding) = driver.decoding.get() else { return self.take_undecoded(schedule) };
        if let Err(error) = self.take_decoded(decoding, schedule) {
            return Err(self.fail(error, driver, schedule));
        }
        driver.budget.shortfall().into_iter().for_each(|warning| schedule.machine.warn(warning));
        driver.move_on(schedule).transpose().map(|end| end.is_some())
    }

    fn take_undecoded(&mut self, schedule: &mut Schedule) -> Result<bool> {
        let mut taken = 0;
        while taken < MOST_TAKEN_BYTES {
            match schedule.machine.next_batch()? {
                Next::Batch(batch) => {
                    taken += batch.memory();
                    self.batches.push_back(batch);
                }
                Next::Pending => break,
                Next::End => return Ok(true),
            }
        }
        Ok(false)
    }

    fn take_decoded(&mut self, decoding: &Decoding, schedule: &mut Schedule) -> Result<()> {
        // With a depth, no batch may wait here beside those in the decoder.
        let (mut taken, most) = (0, if decoding.depth.is_some() { 1 } else { MOST_TAKEN_BYTES });
        while taken < most
            && let Some((outcome, payloads)) = decoding.take()
        {
            let Outcome { batch, holes, warnings, lease } = outcome?;
            warnings.into_iter().for_each(|warning| schedule.machine.warn(warning));
            schedule.machine.count_decoded(&batch, holes)?;
            if self.batches.is_empty() {
                self.leases.clear();
            }
            self.leases.extend([payloads, lease]);
            taken += batch.memory().max(1);
            self.push(batch);
        }
        Ok(())
    }

    pub fn push(&mut self, batch: Batch) {
        let batch = self.typed(batch);
        self.batches.push_back(batch);
    }

    /// Gives an empty batch the types and axes of the one before it. Packed rows stay, as padding.
    fn typed(&mut self, batch: Batch) -> Batch {
        if !batch.samples().is_empty() {
            self.empty_tensors = batch.tensors().iter().map(Tensor::emptied).collect();
        } else if !self.empty_tensors.is_empty() && batch.row_count() == 0 {
            return batch.decoded((Vec::new(), &[]), 0, self.empty_tensors.clone());
        }
        batch
    }

    /// Every later call fails with this error, until the machine goes elsewhere.
    pub fn fail(&mut self, error: Error, driver: &Driver, schedule: &mut Schedule) -> Error {
        schedule.machine.abandon();
        driver.decoding.get().into_iter().for_each(Decoding::clear);
        self.failure.insert(error).clone()
    }

    /// For a machine that has gone elsewhere.
    pub fn clear(&mut self) {
        self.batches.clear();
        self.leases.clear();
        self.failure = None;
    }
}
