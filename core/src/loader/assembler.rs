//! The assembler: the one place that closes holes, pads, counts skips and repeats, and emits a batch.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::notes::Notes;
use super::skips::SkipRun;
use super::spares::Spares;
use crate::budget::{Account, Budget, Lease};
use crate::layout::Layout;
use crate::plan::Portion;
use crate::{Batch, Error, Kind, Options, Result, Sample, Warning};

/// Makes batches of the samples that a fetcher hands over in their order.
///
/// ```text
/// assembler.begin(portion);       // step 5 has three places
/// assembler.add(a, ..);
/// assembler.add_hole(..);         // a damaged sample keeps its place, so that no other moves
/// assembler.add(c, ..);
/// assembler.finish(..)            // [a, c], or with the tail `pad` [a, c, a] and a padding of 1
/// ```
///
/// A decoder can leave further holes in a finished batch. [`Rows`] closes those by the same rule.
pub(super) struct Assembler {
    /// The batch in the making, with the places that are still empty.
    portion: Option<Portion>,
    samples: SmallVec<[Sample; 1]>,
    /// The places that were left empty, in order.
    holes: Vec<usize>,
    /// The size that short batches are filled to.
    least_size: usize,
    spares: Option<Spares>,
    pub skips: SkipRun,
    /// What the batch in the making and the last one keep alive. The caller is taken to hold one
    /// batch while it asks for the next.
    kept_alive: [u64; 2],
    lease: Lease,
}

/// Why a decoder has left a sample out of its batch.
#[derive(Debug)]
pub enum Hole {
    /// A map dropped it.
    Filtered,
    /// The options let this error pass.
    Skipped(Error),
}

/// The rows of a batch once a decoder has left some of its samples out.
#[derive(Debug, PartialEq, Eq)]
pub struct Rows {
    /// For each row, the position of its sample in the batch as it came.
    pub positions: Vec<usize>,
    /// How many rows at the end are repeats.
    pub padding: usize,
}

impl Assembler {
    /// Repeats fill a batch to `least_size`. With `spares`, holes can be filled from other batches.
    pub fn new(
        options: &Options,
        least_size: u64,
        spares: Option<Spares>,
        budget: &Arc<Budget>,
    ) -> Self {
        Self {
            portion: None,
            samples: SmallVec::new(),
            holes: Vec::new(),
            least_size: least_size as usize,
            spares,
            skips: SkipRun::new(options),
            kept_alive: [0; 2],
            lease: budget.lease(Account::Samples, 0),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.portion.is_some()
    }

    #[inline]
    pub fn begin(&mut self, portion: Portion) {
        /// A huge batch size may only mean "all there is".
        const MOST_RESERVED: u64 = 4096;
        self.samples.reserve_exact(portion.samples.min(MOST_RESERVED) as usize);
        self.portion = Some(portion);
    }

    /// The places of the batch that are still empty.
    #[inline]
    pub fn missing(&self) -> u64 {
        self.portion.as_ref().map_or(0, |portion| portion.samples)
    }

    /// Whether the batch would be empty although its tail promises otherwise, and a local reader could fill it.
    pub fn lacks_spares(&self) -> bool {
        self.spares.is_none() && self.least_size > 0 && self.is_empty() && !self.holes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Fills the next place. From now on the batch answers for `kept_alive` more bytes.
    #[inline]
    pub fn add(&mut self, sample: Sample, kept_alive: u64) {
        self.samples.push(sample);
        self.take_place(kept_alive);
    }

    /// Leaves the next place empty.
    pub fn add_hole(&mut self, kept_alive: u64, notes: &mut Notes) {
        let is_own = self.portion.as_ref().is_some_and(|portion| !portion.is_borrowed);
        notes.counters.skipped_samples += u64::from(is_own);
        self.holes.push(self.samples.len() + self.holes.len());
        self.take_place(kept_alive);
    }

    #[inline]
    fn take_place(&mut self, kept_alive: u64) {
        self.portion.iter_mut().for_each(|portion| portion.samples -= 1);
        self.kept_alive[0] += kept_alive;
    }

    /// The batch, with whatever it has by now.
    #[inline]
    pub fn finish(&mut self, notes: &mut Notes) -> Option<Batch> {
        let Portion { step, is_borrowed, layout, .. } = self.portion.take()?;
        let (mut samples, holes) = (mem::take(&mut self.samples), mem::take(&mut self.holes));
        let (memory, found) = (samples.iter().map(Sample::memory).sum(), samples.len());
        let (layout, holes) = (layout.map(|layout| without(&layout, found, &holes)), holes.len());
        if let Some(spares) = &mut self.spares {
            spares.exchange(&mut samples, found + holes, self.least_size);
        } else if holes > found && self.least_size > 0 {
            notes.warn(Warning::new(without_spares()));
        }
        let distinct = samples.len();
        for position in repeats(distinct, self.least_size) {
            samples.push(samples[position].clone());
        }
        let real = if is_borrowed { 0 } else { found };
        let padding = samples.len() - real;
        if !is_borrowed {
            count_repeats(holes.min(padding), notes);
        }
        self.kept_alive = [0, self.kept_alive[0]];
        let borrowed = distinct - real;
        Some(Batch { samples, step, padding, borrowed, memory, tensors: None, layout })
    }

    /// Brings its lease up to date.
    #[inline]
    pub fn book(&mut self) {
        let spares = self.spares.as_ref().map_or(0, Spares::memory);
        self.lease.resize(self.kept_alive[0] + self.kept_alive[1] + spares);
    }

    /// Hands over the lease for the last batch, to a host that holds more than one.
    pub fn take_last_lease(&mut self) -> Lease {
        self.lease.split_off(mem::take(&mut self.kept_alive[1]))
    }

    /// What the batch in the making will take if it goes on as it began.
    pub fn expected_memory(&self) -> u64 {
        /// Fewer samples say little about the rest.
        const FEWEST: usize = 8;
        let Some(first) = self.samples.first_chunk::<FEWEST>() else { return 0 };
        let mean = first.iter().map(Sample::memory).sum::<u64>() / FEWEST as u64;
        mean.saturating_mul(self.samples.len() as u64 + self.missing())
    }
}

impl Rows {
    /// `kept` are the positions of the samples that are left, in order. With `keeps_size`, repeats of
    /// them make up for the others.
    pub fn new(batch: &Batch, mut kept: Vec<usize>, keeps_size: bool) -> Self {
        let stored = batch.samples().len() - batch.padding();
        let real = kept.partition_point(|position| *position < stored);
        for row in repeats(kept.len(), if keeps_size { batch.samples().len() } else { 0 }) {
            kept.push(kept[row]);
        }
        Self { padding: kept.len() - real, positions: kept }
    }
}

/// For a reader that knows no earlier batches.
#[cold]
pub(super) fn without_spares() -> Error {
    Error::new(
        Kind::NoSamples,
        "most or all of a batch's samples are left out, and a loader node cannot fill it with repeats from earlier batches",
        "Choose the whole samples beforehand with `wds select`, or set `tail` to exact",
    )
}

/// The layout of the `found` samples that the holes have left.
fn without(layout: &Layout, found: usize, holes: &[usize]) -> Arc<Layout> {
    let kept = (0..found + holes.len()).filter(|place| holes.binary_search(place).is_err());
    layout.keeping(&Vec::from_iter(kept)).into()
}

/// The rows that are repeated to fill a batch: all that it has, in turn.
fn repeats(rows: usize, size: usize) -> impl Iterator<Item = usize> {
    (0..rows).cycle().take(size.saturating_sub(rows))
}

/// Counts and announces what a decoder has left out. `holes` has an entry for each sample that was no repeat.
pub(super) fn count_decoded(
    holes: Vec<Option<Hole>>,
    has_repeats: bool,
    skips: &mut SkipRun,
    notes: &mut Notes,
) -> Result<()> {
    let left_out = holes.iter().flatten().count();
    for hole in holes {
        match hole {
            None => skips.end(),
            Some(Hole::Filtered) => notes.counters.filtered_samples += 1,
            Some(Hole::Skipped(error)) => {
                let is_error = error.kind() != Kind::MissingField;
                notes.counters.skipped_errors += u64::from(is_error);
                notes.counters.skipped_samples += 1;
                notes.warn(if is_error { Warning::skipped(error) } else { Warning::new(error) });
                skips.add(1, &notes.warnings)?;
            }
        }
    }
    count_repeats(if has_repeats { left_out } else { 0 }, notes);
    Ok(())
}

/// So many repeats took the places of samples that were left out.
#[inline]
fn count_repeats(repeats: usize, notes: &mut Notes) {
    if repeats > 0 && notes.counters.repeated_samples == 0 {
        notes.warn(Warning::new(Error::new(
            Kind::RepeatedSamples,
            "samples were left out, and repeats of others take their places, marked as padding",
            "Watch the counter repeated_samples, or set `tail` to exact for shorter batches",
        )));
    }
    notes.counters.repeated_samples += repeats as u64;
}
