//! Where the random choices for one sample come from.

use super::Purpose;
use crate::{Batch, Generator, Options};

/// The seed for augmenting the sample at a position of a batch. It depends on the seed, the epoch and
/// the sample's place in the data, so it is the same for any ranks, workers and batch size. Where an
/// epoch can hold a sample twice, its place in the epoch counts too, so that the copies differ. So do
/// the copies of a sample that is requested again.
pub fn augmentation_seed(options: &Options, epoch: u64, batch: &Batch, position: usize) -> u64 {
    let Some(sample) = batch.samples().get(position) else { return 0 };
    let shard = Generator::digest(sample.index_in_shard(), sample.shard().file_name().as_bytes());
    let in_data = Generator::digest(shard, sample.key());
    let in_data = batch
        .repeat_at(position)
        .map_or(in_data, |repeat| Generator::keyed(&[in_data, options.rank, repeat]).bits());
    let can_repeat = options.resample
        || options.repeats > 1
        || options.steps_per_epoch > 0
        || options.epoch_samples > 0
        || options.is_mixed();
    let (rank, position) = batch.virtual_seat(position).unwrap_or((options.rank, position));
    let [rank, step, position] =
        if can_repeat { [rank, batch.step(), position as u64] } else { [0; 3] };
    Generator::keyed(&[
        options.seed,
        epoch,
        Purpose::Augmentation as u64,
        in_data,
        rank,
        step,
        position,
    ])
    .bits()
}
