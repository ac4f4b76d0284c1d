//! The samples of one training step.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::layout::{Layout, Segment};
use crate::{Sample, Tensor};

/// The samples of one step. It outlives the loader that made it.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) samples: SmallVec<[Sample; 1]>,
    pub(crate) step: u64,
    pub(crate) padding: usize,
    /// How many of the repeats are of other batches' samples. They come before the other repeats.
    pub(crate) borrowed: usize,
    pub(crate) memory: u64,
    pub(crate) tensors: Option<Arc<Vec<Tensor>>>,
    pub(crate) layout: Option<Arc<Layout>>,
}

impl Batch {
    /// The samples, repeats included.
    #[inline]
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// The rank's step within the epoch, from 0. Of K workers, each has every Kth step.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// How many samples at the end are repeats that only fill the batch.
    pub fn padding(&self) -> usize {
        self.padding
    }

    /// How many samples come before the batch begins to repeat its own.
    #[doc(hidden)]
    pub fn distinct(&self) -> usize {
        self.samples.len() - self.padding + self.borrowed
    }

    /// With `buckets`, the height and the width that its images take.
    pub fn bucket(&self) -> Option<[u64; 2]> {
        self.layout.as_ref()?.bucket
    }

    /// With `pack_by`, the number of its rows.
    pub fn row_count(&self) -> u64 {
        self.layout.as_ref().map_or(0, |layout| layout.row_count)
    }

    /// With `pack_by`, where each of the [samples](Self::samples) lies. One that is cut is there once for
    /// each of its rows.
    pub fn segments(&self) -> &[Segment] {
        self.layout.as_ref().map_or(&[], |layout| &layout.segments)
    }

    /// The virtual rank of the sample at a position, and its position in that rank's batch.
    pub(crate) fn virtual_seat(&self, position: usize) -> Option<(u64, usize)> {
        let ranks = &self.layout.as_ref()?.virtual_ranks;
        let rank = *ranks.get(position)?;
        Some((rank, position - ranks.partition_point(|earlier| *earlier < rank)))
    }

    /// What tells the sample at a position from its earlier copies, if it was requested before.
    pub(crate) fn repeat_at(&self, position: usize) -> Option<u64> {
        self.layout.as_ref()?.repeats.get(position).copied().filter(|repeat| *repeat > 0)
    }

    /// What the option `decode` asks for.
    pub fn tensors(&self) -> &[Tensor] {
        self.tensors.as_deref().map_or(&[], Vec::as_slice)
    }

    /// The tensor with this name.
    pub fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.tensors().iter().find(|tensor| tensor.name() == name)
    }

    /// The same step with what a decoder has made of the samples at some positions.
    #[doc(hidden)]
    pub fn decoded(
        &self,
        (samples, positions): (Vec<Sample>, &[usize]),
        padding: usize,
        tensors: Vec<Tensor>,
    ) -> Self {
        let memory = samples.iter().map(Sample::memory).sum::<u64>()
            + tensors.iter().map(|tensor| tensor.data().len() as u64).sum::<u64>();
        Self {
            samples: samples.into(),
            step: self.step,
            padding,
            borrowed: 0,
            memory,
            tensors: Some(tensors.into()),
            layout: self.layout.as_ref().map(|layout| layout.keeping(positions).into()),
        }
    }

    /// About how many bytes the batch keeps alive.
    pub fn memory(&self) -> u64 {
        self.memory
    }
}

impl<'a> IntoIterator for &'a Batch {
    type Item = &'a Sample;
    type IntoIter = std::slice::Iter<'a, Sample>;

    fn into_iter(self) -> Self::IntoIter {
        self.samples.iter()
    }
}
