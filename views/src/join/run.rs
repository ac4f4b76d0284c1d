//! The steps of a join, for a table and for shards.

use wds_core::options::OnMissing;
use wds_core::{Error, Kind, Result, ShardList};
use wds_io::Storage;
use wds_io::tools::{Surveyor, Unit, ViewFile};

use super::fields::{JoinedField, NewFields, pack};
use super::{cells, companions, parallel};
use crate::dataset::Dataset;
use crate::expression::{self, BUILT_IN, Expression, Term};
use crate::lists::{Lists, Row, Wanted, names_table};
use crate::matching::{Matcher, Matching, Partners};
use crate::scan::{Scan, Scanned};
use crate::task::{Report, Task};
use crate::value::{Value, listed};
use crate::view;
use crate::workplace::Workplace;

const WHOLE_ROW: &str = "*";

/// What to join the samples with. The option `on_missing` says what becomes of a sample without a partner.
#[derive(Clone, Debug, Default)]
pub struct Joining {
    /// The files of a table, or shards, or their manifests.
    pub others: Vec<String>,
    /// How they are matched. For shards, the key's column is an expression on their samples.
    pub matching: Matching,
    /// The fields to add. By default, each column or field under its own name.
    pub fields: Vec<JoinedField>,
}

/// Makes a view whose samples have further fields.
pub fn join(task: &Task, joining: &Joining) -> Result<Report> {
    let Some(first) = joining.others.first() else {
        return Err(Error::usage("there is nothing to join", "Name a table or shards"));
    };
    Workplace::run(task, |workplace| {
        let is_table = names_table(first, task)?;
        let dataset = Dataset::open(&task.shards, task, workplace, "samples")?;
        let taken = dataset
            .fields
            .iter()
            .chain(&dataset.measures)
            .map(|name| name.to_lowercase())
            .collect();
        let mut join = Join {
            view: view::begin(task, &dataset, dataset.measures.clone())?,
            fields: NewFields::new(taken, &task.options),
            task,
            joining,
            workplace,
            dataset: &dataset,
        };
        join.fields.add_all(&joining.fields)?;
        let report = if is_table { join.with_table()? } else { join.with_shards()? };
        view::commit(join.view, task, &dataset, report)
    })
}

struct Join<'a> {
    task: &'a Task,
    joining: &'a Joining,
    workplace: &'a Workplace,
    dataset: &'a Dataset,
    view: ViewFile,
    fields: NewFields<'a>,
}

impl<'a> Join<'a> {
    /// Its columns are what is matched, and the exact key.
    fn own_scan(&self) -> Result<Scanned> {
        let mut terms = self.dataset.terms();
        let columns = vec![
            self.joining.matching.expression(&mut terms)?,
            Expression::Term(terms.add(Term::ExactKey)),
        ];
        let scan = Scan { terms, columns, notes_shapes: true, options: self.task.options.clone() };
        Ok(Scanned::new(scan, self.workplace.folder().into()))
    }

    fn matcher(&self) -> Matcher<'a> {
        Matcher::new((self.task, self.workplace), &self.joining.matching, self.dataset)
    }

    fn with_table(&mut self) -> Result<Report> {
        let (lists, scanned) =
            (Lists::find(&self.joining.others, self.task, self.workplace)?, self.own_scan()?);
        let sources = self.joining.fields.iter().map(|field| field.source.clone());
        let wants_all =
            self.joining.fields.is_empty() || sources.clone().any(|source| source == WHOLE_ROW);
        let wanted = Wanted {
            key: self.joining.matching.key_column.clone(),
            columns: (!wants_all).then(|| sources.collect()),
        };
        let (mut matcher, mut has_value) = (self.matcher(), vec![false; self.joining.fields.len()]);
        lists.read(&wanted, self.task, &mut |row| {
            let payloads = self.payloads_of(&row).map_err(|error| {
                let remedy = if error.kind() == Kind::BadField {
                    "Correct the cell, or give the field another ending in --field"
                } else {
                    error.remedy()
                };
                Error::new(
                    error.kind(),
                    format!("{}: {}", lists.row_name(row.origin), error.problem()),
                    remedy,
                )
            })?;
            has_value
                .iter_mut()
                .zip(&payloads)
                .for_each(|(has_value, payload)| *has_value |= payload.is_some());
            // A row that lacks a named field is no partner, unless that field is to be empty.
            if self.task.options.on_missing != OnMissing::Empty
                && !self.joining.fields.is_empty()
                && payloads.contains(&None)
            {
                matcher.add_unusable_row();
                return Ok(());
            }
            matcher.add_row(&row.key, (row.origin, &pack(payloads)))
        })?;
        matcher.check_has_rows()?;
        if let Some((field, _)) =
            self.joining.fields.iter().zip(has_value).find(|(_, has_value)| !has_value)
        {
            let problem = format!("no row has a value in the column \"{}\"", field.source);
            return Err(Error::new(Kind::BadList, problem, "Name another in --field"));
        } else if self.fields.names.is_empty() {
            return Err(Error::new(
                Kind::BadList,
                "the rows have nothing but keys",
                "To choose samples by them, use `wds select --keys`",
            ));
        }
        let scanned = scanned.complete(self.dataset, self.task)?;
        let (mut partners, report) = self.pair(matcher, &scanned, |origin| lists.place(origin))?;
        companions::write(
            (&mut self.view, self.task),
            (self.dataset, &scanned),
            (&mut partners, &self.fields, true),
        )?;
        Ok(report)
    }

    fn payloads_of(&mut self, row: &Row) -> Result<Vec<Option<Vec<u8>>>> {
        let mut payloads = Vec::new();
        for (JoinedField { source, .. }, name) in self.joining.fields.iter().zip(&self.fields.names)
        {
            let cell = || {
                row.cells
                    .iter()
                    .find(|(column, _)| column.eq_ignore_ascii_case(source))
                    .map(|(_, cell)| cell.clone())
            };
            payloads.push(cells::encode(
                name,
                if source == WHOLE_ROW {
                    cells::object(&row.cells)
                } else {
                    cell().unwrap_or_default()
                },
            )?);
        }
        // A table from wds has these, and pandas writes its index without a name.
        let is_data = |column: &str| {
            !column.is_empty()
                && !BUILT_IN.contains(&column)
                && !column.starts_with("__index_level_")
        };
        for (column, cell) in
            row.cells.iter().filter(|(column, _)| self.joining.fields.is_empty() && is_data(column))
        {
            let number = self.fields.number_of(column, column)?;
            payloads.resize(payloads.len().max(number + 1), None);
            payloads[number] = cells::encode(&self.fields.names[number], cell.clone())?;
        }
        Ok(payloads)
    }

    fn pair(
        &self,
        matcher: Matcher,
        scanned: &Scanned,
        place: impl Fn(u64) -> String,
    ) -> Result<(Partners, Report)> {
        let (partners, report) = matcher.pair((self.dataset, scanned, 0), place)?;
        let (lonely, all) = (scanned.notes.rows - report.matched_samples, scanned.notes.rows);
        if lonely > 0 && self.task.options.on_missing == OnMissing::Fail {
            let problem = format!(
                "{lonely} of {all} samples have no partner with a value, such as {}",
                partners.lonely_key
            );
            let remedy =
                "Set `on_missing` to skip to leave them out, or to empty to give them empty fields";
            return Err(Error::new(Kind::MissingField, problem, remedy));
        }
        Ok((partners, report))
    }

    fn with_shards(&mut self) -> Result<Report> {
        let (task, scanned) = (self.task, self.own_scan()?);
        let shards =
            ShardList::resolve(&self.joining.others, &task.options, &Storage::new(&task.options))?;
        let other = Dataset::open(&shards, task, self.workplace, "others")?;
        let mut fields = self.joining.fields.clone();
        if fields.is_empty() {
            fields.extend(
                other
                    .fields
                    .iter()
                    .map(|name| JoinedField { name: name.clone(), source: name.clone() }),
            );
            self.fields.add_all(&fields)?;
        }
        let sources: Vec<_> = fields.iter().map(|field| field.source.to_lowercase()).collect();
        if let Some(unknown) = sources.iter().find(|source| !other.fields.contains(source)) {
            let problem = format!(
                "the other samples have no field {unknown}. Their fields are {}",
                listed(&other.fields)
            );
            return Err(Error::new(Kind::MissingField, problem, "Name one of them in --field"));
        }
        if self.dataset.classes.is_empty()
            && self
                .fields
                .names
                .iter()
                .zip(&sources)
                .any(|(name, source)| name == "cls" && source == "cls")
        {
            self.view.manifest().set_classes(other.classes.clone());
        }
        let mut terms = other.terms();
        let key = expression::parse(
            self.joining.matching.key_column.as_deref().unwrap_or("key"),
            &mut terms,
        )?;
        let mut scan =
            Scan { terms, columns: vec![key], notes_shapes: true, options: task.options.clone() };
        let scanned = scanned.complete(self.dataset, task)?;
        let is_unchanged = self.fields.names == sources && sources.len() == other.fields.len();
        if is_unchanged
            && self.joining.matching == Matching::default()
            && let Some(report) = self.in_place(&scanned, (&other, scan.clone()))?
        {
            return Ok(report);
        }
        scan.columns.extend(
            sources
                .into_iter()
                .map(|source| Expression::Term(scan.terms.add(Term::Payload(source)))),
        );
        let matcher = self.read_payloads(&other, &scan)?;
        let (mut partners, report) =
            self.pair(matcher, &scanned, |number| other.place_of(number))?;
        companions::write(
            (&mut self.view, task),
            (self.dataset, &scanned),
            (&mut partners, &self.fields, false),
        )?;
        Ok(report)
    }

    /// There is no report if the other shards must be rewritten.
    fn in_place(
        &mut self,
        scanned: &Scanned,
        (other, scan): (&Dataset, Scan),
    ) -> Result<Option<Report>> {
        let others =
            Scanned::new(scan, self.workplace.folder().into()).complete(other, self.task)?;
        let mut matcher = self.matcher().exact();
        for piece in other.pieces() {
            let piece = piece?;
            others.rows(&piece, |position, row| {
                let number = piece.first + position;
                matcher.add_row(&row[0], (number, &number.to_le_bytes()))
            })?;
        }
        let (mut partners, report) =
            self.pair(matcher, scanned, |number| other.place_of(number))?;
        let needs_filling = self.task.options.on_missing == OnMissing::Empty
            && report.matched_samples < scanned.notes.rows;
        if needs_filling || !parallel::is_parallel(self.dataset, other, &mut partners)? {
            return Ok(None);
        }
        parallel::add(
            (&mut self.view, self.task),
            [(self.dataset, scanned), (other, &others)],
            &mut partners,
        )?;
        Ok(Some(report))
    }

    /// The payloads go straight into the sort, which saves one copy of them on the disk.
    fn read_payloads(&self, other: &Dataset, scan: &Scan) -> Result<Matcher<'a>> {
        self.task.observer.begin("reading", Some(other.samples()), Unit::Items);
        let (surveyor, mut matcher) =
            (Surveyor::new(&self.task.options, self.task.observer.clone())?, self.matcher());
        if self.joining.matching == Matching::default() {
            matcher = matcher.exact();
        }
        for piece in other.pieces() {
            let piece = piece?;
            scan.run((&surveyor, &piece), |position, row| {
                if row[1..].iter().all(Value::is_null) {
                    matcher.add_unusable_row();
                    return Ok(());
                }
                let mut content = Vec::new();
                row[1..].iter().for_each(|payload| payload.write(&mut content));
                matcher.add_row(&row[0], (piece.first + position, &content))
            })?;
            self.task.observer.advance(piece.record.samples());
        }
        Ok(matcher)
    }
}
