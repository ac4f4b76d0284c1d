//! What a scan notices besides its rows. The notes of all shards together show mistakes that no single sample does.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wds_core::survey::Entry;
use wds_core::{Error, Kind, Result};

use crate::expression::{Term, Terms};
use crate::number::Number;
use crate::task::Task;
use crate::value::{Value, listed};

const MOST_NAMES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum ValueKind {
    Null,
    Bool,
    Whole,
    Float,
    Text,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Notes {
    pub rows: u64,
    pub columns: Vec<Counts>,
    pub terms: Vec<TermNotes>,
    /// The values that are null because their field is damaged, and the first one's error.
    pub damaged: (u64, String),
}

/// How many values are of each kind, and how many are true.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Counts {
    kinds: [u64; 5],
    pub true_values: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct TermNotes {
    has_numbers: bool,
    has_texts: bool,
    /// Whether any sample has the path, even with a null there.
    pub is_found: bool,
    /// Until then, the paths that samples have in its place.
    pub others: BTreeSet<String>,
}

/// Which fields each sample of one file has, where that differs among them.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Shapes {
    /// For each field, a bit for each sample.
    bits: BTreeMap<String, Vec<u64>>,
}

impl ValueKind {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Bool,
            Value::Number(Number::Exact(digits, 0)) if i64::try_from(*digits).is_ok() => {
                Self::Whole
            }
            // A float would lose the last digits of a hash.
            Value::Number(Number::Exact(_, 0)) => Self::Text,
            Value::Number(_) => Self::Float,
            _ => Self::Text,
        }
    }
}

impl Counts {
    pub fn count(&mut self, value: &Value) {
        self.kinds[ValueKind::of(value) as usize] += 1;
        self.true_values += u64::from(matches!(value, Value::Bool(true)));
    }

    pub fn of(&self, kind: ValueKind) -> u64 {
        self.kinds[kind as usize]
    }

    /// The kind that can hold all the values.
    pub fn widest(&self) -> ValueKind {
        let kinds = [ValueKind::Text, ValueKind::Float, ValueKind::Whole, ValueKind::Bool];
        kinds.into_iter().find(|kind| self.of(*kind) > 0).unwrap_or(ValueKind::Null)
    }

    fn add(&mut self, other: &Self) {
        self.kinds.iter_mut().zip(other.kinds).for_each(|(own, other)| *own += other);
        self.true_values += other.true_values;
    }
}

impl TermNotes {
    pub fn note(&mut self, value: &Value) {
        self.has_numbers |= matches!(value, Value::Number(_));
        self.has_texts |= matches!(value, Value::Text(_));
    }

    pub fn note_other(&mut self, path: impl FnOnce() -> String) {
        if self.others.len() < MOST_NAMES {
            self.others.insert(path());
        }
    }
}

impl Notes {
    pub fn new(columns: usize, terms: usize) -> Self {
        Self {
            columns: vec![Counts::default(); columns],
            terms: vec![TermNotes::default(); terms],
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, other)| own.add(other));
        for (own, other) in self.terms.iter_mut().zip(&other.terms) {
            own.has_numbers |= other.has_numbers;
            own.has_texts |= other.has_texts;
            own.is_found |= other.is_found;
            other.others.iter().for_each(|path| own.note_other(|| path.clone()));
        }
        if self.damaged.0 == 0 {
            self.damaged.1.clone_from(&other.damaged.1);
        }
        self.damaged.0 += other.damaged.0;
    }

    /// Fails for a path that no sample has, and warns of what may surprise.
    pub fn judge(&self, terms: &Terms, task: &Task) -> Result<()> {
        for (term, notes) in terms.used.iter().zip(&self.terms) {
            let Term::Field(field, path) = term else { continue };
            let name = Term::spelled(field, path);
            if !path.is_empty() && !notes.is_found {
                let problem = format!("no sample has {name}. They have {}", listed(&notes.others));
                return Err(Error::new(
                    Kind::MissingField,
                    problem,
                    "Correct the path, whose capitals matter",
                ));
            }
            if notes.has_numbers && notes.has_texts {
                let problem = format!(
                    "{name} is a number in some samples and text in others, which sort differently"
                );
                let remedy =
                    format!("If they are all meant as numbers, write TRY_CAST({name} AS DOUBLE)");
                task.warn(Kind::FieldsDiffer, problem, remedy);
            }
        }
        if let (count @ 1.., first) = &self.damaged {
            let problem =
                format!("values of damaged fields count as null: {count}, such as {first}");
            task.warn(Kind::BadField, problem, "To leave their samples out, test for IS NOT NULL");
        }
        Ok(())
    }
}

impl Shapes {
    pub fn new<'a>(uneven_fields: impl Iterator<Item = &'a str>, samples: u64) -> Self {
        let bits =
            uneven_fields.map(|name| (name.to_owned(), vec![0; samples.div_ceil(64) as usize]));
        Self { bits: bits.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    pub fn note(&mut self, position: u64, entry: &Entry) {
        for (field, bits) in &mut self.bits {
            let is_there = entry
                .fields
                .iter()
                .flatten()
                .any(|(name, _)| String::from_utf8_lossy(name) == *field);
            bits[position as usize / 64] |= u64::from(is_there) << (position % 64);
        }
    }

    /// How many of the samples at these positions have a field of their file.
    pub fn count(&self, field: &str, positions: &[u64]) -> u64 {
        let Some(bits) = self.bits.get(field) else { return positions.len() as u64 };
        positions.iter().map(|position| bits[*position as usize / 64] >> (position % 64) & 1).sum()
    }
}
