//! What the names in an expression stand for in one dataset.

use wds_core::codec::Codec;
use wds_core::{Error, Kind, Result};

use crate::json::Step;
use crate::value::listed;

/// The names that every sample has.
pub(crate) const BUILT_IN: [&str; 3] = ["key", "shard", "number"];

/// Something that is looked up in a sample.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Key,
    /// The key's bytes, which need not be UTF-8.
    ExactKey,
    Shard,
    Number,
    /// By its place among the dataset's measures.
    Measure(usize),
    /// A field's value, or one at a path in its JSON.
    Field(String, Vec<Step>),
    /// A field's bytes as they are.
    Payload(String),
    Bytes(String),
    Header(String, Header),
}

/// What the first bytes of a payload tell.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Header {
    Width,
    Height,
    Seconds,
    /// An array's first axis. In a `.npz`, the array may have a name.
    Length(Option<String>),
}

/// The terms of some expressions. Each is listed once, so it is looked up once in a sample.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    fields: Vec<String>,
    measures: Vec<String>,
    pub used: Vec<Term>,
}

impl Term {
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Field(name, _)
            | Self::Payload(name)
            | Self::Bytes(name)
            | Self::Header(name, _) => Some(name),
            _ => None,
        }
    }

    /// A field and the first steps of its path, as an expression would spell them.
    pub fn spelled(field: &str, path: &[Step]) -> String {
        path.iter().fold(field.to_owned(), |text, step| match step {
            Step::Member(name) => format!("{text}.{name}"),
            Step::Element(place) => format!("{text}[{place}]"),
        })
    }
}

impl Terms {
    pub fn new(fields: &[String], measures: &[String]) -> Self {
        Self { fields: fields.to_vec(), measures: measures.to_vec(), used: Vec::new() }
    }

    /// Returns the term's number.
    pub fn add(&mut self, term: Term) -> usize {
        self.used.iter().position(|used| *used == term).unwrap_or_else(|| {
            self.used.push(term);
            self.used.len() - 1
        })
    }

    /// A field's name may hold dots, so the longest start of the path that is a field counts as one.
    pub(super) fn named(&self, steps: &[Step]) -> Result<Term> {
        let start = |length: usize| Term::spelled("", &steps[..length])[1..].to_lowercase();
        let whole = start(steps.len());
        if let Some(place) = BUILT_IN.iter().position(|name| *name == whole) {
            return Ok([Term::Key, Term::Shard, Term::Number][place].clone());
        }
        if let Some(place) = self.measures.iter().position(|name| name.to_lowercase() == whole) {
            return Ok(Term::Measure(place));
        }
        let length = (1..=steps.len()).rev().find(|length| self.fields.contains(&start(*length)));
        let length = length.ok_or_else(|| self.unknown(&whole))?;
        Ok(Term::Field(start(length), steps[length..].to_vec()))
    }

    /// Fails unless the term has a value that an expression can use.
    pub(super) fn check_readable(term: &Term) -> Result<()> {
        let Term::Field(field, path) = term else { return Ok(()) };
        match Codec::of(field.as_bytes()) {
            Codec::Json => Ok(()),
            _ if !path.is_empty() => Err(Error::usage(
                format!("{} is a path in {field}, which holds no JSON", Term::spelled(field, path)),
                "Use a field whose name ends in json",
            )),
            Codec::Text | Codec::Integer | Codec::Bytes => Ok(()),
            _ => Err(Error::usage(
                format!("the field {field} holds neither text nor a number"),
                format!("Use bytes({field}), or length({field}) for an array"),
            )),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let mut problem =
            format!("no sample has {name}. Their fields are {}", listed(&self.fields));
        if !self.measures.is_empty() {
            problem += &format!(", and their measures are {}", listed(&self.measures));
        }
        let remedy = "Correct the name. A member of JSON is written as in json.width, and text in single quotes";
        Error::new(Kind::MissingField, problem, remedy)
    }
}
