//! Tables with a line of text for each row.

use std::io::{self, Write};

use super::format::{Format, Schema, as_kind};
use crate::formulas::needs_apostrophe;
use crate::scan::ValueKind;
use crate::value::Value;

/// All text is quoted, which tells an empty text from a null, and the key "007" from the number 7.
pub(super) struct Delimited<W> {
    out: W,
    kinds: Vec<ValueKind>,
    delimiter: &'static str,
}

pub(super) struct JsonLines<W> {
    out: W,
    /// As JSON.
    names: Vec<String>,
}

fn quoted_cell(text: &str) -> String {
    format!("\"{}{}\"", if needs_apostrophe(text) { "'" } else { "" }, text.replace('"', "\"\""))
}

impl<W: Write> Delimited<W> {
    pub fn new(mut out: W, schema: &Schema, delimiter: &'static str) -> io::Result<Self> {
        let is_plain =
            |name: &str| name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
        let names = schema
            .iter()
            .map(|(name, _)| if is_plain(name) { name.clone() } else { quoted_cell(name) });
        writeln!(out, "{}", Vec::from_iter(names).join(delimiter))?;
        Ok(Self { out, kinds: schema.iter().map(|(_, kind)| *kind).collect(), delimiter })
    }
}

impl<W: Write> Format for Delimited<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        let cells = row.iter().zip(&self.kinds).map(|(value, kind)| match value {
            Value::Text(text) | Value::Nested(text) => quoted_cell(text),
            _ => as_kind(value, *kind).text().into(),
        });
        writeln!(self.out, "{}", Vec::from_iter(cells).join(self.delimiter))
    }
}

impl<W> JsonLines<W> {
    pub fn new(out: W, schema: &Schema) -> Self {
        Self {
            out,
            names: schema.iter().map(|(name, _)| Value::Text(name.clone()).json()).collect(),
        }
    }
}

impl<W: Write> Format for JsonLines<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        let members =
            self.names.iter().zip(row).map(|(name, value)| format!("{name}:{}", value.json()));
        // Nested JSON is copied as it was stored. Its line ends can lie only between its values.
        writeln!(self.out, "{{{}}}", Vec::from_iter(members).join(",").replace(['\n', '\r'], ""))
    }
}
