//! Sounds. `column` says what is asked for, `file` decodes them, and `resample` changes their rate.

mod column;
#[cfg(feature = "audio")]
mod file;
#[cfg_attr(not(feature = "audio"), path = "absent.rs")]
mod resample;

use wds_core::{Generator, Result};

pub(crate) use column::AudioColumn;
#[cfg(feature = "audio")]
pub use file::seconds;
pub(crate) use resample::AudioShelf;

use crate::value::Value;

pub(crate) fn decode(
    column: &AudioColumn,
    (bytes, random): (&[u8], &mut Generator),
    shelf: &AudioShelf,
) -> Result<Value> {
    // The whole sound takes scratch space until it is cropped.
    let (sound, _scratch) = resample::decode(bytes, column, shelf)?;
    column.crop(sound, random)
}
