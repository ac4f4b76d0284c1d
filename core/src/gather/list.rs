//! Samples from a list of paths and labels.

use std::collections::BTreeSet;

use super::columns::{Columns, Roles, plain};
use super::table::{Cell, Row, Table, bad_list, file_ending};
use super::{Content, Gathered, Recipe, delimited, json_rows, numbered_key, without_dots};
use crate::source::{Entry, Surroundings};
use crate::{Kind, Result, sniff, text};

/// SpeechBrain's spellings of the folder that the files are in.
const ROOT_PLACEHOLDERS: [&str; 4] = ["{data_root}", "$data_root", "{data_folder}", "$data_folder"];

struct Reader<'a> {
    table: &'a Table,
    roles: Roles,
    classes: Vec<String>,
    /// Columns that go into the field `json`.
    others: Vec<usize>,
    files: Files<'a>,
}

#[derive(Clone, Copy)]
struct Files<'a> {
    root: &'a str,
    surroundings: &'a dyn Surroundings,
}

impl Gathered {
    /// Makes a sample of each row of CSV, JSON or JSON Lines. Relative paths start at `root`.
    pub fn from_list(
        bytes: &[u8],
        root: &str,
        columns: &Columns,
        surroundings: &dyn Surroundings,
    ) -> Result<Self> {
        let start = &bytes[..bytes.len().min(512)];
        if start.contains(&0) && !sniff::is_plain_text(start) {
            let remedy = "Save a spreadsheet as CSV. For a tar archive, use `wds repack`";
            return Err(bad_list("this is neither a folder nor a list in text", remedy));
        }
        let text = text::decode(bytes).map_err(|line| {
            bad_list(format!("line {line} is not UTF-8"), "Save the list as UTF-8")
        })?;
        let is_json = is_json(&text);
        let table =
            if is_json { json_rows::parse(&text)? } else { delimited::parse(&text, columns)? };
        let reader = Reader::new(&table, columns, Files { root, surroundings })?;
        let recipes = (0..).zip(&table.rows).map(|(number, row)| reader.recipe(number, row));
        let mut gathered = Self { recipes: recipes.collect::<Result<_>>()?, ..Self::default() };
        if let Some(title) = &table.title {
            gathered.warn(
                Kind::BadList,
                format!("\"{title}\" is taken for a title, and left out"),
                "If it is a row, put a header above it",
            );
        }
        let is_unrecognised =
            reader.roles.paths.is_empty() && !table.columns.iter().any(|name| columns.knows(name));
        if is_unrecognised && !table.lacks_header && !is_json && !table.rows.is_empty() {
            let problem = format!(
                "no column is recognised, and \"{}\" is taken for the header",
                table.columns.join(", ")
            );
            gathered.warn(Kind::BadList, problem, "If it is a row, put a header above it");
        }
        if let Some(column) = reader.column_like_paths() {
            let problem = format!(
                "column \"{column}\" seems to name files, but none was found, so only the names are written"
            );
            gathered.warn(
                Kind::NotFound,
                problem,
                "Give their folder with --root, or name the column with --path-column",
            );
        }
        reader.warn_of_labels(&mut gathered);
        gathered.classes = reader.classes;
        Ok(gathered)
    }
}

impl<'a> Reader<'a> {
    fn new(table: &'a Table, columns: &Columns, files: Files<'a>) -> Result<Self> {
        let roles = columns.roles(table, |cell| files.exists(&files.path(cell)))?;
        let labels = roles
            .label
            .into_iter()
            .flat_map(|column| table.rows.iter().map(move |row| row.text(column)));
        let mut labels: BTreeSet<_> = labels.filter(|label| !label.is_empty()).collect();
        if labels.iter().all(|label| class_number(label).is_some()) {
            labels.clear();
        }
        // A label that becomes a number is kept as a name too.
        let used = [roles.key, roles.text, roles.label.filter(|_| labels.is_empty())];
        let has_values = |column: usize| table.rows.iter().any(|row| !row.text(column).is_empty());
        let is_other = |column: &usize| {
            !used.contains(&Some(*column)) && !roles.paths.contains(column) && has_values(*column)
        };
        let others = (0..table.columns.len()).filter(is_other).collect();
        Ok(Self {
            table,
            classes: labels.into_iter().map(String::from).collect(),
            others,
            roles,
            files,
        })
    }

    fn recipe(&self, number: u64, row: &Row) -> Result<Recipe> {
        let filled = |column: usize| match row.text(column) {
            "" => Err(bad_list(
                format!("{} has nothing in column \"{}\"", row.origin, self.table.columns[column]),
                "Fill it in, or remove the row",
            )),
            cell => Ok(cell),
        };
        let mut fields = Vec::new();
        for column in &self.roles.paths {
            let cell = filled(*column)?;
            let name = match (file_ending(cell), self.roles.paths.len()) {
                (Some(ending), 1) => ending.to_lowercase(),
                (Some(ending), _) => {
                    format!("{}.{}", plain(&self.table.columns[*column]), ending.to_lowercase())
                }
                (None, _) => plain(&self.table.columns[*column]),
            };
            fields.push((name.into_bytes(), Content::File(self.files.path(cell).into_bytes())));
        }
        let mut add = |name: &str, text: String| {
            fields.push((name.into(), Content::Bytes(text.into_bytes())))
        };
        if let Some(label) =
            self.roles.label.map(|column| row.text(column)).filter(|label| !label.is_empty())
        {
            let place = self.classes.binary_search_by(|class| class.as_str().cmp(label));
            add(
                "cls",
                place
                    .map_or(class_number(label).unwrap_or_default(), |place| place as i64)
                    .to_string(),
            );
        }
        if let Some(Cell::Text(text) | Cell::Json(text)) =
            self.roles.text.and_then(|column| row.cells.get(column))
        {
            add("txt", text.clone());
        }
        if !self.others.is_empty() {
            add("json", self.json(row));
        }
        let key = match (self.roles.key, &row.id, self.roles.paths.first()) {
            (Some(column), ..) => without_dots(filled(column)?.as_bytes()),
            (_, Some(id), _) => without_dots(id.as_bytes()),
            (.., Some(column)) => key_of_path(row.text(*column)),
            _ => numbered_key(number),
        };
        Ok(Recipe { key, fields, origin: row.origin.clone() })
    }

    /// Values from CSV stay text: only their user knows whether 1.234 and 007 are numbers.
    fn json(&self, row: &Row) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let member = |column: &usize| {
            let value = match row.cells.get(*column)? {
                Cell::Absent => return None,
                Cell::Text(text) => quoted(text),
                Cell::Json(json) => json.clone(),
            };
            Some(format!("{}:{value}", quoted(&self.table.columns[*column])))
        };
        format!("{{{}}}", self.others.iter().filter_map(member).collect::<Vec<_>>().join(","))
    }

    /// One "n/a" among numbers would otherwise renumber every class unnoticed.
    fn warn_of_labels(&self, gathered: &mut Gathered) {
        let Some(column) = self.roles.label else { return };
        let (unlabelled, labelled): (Vec<_>, Vec<_>) =
            self.table.rows.iter().partition(|row| row.text(column).is_empty());
        if let Some(first) = unlabelled.first() {
            let problem = format!(
                "rows without a label get no field cls: {}, such as {}",
                unlabelled.len(),
                first.origin
            );
            gathered.warn(Kind::MissingField, problem, "Fill them in if that is not meant");
        }
        let has_numbers = self.classes.iter().any(|class| class.parse::<f64>().is_ok());
        if let Some(row) =
            labelled.iter().find(|row| has_numbers && class_number(row.text(column)).is_none())
        {
            let problem = format!(
                "{} has the label \"{}\", which is no whole number, so all labels are taken for names and numbered anew",
                row.origin,
                row.text(column)
            );
            gathered.warn(Kind::BadList, problem, "Correct it if the numbers are to be kept");
        }
    }

    fn column_like_paths(&self) -> Option<&str> {
        let is_like_paths = |column: &usize| {
            self.table.rows.iter().all(|row| file_ending(row.text(*column)).is_some())
        };
        let column = self
            .others
            .iter()
            .copied()
            .find(is_like_paths)
            .filter(|_| self.roles.paths.is_empty())?;
        Some(&self.table.columns[column])
    }
}

impl Files<'_> {
    /// A path starts at the root, unless it exists only from the working folder, or only once
    /// Windows' backslashes are slashes.
    fn path(self, cell: &str) -> String {
        let rooted = |path: &str| match without_placeholder(path) {
            None if path.starts_with('/') || self.root.is_empty() => path.to_owned(),
            rest => format!(
                "{}/{}",
                if self.root.is_empty() { "." } else { self.root.trim_end_matches('/') },
                rest.unwrap_or(path)
            ),
        };
        let usual = rooted(cell);
        if self.exists(&usual) {
            return usual;
        }
        [cell.to_owned(), rooted(&cell.replace('\\', "/"))]
            .into_iter()
            .find(|path| self.exists(path))
            .unwrap_or(usual)
    }

    fn exists(self, path: &str) -> bool {
        self.surroundings.entry(path) == Some(Entry::File)
    }
}

fn without_placeholder(path: &str) -> Option<&str> {
    let rest = ROOT_PLACEHOLDERS.iter().find_map(|placeholder| path.strip_prefix(placeholder))?;
    Some(rest.trim_start_matches('/'))
}

fn key_of_path(cell: &str) -> Vec<u8> {
    let stem = &cell[..cell.len() - file_ending(cell).map_or(0, |ending| ending.len() + 1)];
    let parts = without_placeholder(stem).unwrap_or(stem).split(['/', '\\']);
    let parts: Vec<_> = parts.filter(|part| !matches!(*part, "" | "." | "..")).collect();
    without_dots(parts.join("/").as_bytes())
}

/// Spreadsheets and pandas write 3 as 3.0 in a column that has gaps.
fn class_number(label: &str) -> Option<i64> {
    // 1,000 is a thousand to some and one to others.
    let number = label.replace(',', ".").parse::<f64>().ok().filter(|_| !label.ends_with("000"));
    let whole = number.filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
    label.parse().ok().or(whole.map(|whole| whole as i64))
}

/// JSON below a comment is still no CSV, and its error says what is wrong.
fn is_json(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(3);
    lines.any(|line| {
        matches!(line, "{" | "[" | "{}" | "[]")
            || sniff::is_json_object(line.trim_start_matches('[').as_bytes())
    })
}
