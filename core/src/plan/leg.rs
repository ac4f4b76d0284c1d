//! A leg: the part of an epoch that is read in one shape. Its tape is dealt to lanes, one for each
//! worker of each rank, and what they leave undelivered is the tape of the next leg.

use std::ops::Range;

use crate::Options;
use crate::compact::sorted;
use crate::options::Tail;
use crate::order::Purpose;
use crate::order::state::Shape;

#[derive(Clone, Debug)]
pub(super) struct Leg {
    pub shape: Shape,
    /// Of its tape.
    pub length: u64,
    /// The steps that were consumed when the state was saved.
    pub consumed: u64,
    /// Its place among the epoch's legs.
    number: u64,
    tail_rule: Tail,
    /// Shuffling keeps a position's remainder by this.
    stride: u64,
    last_asked: Leftover,
}

/// What one lane left.
#[derive(Clone, Debug, Default)]
struct Leftover {
    /// On the next leg's tape.
    places: Range<u64>,
    /// The undelivered positions of the open window, in order. The rest of the lane follows them.
    open: Vec<u64>,
    /// The lane's start plus the samples delivered.
    base: u64,
}

impl Leg {
    pub fn first(shape: Shape, length: u64, stride: u64, options: &Options) -> Self {
        Self {
            shape,
            length,
            consumed: 0,
            number: 0,
            tail_rule: options.tail,
            stride,
            last_asked: Leftover::default(),
        }
    }

    /// Another leg under the same options.
    pub fn following(&self, number: u64, shape: Shape, length: u64) -> Self {
        Self { shape, length, consumed: 0, number, last_asked: Leftover::default(), ..*self }
    }

    pub fn full_steps(&self) -> u64 {
        self.length / (self.shape.ranks * self.shape.batch)
    }

    /// The samples that the full steps leave.
    pub fn tail(&self) -> u64 {
        self.length % (self.shape.ranks * self.shape.batch)
    }

    pub fn steps(&self) -> u64 {
        self.full_steps() + u64::from(self.tail_rule != Tail::Drop && self.tail() > 0)
    }

    /// A rank's samples in the step after the full ones.
    pub fn tail_of(&self, rank: u64) -> u64 {
        self.tail_before(rank + 1) - self.tail_before(rank)
    }

    fn tail_before(&self, rank: u64) -> u64 {
        let tail = if self.tail_rule == Tail::Drop { 0 } else { self.tail() };
        let own = tail / self.shape.ranks * rank + rank.min(tail % self.shape.ranks);
        own + self.kept_back_before(rank)
    }

    /// With the tail `spread`, each rank that would get nothing in the last step keeps one sample back
    /// from the step before. This is how many of the ranks before this one do.
    fn kept_back_before(&self, rank: u64) -> u64 {
        let can_spread = self.tail_rule == Tail::Spread
            && self.tail() > 0
            && self.full_steps() > 0
            && self.shape.batch > 1;
        if can_spread { rank.saturating_sub(self.tail()) } else { 0 }
    }

    /// A rank's samples in one of the steps.
    pub fn batch_of(&self, rank: u64, step: u64) -> u64 {
        let kept_back = self.kept_back_before(rank + 1) - self.kept_back_before(rank);
        match self.full_steps().saturating_sub(step) {
            0 => self.tail_of(rank),
            1 => self.shape.batch - kept_back,
            _ => self.shape.batch,
        }
    }

    /// Whether a rank that has no sample for the last step repeats a neighbour's.
    pub fn borrows(&self, rank: u64) -> bool {
        matches!(self.tail_rule, Tail::Pad | Tail::Spread)
            && self.tail() > 0
            && self.tail_of(rank) == 0
    }

    /// The samples that the lanes before this one give in so many full steps. Lanes count rank by rank.
    fn dealt_before(&self, lane: u64, steps: u64) -> u64 {
        let Shape { workers, batch, .. } = self.shape;
        let (rank, worker) = (lane / workers, lane % workers);
        let batches = rank * steps + steps / workers * worker + worker.min(steps % workers);
        if steps == 0 || steps != self.full_steps() {
            return batches * batch;
        }
        let is_past_last_full = worker > (steps - 1) % workers;
        batches * batch - self.kept_back_before(rank + u64::from(is_past_last_full))
    }

    /// The samples that a lane gives in so many steps.
    pub fn delivered(&self, lane: u64, steps: u64) -> u64 {
        if steps > self.full_steps() {
            return self.start(lane + 1) - self.start(lane);
        }
        self.dealt_before(lane + 1, steps) - self.dealt_before(lane, steps)
    }

    fn start(&self, lane: u64) -> u64 {
        let (rank, worker) = (lane / self.shape.workers, lane % self.shape.workers);
        let is_past_tail = worker > self.full_steps() % self.shape.workers;
        self.dealt_before(lane, self.full_steps())
            + self.tail_before(rank + u64::from(is_past_tail))
    }

    pub fn stretch(&self, lane: u64) -> Range<u64> {
        self.start(lane)..self.start(lane + 1)
    }

    /// The positions of a rank's batch at a step, where there are no windows.
    pub fn places_at(&self, rank: u64, step: u64) -> Range<u64> {
        let lane = rank * self.shape.workers + self.shape.lane_of(0, step);
        let start = self.start(lane) + self.delivered(lane, step);
        start..start + self.batch_of(rank, step)
    }

    /// The positions that a lane delivers from its `from`th sample to the end of that one's window,
    /// in their order. Where nothing is shuffled there are no windows, and `most` are given.
    pub fn positions(&self, lane: u64, from: u64, most: u64, options: &Options) -> Vec<u64> {
        let stretch = self.stretch(lane);
        let length = stretch.end - stretch.start;
        if self.shape.window == 0 || from >= length {
            return (stretch.start + from..stretch.end).take(most as usize).collect();
        }
        // Windows of one size, so that the last is not a small and badly mixed one.
        let size = length.div_ceil(length.div_ceil(self.shape.window));
        let start = stretch.start + from / size * size;
        let mut positions: Vec<_> = (start..stretch.end.min(start + size)).collect();
        self.shuffle(&mut positions, start, options);
        positions.split_off((from % size) as usize)
    }

    /// Fisher-Yates on the runs of a sample's repeats, among those of one turn in the rotation.
    fn shuffle(&self, positions: &mut [u64], start: u64, options: &Options) {
        let mut generator = Purpose::Window.generator(options, [self.number, start]);
        let cut_run = (start.next_multiple_of(options.repeats) - start).min(positions.len() as u64);
        let (positions, repeats) = (&mut positions[cut_run as usize..], options.repeats);
        for run in (0..positions.len() as u64 / repeats).rev() {
            let other = run % self.stride + self.stride * generator.below(run / self.stride + 1);
            (0..repeats).for_each(|copy| {
                positions.swap((run * repeats + copy) as usize, (other * repeats + copy) as usize)
            });
        }
    }

    /// The length of the next leg's tape.
    pub fn left(&self) -> u64 {
        if self.consumed > self.full_steps() {
            return 0;
        }
        self.length - self.dealt_before(self.shape.ranks * self.shape.workers, self.consumed)
    }

    /// The position on this leg's tape of a place on the next one's.
    #[inline]
    pub fn position_of(&mut self, place: u64, options: &Options) -> u64 {
        if !self.last_asked.places.contains(&place) {
            self.last_asked = self.leftover_at(place, options);
        }
        let Leftover { places, open, base } = &self.last_asked;
        let within = place - places.start;
        usize::try_from(within)
            .ok()
            .and_then(|within| open.get(within).copied())
            .unwrap_or(base + within)
    }

    fn leftover_at(&self, place: u64, options: &Options) -> Leftover {
        let left_before = |lane| self.start(lane) - self.dealt_before(lane, self.consumed);
        let lanes = self.shape.ranks * self.shape.workers;
        let (mut lane, mut too_far) = (0, lanes + 1);
        while too_far - lane > 1 {
            let middle = lane.midpoint(too_far);
            *if left_before(middle) <= place { &mut lane } else { &mut too_far } = middle;
        }
        if lane == lanes {
            // The dropped tail, which belongs to no lane.
            return Leftover {
                places: left_before(lanes)..self.left(),
                open: Vec::new(),
                base: self.start(lanes),
            };
        }
        let delivered = self.delivered(lane, self.consumed);
        let open = sorted(self.positions(lane, delivered, 0, options));
        Leftover {
            places: left_before(lane)..left_before(lane + 1),
            open,
            base: self.start(lane) + delivered,
        }
    }
}
