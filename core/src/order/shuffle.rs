//! The buffer that mixes samples, bounded in samples and in bytes.

use super::{Purpose, Reader};
use crate::{Generator, Options, Sample};

pub(crate) struct ShuffleBuffer {
    /// Each with its weight.
    samples: Vec<(Sample, u64)>,
    weight: u64,
    memory: u64,
    max_samples: u64,
    max_weight: u64,
    generator: Generator,
}

impl ShuffleBuffer {
    pub fn new(options: &Options) -> Self {
        Self {
            samples: Vec::new(),
            weight: 0,
            memory: 0,
            max_samples: options.shuffle_buffer,
            max_weight: options.shuffle_bytes,
            generator: Purpose::ShuffleBuffer.generator(options, [Reader::new(options).number, 0]),
        }
    }

    pub fn is_full(&self) -> bool {
        !self.samples.is_empty()
            && (self.samples.len() as u64 >= self.max_samples || self.weight >= self.max_weight)
    }

    pub fn push(&mut self, sample: Sample) {
        let weight = sample.weight();
        self.weight += weight;
        self.memory += sample.memory();
        self.samples.push((sample, weight));
    }

    /// Takes out a random sample.
    pub fn pop(&mut self) -> Option<Sample> {
        if self.samples.is_empty() {
            return None;
        }
        let position = self.generator.below(self.samples.len() as u64);
        let (sample, weight) = self.samples.swap_remove(position as usize);
        self.weight -= weight;
        self.memory -= sample.memory();
        Some(sample)
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// What the buffer will hold once it is full, judging by its samples so far.
    pub fn full_memory(&self) -> u64 {
        let average = self.memory.checked_div(self.samples.len() as u64).unwrap_or(u64::MAX);
        average.saturating_mul(self.max_samples).min(self.max_weight).max(self.memory)
    }
}
