//! Every decision that wds makes, with no file, socket, thread, clock or environment.
//!
//! Bytes flow one way: source, decompress, parse, group, order, batch. These entry points work alone:
//!
//! - A [`Parser`] turns the bytes of one shard into [`Sample`]s.
//! - A [`Plan`] says which samples each rank gets at each step, from a manifest's counts.
//! - A [`Loader`] deals a [`ShardList`] to one reader, asks its host for [`Read`]s, and yields
//!   [`Batch`]es.
//! - A [`write::Encoder`] turns samples into the bytes of a shard.
//! - [`codec`] decodes and encodes the fields that hold arrays.
//!
//! The `wds-io` crate is a host that reads files and pipes on several threads. What this documentation
//! hides is for wds's own crates, and can change in any release.

#![forbid(unsafe_code)]

mod batch;
mod braces;
#[doc(hidden)]
pub mod budget;
mod buffer;
pub mod codec;
mod compact;
mod compress;
mod counters;
mod error;
#[cfg(feature = "native")]
#[doc(hidden)]
pub mod gather;
mod generator;
mod group;
mod json;
mod layout;
mod loader;
mod location;
pub mod manifest;
#[cfg(feature = "native")]
#[doc(hidden)]
pub mod nodes;
pub mod options;
mod order;
mod parser;
mod plan;
mod redact;
mod sample;
mod sniff;
pub mod source;
mod surroundings;
#[doc(hidden)]
pub mod survey;
mod sync;
mod tar;
mod tensor;
#[doc(hidden)]
pub mod text;
pub mod write;

pub use batch::Batch;
pub use bytes::Bytes;
pub use compress::Format;
pub use counters::Counters;
pub use error::{Class, Error, Kind, Result, Warning};
#[doc(hidden)]
pub use generator::Generator;
pub use layout::Segment;
pub use loader::{Demand, Loader, Next, Position, Read, ReadId};
#[doc(hidden)]
pub use loader::{Hint, Hole, Picking, Picks, Rows};
pub use manifest::Manifest;
pub use options::Options;
#[doc(hidden)]
pub use order::{
    Permutation, augmentation_seed,
    state::{is_state, state_epoch},
};
pub use parser::{Parser, Pulled};
pub use plan::{Footprint, Plan, PlannedBatch, Share};
#[doc(hidden)]
pub use plan::{Grouped, is_saved_plan};
#[doc(hidden)]
pub use sample::{Attachment, Piece};
pub use sample::{Field, Sample};
pub use source::{Shard, ShardList};
#[doc(hidden)]
pub use sync::lock;
pub use tensor::Tensor;
