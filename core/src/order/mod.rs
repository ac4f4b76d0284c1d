//! The order of samples. Users store it, by storing a seed, so everything here is frozen: the same
//! options give the same order in every version and on every platform.

mod augmentation;
mod deal;
mod permutation;
mod purpose;
mod shuffle;
pub(crate) mod state;

pub use augmentation::augmentation_seed;
pub(crate) use deal::{Deal, Dealt, Reader};
pub use permutation::Permutation;
pub(crate) use purpose::Purpose;
pub(crate) use shuffle::ShuffleBuffer;
