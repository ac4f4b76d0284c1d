//! Steps through one shard and its companions together, and evaluates the columns on each sample.

use wds_core::manifest::Record;
use wds_core::options::OnError;
use wds_core::source::redact;
use wds_core::{Error, Kind, Options, Result, Shard};
use wds_io::tools::{Cursor, Surveyor, check_size};

use super::notes::{Notes, Shapes};
use super::sample::{Part, Sample};
use crate::dataset::Piece;
use crate::expression::{Expression, Term, Terms};
use crate::value::{Value, quoted};

/// The columns to evaluate. It reads only the files and the payloads that their terms need.
#[derive(Clone, Debug)]
pub(crate) struct Scan {
    pub terms: Terms,
    pub columns: Vec<Expression>,
    /// Whether some samples may be left out afterwards, which takes knowing the fields of each.
    pub notes_shapes: bool,
    pub options: Options,
}

impl Scan {
    /// Gives each sample's position in the piece and its values. Samples that readers skip have no row.
    /// It returns the shapes of the shard and of each companion.
    pub fn run(
        &self,
        (surveyor, piece): (&Surveyor, &Piece),
        mut each: impl FnMut(u64, &[Value]) -> Result<()>,
    ) -> Result<(Notes, Vec<Shapes>)> {
        let count = piece.record.samples();
        let mut shapes: Vec<_> = piece.record.layers().map(|layer| self.shapes_of(layer)).collect();
        let mut parts = self.open(surveyor, piece, &shapes)?;
        let measures = piece.measures.iter().enumerate().map(|(place, file)| {
            let is_used = self.terms.used.contains(&Term::Measure(place));
            if is_used { surveyor.numbers(file, count) } else { Ok(Vec::new()) }
        });
        let (measures, shard_name) =
            (measures.collect::<Result<Vec<_>>>()?, redact(piece.shard.file_name()));
        let mut notes = Notes::new(self.columns.len(), self.terms.used.len());
        let (mut known, mut row) = (Vec::new(), Vec::new());
        for position in 0..count {
            for part in &mut parts {
                part.entry = part.cursor.next_sample()?;
                part.entry.iter().for_each(|entry| shapes[part.layer].note(position, entry));
            }
            if parts.iter().all(|part| part.entry.is_some()) {
                let (number, options) = (piece.first + position, &self.options);
                let sample = Sample {
                    number,
                    position,
                    shard_name: &shard_name,
                    measures: &measures,
                    parts: &parts,
                    options,
                };
                self.evaluate(&sample, (&mut known, &mut row), &mut notes)
                    .map_err(|error| placed(error, &sample, piece))?;
                each(position, &row)?;
            }
        }
        parts.into_iter().try_for_each(|part| part.cursor.finish())?;
        Ok((notes, shapes))
    }

    fn shapes_of(&self, layer: &Record) -> Shapes {
        let uneven =
            layer.own_fields().filter(|(_, count)| self.notes_shapes && *count < layer.samples());
        Shapes::new(uneven.map(|(name, _)| name), layer.samples())
    }

    fn open<'a>(
        &self,
        surveyor: &'a Surveyor,
        piece: &Piece,
        shapes: &[Shapes],
    ) -> Result<Vec<Part<'a>>> {
        let mut parts = Vec::new();
        for (layer, (shard, record)) in piece.shard.layers().zip(piece.record.layers()).enumerate()
        {
            let has_field = |name: &str| record.own_fields().any(|(own, _)| own == name);
            let is_needed = |term: &Term| match term {
                Term::Key | Term::ExactKey => layer == 0,
                _ => term.field().is_some_and(has_field),
            };
            if !self.terms.used.iter().any(is_needed) && shapes[layer].is_empty() {
                check_size(&shard)?;
                continue;
            }
            let (kept, url) = (self.kept_fields(&shard), shard.url().to_owned());
            let cursor =
                Cursor::open(surveyor, (shard, surveyor.selection(record)?), &kept, &self.options)?;
            parts.push(Part { layer, url, cursor, entry: None });
        }
        Ok(parts)
    }

    fn kept_fields(&self, shard: &Shard) -> Vec<String> {
        let is_kept = |term: &&Term| match term {
            Term::Header(name, _) => name.ends_with(".gz") || !Cursor::can_read_later(shard),
            _ => matches!(term, Term::Field(..) | Term::Payload(_)),
        };
        self.terms.used.iter().filter(is_kept).filter_map(Term::field).map(String::from).collect()
    }

    fn evaluate(
        &self,
        sample: &Sample,
        (known, row): (&mut Vec<Option<Value>>, &mut Vec<Value>),
        notes: &mut Notes,
    ) -> Result<()> {
        known.clear();
        known.resize(self.terms.used.len(), None);
        row.clear();
        let Notes { terms, damaged, .. } = notes;
        let mut look_up = |number: usize| {
            if let Some(value) = &known[number] {
                return Ok(value.clone());
            }
            let value = sample.look_up(&self.terms.used[number], &mut terms[number]);
            let value = value.or_else(|error| self.null_for_damage(error, damaged))?;
            Ok(known[number].insert(value).clone())
        };
        for column in &self.columns {
            row.push(column.evaluate(&mut look_up)?);
        }
        // A path must not seem mistyped only because other conditions always decided first.
        for ((term, notes), known) in self.terms.used.iter().zip(terms).zip(known) {
            if matches!(term, Term::Field(_, path) if !path.is_empty())
                && !notes.is_found
                && known.is_none()
            {
                let _ = sample.look_up(term, notes);
            }
        }
        notes.rows += 1;
        notes.columns.iter_mut().zip(row).for_each(|(counts, value)| counts.count(value));
        Ok(())
    }

    fn null_for_damage(&self, error: Error, damaged: &mut (u64, String)) -> Result<Value> {
        if error.kind() != Kind::BadField {
            return Err(error);
        } else if self.options.on_error != OnError::Skip {
            return Err(error.with_remedy(
                "Mend the sample, or set `on_error` to skip to take such values for null",
            ));
        }
        if damaged.0 == 0 {
            let member = String::from_utf8_lossy(error.member().unwrap_or_default());
            damaged.1 = format!(
                "{} in {}: {}",
                quoted(&member),
                error.shard().unwrap_or_default(),
                error.problem()
            );
        }
        damaged.0 += 1;
        Ok(Value::Null)
    }
}

fn placed(error: Error, sample: &Sample, piece: &Piece) -> Error {
    let error = error.in_shard(piece.shard.url());
    if sample.key().is_empty() { error } else { error.in_member(sample.key()) }
}
