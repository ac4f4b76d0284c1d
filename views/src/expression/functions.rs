//! The operators and functions of expressions. They give what DuckDB's of the same names give.

use std::cmp::Ordering;
use std::fmt;

use wds_core::{Error, Result};

use super::like::is_like;
use crate::json;
use crate::number::Number;
use crate::value::Value;

type Body = fn(&[Value]) -> Result<Value>;

#[derive(Clone, Copy)]
pub(crate) struct Function {
    name: &'static str,
    /// The fewest and the most arguments.
    pub arguments: (usize, usize),
    /// Whether any null among them makes the result null.
    is_strict: bool,
    body: Body,
}

/// Unfinished work is recognised by this text, so it must not show an address.
impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

const ANY: usize = usize::MAX;

const fn strict(name: &'static str, arguments: (usize, usize), body: Body) -> Function {
    Function { name, arguments, is_strict: true, body }
}

const fn lenient(name: &'static str, arguments: (usize, usize), body: Body) -> Function {
    Function { name, arguments, is_strict: false, body }
}

/// Those with lower-case names are for users to call. The parser finds the others by SQL's own words.
const FUNCTIONS: &[Function] = &[
    strict("=", (2, 2), |it| ordered(it, Ordering::is_eq)),
    strict("<>", (2, 2), |it| ordered(it, Ordering::is_ne)),
    strict("<", (2, 2), |it| ordered(it, Ordering::is_lt)),
    strict("<=", (2, 2), |it| ordered(it, Ordering::is_le)),
    strict(">", (2, 2), |it| ordered(it, Ordering::is_gt)),
    strict(">=", (2, 2), |it| ordered(it, Ordering::is_ge)),
    strict("+", (2, 2), |it| number(it[0].number()?.plus(it[1].number()?))),
    strict("-", (2, 2), |it| number(it[0].number()?.plus(it[1].number()?.negated()))),
    strict("*", (2, 2), |it| number(it[0].number()?.times(it[1].number()?))),
    strict("/", (2, 2), |it| of_floats(it, |left, right| left / right)),
    strict("%", (2, 2), |it| {
        Ok(it[0].number()?.remainder(it[1].number()?).map_or(Value::Null, Value::Number))
    }),
    strict("||", (2, 2), |it| Ok(Value::Text(format!("{}{}", it[0].text(), it[1].text())))),
    strict("NOT", (1, 1), |it| Ok(Value::Bool(it[0].truth()? == Some(false)))),
    strict("LIKE", (2, 3), like),
    lenient("IS", (2, 2), |it| it[0].equals(&it[1]).map(Value::Bool)),
    lenient("IN", (2, ANY), is_in),
    strict("BOOLEAN", (1, 1), |it| Ok(Value::Bool(it[0].truth()? == Some(true)))),
    strict("BIGINT", (1, 1), to_whole),
    strict("DOUBLE", (1, 1), to_float),
    strict("VARCHAR", (1, 1), |it| Ok(Value::Text(it[0].text().into()))),
    strict("abs", (1, 1), |it| {
        number(it[0].number().map(|it| if it.to_float() < 0.0 { it.negated() } else { it })?)
    }),
    strict("ceil", (1, 1), |it| number(it[0].number()?.negated().floor().negated())),
    strict("contains", (2, 2), |it| Ok(Value::Bool(it[0].text().contains(&*it[1].text())))),
    strict("ends_with", (2, 2), |it| Ok(Value::Bool(it[0].text().ends_with(&*it[1].text())))),
    strict("floor", (1, 1), |it| number(it[0].number()?.floor())),
    lenient("greatest", (1, ANY), |it| extreme(it, Ordering::Greater)),
    lenient("least", (1, ANY), |it| extreme(it, Ordering::Less)),
    strict("length", (1, 1), length),
    strict("list_contains", (2, 2), list_contains),
    strict("lower", (1, 1), |it| Ok(Value::Text(it[0].text().to_lowercase()))),
    lenient("nullif", (2, 2), |it| {
        Ok(if it[0].equals(&it[1])? { Value::Null } else { it[0].clone() })
    }),
    strict("pow", (2, 2), |it| of_floats(it, f64::powf)),
    strict("replace", (3, 3), replace),
    strict("round", (1, 2), round),
    strict("split_part", (3, 3), split_part),
    strict("starts_with", (2, 2), |it| Ok(Value::Bool(it[0].text().starts_with(&*it[1].text())))),
    strict("trim", (1, 1), |it| Ok(Value::Text(it[0].text().trim_matches(' ').into()))),
    strict("upper", (1, 1), |it| Ok(Value::Text(it[0].text().to_uppercase()))),
];

impl Function {
    pub const TO_MEASURE: Self = strict("MEASURE", (1, 1), to_measure);

    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|function| function.name == name).copied()
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().map(|it| it.name).filter(|name| name.starts_with(char::is_lowercase))
    }

    /// The cast to a type that gives null where the usual one fails.
    pub fn try_cast(sql_type: &str) -> Option<Self> {
        let body: Body = match sql_type {
            "BOOLEAN" => |it| Ok(it[0].truth().ok().flatten().map_or(Value::Null, Value::Bool)),
            "BIGINT" => |it| Ok(to_whole(it).unwrap_or_default()),
            "DOUBLE" => |it| Ok(to_float(it).unwrap_or_default()),
            _ => return Self::named(sql_type),
        };
        Some(strict("TRY_CAST", (1, 1), body))
    }

    pub fn call(&self, arguments: &[Value]) -> Result<Value> {
        if self.is_strict && arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        (self.body)(arguments)
    }
}

fn number(number: Number) -> Result<Value> {
    Ok(Value::Number(number))
}

fn to_float(arguments: &[Value]) -> Result<Value> {
    number(Number::Float(arguments[0].number()?.to_float()))
}

fn to_measure(arguments: &[Value]) -> Result<Value> {
    match arguments[0].number()? {
        Number::Exact(whole, 0) if whole as f64 as i128 != whole => Err(Error::usage(
            format!("a measure is a 64-bit float, which would round {whole}"),
            "Measure a smaller number, such as its remainder, or accept that with CAST(... AS DOUBLE)",
        )),
        _ => to_float(arguments),
    }
}

fn of_floats(arguments: &[Value], function: fn(f64, f64) -> f64) -> Result<Value> {
    let (left, right) = (arguments[0].number()?, arguments[1].number()?);
    number(Number::Float(function(left.to_float(), right.to_float())))
}

fn ordered(arguments: &[Value], holds: fn(Ordering) -> bool) -> Result<Value> {
    Ok(Value::Bool(holds(arguments[0].compare(&arguments[1])?)))
}

fn is_in(arguments: &[Value]) -> Result<Value> {
    let (value, list) = (&arguments[0], &arguments[1..]);
    let mut is_listed = false;
    for other in list.iter().filter(|_| !value.is_null()) {
        is_listed = is_listed || value.equals(other)?;
    }
    let is_known = is_listed || !arguments.iter().any(Value::is_null);
    Ok(if is_known { Value::Bool(is_listed) } else { Value::Null })
}

fn like(arguments: &[Value]) -> Result<Value> {
    let escape = arguments.get(2).and_then(|escape| escape.text().chars().next());
    Ok(Value::Bool(is_like(&arguments[0].text(), &arguments[1].text(), escape)))
}

fn to_whole(arguments: &[Value]) -> Result<Value> {
    let rounded = match (&arguments[0], arguments[0].number()?) {
        (Value::Number(_), Number::Float(float)) => Number::Float(float.round_ties_even()),
        (_, number) => number.round(0),
    };
    rounded.to_whole().map(Value::whole).ok_or_else(|| arguments[0].is_no("whole number", "BIGINT"))
}

/// It passes over nulls.
fn extreme(arguments: &[Value], wanted: Ordering) -> Result<Value> {
    let mut best = &Value::Null;
    for value in arguments.iter().filter(|value| !value.is_null()) {
        if best.is_null() || value.compare(best)? == wanted {
            best = value;
        }
    }
    Ok(best.clone())
}

fn elements(value: &Value) -> Option<Vec<&[u8]>> {
    let Value::Nested(text) = value else { return None };
    json::elements(text.as_bytes()).ok().flatten()
}

fn length(arguments: &[Value]) -> Result<Value> {
    let characters = || arguments[0].text().chars().count();
    Ok(Value::whole(elements(&arguments[0]).map_or_else(characters, |all| all.len()) as u64))
}

fn list_contains(arguments: &[Value]) -> Result<Value> {
    let is_wanted =
        |raw: &&[u8]| json::value(raw).is_ok_and(|it| it.equals(&arguments[1]) == Ok(true));
    Ok(elements(&arguments[0]).map_or(Value::Null, |all| Value::Bool(all.iter().any(is_wanted))))
}

fn replace(arguments: &[Value]) -> Result<Value> {
    let [text, old, new] = [0, 1, 2].map(|place| arguments[place].text());
    Ok(Value::Text(if old.is_empty() { text.into() } else { text.replace(&*old, &new) }))
}

fn round(arguments: &[Value]) -> Result<Value> {
    let places = arguments.get(1).map(Value::number).transpose()?;
    number(arguments[0].number()?.round(places.map_or(0, |places| places.to_float() as i32)))
}

fn split_part(arguments: &[Value]) -> Result<Value> {
    let (text, separator) = (arguments[0].text(), arguments[1].text());
    // An empty separator cuts between the characters, and not before the first or after the last.
    let is_part = |part: &&str| !separator.is_empty() || !part.is_empty();
    let parts: Vec<_> = text.split(&*separator).filter(is_part).collect();
    let place = arguments[2].number()?.to_float() as i64;
    let index = usize::try_from(if place > 0 { place - 1 } else { parts.len() as i64 + place });
    Ok(Value::Text(
        index.ok().and_then(|index| parts.get(index).copied()).unwrap_or_default().into(),
    ))
}
