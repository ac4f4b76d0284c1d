//! Warnings that wait for the shell to pass them on.

use std::collections::{HashSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::{Error, Kind, Warning};

/// Bounds the memory of a host that never asks. The counters miss none.
const MOST_WAITING: usize = 1000;

#[derive(Default)]
pub(super) struct Warnings {
    waiting: VecDeque<Warning>,
    /// Hashes of kind and shard, so that a shard which is read again is not reported again.
    reported: HashSet<u64, FixedState>,
    /// Why a sample was last left out.
    last_skip: Option<Error>,
    /// Why the first source of this pass that could not be opened was skipped.
    pub unopened: Option<Error>,
}

/// Whether a source was skipped because it is missing, or is not the shard that it should be.
pub(super) fn is_unopened(warning: &Warning) -> bool {
    use Kind::{Changed, CommandFailed, NotFound, NotTar};
    warning.is_skipped_error()
        && matches!(warning.cause().kind(), NotFound | CommandFailed | NotTar | Changed)
}

impl Warnings {
    pub fn push(&mut self, warning: Warning) {
        let cause = warning.cause();
        if warning.is_skipped_error()
            || matches!(cause.kind(), Kind::MissingField | Kind::MarkedBad)
        {
            self.last_skip = Some(cause.clone());
        }
        if is_unopened(&warning) {
            self.unopened.get_or_insert_with(|| cause.clone());
        }
        let is_of_job = cause.kind() == Kind::Limit && cause.shard().is_none();
        let is_of_option = matches!(cause.kind(), Kind::IdleOption | Kind::DoubtfulColumn);
        let option = (is_of_job || is_of_option).then(|| cause.problem());
        let identity = (cause.kind(), cause.shard(), option, warning.is_skipped_error());
        if self.waiting.len() < MOST_WAITING
            && self.reported.insert(FixedState::default().hash_one(identity))
        {
            self.waiting.push_back(warning);
        }
    }

    #[cold]
    pub fn too_many_skips(&self, in_a_row: u64, limit: u64) -> Error {
        let example = self.last_skip.as_ref();
        let reason =
            example.map(|skip| format!(" (for example, {})", skip.problem())).unwrap_or_default();
        let error = Error::limit(
            format!("{in_a_row} samples in a row were skipped{reason}"),
            limit,
            "max_skip_run",
        );
        match example.and_then(|skip| skip.shard().zip(skip.offset())) {
            Some((shard, offset)) => error.in_shard(shard).at(offset),
            None => error,
        }
    }

    pub fn pop(&mut self) -> Option<Warning> {
        self.waiting.pop_front()
    }
}
