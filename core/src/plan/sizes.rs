//! The sizes of an epoch, of its blocks and of its windows. They come from the data and the order
//! options alone, and the formulas are frozen.

use super::census::Census;
use super::tape::Mix;
use crate::options::LARGEST_COUNT;
use crate::{Error, Options, Result};

const BLOCK_BYTES: u64 = 2_000_000;
/// With 32, small classes mix less than twice as well as in a shuffle buffer, and reading is no faster.
const FEWEST_BLOCKS_IN_WINDOW: u64 = 64;
/// Or a small dataset would be a few blocks, and each rank would see only some of its classes.
const FEWEST_BLOCKS: u64 = 256;
pub(super) const LONGEST_EPOCH: u64 = 1 << 62;

pub(super) fn epoch_length(census: &Census, options: &Options) -> Result<u64> {
    let length = match (options.epoch_samples, options.steps_per_epoch) {
        (0, 0) if options.is_mixed() => {
            return Err(Error::usage(
                "a mix of datasets has no length of its own",
                "Set `epoch_samples` or `steps_per_epoch`",
            ));
        }
        (0, 0) => census.samples().saturating_mul(options.repeats),
        (0, steps) => steps.saturating_mul(options.world_size * options.batch_size),
        (samples, 0) => samples,
        _ => {
            return Err(Error::usage(
                "the epoch's length is set twice",
                "Set only one of `epoch_samples` and `steps_per_epoch`",
            ));
        }
    };
    Ok(length.min(LONGEST_EPOCH))
}

/// The mean over the tape.
pub(super) fn sample_size(census: &Census, mix: &Mix) -> u64 {
    let weighted = census
        .datasets
        .iter()
        .zip(&mix.weights)
        .map(|(dataset, weight)| dataset.sample_size() * weight);
    weighted.sum::<u64>() / mix.period()
}

/// In positions, of which a sample's repeats take one each.
pub(super) fn window(sample_size: u64, options: &Options) -> u64 {
    let samples = if options.shuffle { window_samples(sample_size, options) } else { 0 };
    samples.saturating_mul(options.repeats).min(LARGEST_COUNT)
}

pub(super) fn window_samples(sample_size: u64, options: &Options) -> u64 {
    match options.window_samples {
        0 => (options.shuffle_bytes / 2 / sample_size).max(1),
        samples => samples,
    }
}

pub(super) fn blocks(census: &Census, window_bytes: u64, options: &Options) -> Vec<u64> {
    let bytes = BLOCK_BYTES.min(window_bytes / FEWEST_BLOCKS_IN_WINDOW);
    let block = |dataset: &super::census::Dataset| match options.block_samples {
        0 => (bytes / dataset.sample_size()).min(dataset.count() / FEWEST_BLOCKS).max(1),
        samples => samples,
    };
    census.datasets.iter().map(block).collect()
}
