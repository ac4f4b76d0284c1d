//! Whether large samples are read one by one, and the memory that follows from that.

use std::sync::Arc;

use wds_core::budget::Budget;
use wds_core::source::Location;
use wds_core::{Options, Picking, Plan, Result, Shard, ShardList, Warning};
use wds_media::{Decoder, Heap};

use crate::storage::Storage;
use crate::unix;

/// The memory that a loader would need for a plan, and a warning if the budget has less.
#[doc(hidden)]
pub fn needed_memory(
    plan: &Plan,
    shards: &ShardList,
    options: &Options,
) -> Result<(u64, Option<Warning>)> {
    let decoder = Decoder::new(options, Arc::new(Heap), &Budget::new(0))?;
    Ok(plan.needed_memory(has_near_files(shards), decoder.most_in_place_size()))
}

pub(crate) fn picking_for(shards: &ShardList, storage: &Storage) -> Picking {
    match &storage.host {
        Some(host) if host.has_cache() => Picking::FromAnywhere,
        None if has_near_files(shards) => Picking::FromFiles,
        _ => Picking::ToSaveMemory,
    }
}

/// Whether reading single samples from the shards' files is quick. The first shard stands for all.
fn has_near_files(shards: &ShardList) -> bool {
    let is_near = |shard: Shard| matches!(shard.location(), Location::Path(path) if unix::is_on_local_disk(&path));
    shards.has_counts() && shards.get(0).is_some_and(is_near)
}
