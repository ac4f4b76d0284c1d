//! Arrays to the bytes of a field. Equal arrays give equal bytes.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use rawzip::{CompressionMethod, ZipArchiveWriter};

use super::{Array, Codec, Element, npy, ten};
use crate::{Error, Kind, Result};

/// Encodes arrays as a field's name says: `npy` for one, `npz` or `ten` for several, and then `.gz`.
pub fn encode_arrays(field: &str, arrays: &[Array]) -> Result<Vec<u8>> {
    for array in arrays {
        Array::new(array.element, array.shape.clone(), &array.data)?;
        if array.element == Element::Bfloat16 {
            return Err(Error::usage("NumPy's formats hold no bfloat16", "Store it as float32"));
        }
    }
    let plain = match (Codec::of(field.as_bytes()), arrays) {
        (Codec::Npy, [array]) => [npy_header(array)?, array.data.to_vec()].concat(),
        (Codec::Npy, _) => {
            return Err(Error::usage("a .npy holds just one array", "Use npz or ten"));
        }
        (Codec::Npz, _) => npz(arrays)?,
        (Codec::Ten, _) => arrays.iter().try_fold(Vec::new(), add_ten)?,
        (codec, _) => return Err(codec.holds_no_arrays()),
    };
    if !field.ends_with(".gz") {
        return Ok(plain);
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&plain).and_then(|()| gzip.finish()).map_err(unwritable)
}

fn npy_header(array: &Array) -> Result<Vec<u8>> {
    /// NumPy's own limit.
    const MOST_AXES: usize = 64;
    /// The magic string, the version and the header's length.
    const PREFIX: usize = 10;
    if array.shape.len() > MOST_AXES {
        return Err(Error::usage("an array has at most 64 axes", "Reshape it"));
    }
    let order = if array.element.size() == 1 { '|' } else { '<' };
    let code = String::from_utf8_lossy(array.element.code());
    let shape: String = array.shape.iter().map(|length| format!("{length},")).collect();
    let dict = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (PREFIX + dict.len() + 1).next_multiple_of(64) - PREFIX;
    let padded = format!("{dict:0$}\n", length - 1);
    Ok([npy::MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat())
}

fn npz(arrays: &[Array]) -> Result<Vec<u8>> {
    let (mut archive, mut names) = (ZipArchiveWriter::new(Vec::new()), Vec::new());
    for (number, array) in arrays.iter().enumerate() {
        let name = if array.name.is_empty() {
            format!("arr_{number}.npy")
        } else {
            format!("{}.npy", array.name)
        };
        if names.contains(&name) {
            return Err(Error::usage(
                format!("two arrays are called \"{}\"", array.name),
                "Rename one",
            ));
        }
        let header = npy_header(array)?;
        add_deflated(&mut archive, &name, [&header, &array.data]).map_err(unwritable)?;
        names.push(name);
    }
    archive.finish().map_err(unwritable)
}

fn add_deflated(
    archive: &mut ZipArchiveWriter<Vec<u8>>,
    name: &str,
    parts: [&[u8]; 2],
) -> io::Result<()> {
    let started = archive.new_file(name).compression_method(CompressionMethod::DEFLATE).start();
    let (mut entry, counter) = started.map_err(io::Error::other)?;
    let mut writer = counter.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
    parts.into_iter().try_for_each(|part| writer.write_all(part))?;
    let (deflater, sizes) = writer.finish().map_err(io::Error::other)?;
    deflater.finish()?;
    entry.finish(sizes).map(drop).map_err(io::Error::other)
}

fn add_ten(mut bytes: Vec<u8>, array: &Array) -> Result<Vec<u8>> {
    if array.element == Element::Bool
        || array.shape.len() > 9
        || array.name.len() > 8
        || !array.name.is_ascii()
    {
        return Err(Error::usage(
            "a .ten holds no bool, at most 9 axes, and names of 8 ASCII letters",
            "Use npz",
        ));
    }
    let word = |text: &[u8]| std::array::from_fn(|place| text.get(place).copied().unwrap_or(0));
    let numbers = [array.shape.len() as u64].into_iter().chain(array.shape.iter().copied());
    let words = [word(array.element.code()), word(array.name.as_bytes())].into_iter();
    let header: Vec<u8> = words.chain(numbers.map(u64::to_le_bytes)).flatten().collect();
    for payload in [&header[..], &array.data] {
        bytes.extend(ten::MAGIC);
        bytes.extend((payload.len() as u64).to_le_bytes());
        bytes.extend(payload);
        bytes.resize(bytes.len() + payload.len().wrapping_neg() % ten::ALIGNMENT, 0);
    }
    Ok(bytes)
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::new(
        Kind::BadName,
        format!("the arrays cannot be encoded: {error}"),
        "Give them plain, short names",
    )
}
