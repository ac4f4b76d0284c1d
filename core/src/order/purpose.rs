//! Gives each kind of random choice a generator of its own, so that no two share a sequence.

use crate::{Generator, Options};

/// What a generator is for. It is hashed into the key, so that no two uses share a sequence.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    ShardOrder = 1,
    ShardOrderOnWrap = 2,
    Resampling = 3,
    ShuffleBuffer = 4,
    Blocks = 5,
    Window = 6,
    Augmentation = 7,
    Spares = 8,
    Groups = 9,
}

impl Purpose {
    pub fn generator(self, options: &Options, parts: [u64; 2]) -> Generator {
        Generator::keyed(&[options.seed, options.epoch, self as u64, parts[0], parts[1]])
    }
}
