//! NumPy's format for named arrays: a zip archive of `.npy` files.

use rawzip::{CompressionMethod, ZipArchive};

use super::errors::bad_field;
use super::{Array, npy};
use crate::{Error, Kind, Options, Result, compact, compress};

/// With `only`, the arrays of other names are not even looked at. `pass_over` judges an array that cannot be decoded.
pub(super) fn decode<'a>(
    bytes: &'a [u8],
    only: Option<&str>,
    options: &Options,
    pass_over: &mut dyn FnMut(&str, Error) -> Result<()>,
) -> Result<Vec<Array<'a>>> {
    let damaged = || bad_field("this .npz archive is damaged, or is no zip archive");
    let archive = ZipArchive::from_slice(bytes).map_err(|_| damaged())?;
    let (mut arrays, mut total) = (Vec::new(), 0u64);
    for header in archive.entries() {
        let header = header.map_err(|_| damaged())?;
        let path = header.file_path();
        let name =
            String::from_utf8_lossy(path.as_ref().strip_suffix(b".npy").unwrap_or(path.as_ref()));
        if only.is_some_and(|only| only != name) {
            continue;
        }
        let (start, end) =
            archive.get_entry(header.wayfinder()).map_err(|_| damaged())?.compressed_data_range();
        let stored = bytes.get(start as usize..end as usize).ok_or_else(damaged)?;
        check_size(total.saturating_add(header.uncompressed_size_hint()), options)?;
        let is_intact = |file: &[u8]| {
            if compact::crc32(file) == header.crc32() { Ok(()) } else { Err(damaged()) }
        };
        let array = if header.compression_method() == CompressionMethod::STORE {
            is_intact(stored).map(|()| npy::decode(stored))?
        } else {
            let inflated = compress::inflate(stored, options);
            let file = inflated
                .map_err(|error| if error.kind() == Kind::Limit { error } else { damaged() })?;
            is_intact(&file).map(|()| npy::decode(&file).map(Array::into_owned))?
        };
        let mut array = match array {
            Ok(array) => array,
            Err(error) => {
                total += header.uncompressed_size_hint();
                pass_over(&name, error)?;
                continue;
            }
        };
        // Entries may share their bytes, so the archive's size bounds nothing.
        total += array.data.len() as u64;
        check_size(total, options)?;
        array.name = name.into_owned();
        arrays.push(array);
    }
    Ok(arrays)
}

fn check_size(total: u64, options: &Options) -> Result<()> {
    if total <= options.max_member_size {
        return Ok(());
    }
    let what = format!("its arrays take {total} bytes or more");
    Err(Error::limit(what, options.max_member_size, "max_member_size"))
}
