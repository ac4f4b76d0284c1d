//! Finds out whether a sample can be decoded, whichever crop it gets.

use std::sync::Arc;

use wds_core::budget::Budget;
use wds_core::{Options, Result, Sample, Warning};

use crate::decoder::Decoder;
use crate::memory::Heap;
use crate::value::{Value, in_sample};

/// Decodes single samples as a loader with these options would, but leaves out no part of a file.
pub struct Examiner(Decoder);

/// What a sample that can be decoded has shown.
pub struct Examined {
    /// Each column's name, with what must agree throughout a batch: its type and its axes.
    pub forms: Vec<(String, String)>,
    /// Those that no earlier sample has raised.
    pub warnings: Vec<Warning>,
}

impl Examiner {
    /// `classes` are the manifest's.
    pub fn new(options: &Options, classes: &[String], memory: u64) -> Result<Self> {
        let mut options = options.clone();
        // Whether `size=bucket` succeeds does not depend on the bucket.
        options.buckets = "64x64".into();
        let mut decoder = Decoder::new(&options, Arc::new(Heap), &Budget::new(memory))?;
        decoder.workshop.is_thorough = true;
        decoder.set_classes(classes).map(|()| Self(decoder))
    }

    /// It may be called on several threads at once.
    pub fn examine(&self, sample: &Sample) -> Result<Examined> {
        let columns = self.0.usual_columns();
        let values = self.0.values(columns, (sample, 0, None), |_| None);
        let values = values.map_err(|error| in_sample(error, sample))?;
        let forms = columns.iter().zip(&values).filter_map(|(column, value)| {
            let Value { element, shape, .. } = value.as_ref().filter(|it| !it.is_empty_list())?;
            let axes = match column.joins_rows() {
                true => format!("rows of the shape {:?}", &shape[1..]),
                false => format!("{} axes", shape.len()),
            };
            Some((column.name.clone(), format!("{} with {axes}", element.name())))
        });
        Ok(Examined { forms: forms.collect(), warnings: self.0.new_doubts(sample, &values) })
    }
}
