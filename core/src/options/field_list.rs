//! The `fields` option: which fields to deliver, in what order, under what names.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Error, Kind, Result};

/// The remedy for a missing field under `on_missing = skip`.
pub(crate) const SKIPPED_FOR_FIELD: &str =
    "Such samples are left out: if that is not meant, correct `fields`";

/// A field's name, and where its bytes lie.
pub(crate) type Arranged<'a> = (&'a [u8], Range<usize>);

/// One delivered field: the first of its alternatives that a sample has.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub rename: Option<Vec<u8>>,
    pub alternatives: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldList {
    pub columns: Vec<Column>,
    /// Whether the fields that no column mentions follow the columns.
    pub keeps_others: bool,
    /// It only leaves out the fields that are not wanted, and arranges nothing.
    pub is_sieve: bool,
}

impl FieldList {
    pub fn parse(text: &str) -> Result<Self> {
        let bad = |why: &str| {
            let remedy = "Write `fields` as in image=jpg;png,cls";
            Error::usage(format!("the list of fields \"{text}\" {why}"), remedy)
        };
        let keeps_others = text.trim().is_empty();
        let mut list = Self { columns: Vec::new(), keeps_others, is_sieve: false };
        if list.keeps_others {
            return Ok(list);
        }
        for entry in text.split(',').map(str::trim) {
            if entry == "*" {
                list.keeps_others = true;
                continue;
            }
            let (rename, alternatives) = match entry.split_once('=') {
                Some((rename, alternatives)) => (Some(rename.trim().into()), alternatives),
                None => (None, entry),
            };
            let alternatives =
                alternatives.split(';').map(|name| name.trim().to_lowercase().into());
            let column = Column { rename, alternatives: alternatives.collect() };
            let mut names = column.rename.iter().chain(&column.alternatives);
            if names.any(|name| name.is_empty() || name.contains(&0)) {
                return Err(bad("has an empty name"));
            }
            if list.columns.iter().any(|earlier| earlier.name() == column.name()) {
                return Err(bad("gives two fields one name"));
            }
            list.columns.push(column);
        }
        Ok(list)
    }

    #[inline]
    pub fn mentions(&self, field: &[u8]) -> bool {
        self.columns.iter().any(|column| column.alternatives.iter().any(|name| name == field))
    }

    #[inline]
    pub fn wants(&self, field: &[u8]) -> bool {
        self.keeps_others || self.mentions(field)
    }

    /// Puts the fields to deliver into `out`, from all that a sample has. The error is the number of a
    /// column that the sample lacks, unless such columns are filled in as empty.
    #[inline]
    pub fn arrange<'a>(
        &'a self,
        find: impl Fn(&[u8]) -> Option<Arranged<'a>>,
        all: impl Iterator<Item = Arranged<'a>>,
        fills_in: bool,
        out: &mut SmallVec<[Arranged<'a>; 8]>,
    ) -> Result<(), usize> {
        for (number, column) in self.columns.iter().enumerate().filter(|_| !self.is_sieve) {
            out.push(match column.alternatives.iter().find_map(|name| find(name)) {
                Some((name, data)) => (column.rename.as_deref().unwrap_or(name), data),
                None if fills_in => (column.name(), 0..0),
                None => return Err(number),
            });
        }
        if self.keeps_others || self.is_sieve {
            for (name, data) in all {
                if if self.is_sieve { self.wants(name) } else { !self.mentions(name) } {
                    out.push((name, data));
                }
            }
        }
        Ok(())
    }

    /// The error for a sample that lacks a column. It lists some fields, and says whose they are.
    #[cold]
    pub fn missing(
        &self,
        column: usize,
        key: &[u8],
        (whose, fields): (&str, &mut dyn Iterator<Item = &[u8]>),
    ) -> Error {
        const MOST_LISTED: usize = 30;
        let wanted = self.columns[column].alternatives.join(&b" or "[..]);
        let seen: Vec<_> = fields.take(MOST_LISTED).collect();
        let problem = format!(
            "sample \"{}\" has no field {}; {whose} fields are {}",
            String::from_utf8_lossy(key),
            String::from_utf8_lossy(&wanted),
            String::from_utf8_lossy(&seen.join(&b", "[..])),
        );
        let remedy = "Correct `fields`, or set `on_missing` to skip or empty";
        Error::new(Kind::MissingField, problem, remedy)
    }
}

impl Column {
    /// The name to deliver when no alternative is there.
    pub fn name(&self) -> &[u8] {
        self.rename.as_ref().unwrap_or(&self.alternatives[0])
    }
}
