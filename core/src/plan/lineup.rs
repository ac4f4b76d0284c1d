//! One reader's batches where they are no plain stretch of the tape: groups, and those of several virtual ranks.

use std::collections::VecDeque;
use std::ops::Range;

use super::Plan;
use super::groups::{Groups, Pool};
use super::lane::{Lane, Portion};
use crate::Result;
use crate::layout::{Layout, Segment};
use crate::options::Tail;

/// How many numbers are looked up at once where nothing is shuffled.
pub(super) const UNSHUFFLED_WINDOW: u64 = 4096;

/// How far one worker of one real rank has come.
pub(crate) struct Lineup {
    /// Its next step, counted in the leg.
    step: u64,
    /// One for each of the plan's ranks that it serves.
    sources: Vec<Source>,
}

struct Source {
    rank: u64,
    lane: Lane,
    /// The rest of its window, and how many windows it has had.
    samples: VecDeque<u64>,
    windows: u64,
    pool: Pool,
}

/// A sample of a batch, with what tells how to read it.
#[derive(Clone, Copy)]
pub(crate) struct Listed {
    pub sample: u64,
    /// On the tape, if it is in a group.
    pub position: u64,
    /// Samples of one pool or window have the same. They lie close together in the shards.
    pub neighbourhood: u64,
}

impl Plan {
    /// Whether batches must be listed one by one, and cannot be cut from a lane's windows.
    pub(crate) fn is_listed(&self) -> bool {
        self.groups.is_some() || self.options.served_ranks() > 1
    }

    pub(crate) fn own_lineup(&self) -> Lineup {
        self.lineup_at(self.options.rank, self.options.worker, self.leg.consumed)
    }

    pub(super) fn lineup_at(&self, rank: u64, worker: u64, step: u64) -> Lineup {
        let source = |rank| Source {
            rank,
            lane: self.lane_at(rank, worker, step),
            samples: VecDeque::new(),
            windows: 0,
            pool: Pool::default(),
        };
        Lineup {
            step: step.saturating_add(worker),
            sources: self.served_by(rank).map(source).collect(),
        }
    }

    pub(super) fn served_by(&self, rank: u64) -> Range<u64> {
        let served = self.options.served_ranks();
        rank * served..(rank + 1) * served
    }

    pub(crate) fn has_next_listed(&self, lineup: &Lineup) -> bool {
        lineup.step < self.end()
    }

    pub(crate) fn next_listed(
        &mut self,
        lineup: &mut Lineup,
    ) -> Result<Option<(Portion, Vec<Listed>)>> {
        if !self.has_next_listed(lineup) {
            return Ok(None);
        }
        let (step, is_virtual) = (lineup.step, lineup.sources.len() > 1);
        let (mut listed, mut layout, mut is_borrowed) = (Vec::new(), Layout::default(), false);
        lineup.step += self.leg.shape.workers;
        for (place, source) in lineup.sources.iter_mut().enumerate() {
            // Ranks without a sample come last, so only a batch that would be empty has to borrow.
            let has_none = self.leg.batch_of(source.rank, step) == 0;
            if has_none && (!self.leg.borrows(source.rank) || (place > 0 && !self.shares_tail())) {
                break;
            }
            let before = listed.len();
            let borrows = match self.groups.clone() {
                Some(groups) => {
                    self.add_groups(&groups, (source, step), &mut listed, &mut layout)?
                }
                None => self.add_samples(source, &mut listed),
            };
            if borrows && place > 0 {
                listed.truncate(before);
            }
            is_borrowed |= borrows && place == 0;
            layout.virtual_ranks.resize(if is_virtual { listed.len() } else { 0 }, source.rank);
        }
        if self.groups.is_none() {
            // The lanes' windows end at nearly the same steps, so the first stands for all.
            listed.iter_mut().for_each(|it| it.neighbourhood = lineup.sources[0].windows);
        } else if self.options.packs() && self.options.tail == Tail::Pad {
            layout.row_count = self.options.batch_size;
        }
        let (step, samples) = (self.first_step() + step, listed.len() as u64);
        Ok(Some((Portion { step, samples, is_borrowed, layout: Some(Box::new(layout)) }, listed)))
    }

    /// Returns whether they only fill the batch.
    fn add_samples(&mut self, source: &mut Source, listed: &mut Vec<Listed>) -> bool {
        let Some(portion) = self.next_portion(&mut source.lane) else { return false };
        while (source.samples.len() as u64) < portion.samples
            && let Some(window) = self.next_window(&mut source.lane, UNSHUFFLED_WINDOW)
        {
            source.samples.extend(window.samples);
            source.windows += 1;
        }
        let samples = source.samples.drain(..portion.samples as usize);
        listed.extend(samples.map(|sample| Listed { sample, position: 0, neighbourhood: 0 }));
        portion.is_borrowed
    }

    /// With the tail `spread`, the last batches are split among the ranks, so that none has to repeat one.
    pub(super) fn shares_tail(&self) -> bool {
        self.options.tail == Tail::Spread && !self.options.batch_by.is_empty()
    }

    /// Returns whether they only fill the batch.
    fn add_groups(
        &mut self,
        groups: &Groups,
        (source, step): (&mut Source, u64),
        listed: &mut Vec<Listed>,
        layout: &mut Layout,
    ) -> Result<bool> {
        let (ranks, rank) = (self.leg.shape.ranks, source.rank);
        let is_shared = self.shares_tail() && step == self.leg.full_steps();
        let owners = if is_shared { self.leg.tail() } else { ranks };
        let mut places = self.leg.places_at(rank % owners, step);
        let mut is_borrowed = places.is_empty();
        if is_borrowed {
            places = places.start.saturating_sub(1)..places.start.max(1);
        }
        for place in places {
            let number = self.place_on_tape(place);
            let (mut members, bucket) =
                groups.get((number, &mut source.pool), &mut self.tape, &self.options)?;
            if is_shared {
                let (part, parts) = (rank / owners, (ranks - rank % owners).div_ceil(owners));
                is_borrowed = part >= members.len() as u64;
                let own = members.iter().copied().skip(part as usize).step_by(parts as usize);
                members = if is_borrowed { members[..1].to_vec() } else { own.collect() };
            }
            for member in members {
                let (sample, position) = (member.sample, member.position);
                listed.push(Listed { sample, position, neighbourhood: source.pool.groups.start });
                layout.segments.extend(self.options.packs().then_some(Segment {
                    row: layout.row_count,
                    start: member.start.into(),
                    length: member.length.into(),
                    sample_length: member.size.into(),
                }));
            }
            (layout.bucket, layout.row_count) =
                (bucket, layout.row_count + u64::from(self.options.packs()));
        }
        Ok(is_borrowed)
    }
}
