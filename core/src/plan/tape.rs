//! The tape: which sample lies at each position of an epoch, before it is dealt. It is endless, and
//! an epoch is its beginning.

use std::ops::Range;
use std::sync::Arc;

use super::census::Census;
use super::pass::Pass;
use crate::compact::sorted;
use crate::order::Purpose;
use crate::{Error, Kind, Options, Result};

const LONGEST_ROTATION: u64 = 1_000_000;

/// How often each dataset comes, and the rotation that spreads them evenly.
#[derive(Debug)]
pub(super) struct Mix {
    pub weights: Vec<u64>,
    /// Each turn's dataset, and how many turns that has had before.
    rotation: Vec<(usize, u64)>,
}

#[derive(Clone, Debug)]
pub(super) struct Tape {
    pub census: Arc<Census>,
    pub mix: Arc<Mix>,
    pub blocks: Vec<u64>,
    cursors: Vec<Cursor>,
}

/// Where a dataset was last looked at. Positions are mostly asked for in order.
#[derive(Clone, Debug, Default)]
struct Cursor {
    pass: Option<(u64, Pass)>,
    places: Range<u64>,
    first_sample: u64,
}

impl Mix {
    pub fn new(census: &Census, options: &Options) -> Result<Self> {
        let count = census.datasets.len();
        let given = options
            .weights
            .split(',')
            .map(|weight| weight.trim().parse::<u32>().ok().map(u64::from));
        let weights =
            if options.weights.is_empty() { Some(vec![1; count]) } else { given.collect() };
        let is_sound = |weights: &Vec<u64>| {
            weights.len() == count && (1..=LONGEST_ROTATION).contains(&weights.iter().sum())
        };
        let weights = weights.filter(is_sound).ok_or_else(|| {
            Error::usage(
                format!("\"{}\" are no weights for {count} manifests", options.weights),
                format!("Give `weights` one whole number for each, such as 3,1, with a sum from 1 to {LONGEST_ROTATION}"),
            )
        })?;
        let turns = weights
            .iter()
            .enumerate()
            .flat_map(|(dataset, weight)| (0..*weight).map(move |turn| (dataset, turn)));
        // Turn t of weight w is due at (t + 1/2) / w, and ties go by dataset. The weights are small
        // enough for 64 bits after the point to keep unequal times apart.
        let due = |dataset: usize, turn: u64| {
            (u128::from(2 * turn + 1) << 64) / u128::from(weights[dataset])
        };
        let rotation = sorted(turns.map(|(dataset, turn)| (due(dataset, turn), dataset, turn)));
        let rotation = rotation.into_iter().map(|(_, dataset, turn)| (dataset, turn)).collect();
        Ok(Self { weights, rotation })
    }

    pub fn period(&self) -> u64 {
        self.rotation.len() as u64
    }

    pub fn check_samples(&self, census: &Census) -> Result<()> {
        match census
            .datasets
            .iter()
            .zip(&self.weights)
            .position(|(dataset, weight)| *weight > 0 && dataset.count() == 0)
        {
            None => Ok(()),
            Some(empty) => {
                let problem = format!("source {} has no sample to fill an epoch with", empty + 1);
                Err(Error::new(Kind::NoSamples, problem, "Look at it with `wds info`"))
            }
        }
    }
}

impl Tape {
    pub fn new(census: Arc<Census>, mix: Arc<Mix>, blocks: Vec<u64>) -> Self {
        Self { cursors: vec![Cursor::default(); blocks.len()], census, mix, blocks }
    }

    /// The options must be the same in every call.
    #[inline]
    pub fn sample_at(&mut self, position: u64, options: &Options) -> u64 {
        let position = position / options.repeats;
        let (number, turn) = self.mix.rotation[(position % self.mix.period()) as usize];
        let place = position / self.mix.period() * self.mix.weights[number] + turn;
        if !self.cursors[number].places.contains(&place) {
            self.seek(number, place, options);
        }
        let cursor = &self.cursors[number];
        cursor.first_sample + (place - cursor.places.start)
    }

    /// Adds the samples at some positions, as runs of neighbours.
    pub fn add_runs(
        &mut self,
        positions: Range<u64>,
        runs: &mut Vec<Range<u64>>,
        options: &Options,
    ) {
        let is_plain = options.repeats == 1 && self.cursors.len() == 1;
        let Range { mut start, end } = positions;
        while start < end {
            let sample = self.sample_at(start, options);
            let length = if is_plain { self.cursors[0].places.end.min(end) - start } else { 1 };
            runs.push(sample..sample + length);
            start += length;
        }
    }

    fn seek(&mut self, number: usize, place: u64, options: &Options) {
        let (cursor, dataset) = (&mut self.cursors[number], &self.census.datasets[number]);
        let (pass_number, within) = (place / dataset.count(), place % dataset.count());
        let run = if options.shuffle {
            cursor.pass.take_if(|(known, _)| *known != pass_number);
            let (_, pass) = cursor.pass.get_or_insert_with(|| {
                let generator = Purpose::Blocks.generator(options, [number as u64, pass_number]);
                (pass_number, Pass::new(dataset, self.blocks[number], generator))
            });
            pass.run_at(dataset, within)
        } else {
            dataset.samples.start + within..dataset.samples.end
        };
        (cursor.places, cursor.first_sample) = (place..place + (run.end - run.start), run.start);
    }
}
