//! `wds join`: a view whose samples have further fields, from a table or from other shards.
//!
//! Shards that are `parallel` to the first ones become their companions as they are. Otherwise the rows or
//! samples are matched, their `cells` become fields, and `companions` writes new shards of them.

mod cells;
mod companions;
mod fields;
mod parallel;
mod run;

pub use fields::JoinedField;
pub use run::{Joining, join};
