//! What the readers of all formats share: which columns are wanted, and the rows that they give.

use wds_core::{Error, Kind, Result};

use crate::value::{Value, listed};

/// The columns to read.
pub(crate) struct Wanted {
    /// By default `key`, or the only column.
    pub key: Option<String>,
    /// Without a list, all of them.
    pub columns: Option<Vec<String>>,
}

pub(crate) struct Row<'a> {
    pub key: Value,
    /// The wanted cells with their columns' names.
    pub cells: Vec<(&'a str, Value)>,
    /// Its line or row, from 1. [`Lists`](super::Lists) adds the file's number.
    pub origin: u64,
}

pub(super) type EachRow<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

impl Wanted {
    /// Where the key stands among these columns, if it does by name.
    pub(super) fn named_key(&self, names: &[String]) -> Option<usize> {
        match &self.key {
            Some(key) => position(names, key),
            None => position(names, "key").or_else(|| position(names, "__key__")),
        }
    }

    /// Where the key stands, and each wanted column with the name that it was asked for by.
    pub(super) fn places(&self, names: &[String]) -> Result<(usize, Vec<(usize, String)>)> {
        let only = (self.key.is_none() && names.len() == 1).then_some(0);
        let key = self.named_key(names).or(only).ok_or_else(|| self.no_key(names))?;
        let Some(columns) = &self.columns else {
            return Ok((
                key,
                names.iter().cloned().enumerate().filter(|(place, _)| *place != key).collect(),
            ));
        };
        let place = |name: &String| {
            Ok((
                position(names, name).ok_or_else(|| no_column(name, names, "--field"))?,
                name.clone(),
            ))
        };
        Ok((key, columns.iter().map(place).collect::<Result<_>>()?))
    }

    pub(super) fn no_key(&self, names: &[String]) -> Error {
        no_column(self.key.as_deref().unwrap_or("key"), names, "--key-column")
    }
}

/// Spreadsheets' users change the capitals of a header freely.
pub(super) fn position(names: &[String], wanted: &str) -> Option<usize> {
    let is_alike = |name: &String| name.trim().eq_ignore_ascii_case(wanted.trim());
    names.iter().position(|name| name == wanted).or_else(|| names.iter().position(is_alike))
}

pub(super) fn no_column(name: &str, names: &[String], flag: &str) -> Error {
    bad_list(
        format!("it has no column \"{name}\". Its columns are {}", listed(names)),
        format!("Name one of them in {flag}"),
    )
}

pub(super) fn bad_list(problem: impl Into<String>, remedy: impl Into<String>) -> Error {
    Error::new(Kind::BadList, problem, remedy)
}
