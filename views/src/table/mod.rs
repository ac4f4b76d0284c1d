//! `wds table`: a row for each sample, as Parquet, CSV or JSON Lines.

mod format;
mod lines;
mod parquet_file;

use std::io::{BufWriter, Write};

use wds_core::{Error, Result};
use wds_io::Storage;
use wds_io::tools::{Target, Unit};

use crate::columns::{Column, check_names};
use crate::dataset::Dataset;
use crate::expression::{self, BUILT_IN};
use crate::scan::{Scan, Scanned};
use crate::task::{Report, Task};
use crate::workplace::Workplace;
use format::{Format, Output, Schema, not_written};

/// Sizes the parts of an upload.
const MOST_BYTES: u64 = 100 << 30;

/// Writes `key`, `shard`, `number` and the columns of each sample. The output's ending chooses the format.
pub fn table(task: &Task, columns: &[Column]) -> Result<Report> {
    let ending =
        task.output.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    if !["parquet", "csv", "tsv", "jsonl", "ndjson"].contains(&ending.as_str()) {
        let remedy = "End it in .parquet, .csv, .tsv or .jsonl";
        return Err(Error::usage("this name does not say the table's format", remedy)
            .in_shard(&task.output));
    }
    check_names(columns, &[])?;
    let columns: Vec<_> =
        BUILT_IN.map(Column::parse).into_iter().chain(columns.iter().cloned()).collect();
    Workplace::run(task, |workplace| {
        let dataset = Dataset::open(&task.shards, task, workplace, "samples")?;
        let mut terms = dataset.terms();
        let parsed = columns
            .iter()
            .map(|it| expression::parse(&it.expression, &mut terms))
            .collect::<Result<_>>()?;
        let scan =
            Scan { terms, columns: parsed, notes_shapes: false, options: task.options.clone() };
        let scanned = Scanned::new(scan, workplace.folder().into()).complete(&dataset, task)?;
        let kinds = scanned.notes.columns.iter().map(|counts| counts.widest());
        let schema = columns.iter().map(|column| column.name.clone()).zip(kinds).collect();
        write((&dataset, &scanned), (schema, &ending), task)
            .map_err(|error| error.in_shard(&task.output))?;
        let (samples, shards, source_samples) =
            (scanned.notes.rows, dataset.shard_count(), dataset.samples());
        Ok(Report {
            output: task.output.clone(),
            samples,
            shards,
            source_samples,
            matched_samples: samples,
            ..Report::default()
        })
    })
}

fn write(
    (dataset, scanned): (&Dataset, &Scanned),
    (schema, ending): (Schema, &str),
    task: &Task,
) -> Result<()> {
    let storage = Storage::new(&task.options);
    let mut output = Output { target: Target::open(&task.output, MOST_BYTES, &storage)? };
    let mut out = BufWriter::with_capacity(256 << 10, &mut output);
    let mut format: Box<dyn Format> = match ending {
        "parquet" => Box::new(
            parquet_file::Parquet::new(&mut out, schema, task.options.memory_budget)
                .map_err(not_written)?,
        ),
        "csv" => Box::new(lines::Delimited::new(&mut out, &schema, ",").map_err(not_written)?),
        "tsv" => Box::new(lines::Delimited::new(&mut out, &schema, "\t").map_err(not_written)?),
        _ => Box::new(lines::JsonLines::new(&mut out, &schema)),
    };
    task.observer.begin("writing", Some(dataset.samples()), Unit::Items);
    for piece in dataset.pieces() {
        let piece = piece?;
        scanned.rows(&piece, |_, row| format.write(row).map_err(not_written))?;
        task.observer.advance(piece.record.samples());
    }
    format.finish().and_then(|()| out.flush()).map_err(not_written)?;
    drop(out);
    output.target.commit(false)
}
