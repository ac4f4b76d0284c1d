//! Turns batches that a plan lists one by one into the windows that the fetcher reads.

use std::collections::VecDeque;

use crate::plan::{Lineup, Listed, Portion, Window};
use crate::{Error, Plan};

/// Bounds a window in which a few long samples are cut into very many rows.
const MOST_SLOTS: usize = 1 << 18;

/// A window holds whole pools where they fit, since their samples lie together. A larger pool is read
/// in several windows, each of which picks its own samples out of it.
pub(super) struct Listing {
    plan: Plan,
    lineup: Lineup,
    portions: VecDeque<Portion>,
    unread: VecDeque<Listed>,
    /// Why no further batch can be listed.
    pub failure: Option<Error>,
}

impl Listing {
    pub fn new(plan: &Plan) -> Self {
        let (portions, unread) = Default::default();
        Self { lineup: plan.own_lineup(), plan: plan.clone(), portions, unread, failure: None }
    }

    /// Returns whether there was another batch.
    fn list_one(&mut self) -> bool {
        if self.failure.is_none() {
            match self.plan.next_listed(&mut self.lineup) {
                Ok(Some((portion, samples))) => {
                    self.portions.push_back(portion);
                    self.unread.extend(samples);
                    return true;
                }
                outcome => self.failure = outcome.err(),
            }
        }
        false
    }

    pub fn next_portion(&mut self) -> Option<Portion> {
        if self.portions.is_empty() {
            self.list_one();
        }
        self.portions.pop_front()
    }

    pub fn has_next_portion(&self) -> bool {
        !self.portions.is_empty() || self.plan.has_next_listed(&self.lineup)
    }

    /// A window of up to `most` different samples, unless a pool cannot be split.
    pub fn next_window(&mut self, most: u64) -> Option<Window> {
        let (mut length, mut different, mut last_border) = (0, 0, None);
        let holds_pools = self.plan.holds_pools();
        loop {
            while self.unread.len() == length && self.list_one() {}
            let Some(next) = self.unread.get(length) else { break };
            let last = length.checked_sub(1).map(|last| &self.unread[last]);
            if last.is_some_and(|last| last.neighbourhood != next.neighbourhood) {
                last_border = Some(length);
            }
            different += u64::from(last.is_none_or(|last| last.sample != next.sample));
            let is_full = different > most || length >= MOST_SLOTS;
            if is_full && (last_border.is_some() || !holds_pools) {
                length = last_border.unwrap_or(length);
                break;
            }
            length += 1;
        }
        let furthest = self.unread.range(..length).max_by_key(|it| it.position)?.sample;
        let samples = self.unread.drain(..length).map(|it| it.sample).collect();
        Some(self.plan.sparing(Window { samples, furthest, slack: u64::MAX }))
    }
}
