//! Evaluates expressions on every sample.
//!
//! `shard` steps through one shard, `sample` looks terms up in one of its samples, and `header` reads sizes
//! from the start of a payload. `notes` is what they notice on the way. `stored` keeps each shard's rows in a
//! file, which is how a command goes on after a kill.

mod header;
mod notes;
mod sample;
mod shard;
mod stored;

pub(crate) use notes::{Notes, Shapes, ValueKind};
pub(crate) use shard::Scan;
pub(crate) use stored::Scanned;
