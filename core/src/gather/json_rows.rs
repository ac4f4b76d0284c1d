//! Lists in JSON: an object keyed by id, an array of rows, or one row on each line.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use serde_json::value::RawValue;

use super::table::{Cell, Row, Table, bad_list};
use crate::Result;
use crate::json::Pairs;

const REMEDY: &str =
    "Give one object for each sample: keyed by id, in an array, or one on each line";

pub(super) fn parse(text: &str) -> Result<Table> {
    let invalid = |error| bad_list(format!("this is no valid JSON: {error}"), "Correct it there");
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values: Vec<_> = values.collect::<Result<_, _>>().map_err(invalid)?;
    let mut rows: Vec<_> = values.iter().map(|value| (None, *value)).collect();
    if let [only] = values[..] {
        if let Ok(array) = serde_json::from_str::<Vec<&RawValue>>(only.get()) {
            rows = array.into_iter().map(|row| (None, row)).collect();
        } else if let Ok(Pairs(keyed)) = serde_json::from_str::<Pairs<&RawValue>>(only.get()) {
            let is_object = |value: &RawValue| value.get().starts_with('{');
            let objects = keyed.iter().filter(|(_, value)| is_object(value)).count();
            if objects * 2 > keyed.len() || keyed.is_empty() {
                rows = keyed.into_iter().map(|(id, row)| (Some(id), row)).collect();
            } else if keyed.iter().any(|(_, value)| {
                value.get().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'))
            }) {
                return Err(bad_list(
                    "the rows seem to lie in an array inside the one object",
                    REMEDY,
                ));
            }
        }
    }

    let mut table = Table::default();
    let mut numbers = HashMap::<_, _, FixedState>::default();
    let (mut line, mut counted) = (1, 0);
    for (id, row) in rows {
        let start = row.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        let origin = id
            .as_ref()
            .map_or_else(|| format!("line {line}"), |id| format!("line {line}, id {id}"));
        let Pairs(members) = serde_json::from_str::<Pairs<&RawValue>>(row.get())
            .map_err(|_| bad_list(format!("{origin} is no object"), REMEDY))?;
        let mut cells = Vec::new();
        for (name, value) in members {
            let column = *numbers.entry(name).or_insert_with_key(|name| {
                table.columns.push(name.clone());
                table.columns.len() - 1
            });
            cells.resize(cells.len().max(column + 1), Cell::Absent);
            if !matches!(std::mem::replace(&mut cells[column], cell(value)), Cell::Absent) {
                return Err(bad_list(
                    format!("{origin} has \"{}\" twice", table.columns[column]),
                    "Remove one",
                ));
            }
        }
        table.rows.push(Row { origin: origin.into(), id, cells });
    }
    Ok(table)
}

fn cell(value: &RawValue) -> Cell {
    match serde_json::from_str(value.get()) {
        Ok(Some(text)) => Cell::Text(text),
        Ok(None) => Cell::Absent,
        Err(_) => Cell::Json(value.get().to_owned()),
    }
}
