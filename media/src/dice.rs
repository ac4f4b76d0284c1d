//! The random choices of one column for one sample.

use std::f64::consts::TAU;

use wds_core::Generator;

/// Each kind of choice has a generator of its own, so that turning one on changes no other.
#[derive(Clone, Copy)]
pub(crate) struct Dice {
    pub sample: u64,
    pub column: u64,
}

/// A seed's results depend on these numbers, so they never change.
#[derive(Clone, Copy)]
pub(crate) enum Choice {
    Filter = 1,
    RandAugment = 2,
    Jitter = 3,
    Grey = 4,
    Erasing = 5,
}

impl Dice {
    /// For flips and crops.
    pub fn placing(self) -> Generator {
        Generator::keyed(&[self.sample, self.column])
    }

    pub fn of(self, choice: Choice) -> Generator {
        Generator::keyed(&[self.sample, self.column, choice as u64])
    }
}

pub(crate) fn uniform([least, most]: [f64; 2], random: &mut Generator) -> f64 {
    least + (most - least) * random.fraction()
}

/// Uniform in the logarithm, as a ratio of sides should be.
pub(crate) fn log_uniform([least, most]: [f64; 2], random: &mut Generator) -> f64 {
    least * (most / least).powf(random.fraction())
}

/// Two independent numbers with the mean 0 and the variance 1, by Box and Muller's method.
pub(crate) fn normal_pair(random: &mut Generator) -> [f32; 2] {
    let radius = (-2.0 * ((1.0 - random.fraction()) as f32).ln()).sqrt();
    let (sine, cosine) = ((TAU * random.fraction()) as f32).sin_cos();
    [radius * sine, radius * cosine]
}
