//! Makes views and tables of shards that stay as they are.
//!
//! | Function | Makes |
//! |---|---|
//! | [`table`] | A file with a row for each sample |
//! | [`select`] | A view of some of the samples |
//! | [`select_decodable`] | A view of the samples that can be decoded |
//! | [`join`] | A view whose samples have further fields |
//! | [`measure`] | A view that stores numbers for each sample |
//!
//! Each works in the same three steps. It scans the shards and keeps a row for each sample in a temporary
//! file. If there is a table or key file, it matches those rows with that one's. Then it writes the result.
//!
//! The `wds` command and the Python package use this crate, and it can change in any release. Reading a view
//! needs none of it.

#![forbid(unsafe_code)]

mod by_shard;
mod columns;
mod dataset;
mod decodable;
mod expression;
mod formulas;
mod join;
mod json;
mod lists;
mod matching;
mod measure;
mod number;
mod scan;
mod select;
mod table;
mod task;
mod value;
mod view;
mod workplace;

pub use by_shard::Job;
pub use columns::Column;
pub use decodable::select_decodable;
pub use join::{JoinedField, Joining, join};
pub use matching::Matching;
pub use measure::{measure, measure_by_shard};
pub use select::{Selecting, select, select_by_shard};
pub use table::table;
pub use task::{Report, Task};
