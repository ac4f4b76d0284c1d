//! CSV and TSV, as spreadsheets and scripts save them.

use std::io::{BufRead, Read};

use csv::{ReaderBuilder, StringRecord};
use wds_core::{Error, Result};
use wds_io::tools::cannot;

use super::rows::{EachRow, Row, Wanted, bad_list};
use super::text::{not_utf8, unreadable};
use crate::formulas::without_apostrophe;
use crate::value::Value;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header may stand below a title, or below Excel's `sep=;`.
const MOST_LINES_ABOVE: usize = 20;

struct Header {
    delimiter: u8,
    names: Vec<String>,
    /// How many records it takes up, with those above it. A list of keys may have no header.
    records: usize,
    /// Whether a space follows each delimiter, as people type it.
    is_spaced: bool,
}

/// The file is read twice: the library accepts any quoting, and would swallow all that follows an open quote.
pub(super) fn read<R: BufRead>(
    open: impl Fn() -> Result<R>,
    wanted: &Wanted,
    each: EachRow,
) -> Result<()> {
    let Some(Header { delimiter, names, records, is_spaced }) = find_header(open()?, wanted)?
    else {
        return Ok(());
    };
    let stray_quote = first_stray_quote(open()?, delimiter)?;
    // Writers of TSV seldom quote, and a caption may begin with a quotation mark.
    if let Some(line) = stray_quote.filter(|_| matches!(delimiter, b',' | b';')) {
        let problem = format!("line {line} has a quote that is not closed at the end of its value");
        return Err(bad_list(
            problem,
            "Put the whole value in quotes, and double the quotes inside it",
        ));
    }
    let (key, columns) = wanted.places(&names)?;
    let mut reader = builder(delimiter).quoting(stray_quote.is_none()).from_reader(open()?);
    let (mut record, mut count) = (StringRecord::new(), 0);
    while reader.read_record(&mut record).map_err(|error| malformed(&error, count + 1))? {
        count += 1;
        // Joined files repeat their header.
        let is_header =
            count <= records || (records > 0 && record.iter().map(str::trim).eq(&names));
        if is_header || record.iter().all(|cell| cell.trim_matches([' ', '\x1a']).is_empty()) {
            continue;
        }
        // As a spreadsheet numbers its rows.
        let origin = count as u64;
        if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
            let problem = format!(
                "row {origin} has {} values, and the header has {}",
                record.len(),
                names.len()
            );
            return Err(bad_list(problem, "Put values that hold the delimiter in quotes"));
        }
        let cell = |place: usize| {
            let cell = record.get(place)?;
            Some(without_apostrophe(cell.strip_prefix(' ').filter(|_| is_spaced).unwrap_or(cell)))
        };
        let text = |text: Option<&str>| text.map_or(Value::Null, |text| Value::Text(text.into()));
        let cells =
            columns.iter().map(|(place, name)| (name.as_str(), text(cell(*place)))).collect();
        each(Row {
            key: text(cell(key).map(str::trim).filter(|key| !key.is_empty())),
            cells,
            origin,
        })?;
    }
    Ok(())
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The first line that names the key's column under any delimiter. Failing that, the first line at its widest.
fn find_header(input: impl Read, wanted: &Wanted) -> Result<Option<Header>> {
    let mut start = Vec::new();
    input.take(1 << 20).read_to_end(&mut start).map_err(|error| unreadable(1, &error))?;
    let mut candidates = Vec::new();
    for delimiter in DELIMITERS {
        let lines = builder(delimiter).from_reader(&start[..]).into_byte_records();
        for (records, line) in (1..=MOST_LINES_ABOVE).zip(lines.flatten()) {
            let names =
                line.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect();
            let is_spaced = line.iter().skip(1).all(|name| name.starts_with(b" "));
            candidates.push(Header { delimiter, names, records, is_spaced });
        }
    }
    candidates.sort_by_key(|it| {
        (wanted.named_key(&it.names).is_none(), it.records, usize::MAX - it.names.len())
    });
    Ok(candidates.into_iter().next().map(|header| {
        let is_bare_list = header.names.len() == 1 && wanted.named_key(&header.names).is_none();
        if is_bare_list { Header { records: 0, ..header } } else { header }
    }))
}

/// The line on which a value opens with a quote and does not end with one, or swallows rows of TSV.
fn first_stray_quote(input: impl BufRead, delimiter: u8) -> Result<Option<u64>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Place {
        Start,
        Bare,
        Quoted,
        AfterQuote,
        Padding,
    }
    let (mut place, mut line, mut opened) = (Place::Start, 1, 0);
    for byte in input.bytes() {
        let byte = byte.map_err(|error| unreadable(line, &error))?;
        let ends_value = [delimiter, b'\n', b'\r'].contains(&byte);
        opened = if place == Place::Start { line } else { opened };
        place = match (place, byte) {
            (Place::Start | Place::AfterQuote, b'"') => Place::Quoted,
            (Place::Quoted, b'"') => Place::AfterQuote,
            (Place::Quoted, b'\t') if delimiter == b'\t' && line > opened => {
                return Ok(Some(opened));
            }
            (Place::Quoted, _) => Place::Quoted,
            _ if ends_value => Place::Start,
            (Place::AfterQuote | Place::Padding, b' ' | b'\x1a') => Place::Padding,
            (Place::AfterQuote | Place::Padding, _) => return Ok(Some(opened)),
            _ => Place::Bare,
        };
        line += u64::from(byte == b'\n');
    }
    Ok((place == Place::Quoted).then_some(opened))
}

fn malformed(error: &csv::Error, row: usize) -> Error {
    match error.kind() {
        csv::ErrorKind::Io(error) => cannot("read the file", error),
        _ => not_utf8("row", row as u64),
    }
}
