//! Repeats for the places that skipped and lost samples leave in a batch.

use smallvec::SmallVec;

use crate::options::{OnError, OnMissing};
use crate::order::Purpose;
use crate::{Generator, Options, Sample};

const MOST_SAMPLES: usize = 1024;
/// It does not follow the memory budget, since batches must not depend on that.
const MOST_WEIGHT: u64 = 16_000_000;

/// A uniform random choice among the samples that a reader has delivered. Batches that are mostly
/// holes draw on it, since their own few samples would each come many times.
pub(super) struct Spares {
    samples: Vec<Sample>,
    weight: u64,
    offered: u64,
    /// Taking them in turn uses all equally often.
    taken: usize,
    generator: Generator,
    /// Copying samples is not worth it until a hole is likely.
    expects_holes: bool,
}

impl Spares {
    /// There are none for a tail that leaves batches as they are.
    pub fn new(options: &Options) -> Option<Self> {
        (options.least_batch_size() > 0).then(|| Self {
            samples: Vec::new(),
            weight: 0,
            offered: 0,
            taken: 0,
            generator: Purpose::Spares.generator(options, [options.rank, options.worker]),
            expects_holes: options.on_error == OnError::Skip
                || options.on_missing == OnMissing::Skip,
        })
    }

    /// Lends samples to a batch that was to have `planned` of them, up to `size`, and takes some of its own.
    pub fn exchange(&mut self, batch: &mut SmallVec<[Sample; 1]>, planned: usize, size: usize) {
        let own = batch.len();
        if own * 2 < planned {
            let count = size.saturating_sub(own).min(self.samples.len());
            for _ in 0..count {
                batch.push(self.samples[self.taken % self.samples.len()].clone());
                self.taken += 1;
            }
        }
        self.expects_holes |= own < planned;
        if self.expects_holes || self.samples.is_empty() {
            batch[..own].iter().for_each(|sample| self.offer(sample));
        }
    }

    /// Reservoir sampling, bounded by both count and weight.
    fn offer(&mut self, sample: &Sample) {
        self.offered += 1;
        let (count, weight) = (self.samples.len(), sample.weight());
        if count == 0 || (count < MOST_SAMPLES && self.weight + weight <= MOST_WEIGHT) {
            self.weight += weight;
            return self.samples.push(sample.clone().detached());
        }
        let place = usize::try_from(self.generator.below(self.offered)).unwrap_or(usize::MAX);
        let Some(replaced) = self.samples.get_mut(place) else { return };
        let new_weight = self.weight - replaced.weight() + weight;
        if new_weight <= MOST_WEIGHT.max(self.weight) {
            (*replaced, self.weight) = (sample.clone().detached(), new_weight);
        }
    }

    pub fn memory(&self) -> u64 {
        self.weight
    }
}
