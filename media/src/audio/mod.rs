//! Sounds. `column` says what is asked for, `file` decodes the frames that this needs, and `pipeline` resamples them.

#[cfg(feature = "audio")]
mod codecs;
mod column;
#[cfg(feature = "audio")]
mod errors;
#[cfg(feature = "audio")]
mod file;
#[cfg(feature = "audio")]
mod mended;
#[cfg(feature = "audio")]
mod mp4;
#[cfg(feature = "audio")]
mod opus;
#[cfg_attr(not(feature = "audio"), path = "absent.rs")]
mod pipeline;
#[cfg(feature = "audio")]
mod resample;
#[cfg(feature = "audio")]
mod sphere;
#[cfg(feature = "audio")]
mod wav;

pub(crate) use column::AudioColumn;
#[cfg(feature = "audio")]
pub use file::seconds;
pub(crate) use pipeline::{AudioShelf, decode};
