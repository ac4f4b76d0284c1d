//! The native driver: it serves the reads of [`wds_core::Loader`] from files, pipes and servers, on
//! several threads. It decides nothing about order. A [`Writer`] makes shards.
//!
#![doc = include_str!("../README.md")]
// What leads to a feature that is left out is still compiled, and can never run.
#![cfg_attr(not(feature = "object-stores"), allow(dead_code, unreachable_code, unused_mut))]

/// Methods of a type without values, which stands in for a feature that is left out.
#[cfg(not(feature = "object-stores"))]
macro_rules! never_called {
    ($scope:ident: $($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        $(pub(in $scope) fn $name(&self, $(_: $parameter),*) -> $result {
            match *self {}
        })*
    };
}

mod cancel;
mod command;
mod delivery;
mod driver;
mod failure;
mod file;
mod loader;
mod local;
mod manifest_file;
mod measures;
mod meters;
mod node;
mod picking;
mod pool;
mod prefetch;
mod random_access;
mod recipient;
#[cfg_attr(not(feature = "http"), path = "remote/absent.rs")]
mod remote;
mod resources;
mod retry;
mod served;
mod source;
mod staged;
mod storage;
#[doc(hidden)]
pub mod tools;
mod unix;
mod workers;
mod writer;

pub use cancel::Canceller;
pub use file::FileSystem;
pub use loader::Loader;
#[doc(hidden)]
pub use local::Local;
pub use measures::with_measures;
#[doc(hidden)]
pub use meters::report_outages_to;
#[doc(hidden)]
pub use node::{Node, Task};
#[doc(hidden)]
pub use picking::needed_memory;
#[doc(hidden)]
pub use random_access::{Part, RandomAccess};
pub use storage::Storage;
pub use wds_core::{
    Batch, Class, Counters, Error, Field, Format, Kind, Manifest, Next, Options, Plan, Position,
    Result, Sample, Segment, Shard, ShardList, Tensor, Warning, codec, manifest::Record, options,
};
pub use wds_media::{Allocator, BufferNeed, Edit, Memory, dlpack};
pub use writer::{NewMeasure, Writer, Written};
