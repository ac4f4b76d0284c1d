//! From a batch of samples to a batch of tensors, with no I/O and no threads.
//!
//! 1. Make a [`Decoder`] from the options, and give it the caller's maps and allocator.
//! 2. Start a [`Job`] for each batch.
//! 3. Run its [`Part`]s on any threads. The last to end gives the [`Outcome`].
//!
//! The outcome does not depend on which thread ran which part, or when.
//!
//! Programs use what `wds-io` exports of this crate. The rest can change in any release.

#![cfg_attr(not(all(feature = "images", feature = "audio")), allow(dead_code))]

mod arrays;
mod assemble;
mod audio;
mod buffers;
mod column;
mod decoder;
mod dice;
pub mod dlpack;
mod edit;
mod estimate;
mod examiner;
mod filling;
mod image;
mod job;
pub mod json;
mod members;
mod memory;
mod numbers;
mod packed;
mod placement;
mod scalars;
mod scratch;
#[cfg(feature = "images")]
mod shrinker;
mod spec;
mod suffixes;
mod value;

#[cfg(feature = "audio")]
pub use audio::seconds;
pub use buffers::BufferNeed;
pub use decoder::Decoder;
pub use edit::{Edit, Map};
pub use examiner::{Examined, Examiner};
pub use filling::Outcome;
pub use job::{Job, Part, Ran};
pub use memory::{Allocator, Buffer, Heap, Memory, copy_of};
#[cfg(feature = "images")]
pub use shrinker::Shrinker;
