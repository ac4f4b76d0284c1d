//! Opens a file of text as editors and spreadsheets save it, and reads one that has a key on each line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use wds_core::{Error, Result};
use wds_io::tools::cannot;

use super::rows::{EachRow, Row, Wanted, bad_list};
use crate::value::Value;

/// The text in UTF-8, without a byte-order mark.
pub(super) fn open(path: &Path, is_gzip: bool) -> Result<impl BufRead> {
    let file = File::open(path).map_err(|error| cannot("open the file", &error))?;
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(64 << 10, text))
}

pub(super) fn unreadable(line: u64, error: &io::Error) -> Error {
    if error.kind() == ErrorKind::InvalidData {
        not_utf8("line", line)
    } else {
        cannot("read the file", error)
    }
}

pub(super) fn not_utf8(unit: &str, number: u64) -> Error {
    bad_list(
        format!("{unit} {number} is not UTF-8"),
        "Save the file in UTF-8. Spreadsheets call that \"CSV UTF-8\"",
    )
}

pub(super) fn read_keys(input: impl BufRead, wanted: &Wanted, each: EachRow) -> Result<()> {
    let mut is_first = true;
    for (origin, line) in (1..).zip(input.lines()) {
        let line = line.map_err(|error| unreadable(origin, &error))?;
        for key in line.split('\r').map(str::trim).filter(|key| !key.is_empty()) {
            let is_header =
                std::mem::take(&mut is_first) && wanted.named_key(&[key.to_owned()]).is_some();
            if !is_header {
                each(Row { key: Value::Text(key.into()), cells: Vec::new(), origin })?;
            }
        }
    }
    Ok(())
}
