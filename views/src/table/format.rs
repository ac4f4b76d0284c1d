//! What the formats of a table share.

use std::borrow::Cow;
use std::io::{self, Write};

use wds_core::Error;
use wds_io::tools::{Target, cannot};

use crate::scan::ValueKind;
use crate::value::Value;

/// Each column's name, and the kind that holds all its values.
pub(super) type Schema = Vec<(String, ValueKind)>;

pub(super) trait Format {
    fn write(&mut self, row: &[Value]) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// A target for libraries that write to a stream.
pub(super) struct Output {
    pub target: Target,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.target.write(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn not_written(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| cannot("write the table", &error))
}

/// A value in the form of its column. A truth value among numbers is 0 or 1.
pub(super) fn as_kind(value: &Value, kind: ValueKind) -> Cow<'_, Value> {
    match (value, kind) {
        (Value::Bool(truth), ValueKind::Whole | ValueKind::Float) => {
            Cow::Owned(Value::whole(*truth))
        }
        _ => Cow::Borrowed(value),
    }
}
