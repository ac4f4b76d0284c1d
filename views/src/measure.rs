//! `wds measure`: a view that stores numbers for each sample.

use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::{Error, Kind, Result};
use wds_io::tools::Surveyor;

use crate::by_shard::{Job, Recipe};
use crate::columns::{Column, check_names};
use crate::dataset::{Dataset, Piece};
use crate::expression::{self, Expression};
use crate::scan::{Notes, Scan, Scanned, ValueKind};
use crate::task::{Report, Task};
use crate::value::Value;
use crate::view::Narrower;
use crate::workplace::Workplace;

/// Makes a view with the same samples, and a measure for each column.
pub fn measure(task: &Task, columns: &[Column]) -> Result<Report> {
    Workplace::run(task, |workplace| {
        let dataset = Dataset::open(&task.shards, task, workplace, "samples")?;
        job(task, dataset, columns)?.run(workplace.folder().into())
    })
}

/// The same for many machines. The shards must have a manifest.
pub fn measure_by_shard(task: &Task, columns: &[Column]) -> Result<Job> {
    job(task, Dataset::counted(&task.shards, task)?, columns)
}

fn job(task: &Task, dataset: Dataset, columns: &[Column]) -> Result<Job> {
    if columns.is_empty() {
        return Err(Error::usage(
            "there is nothing to measure",
            "Add a column, as in --column seconds='seconds(flac)'",
        ));
    }
    check_names(columns, &[&dataset.fields[..], &dataset.measures].concat())?;
    let mut terms = dataset.terms();
    let parsed = columns
        .iter()
        .map(|it| expression::parse(&it.expression, &mut terms).map(Expression::into_measure));
    let scan = Scan {
        columns: parsed.collect::<Result<_>>()?,
        terms,
        notes_shapes: false,
        options: task.options.clone(),
    };
    let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let measures = [&dataset.measures[..], &names].concat();
    Ok(Job { task: task.clone(), dataset, scan, measures, recipe: Arc::new(Measuring { names }) })
}

struct Measuring {
    names: Vec<String>,
}

impl Recipe for Measuring {
    fn check(&self, task: &Task, notes: &Notes) -> Result<()> {
        for (name, counts) in self.names.iter().zip(&notes.columns) {
            let nulls = counts.of(ValueKind::Null);
            if nulls == notes.rows {
                let remedy = "Look at their values with `wds table`, and correct the expression";
                return Err(Error::new(
                    Kind::NoSamples,
                    format!("{name} is null in every sample"),
                    remedy,
                ));
            } else if nulls > 0 {
                let remedy = format!("To leave them out, select with --where '{name} IS NOT NULL'");
                task.warn(
                    Kind::MissingField,
                    format!("{name} is null in {nulls} of {} samples", notes.rows),
                    remedy,
                );
            }
        }
        Ok(())
    }

    fn record(
        &self,
        (surveyor, narrower): (&Surveyor, &Narrower),
        piece: &Piece,
        scanned: &Scanned,
    ) -> Result<Option<Record>> {
        let count = piece.record.samples();
        if count == 0 {
            return Ok(None);
        }
        let mut columns = vec![vec![f64::NAN.to_bits(); count as usize]; self.names.len()];
        let shapes = scanned.rows(piece, |position, row| {
            for (column, value) in columns.iter_mut().zip(row) {
                if let Value::Number(number) = value {
                    column[position as usize] = number.to_float().to_bits();
                }
            }
            Ok(())
        })?;
        let record = narrower.narrowed(surveyor, piece, (&Vec::from_iter(0..count), &shapes))?;
        let mut measures = record.measures().to_vec();
        for column in columns {
            measures.push(narrower.folder.store(&column)?);
        }
        Ok(Some(record.clone().adding(record.companions().to_vec(), measures)))
    }
}
