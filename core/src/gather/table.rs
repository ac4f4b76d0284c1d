//! A list's rows and columns, whatever format it was saved in.

use crate::{Error, Kind};

#[derive(Clone, Debug, Default)]
pub(super) enum Cell {
    #[default]
    Absent,
    Text(String),
    /// Any JSON other than a string or null, as it was written.
    Json(String),
}

pub(super) struct Row {
    /// Such as "line 7".
    pub origin: Box<str>,
    /// The row's own name, in JSON that is keyed by id.
    pub id: Option<String>,
    /// By column. Those at the end may be missing.
    pub cells: Vec<Cell>,
}

#[derive(Default)]
pub(super) struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Without a header, the columns are named by their numbers from 1.
    pub lacks_header: bool,
    /// Lines above the header.
    pub title: Option<String>,
}

impl Row {
    /// The cell without the spaces around it. Empty if it is absent.
    pub fn text(&self, column: usize) -> &str {
        match self.cells.get(column) {
            Some(Cell::Text(text) | Cell::Json(text)) => text.trim(),
            _ => "",
        }
    }
}

/// The ending of a cell that looks like a file's name.
pub(super) fn file_ending(cell: &str) -> Option<&str> {
    let (stem, ending) = cell.rsplit_once('.')?;
    let is_ending = (2..=7).contains(&ending.len())
        && ending.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && ending.bytes().any(|byte| byte.is_ascii_alphabetic())
        && cell.parse::<f64>().is_err();
    (is_ending && !stem.is_empty()).then_some(ending)
}

pub(super) fn bad_list(problem: impl Into<String>, remedy: &str) -> Error {
    Error::new(Kind::BadList, problem, remedy)
}
