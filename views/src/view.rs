//! Writes a view: for each shard its selection and measures, and at last the manifest.

use wds_core::manifest::{Record, Selection, SideFile};
use wds_core::{Error, Kind, Result};
use wds_io::tools::{SideFolder, Surveyor, Unit, ViewFile};

use crate::dataset::{Dataset, Piece};
use crate::scan::{Scanned, Shapes};
use crate::task::{Report, Task};
use crate::value::Value;

/// Makes the records of a view from those of a dataset, on any thread or machine.
#[derive(Clone)]
pub(crate) struct Narrower {
    pub folder: SideFolder,
    /// Whether the offsets files would otherwise be gone.
    copies_offsets: bool,
}

impl Narrower {
    pub fn new(view: &ViewFile, dataset: &Dataset) -> Self {
        Self { folder: view.folder.clone(), copies_offsets: dataset.is_temporary }
    }

    /// The record of the samples whose position and row `keeps` accepts, if there are any.
    pub fn keeping(
        &self,
        surveyor: &Surveyor,
        (piece, scanned): (&Piece, &Scanned),
        keeps: impl Fn(u64, &[Value]) -> bool,
    ) -> Result<Option<Record>> {
        let mut positions = Vec::new();
        let shapes = scanned.rows(piece, |position, row| {
            positions.extend(keeps(position, row).then_some(position));
            Ok(())
        })?;
        (!positions.is_empty())
            .then(|| self.narrowed(surveyor, piece, (&positions, &shapes)))
            .transpose()
    }

    /// The record of the piece's samples at these positions, with their companions and measures.
    pub fn narrowed(
        &self,
        surveyor: &Surveyor,
        piece: &Piece,
        (positions, shapes): (&[u64], &[Shapes]),
    ) -> Result<Record> {
        let mut layers = self.layers(surveyor, piece, (positions, shapes))?;
        let measure = |file: &SideFile| {
            self.folder.store(&picked(&surveyor.numbers(file, piece.record.samples())?, positions))
        };
        let measures = piece.measures.iter().map(measure).collect::<Result<_>>()?;
        Ok(layers.remove(0).adding(layers, measures))
    }

    /// The same for the shard and for each companion apart.
    pub fn layers(
        &self,
        surveyor: &Surveyor,
        piece: &Piece,
        (positions, shapes): (&[u64], &[Shapes]),
    ) -> Result<Vec<Record>> {
        let layers = piece.record.layers().zip(shapes);
        layers.map(|(layer, shapes)| self.layer(surveyor, layer, positions, shapes)).collect()
    }

    fn layer(
        &self,
        surveyor: &Surveyor,
        layer: &Record,
        positions: &[u64],
        shapes: &Shapes,
    ) -> Result<Record> {
        let indexes = surveyor
            .selection(layer)?
            .map_or_else(|| positions.to_vec(), |all| picked(&all, positions));
        let (samples, is_unchanged) =
            (indexes.len() as u64, positions.len() as u64 == layer.samples());
        let selection = (samples < layer.stored_samples()).then(|| -> Result<_> {
            let size = size_of_samples(surveyor, layer, &indexes)?;
            Ok(Selection { samples, size, file: self.folder.store(&indexes)? })
        });
        let count = |(name, all): (&str, u64)| {
            (name.to_owned(), if is_unchanged { all } else { shapes.count(name, positions) })
        };
        let fields = layer.own_fields().map(count).filter(|(_, count)| *count > 0).collect();
        let record =
            layer.clone().adding(Vec::new(), Vec::new()).selecting(selection.transpose()?, fields);
        if self.copies_offsets { self.folder.adopt_offsets(record) } else { Ok(record) }
    }
}

fn picked(numbers: &[u64], positions: &[u64]) -> Vec<u64> {
    positions.iter().map(|position| numbers[*position as usize]).collect()
}

/// Without offsets, they are taken to be of the usual size.
fn size_of_samples(surveyor: &Surveyor, layer: &Record, indexes: &[u64]) -> Result<u64> {
    Ok(match surveyor.offsets(layer)? {
        Some(offsets) => indexes
            .iter()
            .map(|index| offsets[*index as usize + 1] - offsets[*index as usize])
            .sum(),
        None => layer.plain_size().unwrap_or(0) / layer.samples() * indexes.len() as u64,
    })
}

/// A view of a dataset, with nothing in it yet.
pub(crate) fn begin(task: &Task, dataset: &Dataset, measures: Vec<String>) -> Result<ViewFile> {
    // Readers tell a manifest on a server from a shard by its name.
    if !task.output.ends_with(".json") {
        return Err(Error::usage(
            "a view's name must end in .json",
            "Name a file such as good.json",
        )
        .in_shard(&task.output));
    }
    let mut view = ViewFile::new(&task.output, &task.options, measures)?;
    view.manifest().set_classes(dataset.classes.clone());
    Ok(view)
}

/// Adds the record that `job` makes of each input, unless it makes none.
pub(crate) fn fill<I: Send + 'static>(
    (view, task): (&mut ViewFile, &Task),
    (inputs, count): (impl Iterator<Item = Result<I>>, u64),
    job: impl Fn(&Surveyor, I) -> Result<Option<Record>> + Send + Sync + 'static,
) -> Result<()> {
    task.observer.begin("writing", Some(count), Unit::Items);
    Surveyor::new(&task.options, task.observer.clone())?.run_jobs(
        &task.options,
        inputs,
        job,
        |record| {
            task.observer.advance(1);
            record.map_or(Ok(()), |record| view.add(&record))
        },
    )
}

/// Writes the manifest, and completes the report.
pub(crate) fn commit(
    mut view: ViewFile,
    task: &Task,
    dataset: &Dataset,
    report: Report,
) -> Result<Report> {
    let (samples, shards) = (view.manifest().samples(), view.manifest().records().len() as u64);
    if samples == 0 {
        let problem = format!("none of the {} samples is selected", dataset.samples());
        return Err(Error::new(
            Kind::NoSamples,
            problem,
            "Look at their values with `wds table`, and correct the conditions",
        ));
    }
    view.commit()?;
    Ok(Report {
        output: task.output.clone(),
        samples,
        shards,
        source_samples: dataset.samples(),
        ..report
    })
}
