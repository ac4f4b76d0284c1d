//! Lists in CSV and its relatives, as spreadsheets and scripts save them.

use super::columns::Columns;
use super::table::{Cell, Row, Table, bad_list, file_ending};
use crate::Result;

/// In order of preference: a comma is the likeliest to be part of a value.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];
/// How many rows the delimiter and the header are judged by.
const JUDGED_ROWS: usize = 200;

struct Line {
    number: usize,
    cells: Vec<String>,
    has_stray_quote: bool,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_file_name(&self, column: usize) -> bool {
        self.cells.get(column).is_some_and(|cell| file_ending(cell).is_some())
    }
}

pub(super) fn parse(text: &str, columns: &Columns) -> Result<Table> {
    // Line endings are made alike so that a text in quotes does not depend on them.
    let text = text.trim_end_matches('\x1a').replace("\r\n", "\n").replace('\r', "\n");
    let delimiter = match text.trim_start_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, ..] => *delimiter,
        _ => likeliest_delimiter(&text),
    };
    let mut all: Vec<_> = lines(&text, delimiter, true).collect();
    if let Some(line) = all.iter().find(|line| line.has_stray_quote) {
        if matches!(delimiter, b',' | b';') {
            let problem = format!(
                "line {} has a quote that is not closed at the end of its value",
                line.number
            );
            return Err(bad_list(
                problem,
                "Put the whole value in quotes, and double the quotes inside it",
            ));
        }
        // Writers of these formats seldom quote, and transcripts begin with quotation marks.
        all = lines(&text, delimiter, false).collect();
    }
    all.retain(|line| !line.cells[0].starts_with("sep="));

    let (start, has_header) = find_start(&all[..all.len().min(JUDGED_ROWS)], columns);
    let title = all[..start].first().map(|line| line.cells.join(" ").trim().to_owned());
    let mut lines = all.into_iter().skip(start).peekable();
    let width = lines.peek().map_or(0, |line| line.cells.len());
    let header = lines.next_if(|_| has_header).map(|line| line.cells);
    let named = |column: usize| {
        header.as_ref().map(|names| names[column].clone()).filter(|name| !name.is_empty())
    };
    let names = (0..width).map(|column| named(column).unwrap_or_else(|| (column + 1).to_string()));
    let mut table =
        Table { columns: names.collect(), rows: Vec::new(), lacks_header: !has_header, title };
    // Joined files repeat their header.
    for line in lines.filter(|line| Some(&line.cells) != header.as_ref()) {
        if line.cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let problem = format!(
                "line {} has {} values, and the first row has {width}",
                line.number,
                line.cells.len()
            );
            return Err(bad_list(problem, "Put values that hold the delimiter in quotes"));
        }
        let cells = line.cells.into_iter().take(width).map(Cell::Text).collect();
        table.rows.push(Row { origin: format!("line {}", line.number).into(), id: None, cells });
    }
    Ok(table)
}

/// The lines that hold anything, with trimmed cells.
fn lines(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).quoting(quoting).has_headers(false).flexible(true);
    let mut reader = builder.from_reader(text.as_bytes());
    let (mut record, mut number, mut start) = (csv::StringRecord::new(), 1, 0);
    let lines = std::iter::from_fn(move || {
        // Text in memory, read with no fixed width, has no way to fail.
        reader.read_record(&mut record).ok().filter(|has_record| *has_record)?;
        let end = reader.position().byte() as usize;
        let raw = &text[std::mem::replace(&mut start, end)..end];
        let first_number = number + raw.bytes().take_while(|byte| *byte == b'\n').count();
        number += raw.matches('\n').count();
        // The reader accepts any quoting, and would swallow the rows after an open quote.
        let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let is_sound = |cell: &str| {
            (raw.contains(cell) && !cell.contains('\n'))
                || is_quoted(cell)
                || is_quoted(cell.trim_end())
        };
        // A value holds a line end and a comma often enough, but hardly a line end and a tab.
        let holds_rows = |cell: &str| {
            !matches!(delimiter, b',' | b';')
                && cell.contains('\n')
                && cell.contains(char::from(delimiter))
        };
        let has_stray_quote =
            raw.contains('"') && record.iter().any(|cell| !is_sound(cell) || holds_rows(cell));
        let cells = record.iter().map(|cell| trimmed(cell).to_owned()).collect();
        Some(Line { number: first_number, cells, has_stray_quote })
    });
    lines.filter(|line| line.filled() > 0)
}

/// A quote that follows a space after the delimiter is not seen as one by the reader.
fn trimmed(cell: &str) -> &str {
    let bare = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    let unquoted = bare.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|inner| cell.starts_with(' ') && !inner.contains('"')).unwrap_or(bare)
}

/// The one that cuts the most rows into one and the same number of values.
fn likeliest_delimiter(text: &str) -> u8 {
    let agreement = |delimiter: &u8| {
        let judged = lines(text, *delimiter, matches!(delimiter, b',' | b';')).take(JUDGED_ROWS);
        let mut widths: Vec<_> = judged.map(|line| line.cells.len()).collect();
        widths.sort_unstable();
        let alike = widths.chunk_by(usize::eq).filter(|alike| alike[0] > 1);
        alike.map(<[_]>::len).max().filter(|rows| rows * 2 >= widths.len())
    };
    let likeliest = DELIMITERS.into_iter().rev().max_by_key(agreement);
    likeliest.filter(|delimiter| agreement(delimiter).is_some()).unwrap_or_else(|| {
        // As in Caffe's lists. Elsewhere a space is likelier to be part of a file's name.
        let is_path_and_more =
            |line: Line| line.has_file_name(0) && line.cells.len() == 2 && !line.has_file_name(1);
        if lines(text, b' ', false).take(JUDGED_ROWS).all(is_path_and_more) { b' ' } else { b',' }
    })
}

/// Where the table starts below any title, and whether it starts with a header.
fn find_start(lines: &[Line], columns: &Columns) -> (usize, bool) {
    let width = lines.iter().map(|line| line.cells.len()).max().unwrap_or(0);
    let most_filled = lines.iter().map(Line::filled).max().unwrap_or(0);
    let is_wide = |line: &Line| line.filled() >= most_filled.min(2);
    let file_names =
        |column: &usize| lines.iter().filter(|line| line.has_file_name(*column)).count();
    let path_column = (0..width)
        .rev()
        .max_by_key(file_names)
        .filter(|column| file_names(column) * 3 >= lines.len());
    let first_row = path_column.and_then(|column| {
        lines.iter().position(|line| is_wide(line) && line.has_file_name(column))
    });
    let above = &lines[..first_row.unwrap_or(lines.len())];
    let names_a_column =
        |line: &Line| is_wide(line) && line.cells.iter().any(|cell| columns.knows(cell));
    let header = above.iter().position(names_a_column).or_else(|| match first_row {
        Some(_) => above.iter().rposition(is_wide),
        None => above.iter().position(|line| line.filled() == most_filled),
    });
    // A narrow line with a file's name is a row that lacks its label, and no title.
    let first_file =
        || path_column.and_then(|column| lines.iter().position(|line| line.has_file_name(column)));
    header.map_or_else(|| (first_file().unwrap_or(0), false), |header| (header, true))
}
