//! NumPy's format for one array: a magic string, a version, a Python dict as text, and the numbers.

use super::errors::bad_field;
use super::{Array, Element};
use crate::text::printable;
use crate::{Error, Kind, Result};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn decode(bytes: &[u8]) -> Result<Array<'_>> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(bad_field("this is no .npy array"));
    };
    let malformed = || bad_field("the header of this .npy array is cut short or malformed");
    let (header, data) = split_header(rest).ok_or_else(malformed)?;
    let shape = value_of(header, "shape").and_then(shape).ok_or_else(malformed)?;
    let (is_big_endian, element) =
        element(value_of(header, "descr").ok_or_else(malformed)?, &shape)?;
    let mut array = Array::new(element, shape, data)?;
    if is_big_endian {
        array.swap_bytes();
    }
    if value_of(header, "fortran_order").ok_or_else(malformed)?.starts_with(b"True") {
        array.make_row_major();
    }
    Ok(array)
}

/// An array's shape, from the start of its bytes.
#[doc(hidden)]
pub fn npy_shape(start: &[u8]) -> Result<Vec<u64>> {
    let header = start.strip_prefix(MAGIC).and_then(split_header);
    let shape = header.and_then(|(header, _)| value_of(header, "shape")).and_then(shape);
    shape.ok_or_else(|| bad_field("this is no .npy array, or its header is cut short"))
}

fn split_header(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match *bytes {
        [1, _, a, b, ref rest @ ..] => rest.split_at_checked(u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => {
            rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)
        }
        _ => None,
    }
}

/// The header from a key's value on.
fn value_of<'a>(header: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let end = memchr::memmem::find(header, key.as_bytes())? + key.len();
    let (_quote, rest) = header[end..].split_first()?;
    Some(rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start())
}

fn element(value: &[u8], shape: &[u64]) -> Result<(bool, Element)> {
    let unsupported = |what: &str| {
        Err(Error::new(
            Kind::Unsupported,
            format!("this array holds {what}, in the shape {shape:?}"),
            "Store an array of plain numbers instead",
        ))
    };
    let [quote @ (b'\'' | b'"'), rest @ ..] = value else { return unsupported("records") };
    let type_string = rest.split(|byte| byte == quote).next().unwrap_or_default();
    let (order, code) = match type_string {
        [order @ (b'<' | b'>' | b'|' | b'='), code @ ..] => (*order, code),
        code => (b'=', code),
    };
    match Element::with_code(code) {
        Some(element) => Ok((order == b'>', element)),
        None if code.starts_with(b"O") => {
            unsupported("pickled Python objects, which wds never loads")
        }
        None => {
            unsupported(&format!("values of the type {}", printable(&code[..code.len().min(20)])))
        }
    }
}

fn shape(value: &[u8]) -> Option<Vec<u64>> {
    let tuple = value.strip_prefix(b"(")?;
    let lengths = str::from_utf8(&tuple[..memchr::memchr(b')', tuple)?]).ok()?.split(',');
    // Python 2 wrote an L after each.
    let lengths = lengths.map(|length| length.trim().trim_end_matches('L'));
    lengths.filter(|length| !length.is_empty()).map(|length| length.parse().ok()).collect()
}
