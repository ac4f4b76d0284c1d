//! Says what bytes are when they are not the tar archive that was expected.

use crate::compress::Format;
use crate::{Error, Kind};

const DOWNLOAD_AGAIN: &str =
    "Check the address and your access to it, and download the shard again";
const NAME_SHARDS: &str = "Name tar shards instead";
const CONVERT: &str = "Unpack it, and pack its files with `wds create`";

/// What a file can start with, what it then is, and the remedy.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"version https://git-lfs", "a git-lfs pointer", "Fetch the real file with `git lfs pull`"),
    (b"PK\x03\x04", "a zip archive", CONVERT),
    (b"PK\x05\x06", "a zip archive", CONVERT),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", CONVERT),
    (b"Rar!\x1a\x07", "a RAR archive", CONVERT),
    (b"PAR1", "a Parquet file", NAME_SHARDS),
    (b"ARROW1", "an Arrow file", NAME_SHARDS),
    (b"\x89HDF\r\n", "an HDF5 file", NAME_SHARDS),
    (b"\x93NUMPY", "a NumPy array", NAME_SHARDS),
    (b"\x89PNG\r\n", "a PNG image", NAME_SHARDS),
    (b"\xff\xd8\xff", "a JPEG image", NAME_SHARDS),
    (b"\x04\x22\x4d\x18", "lz4 data", "Read it through a command, as in 'pipe:lz4 -dc FILE'"),
];

/// The error for an input that starts with these bytes, if they show what it is.
pub(crate) fn not_tar(start: &[u8]) -> Option<Error> {
    let (what, remedy) = known_format(start)
        .or_else(|| is_text(start).then(|| ("plain text".to_owned(), DOWNLOAD_AGAIN)))?;
    Some(Error::new(Kind::NotTar, format!("this is {what}, not a tar archive"), remedy))
}

/// Whether the bytes start a text that is in no format we know.
pub(crate) fn is_plain_text(start: &[u8]) -> bool {
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    is_utf16 || (known_format(start).is_none() && is_text(start))
}

/// Whether the bytes start a JSON object, in UTF-8 or UTF-16. A brace list has no quote there.
pub(crate) fn is_json_object(start: &[u8]) -> bool {
    let is_filler = |byte: &&u8| matches!(byte, 0 | 0x80..) || byte.is_ascii_whitespace();
    start.iter().filter(|byte| !is_filler(byte)).take(2).eq(b"{\"")
}

fn known_format(start: &[u8]) -> Option<(String, &'static str)> {
    if start.is_empty() {
        return Some(("an empty file".into(), "Write or download the shard again"));
    }
    if let Some((_, what, remedy)) = SIGNATURES.iter().find(|(magic, ..)| start.starts_with(magic))
    {
        return Some(((*what).into(), remedy));
    }
    if let Some(format) = Format::detect(start) {
        return Some((format!("{} data in a second layer", format.name()), "Decompress it once"));
    }
    if !is_text(start) {
        return None;
    }
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
    let what = match text {
        [b'<', ..] if text.starts_with(b"<?xml") && !mentions_html(text) => "an XML document",
        [b'<', ..] => "an HTML page",
        [b'{' | b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'{', ..]) => "JSON",
        _ => return None,
    };
    Some((what.into(), DOWNLOAD_AGAIN))
}

fn mentions_html(text: &[u8]) -> bool {
    text.windows(4).any(|word| word.eq_ignore_ascii_case(b"html"))
}

fn is_text(start: &[u8]) -> bool {
    start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
