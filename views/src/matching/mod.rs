//! Finds each sample's row, within the memory budget.
//!
//! Rows and samples go into one sort by key, which brings partners together. The pairs then go into a second
//! sort by sample number, from which a view is written shard by shard. Both sorts spill to disk.

mod group;
mod matcher;
mod partners;
mod tally;

pub(crate) use matcher::Matcher;
pub use matcher::Matching;
pub(crate) use partners::Partners;
