//! Lists the samples of a plan batch by batch, for callers that want their numbers and not their bytes.

use super::Plan;
use super::lineup::{Lineup, UNSHUFFLED_WINDOW};
use crate::Result;
use crate::layout::Segment;

/// One rank's batch at one step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlannedBatch {
    /// The numbers of its samples, repeats included.
    pub samples: Vec<u64>,
    /// How many at the end only fill the batch.
    pub padding: u64,
    /// With `buckets`, the height and the width that its images take.
    pub bucket: Option<[u64; 2]>,
    /// With `pack_by`, where each sample lies.
    pub segments: Vec<Segment>,
}

impl Plan {
    /// A rank's batch at a step since the last change of shape, if no sample of it is skipped. There is
    /// also none if [`try_batch`](Self::try_batch) would fail.
    pub fn batch(&mut self, rank: u64, step: u64) -> Option<PlannedBatch> {
        self.try_batch(rank, step).ok()?
    }

    /// The same, with an error if measures are needed and cannot be read.
    pub fn try_batch(&mut self, rank: u64, step: u64) -> Result<Option<PlannedBatch>> {
        let step = step.checked_sub(self.first_step()).filter(|_| rank < self.options.world_size);
        let Some(step) = step else { return Ok(None) };
        Ok(self.next_batch(&mut self.lineup_at(rank, 0, step))?.map(|(_, batch)| batch))
    }

    fn next_batch(&mut self, lineup: &mut Lineup) -> Result<Option<(u64, PlannedBatch)>> {
        let Some((portion, listed)) = self.next_listed(lineup)? else { return Ok(None) };
        let size = listed.len().max(self.options.least_batch_size() as usize);
        let samples = Vec::from_iter(listed.iter().map(|it| it.sample).cycle().take(size));
        let padding = samples.len() as u64 - if portion.is_borrowed { 0 } else { portion.samples };
        let layout = portion.layout.unwrap_or_default();
        let (bucket, segments) = (layout.bucket, layout.segments);
        Ok(Some((portion.step, PlannedBatch { samples, padding, bucket, segments })))
    }

    /// The numbers of the samples that are left for this rank and worker, in their order. They are those of
    /// batches of one: the repeats that fill a larger batch are not among them.
    #[doc(hidden)]
    pub fn into_numbers(mut self) -> impl Iterator<Item = u64> + Send + Sync {
        let mut lane = self.own_lane();
        std::iter::from_fn(move || self.next_window(&mut lane, UNSHUFFLED_WINDOW))
            .flat_map(|window| window.samples)
    }

    /// The steps that are left for this rank and worker, each with its batch.
    #[doc(hidden)]
    pub fn into_batches(
        mut self,
    ) -> impl Iterator<Item = Result<(u64, PlannedBatch)>> + Send + Sync {
        let mut lineup = self.own_lineup();
        std::iter::from_fn(move || self.next_batch(&mut lineup).transpose())
    }
}
