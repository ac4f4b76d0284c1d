//! Images. `column` says what is asked for, and `pipeline` does it with one of the decoders in `formats`.

#[cfg(feature = "images")]
mod augment;
mod augmenting;
mod column;
#[cfg(feature = "images")]
mod doubts;
mod erasing;
#[cfg(feature = "images")]
mod formats;
#[cfg(feature = "images")]
mod frame;
mod geometry;
#[cfg(feature = "images")]
mod labels;
#[cfg(feature = "images")]
mod layout;
#[cfg_attr(not(feature = "images"), path = "absent.rs")]
mod pipeline;
#[cfg(feature = "images")]
mod pixels;
#[cfg(feature = "images")]
mod request;
#[cfg(feature = "images")]
mod resize;

pub(crate) use column::{ImageColumn, Order};
pub(crate) use pipeline::{ImageShelf, decode};
