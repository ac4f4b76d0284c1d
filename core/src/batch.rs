//! The samples of one training step.

use smallvec::SmallVec;

use crate::Sample;

/// The samples of one step. It outlives the loader that made it.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) samples: SmallVec<[Sample; 1]>,
    pub(crate) step: u64,
    pub(crate) padding: usize,
    pub(crate) memory: u64,
}

impl Batch {
    /// The samples, repeats included.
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
