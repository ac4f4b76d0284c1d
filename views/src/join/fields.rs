//! The fields that a join adds, and how one sample's are kept while it is matched.

use wds_core::write::{Encoder, NewField};
use wds_core::{Error, Kind, Options, Result};

use crate::value::{Value, listed};

/// A field to add, and where it comes from.
#[derive(Clone, Debug)]
pub struct JoinedField {
    /// Its name in the view, whose ending says how it is stored.
    pub name: String,
    /// A table's column, `*` for a whole row, or a field of the other shards.
    pub source: String,
}

impl JoinedField {
    /// Reads `NAME=SOURCE`. A source alone keeps its name.
    pub fn parse(text: &str) -> Self {
        let (name, source) = text.split_once('=').unwrap_or((text, text));
        Self { name: name.trim().into(), source: source.trim().into() }
    }
}

/// The names of the new fields, in the order in which they were met.
pub(super) struct NewFields<'a> {
    pub names: Vec<String>,
    /// The dataset's own fields and measures.
    taken: Vec<String>,
    options: &'a Options,
}

impl<'a> NewFields<'a> {
    pub fn new(taken: Vec<String>, options: &'a Options) -> Self {
        Self { names: Vec::new(), taken, options }
    }

    /// Fails if two of the fields have one name, or any of them cannot be added.
    pub fn add_all(&mut self, fields: &[JoinedField]) -> Result<()> {
        for JoinedField { name, source } in fields {
            if self.names.contains(&name.to_lowercase()) {
                return Err(Error::usage(
                    format!("two fields are named {name}"),
                    "Give each --field a name of its own",
                ));
            }
            self.number_of(name, source)?;
        }
        Ok(())
    }

    /// Adds the field if it is new.
    pub fn number_of(&mut self, name: &str, source: &str) -> Result<usize> {
        let name = name.to_lowercase();
        if let Some(number) = self.names.iter().position(|known| *known == name) {
            return Ok(number);
        }
        let remedy = format!(
            "Choose the fields and their names with --field, as in --field 'new.{name}={source}'"
        );
        if self.taken.contains(&name) {
            let problem =
                format!("{name} is on both sides. The samples have {}", listed(&self.taken));
            return Err(Error::new(Kind::DuplicateField, problem, remedy));
        } else if self.names.len() as u64 >= self.options.max_fields {
            return Err(Error::limit(
                "the rows have more columns",
                self.options.max_fields,
                "max_fields",
            ));
        }
        Encoder::new(self.options).measure(b"key", &[(name.as_bytes(), &[])]).map_err(|error| {
            let problem = format!("\"{name}\" cannot name a field: {}", error.problem());
            Error::usage(
                problem,
                format!("Give it another name, as in --field 'caption.txt={source}'"),
            )
        })?;
        self.names.push(name);
        Ok(self.names.len() - 1)
    }

    /// The fields of one sample. Those that its content lacks are empty if `fills_in`, and otherwise left out.
    pub fn unpack<'b>(
        &'b self,
        payloads: &'b [Option<Vec<u8>>],
        fills_in: bool,
    ) -> Vec<NewField<'b>> {
        let payload = |number: usize| {
            payloads.get(number).and_then(Option::as_deref).or(fills_in.then_some(&[][..]))
        };
        self.names
            .iter()
            .enumerate()
            .filter_map(|(number, name)| Some((name.as_bytes(), payload(number)?)))
            .collect()
    }
}

/// The payloads of one row, by their fields' numbers.
pub(super) fn pack(payloads: impl IntoIterator<Item = Option<Vec<u8>>>) -> Vec<u8> {
    let mut content = Vec::new();
    payloads
        .into_iter()
        .for_each(|payload| payload.map_or(Value::Null, Value::Bytes).write(&mut content));
    content
}

pub(super) fn payloads(mut content: &[u8]) -> Vec<Option<Vec<u8>>> {
    let values = std::iter::from_fn(|| Value::read(&mut content).ok());
    values.map(|value| if let Value::Bytes(bytes) = value { Some(bytes) } else { None }).collect()
}
