//! JSON Lines, which are streamed, and whole JSON: a list of rows or keys, or an object with a member for each key.

use std::collections::BTreeSet;
use std::io::{BufRead, Read};

use wds_core::{Error, Kind, Result};

use super::rows::{EachRow, Row, Wanted, bad_list, no_column, position};
use super::text::unreadable;
use crate::json;
use crate::value::Value;

const MOST_NAMES: usize = 1000;

/// Rows may differ in their members, so a name is wrong only if no row has it.
struct Reader<'a> {
    wanted: &'a Wanted,
    each: EachRow<'a>,
    has_key: bool,
    /// The members that any row has.
    seen: BTreeSet<String>,
}

/// A file of up to `most_bytes` may be held whole.
pub(super) fn read<'a>(
    mut input: impl BufRead,
    (wanted, most_bytes): (&'a Wanted, u64),
    each: EachRow<'a>,
) -> Result<()> {
    let mut reader = Reader { wanted, each, has_key: false, seen: BTreeSet::new() };
    let (mut start, mut number) = (Vec::new(), 0);
    while start.trim_ascii().is_empty()
        && (&mut input)
            .take(most_bytes)
            .read_until(b'\n', &mut start)
            .map_err(|it| unreadable(1, &it))?
            > 0
    {
        number += 1;
    }
    let has_more = !input.fill_buf().map_err(|it| unreadable(number, &it))?.trim_ascii().is_empty();
    if has_more && json::value(&start).is_ok() {
        reader.row(&start, None, number)?;
        for (number, line) in (number + 1..).zip(input.split(b'\n')) {
            let line = line.map_err(|error| unreadable(number, &error))?;
            if !line.trim_ascii().is_empty() {
                reader.row(&line, None, number)?;
            }
        }
    } else {
        input
            .take(most_bytes)
            .read_to_end(&mut start)
            .map_err(|error| unreadable(number, &error))?;
        if start.len() as u64 >= most_bytes {
            let problem = format!(
                "this JSON has to be held whole, and is past the limit of {most_bytes} bytes"
            );
            return Err(Error::new(
                Kind::Limit,
                problem,
                "Save it as JSON Lines, or raise `memory_budget`",
            ));
        }
        reader.document(&start)?;
    }
    reader.finish()
}

impl Reader<'_> {
    /// It may hold several values one after another, as jq prints them.
    fn document(&mut self, text: &[u8]) -> Result<()> {
        let (mut parser, mut numbers) = (json::parser(text), 1..);
        while parser.peek().is_ok() {
            let value =
                json::next_raw(&mut parser).map_err(|error| no_json(error.description(&parser)))?;
            let (mut names, mut values) = (Vec::new(), Vec::new());
            json::members(value, |name, raw| {
                names.push(name.to_owned());
                values.push(raw);
            })
            .map_err(no_json)?;
            let elements = json::elements(value).map_err(no_json)?;
            if let Some(elements) = elements {
                elements
                    .into_iter()
                    .zip(&mut numbers)
                    .try_for_each(|(row, number)| self.row(row, None, number))?;
            } else if names.is_empty()
                || self.wanted.named_key(&names).is_some()
                || parser.peek().is_ok()
                || self.has_key
            {
                self.row(value, None, numbers.next().unwrap_or(0))?;
            } else {
                let mut rows = names.into_iter().zip(values).zip(&mut numbers);
                rows.try_for_each(|((key, row), number)| self.row(row, Some(key), number))?;
            }
        }
        Ok(())
    }

    /// A row that is no object is a key, or the `value` of a given key.
    fn row(&mut self, text: &[u8], key: Option<String>, origin: u64) -> Result<()> {
        let malformed = |error| no_json(format!("row {origin}: {error}"));
        let (mut names, mut values) = (Vec::new(), Vec::new());
        let is_object = json::members(text, |name, raw| {
            names.push(name.to_owned());
            values.push(raw);
        });
        if !is_object.map_err(malformed)? {
            let name =
                if key.is_some() { "value" } else { self.wanted.key.as_deref().unwrap_or("key") };
            (names, values) = (vec![name.to_owned()], vec![text]);
        }
        for name in names.iter().take(MOST_NAMES.saturating_sub(self.seen.len())) {
            if !self.seen.contains(name) {
                self.seen.insert(name.clone());
            }
        }
        let cell = |place: Option<usize>| {
            place.map_or(Ok(Value::Null), |place| json::value(values[place]).map_err(malformed))
        };
        let only = (key.is_none()
            && self.wanted.key.is_none()
            && self.seen.len() == 1
            && names.len() == 1)
            .then_some(0);
        let key_place = self.wanted.named_key(&names).or(only);
        let key = key
            .filter(|_| key_place.is_none())
            .map_or_else(|| cell(key_place), |key| Ok(Value::Text(key)))?;
        self.has_key |= !key.is_null();
        let cells: Result<_> = match &self.wanted.columns {
            Some(columns) => columns
                .iter()
                .map(|name| Ok((name.as_str(), cell(position(&names, name))?)))
                .collect(),
            None => {
                let others =
                    names.iter().enumerate().filter(|(place, _)| Some(*place) != key_place);
                others.map(|(place, name)| Ok((name.as_str(), cell(Some(place))?))).collect()
            }
        };
        (self.each)(Row { key, cells: cells?, origin })
    }

    fn finish(self) -> Result<()> {
        let names = Vec::from_iter(self.seen);
        let mut columns = self.wanted.columns.iter().flatten();
        match columns.find(|name| position(&names, name).is_none()) {
            _ if names.is_empty() => Ok(()),
            _ if !self.has_key => Err(self.wanted.no_key(&names)),
            Some(name) if names.len() < MOST_NAMES => Err(no_column(name, &names, "--field")),
            _ => Ok(()),
        }
    }
}

fn no_json(why: impl std::fmt::Display) -> Error {
    bad_list(format!("this JSON cannot be read: {why}"), "Correct it, or write it again")
}
