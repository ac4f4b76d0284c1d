//! One reader's way through a plan: its windows, and how they are cut into batches.

use std::ops::Range;
use std::sync::Arc;

use super::{Census, Plan};
use crate::layout::Layout;

/// How far one worker of one rank has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    number: u64,
    /// Samples that have been looked up.
    planned: u64,
    /// Its next step, counted in the leg.
    step: u64,
    /// With `pad` and `spread`, a last batch that would be empty repeats a neighbour.
    must_borrow: bool,
}

/// A lane's next samples in their order.
pub(crate) struct Window {
    pub samples: Vec<u64>,
    /// The one that lies last on the tape.
    pub furthest: u64,
    /// How many other samples may be read along, to join reads. Only a resume leaves such gaps.
    pub slack: u64,
}

/// What one batch takes from its lane.
pub(crate) struct Portion {
    pub step: u64,
    pub samples: u64,
    pub is_borrowed: bool,
    pub layout: Option<Box<Layout>>,
}

impl Plan {
    pub(crate) fn census(&self) -> &Arc<Census> {
        &self.tape.census
    }

    pub(crate) fn own_lane(&self) -> Lane {
        self.lane_at(self.options.rank, self.options.worker, self.leg.consumed)
    }

    pub(super) fn lane_at(&self, rank: u64, worker: u64, step: u64) -> Lane {
        let (leg, shape) = (&self.leg, self.leg.shape);
        let number = rank * shape.workers + shape.lane_of(worker, step);
        let has_last_step = number % shape.workers == leg.full_steps() % shape.workers
            && step < leg.steps()
            && self.end() == leg.steps();
        let must_borrow = has_last_step && leg.borrows(rank);
        Lane {
            number,
            planned: leg.delivered(number, step),
            step: step.saturating_add(worker),
            must_borrow,
        }
    }

    pub(crate) fn next_portion(&self, lane: &mut Lane) -> Option<Portion> {
        let step = Some(lane.step).filter(|step| *step < self.end())?;
        lane.step += self.leg.shape.workers;
        let rank = lane.number / self.leg.shape.workers;
        let samples = self.leg.batch_of(rank, step);
        let is_borrowed = samples == 0 && self.leg.borrows(rank);
        Some(Portion {
            step: self.first_step() + step,
            samples: samples.max(is_borrowed.into()),
            is_borrowed,
            layout: None,
        })
    }

    /// `most` counts only where nothing is shuffled.
    pub(crate) fn next_window(&mut self, lane: &mut Lane, most: u64) -> Option<Window> {
        let stretch = self.leg.stretch(lane.number);
        let is_resumed =
            lane.planned > 0 && lane.planned == self.leg.delivered(lane.number, self.leg.consumed);
        let mut positions = self.leg.positions(lane.number, lane.planned, most, &self.options);
        positions
            .truncate((self.length_of(lane) - lane.planned).min(positions.len() as u64) as usize);
        lane.planned += positions.len() as u64;
        if stretch.start + lane.planned == stretch.end && std::mem::take(&mut lane.must_borrow) {
            positions.push(stretch.end.saturating_sub(1));
        }
        // Looked up in the tape's order, in which each step down finds its place at once.
        let (first, last) = (*positions.iter().min()?, *positions.iter().max()?);
        let in_order: Vec<_> = (first..=last).map(|position| self.sample_at(position)).collect();
        positions
            .iter_mut()
            .for_each(|position| *position = in_order[(*position - first) as usize]);
        let slack = match self.leg.shape.window {
            window if !self.earlier.is_empty() => window / 2,
            window if is_resumed => window.saturating_sub(positions.len() as u64),
            _ => 0,
        };
        Some(self.sparing(Window { samples: positions, furthest: *in_order.last()?, slack }))
    }

    /// The samples that a lane has had when its reader stops.
    fn length_of(&self, lane: &Lane) -> u64 {
        self.leg.delivered(lane.number, self.end())
    }

    /// A confined reader wants a scattered part of a window, and others read the rest.
    pub(crate) fn sparing(&self, window: Window) -> Window {
        let slack = if self.is_confined() { window.samples.len() as u64 / 8 } else { window.slack };
        Window { slack, ..window }
    }

    fn sample_at(&mut self, place: u64) -> u64 {
        let position = self.place_on_tape(place);
        self.tape.sample_at(position, &self.options)
    }

    /// Follows a place in this leg down through the earlier ones.
    #[inline]
    pub(super) fn place_on_tape(&mut self, place: u64) -> u64 {
        let legs = self.earlier.iter_mut().rev();
        legs.fold(place, |place, leg| leg.position_of(place, &self.options))
    }

    /// The samples that a lane has left, if it takes them all in stored order.
    pub(crate) fn stored_run(&self, lane: &Lane) -> Range<u64> {
        let options = &self.options;
        let is_stored = !options.shuffle
            && !options.is_mixed()
            && options.repeats == 1
            && self.earlier.is_empty()
            && !self.is_listed();
        let start = self.leg.stretch(lane.number).start;
        if is_stored { start + lane.planned..start + self.length_of(lane) } else { 0..0 }
    }
}
