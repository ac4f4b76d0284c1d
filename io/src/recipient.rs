//! What it takes to turn a node's answers into a trainer's batches.

use std::sync::Arc;

use wds_core::nodes::Answer;
use wds_core::{Error, Plan, ShardList};
use wds_media::Allocator;

pub(crate) struct Recipient {
    pub shards: ShardList,
    pub plan: Plan,
    pub allocator: Arc<dyn Allocator>,
    /// Between the steps of one worker.
    pub stride: u64,
}

/// The answers to a request, up to the step that fails, if one does.
pub(crate) type Received = (Vec<Answer>, Option<Error>);
