//! Making views and tables.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use wds_core::{Error, Result, Warning};
use wds_io::tools::Observer;
use wds_views::{Column, JoinedField, Joining, Matching, Report, Selecting};

use crate::boundary::{Outcome, Settings, options};
use crate::observer::Warnings;
use crate::shards::Shards;

/// The command's flags, and the arguments that stand for them here.
const ARGUMENTS: [(&str, &str); 10] = [
    ("--column", "`columns`"),
    ("--field", "`columns`"),
    ("--fraction", "`fraction`"),
    ("--key-column", "`key_column`"),
    ("--keys", "`keys`"),
    ("--match", "`match`"),
    ("--on-missing", "`on_missing`"),
    ("--seed", "`seed`"),
    ("--temp-dir", "`temp_dir`"),
    ("--where", "`where`"),
];

/// Names and expressions.
type Pairs = Vec<(String, String)>;
/// The fields of a report, in their order.
type Reported = (String, u64, u64, u64, u64, Option<u64>, Option<u64>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Choice {
    condition: Option<String>,
    keys: Vec<String>,
    matching: (Option<String>, Option<String>),
    fraction: Option<f64>,
    seed: Option<u64>,
    invert: bool,
}

#[pyclass(frozen, module = "libwds._native")]
pub struct Task(wds_views::Task, Arc<Warnings>);

#[pyclass(frozen, module = "libwds._native")]
pub struct Job(Arc<wds_views::Job>, Arc<Warnings>);

struct InPython(Arc<Warnings>);

impl Observer for InPython {
    fn warn(&self, warning: &Warning) {
        self.0.warn(&Warning::new(with_arguments(warning.cause().clone())));
    }
}

#[pymethods]
impl Task {
    #[new]
    fn new(
        shards: &Shards,
        output: String,
        settings: Settings,
        temp_dir: Option<PathBuf>,
    ) -> Outcome<Self> {
        let warnings = Arc::new(Warnings::default());
        let observer = Arc::new(InPython(warnings.clone()));
        let task = wds_views::Task::new(shards.0.clone(), output, options(&settings)?, observer);
        Ok(Self(wds_views::Task { temp_dir, ..task.map_err(with_arguments)? }, warnings))
    }

    fn table(&self, py: Python, pairs: Pairs) -> Outcome<Reported> {
        self.run(py, |task| wds_views::table(task, &columns(pairs))).map(reported)
    }

    fn measure(&self, py: Python, pairs: Pairs) -> Outcome<Reported> {
        self.run(py, |task| wds_views::measure(task, &columns(pairs))).map(reported)
    }

    fn select(&self, py: Python, choice: Choice) -> Outcome<Reported> {
        self.run(py, |task| wds_views::select(task, &choice.into())).map(reported)
    }

    fn join(
        &self,
        py: Python,
        others: Vec<String>,
        fields: Vec<String>,
        matching: (Option<String>, Option<String>),
    ) -> Outcome<Reported> {
        let (key_column, expression) = matching;
        let fields = fields.iter().map(|text| JoinedField::parse(text)).collect();
        let joining = Joining { others, fields, matching: Matching { key_column, expression } };
        self.run(py, move |task| wds_views::join(task, &joining)).map(reported)
    }

    fn measure_by_shard(&self, py: Python, pairs: Pairs) -> Outcome<Job> {
        let job = self.run(py, |task| wds_views::measure_by_shard(task, &columns(pairs)))?;
        Ok(Job(job.into(), self.1.clone()))
    }

    fn select_by_shard(&self, py: Python, choice: Choice) -> Outcome<Job> {
        let job = self.run(py, |task| wds_views::select_by_shard(task, &choice.into()))?;
        Ok(Job(job.into(), self.1.clone()))
    }
}

impl Task {
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&wds_views::Task) -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let task = self.0.clone();
        self.1.during(py, move || work(&task).map_err(with_arguments))
    }
}

#[pymethods]
impl Job {
    fn part_count(&self, py: Python) -> Outcome<u64> {
        self.run(py, wds_views::Job::part_count)
    }

    fn part(&self, py: Python, number: u64) -> Outcome<Vec<u8>> {
        self.run(py, move |job| job.part(number))
    }

    fn finish(&self, py: Python, parts: Vec<Vec<u8>>) -> Outcome<Reported> {
        self.run(py, move |job| job.finish(&parts)).map(reported)
    }
}

impl Job {
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&wds_views::Job) -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let job = self.0.clone();
        self.1.during(py, move || work(&job).map_err(with_arguments))
    }
}

impl From<Choice> for Selecting {
    fn from(choice: Choice) -> Self {
        let Choice { condition, keys, matching: (key_column, expression), fraction, seed, invert } =
            choice;
        Self {
            condition,
            keys,
            matching: Matching { key_column, expression },
            fraction,
            seed,
            invert,
        }
    }
}

fn columns(pairs: Pairs) -> Vec<Column> {
    pairs.into_iter().map(|(name, expression)| Column { name, expression }).collect()
}

fn reported(report: Report) -> Reported {
    let Report { output, samples, shards, source_samples, matched_samples, rows, matched_rows } =
        report;
    (output, samples, shards, source_samples, matched_samples, rows, matched_rows)
}

fn with_arguments(error: Error) -> Error {
    let rename = |remedy: String, (flag, argument): &(&str, &str)| remedy.replace(flag, argument);
    let remedy = ARGUMENTS.iter().fold(error.remedy().to_owned(), rename);
    error.with_remedy(remedy)
}
