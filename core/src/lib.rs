//! Every decision that wds makes, with no file, socket, thread, clock or environment.
//!
//! Bytes flow one way: source, decompress, parse, group, order, batch. Two entry points work alone:
//!
//! - A [`Parser`] turns the bytes of one shard into [`Sample`]s.
//! - A [`Loader`] deals a [`ShardList`] to one reader, asks its host for [`Read`]s, and yields
//!   [`Batch`]es.
//!
//! The `wds-io` crate is a host that reads files and pipes on several threads.

#![forbid(unsafe_code)]

mod batch;
mod buffer;
mod compress;
mod counters;
mod error;
mod group;
mod loader;
pub mod options;
mod order;
mod parser;
mod sample;
mod sniff;
pub mod source;
mod tar;
pub mod text;

pub use batch::Batch;
pub use bytes::Bytes;
pub use counters::Counters;
pub use error::{Class, Error, Kind, Result, Warning};
pub use loader::{Demand, Loader, Next, Read, ReadId};
pub use options::Options;
pub use order::{Generator, Permutation};
pub use parser::{Parser, Pulled};
pub use sample::{Field, Sample};
pub use source::{Shard, ShardList};
