//! The last stage of a batch: its values are copied into the tensors whose size only they could tell.

use std::ops::Range;
use std::sync::Mutex;

use wds_core::budget::{Account, Lease};
use wds_core::{Batch, Hole, Result, Rows, Sample, Tensor, Warning, lock};

use crate::assemble::{self, Cells, Unfilled};
use crate::decoder::Decoder;
use crate::memory::Buffer;
use crate::packed::Places;
use crate::value::Value;

/// A sample after the maps, with a value for each column.
pub(crate) struct Row {
    pub sample: Sample,
    pub values: Vec<Option<Value>>,
    /// What the maps' copy of the sample takes, if they have made one.
    pub copied: u64,
}

/// A decoded batch.
pub struct Outcome {
    /// With its tensors, and without its holes.
    pub batch: Batch,
    /// For each sample that is no repeat, in order, whether it is left out.
    pub holes: Vec<Option<Hole>>,
    /// What its values give reason to doubt.
    pub warnings: Vec<Warning>,
    /// For the tensors, until the caller lets go of them.
    pub lease: Lease,
}

/// What all parts of a batch have made.
pub(crate) struct Decoded {
    /// By position in the batch. A hole has none.
    pub rows: Vec<Option<Row>>,
    pub holes: Vec<Option<Hole>>,
    /// For each column that was decoded in place.
    pub buffers: Vec<Option<Buffer>>,
    /// The bytes of the rows and those buffers.
    pub size: u64,
    pub lease: Lease,
}

pub(crate) struct Filling {
    batch: Batch,
    rows: Vec<Option<Row>>,
    layout: Rows,
    /// Each column's main tensor, and those that describe it.
    columns: Vec<(Planned, Vec<Tensor>)>,
    holes: Vec<Option<Hole>>,
    /// Only so that parts can share the whole.
    lease: Mutex<Lease>,
}

enum Planned {
    InPlace(Tensor),
    Gathered(Unfilled),
}

impl Filling {
    /// Closes the holes, and allocates the tensors that are still missing.
    pub fn new(
        decoder: &Decoder,
        batch: &Batch,
        keeps_size: bool,
        decoded: Decoded,
    ) -> Result<Self> {
        let Decoded { rows, holes, buffers, mut size, mut lease } = decoded;
        let kept = (0..rows.len()).filter(|position| rows[*position].is_some());
        let layout = Rows::new(batch, kept.collect(), keeps_size);
        let segments = layout.positions.iter().filter_map(|it| batch.segments().get(*it).copied());
        let places = Places::new(segments, batch.row_count(), decoder.options().row_length);
        let mut columns = Vec::new();
        for (number, (column, buffer)) in decoder.columns(batch).iter().zip(buffers).enumerate() {
            let cells: Cells = (layout.positions.iter().filter_map(|place| rows[*place].as_ref()))
                .map(|row| (&row.sample, row.values[number].as_ref()))
                .collect();
            let (main, mut others) = match buffer {
                Some(buffer) => {
                    let main = assemble::closed_up(column, buffer, &layout.positions, &cells)?;
                    (Planned::InPlace(main), Vec::new())
                }
                None => {
                    let (main, others) = match column.is_packed {
                        true => assemble::packed(column, (&cells, &places), decoder),
                        false => assemble::gathered(column, &cells, decoder),
                    }?;
                    size += main.size() as u64;
                    (Planned::Gathered(main), others)
                }
            };
            if column.reports() {
                others.extend(assemble::placements(column, &cells, decoder)?);
            }
            size += others.iter().map(|it| it.data().len() as u64).sum::<u64>();
            columns.push((main, others));
        }
        lease.resize(size);
        Ok(Self { batch: batch.clone(), rows, layout, columns, holes, lease: Mutex::new(lease) })
    }

    pub fn row_count(&self) -> usize {
        self.layout.positions.len()
    }

    /// The bytes that are left to write.
    pub fn size(&self) -> usize {
        self.unfilled().map(|(_, tensor)| tensor.size()).sum()
    }

    fn unfilled(&self) -> impl Iterator<Item = (usize, &Unfilled)> {
        self.columns.iter().enumerate().filter_map(|(number, (main, _))| match main {
            Planned::InPlace(_) => None,
            Planned::Gathered(main) => Some((number, main)),
        })
    }

    /// # Safety
    /// No other call may be filling any of these rows.
    pub unsafe fn fill(&self, rows: Range<usize>) {
        for (number, tensor) in self.unfilled() {
            for row in rows.clone() {
                let source = self.rows[self.layout.positions[row]].as_ref();
                // SAFETY: the caller has this row to itself.
                unsafe { tensor.fill(row, source.and_then(|it| it.values[number].as_ref())) };
            }
        }
    }

    /// Every row must have been filled.
    pub fn finish(self, decoder: &Decoder) -> Result<Outcome> {
        let mut tensors = Vec::new();
        for (main, others) in self.columns {
            tensors.push(match main {
                Planned::InPlace(tensor) => tensor,
                Planned::Gathered(main) => main.into_tensor()?,
            });
            tensors.extend(others);
        }
        let rows = self.layout.positions.iter().filter_map(|place| self.rows[*place].as_ref());
        let doubts = rows.clone().flat_map(|row| decoder.new_doubts(&row.sample, &row.values));
        let warnings = doubts.collect();
        let samples = rows.map(|row| row.sample.clone()).collect();
        let kept = tensors.iter().map(|tensor| tensor.data().len() as u64).sum::<u64>()
            + self.rows.iter().flatten().map(|row| row.copied).sum::<u64>();
        let mut lease = lock(&self.lease).split_off(u64::MAX);
        // The next batch is at its largest while the caller holds this one.
        decoder.budget.reserve_at_least(Account::Tensors, lease.bytes() + kept);
        lease.resize(kept);
        let batch =
            self.batch.decoded((samples, &self.layout.positions), self.layout.padding, tensors);
        Ok(Outcome { batch, holes: self.holes, warnings, lease })
    }
}
