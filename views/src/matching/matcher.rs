//! Puts rows and samples into the sort by key, and walks through the result.

use wds_core::options::KeyCut;
use wds_core::{Error, Generator, Kind, Result};
use wds_io::tools::{Sorter, Unit};

use super::group::{Group, ROW, SAMPLE};
use super::partners::Partners;
use super::tally::Tally;
use crate::dataset::Dataset;
use crate::expression::{self, Expression, Terms};
use crate::number::Number;
use crate::scan::Scanned;
use crate::task::{Report, Task};
use crate::value::Value;
use crate::workplace::Workplace;

/// What rows and samples are matched on. By default, both on `key`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matching {
    /// The rows' column.
    pub key_column: Option<String>,
    /// An expression on the samples.
    pub expression: Option<String>,
}

impl Matching {
    pub(crate) fn expression(&self, terms: &mut Terms) -> Result<Expression> {
        expression::parse(self.expression.as_deref().unwrap_or("key"), terms)
    }

    fn is_on(&self, term: &str) -> bool {
        self.expression.as_deref().unwrap_or("key").trim().eq_ignore_ascii_case(term)
    }
}

/// Takes all rows, and then [pairs](Self::pair) them with the samples.
pub(crate) struct Matcher<'a> {
    task: &'a Task,
    workplace: &'a Workplace,
    by_key: Sorter,
    /// Lists name a sample by one of its files, as NeMo's do. These endings are taken off.
    endings: Vec<String>,
    rows: u64,
    /// Those without a key, or without the values that are wanted.
    unusable_rows: u64,
    is_exact: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(
        (task, workplace): (&'a Task, &'a Workplace),
        matching: &Matching,
        dataset: &Dataset,
    ) -> Self {
        if matching.is_on("number") {
            let problem = "rows are matched by number, which counts the samples of one source only";
            task.warn(
                Kind::BadList,
                problem,
                "Make sure that their table was made from this very source",
            );
        }
        let has_endings = matching.is_on("key") && task.options.key_cut == KeyCut::First;
        let endings =
            dataset.fields.iter().filter(|_| has_endings).map(|field| format!(".{field}"));
        let mut endings: Vec<_> = endings.collect();
        endings.sort_by_key(|ending| usize::MAX - ending.len());
        Self {
            task,
            workplace,
            by_key: sorter(task, workplace),
            endings,
            rows: 0,
            unusable_rows: 0,
            is_exact: false,
        }
    }

    /// The same for rows that are samples, whose keys no spreadsheet has changed.
    pub fn exact(self) -> Self {
        Self { endings: Vec::new(), is_exact: true, ..self }
    }

    pub fn check_has_rows(&self) -> Result<()> {
        let none = || {
            Error::new(
                Kind::NoSamples,
                "there is no row to match",
                "Check that the file is complete",
            )
        };
        if self.rows > 0 { Ok(()) } else { Err(none()) }
    }

    pub fn add_unusable_row(&mut self) {
        (self.rows, self.unusable_rows) = (self.rows + 1, self.unusable_rows + 1);
    }

    pub fn add_row(&mut self, key: &Value, row: (u64, &[u8])) -> Result<()> {
        let Some(mut key) = key_text(key) else {
            self.add_unusable_row();
            return Ok(());
        };
        self.rows += 1;
        let start_of = |ending: &String| {
            let start = key.len().checked_sub(ending.len())?;
            key[start..].eq_ignore_ascii_case(ending.as_bytes()).then_some(start)
        };
        key.truncate(self.endings.iter().find_map(start_of).unwrap_or(usize::MAX));
        self.add(ROW, &key, row)
    }

    fn add(&mut self, side: u8, key: &[u8], (origin, content): (u64, &[u8])) -> Result<()> {
        let plain = if self.is_exact { key } else { plain(key) };
        let head = [&[side][..], &origin.to_le_bytes(), &key[..key.len() - plain.len()]].concat();
        self.by_key.push((Generator::digest(0, plain), plain), [(&head[..], content)].into_iter())
    }

    /// Matches on a column of the scan. `place` says where a row stands, for messages.
    pub fn pair(
        mut self,
        (dataset, scanned, column): (&Dataset, &Scanned, usize),
        place: impl Fn(u64) -> String,
    ) -> Result<(Partners, Report)> {
        self.check_has_rows()?;
        let mut tally = Tally::default();
        self.task.observer.begin("matching", Some(dataset.samples()), Unit::Items);
        for piece in dataset.pieces() {
            let piece = piece?;
            scanned.rows(&piece, |position, row| match key_text(&row[column]) {
                Some(key) => self.add(SAMPLE, &key, (piece.first + position, &[])),
                None => {
                    tally.unmatched_samples.add(b"", 1);
                    Ok(())
                }
            })?;
            self.task.observer.advance(piece.record.samples());
        }
        let Self { task, workplace, by_key, rows, unusable_rows, .. } = self;
        task.observer.begin("sorting", None, Unit::Items);
        let (mut by_number, mut group) = (sorter(task, workplace), Group::default());
        by_key.drain(|_, plain_key, entry| {
            if plain_key != group.plain_key {
                group.settle(&mut by_number, &mut tally, (dataset, &place))?;
                plain_key.clone_into(&mut group.plain_key);
            }
            entry.iter().for_each(|(head, content)| group.add(head, content));
            Ok(())
        })?;
        group.settle(&mut by_number, &mut tally, (dataset, &place))?;
        tally.unusable_rows = unusable_rows;
        tally.judge(task, (rows, scanned.notes.rows), dataset.is_filtered())?;
        let Tally { matched_rows, matched_samples, unmatched_samples, .. } = tally;
        let report = Report {
            matched_samples,
            rows: Some(rows),
            matched_rows: Some(matched_rows),
            ..Report::default()
        };
        Ok((Partners::new(by_number, workplace, unmatched_samples.such_as().into())?, report))
    }
}

/// Two sorts run at once, and the rest is for reading.
fn sorter(task: &Task, workplace: &Workplace) -> Sorter {
    Sorter::new((task.options.memory_budget / 3).max(1 << 20), workplace.folder().into())
}

/// A number matches however it is stored: pandas turns a column of them into floats if one is missing.
fn key_text(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Null => None,
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::Number(number) => {
            Some(number.to_whole().map_or(*number, Number::whole).to_string().into())
        }
        _ => Some(value.text().into_owned().into()),
    }
}

/// The end of a key that stays when a spreadsheet takes it for a number, or a list leaves out tar's `./`.
fn plain(key: &[u8]) -> &[u8] {
    let key = key.strip_prefix(b"./").unwrap_or(key);
    let zeros =
        key.iter().take_while(|byte| **byte == b'0').count().min(key.len().saturating_sub(1));
    if key.iter().all(u8::is_ascii_digit) { &key[zeros..] } else { key }
}
