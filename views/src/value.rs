//! The values of expressions and of a table's cells, and how they are kept in temporary files.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io::{self, Read};

use wds_core::{Error, Kind, Result};

use crate::number::Number;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    /// A list or an object, as JSON.
    Nested(String),
    Bytes(Vec<u8>),
}

impl Value {
    pub fn whole(number: impl Into<i128>) -> Self {
        Self::Number(Number::whole(number))
    }

    /// A float in the data, where NaN stands for a missing value, as pandas and img2dataset write it.
    pub fn measured(float: f64) -> Self {
        if float.is_nan() { Self::Null } else { Self::Number(Number::Float(float)) }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Bool(truth) => truth.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) | Self::Nested(text) => text.into(),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes),
        }
    }

    /// JSON has no infinity, so that becomes null.
    pub fn json(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Number(Number::Float(float)) if !float.is_finite() => "null".into(),
            Self::Text(_) | Self::Bytes(_) => serde_json::Value::from(self.text()).to_string(),
            _ => self.text().into(),
        }
    }

    /// Text that spells a number counts as that number, since a CSV has nothing but text.
    pub fn number(&self) -> Result<Number> {
        match self {
            Self::Bool(truth) => Some(Number::whole(*truth)),
            Self::Number(number) => Some(*number),
            Self::Text(text) => Number::parse(text),
            _ => None,
        }
        .ok_or_else(|| self.is_no("number", "DOUBLE"))
    }

    /// There is none for null.
    pub fn truth(&self) -> Result<Option<bool>> {
        Ok(Some(match self {
            Self::Null => return Ok(None),
            Self::Bool(truth) => *truth,
            Self::Number(number) => number.to_float() != 0.0,
            _ => match self.text().trim().to_lowercase().as_str() {
                "true" | "t" | "1" | "yes" | "y" => true,
                "false" | "f" | "0" | "no" | "n" => false,
                _ => return Err(self.is_no("truth value", "BOOLEAN")),
            },
        }))
    }

    /// Neither is null.
    pub fn compare(&self, other: &Self) -> Result<Ordering> {
        Ok(match (self, other) {
            (Self::Number(_), _) | (_, Self::Number(_)) => self.number()?.compare(other.number()?),
            (Self::Bool(_), _) | (_, Self::Bool(_)) => self.truth()?.cmp(&other.truth()?),
            (Self::Nested(_), Self::Text(text)) | (Self::Text(text), Self::Nested(_))
                if !text.starts_with(['[', '{']) =>
            {
                let problem = format!("{} is compared with a list or an object", quoted(text));
                return Err(Error::usage(problem, "Use list_contains, or name one of its members"));
            }
            _ => self.text().cmp(&other.text()),
        })
    }

    /// Null equals null here.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => Ok(self == other),
            _ => self.compare(other).map(Ordering::is_eq),
        }
    }

    pub fn is_no(&self, what: &str, sql_type: &str) -> Error {
        let remedy = format!(
            "Correct the expression, or make such values null with TRY_CAST(... AS {sql_type})"
        );
        Error::new(Kind::BadField, format!("{} is no {what}", quoted(&self.text())), remedy)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut sized = |tag: u8, bytes: &[u8]| {
            out.push(tag);
            out.extend((bytes.len() as u64).to_le_bytes());
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Text(text) => sized(b't', text.as_bytes()),
            Self::Nested(json) => sized(b'j', json.as_bytes()),
            Self::Bytes(bytes) => sized(b'b', bytes),
            Self::Null => out.push(b'-'),
            Self::Bool(truth) => out.push(u8::from(*truth)),
            Self::Number(Number::Float(float)) => {
                out.extend([b'f'].into_iter().chain(float.to_le_bytes()))
            }
            Self::Number(Number::Exact(digits, scale)) => {
                out.extend([b'e', *scale as u8].into_iter().chain(digits.to_le_bytes()));
            }
        }
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            input.read_exact(&mut bytes).map(|()| bytes)
        }
        fn sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
            let (length, mut bytes) = (u64::from_le_bytes(array(input)?), Vec::new());
            bytes.try_reserve_exact(length as usize)?;
            input.take(length).read_to_end(&mut bytes).map(|_| bytes)
        }
        let text = |bytes| String::from_utf8(bytes).map_err(io::Error::other);
        Ok(match array(input)? {
            [b't'] => Self::Text(text(sized(input)?)?),
            [b'j'] => Self::Nested(text(sized(input)?)?),
            [b'b'] => Self::Bytes(sized(input)?),
            [b'-'] => Self::Null,
            [b'f'] => Self::Number(Number::Float(f64::from_le_bytes(array(input)?))),
            [b'e'] => {
                let [scale] = array(input)?;
                Self::Number(Number::Exact(i128::from_le_bytes(array(input)?), scale.into()))
            }
            [truth @ (0 | 1)] => Self::Bool(truth == 1),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        })
    }
}

/// The start of some text, for a message.
pub(crate) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(120)];
    format!("\"{shown}{}\"", if shown.len() < text.len() { "..." } else { "" })
}

/// Some names, for a message.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 60;
    let mut names = names.into_iter().map(|name| name.as_ref().to_owned());
    let mut shown: Vec<_> = names.by_ref().take(MOST).collect();
    shown.extend(names.next().map(|_| "and more".to_owned()));
    if shown.is_empty() { "none".into() } else { shown.join(", ") }
}
