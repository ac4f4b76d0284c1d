//! One batch on its way through the decoder, in parts that threads share.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use wds_core::budget::{Account, Lease};
use wds_core::options::OnMissing;
use wds_core::{Batch, Error, Hole, Kind, Result, augmentation_seed, lock};

use crate::decoder::Decoder;
use crate::estimate::stored_size;
use crate::filling::{Decoded, Filling, Outcome, Row};
use crate::memory::{Buffer, SharedBuffer};
use crate::value::in_sample;

/// About the bytes of one part: worth a turn at a lock, and short enough for threads to end together.
const PART_BYTES: u64 = 128 << 10;
/// The same for copying, which is much faster than decoding.
const FILL_BYTES: usize = 1 << 20;

/// The decoding of one batch. It is cut into parts, which can run on any threads and in any order.
/// Parts of several batches can run at once, so a slow sample holds up only its own part.
///
/// ```
/// use std::sync::Arc;
///
/// use wds_core::budget::Budget;
/// use wds_core::{Batch, Options, Result};
/// use wds_media::{Decoder, Heap, Job, Ran};
///
/// fn decode(batch: Batch, options: &Options) -> Result<Batch> {
///     let decoder = Decoder::new(options, Arc::new(Heap), &Budget::new(options.memory_budget))?;
///     let mut parts = Job::start(Arc::new(decoder), batch, options.epoch, false, 1);
///     while let Some(part) = parts.pop() {
///         match part.run() {
///             Ran::Partly => {}
///             Ran::Next(more) => parts.extend(more),
///             Ran::Wholly(outcome) => return Ok(outcome?.batch),
///         }
///     }
///     unreachable!("the last part gives the outcome")
/// }
/// ```
pub struct Job {
    decoder: Arc<Decoder>,
    batch: Batch,
    epoch: u64,
    keeps_size: bool,
    progress: Mutex<Progress>,
}

/// For each column, the tensor that it is decoded straight into, if its size is known beforehand.
type InPlace = Arc<Vec<Option<SharedBuffer>>>;

struct Progress {
    /// The first part allocates them.
    in_place: Option<Result<InPlace>>,
    rows: Vec<(usize, Result<Option<Row>>)>,
    /// The bytes of those rows' values.
    made: u64,
    lease: Lease,
}

/// Some samples of a batch, which no other part has.
pub struct Part {
    job: Arc<Job>,
    rows: Range<usize>,
    /// Without it the samples are decoded, and with it they are copied into the tensors.
    filling: Option<Arc<Filling>>,
}

/// What a part has done for its batch.
pub enum Ran {
    /// Other parts have yet to end.
    Partly,
    /// All samples are decoded, and these parts will fill the tensors.
    Next(Vec<Part>),
    /// This was the last part.
    Wholly(Result<Outcome>),
}

impl Job {
    /// The parts of a batch, which suit so many threads. Even an empty batch has one. With `keeps_size`,
    /// marked repeats make up for holes.
    pub fn start(
        decoder: Arc<Decoder>,
        batch: Batch,
        epoch: u64,
        keeps_size: bool,
        threads: usize,
    ) -> Vec<Part> {
        // Repeats are not decoded, but copied afterwards.
        let (size, distinct) = (batch.samples().len() as u64, batch.distinct());
        let in_place = decoder.in_place_size(&batch);
        decoder.budget.reserve_at_least(Account::Tensors, 2 * in_place);
        let lease = decoder
            .budget
            .lease(Account::Tensors, decoder.expected_memory(&batch).unwrap_or(in_place));
        let by_bytes = (PART_BYTES * size / (batch.memory() + in_place).max(1)) as usize;
        let progress = Mutex::new(Progress { in_place: None, rows: Vec::new(), made: 0, lease });
        let job = Arc::new(Self { decoder, batch, epoch, keeps_size, progress });
        job.parts(distinct, by_bytes.min(distinct.div_ceil(threads.max(1))), None)
    }

    fn parts(
        self: &Arc<Self>,
        rows: usize,
        each: usize,
        filling: Option<Arc<Filling>>,
    ) -> Vec<Part> {
        let each = each.max(1);
        let part = |start| Part {
            job: self.clone(),
            rows: start..rows.min(start + each),
            filling: filling.clone(),
        };
        (0..rows.max(1)).step_by(each).map(part).collect()
    }

    fn in_place(&self) -> Result<InPlace> {
        let allocate = |slot: usize| {
            let size = slot.saturating_mul(self.batch.samples().len());
            Buffer::new(&*self.decoder.allocator, size).map(SharedBuffer::new)
        };
        let columns = self.decoder.columns(&self.batch).iter();
        let buffers = columns.map(|column| column.slot_size().map(allocate).transpose());
        let in_place = &mut lock(&self.progress).in_place;
        in_place
            .get_or_insert_with(|| guarded(|| buffers.collect::<Result<_>>().map(Arc::new)))
            .clone()
    }

    fn decode(self: Arc<Self>, positions: Range<usize>) -> Ran {
        let in_place = self.in_place();
        let decode = |position: usize| {
            let row = guarded(|| self.row(position, in_place.as_ref().map_err(Clone::clone)?));
            let sample = &self.batch.samples()[position];
            (position, row.map_err(|error| in_sample(error, sample)))
        };
        let rows: Vec<_> = positions.clone().map(decode).collect();
        drop(in_place);
        let made =
            rows.iter().filter_map(|(_, row)| row.as_ref().ok()?.as_ref()).map(size_of_row).sum();
        let stored = self.batch.samples()[positions].iter().map(stored_size).sum();
        self.decoder.estimate.note((rows.len() as u64, stored), made);

        let mut progress = lock(&self.progress);
        progress.rows.extend(rows);
        progress.made += made;
        let held = self.decoder.in_place_size(&self.batch) + progress.made;
        // It shrinks only once the tensors are allocated, or other batches would take their room.
        let expected = progress.lease.bytes();
        progress.lease.resize(held.max(expected));
        if progress.rows.len() < self.batch.distinct() {
            return Ran::Partly;
        }
        let decoded = self.judge(&mut progress, held);
        drop(progress);
        match guarded(|| Filling::new(&self.decoder, &self.batch, self.keeps_size, decoded?)) {
            Ok(filling) => self.fill(filling),
            Err(error) => Ran::Wholly(Err(error)),
        }
    }

    fn row(&self, position: usize, in_place: &[Option<SharedBuffer>]) -> Result<Option<Row>> {
        let Self { decoder, batch, epoch, .. } = self;
        let (stored, seed) = (
            &batch.samples()[position],
            augmentation_seed(decoder.options(), *epoch, batch, position),
        );
        let Some(sample) = decoder.mapped(stored, seed)? else { return Ok(None) };
        let (columns, segment) = (decoder.columns(batch), batch.segments().get(position).copied());
        let slot = |place: usize| {
            let (size, buffer) = columns[place].slot_size().zip(in_place[place].as_ref())?;
            // SAFETY: only one part has this position, it runs once, and it asks once for each column.
            Some(unsafe { buffer.part(position * size..(position + 1) * size) })
        };
        let values = decoder.values(columns, (&sample, seed, segment), slot)?;
        let copied = if std::ptr::eq(sample.key(), stored.key()) { 0 } else { sample.memory() };
        Ok(Some(Row { sample, values, copied }))
    }

    /// Turns the errors that the options let pass into holes, and fails with the first other one.
    fn judge(&self, progress: &mut Progress, size: u64) -> Result<Decoded> {
        let in_place = progress.in_place.take().transpose()?.and_then(Arc::into_inner);
        let buffers = in_place.into_iter().flatten().map(|it| it.map(SharedBuffer::into_inner));
        let options = self.decoder.options();
        let is_let_pass = |error: &Error| {
            options.skips(error)
                || (error.kind() == Kind::MissingField && options.on_missing == OnMissing::Skip)
        };
        progress.rows.sort_unstable_by_key(|(position, _)| *position);
        let (mut rows, mut holes) = (Vec::new(), Vec::new());
        for (_, row) in progress.rows.drain(..) {
            let (row, hole) = match row {
                Ok(Some(row)) => (Some(row), None),
                Ok(None) => (None, Some(Hole::Filtered)),
                Err(error) if is_let_pass(&error) => (None, Some(Hole::Skipped(error))),
                Err(error) => return Err(error),
            };
            rows.push(row);
            holes.push(hole);
        }
        holes.truncate(self.batch.samples().len() - self.batch.padding());
        Ok(Decoded {
            rows,
            holes,
            buffers: buffers.collect(),
            size,
            lease: progress.lease.split_off(u64::MAX),
        })
    }

    /// Small tensors are filled at once.
    fn fill(self: Arc<Self>, filling: Filling) -> Ran {
        let (rows, shares) = (filling.row_count(), filling.size().div_ceil(FILL_BYTES).max(1));
        let mut parts = self.parts(rows, rows.div_ceil(shares), Some(Arc::new(filling)));
        match parts.pop_if(|_| shares == 1) {
            Some(only) => only.run(),
            None => Ran::Next(parts),
        }
    }
}

impl Part {
    /// How many samples it has yet to decode.
    pub fn samples(&self) -> usize {
        if self.filling.is_some() { 0 } else { self.rows.len() }
    }

    /// Maps and decodes its samples, or copies them into the tensors.
    pub fn run(self) -> Ran {
        let Some(filling) = self.filling else { return self.job.decode(self.rows) };
        // SAFETY: the parts of a filling share no row, and each runs once.
        unsafe { filling.fill(self.rows) };
        match Arc::into_inner(filling) {
            Some(filled) => Ran::Wholly(guarded(|| filled.finish(&self.job.decoder))),
            None => Ran::Partly,
        }
    }
}

fn size_of_row(row: &Row) -> u64 {
    row.copied + row.values.iter().flatten().map(|value| value.data.len() as u64).sum::<u64>()
}

/// A part that unwound would leave its job unfinished for ever.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(
            Kind::Internal,
            "a map, an allocator or wds itself panicked",
            "Look for its message on standard error",
        ))
    })
}
