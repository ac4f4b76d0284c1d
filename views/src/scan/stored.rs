//! Scans a whole dataset on several threads, and keeps each shard's rows in a file of the workplace.
//!
//! A file holds the rows, then the notes as JSON, and at last where those begin. Its name is a hash of
//! all that its content depends on, so a later run uses it only if nothing has changed.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::NamedTempFile;
use wds_core::source::Location;
use wds_core::{Generator, Options, Result, Shard};
use wds_io::tools::{Surveyor, Unit};

use super::notes::{Notes, Shapes};
use super::shard::Scan;
use crate::dataset::{Dataset, Piece};
use crate::task::Task;
use crate::value::Value;
use crate::workplace::temporary_file_failed;

const BUFFER_SIZE: usize = 64 << 10;

/// The rows of all shards.
#[derive(Clone)]
pub(crate) struct Scanned {
    scan: Arc<Scan>,
    /// Stands for the scan in the files' names.
    digest: u64,
    folder: PathBuf,
    /// Of all shards together.
    pub notes: Notes,
}

impl Scanned {
    /// Nothing is scanned yet.
    pub fn new(scan: Scan, folder: PathBuf) -> Self {
        // A run that was killed for want of memory is tried again with other resources.
        let (mut rules, defaults) = (scan.options.clone(), Options::default());
        (rules.threads, rules.memory_budget) = (defaults.threads, defaults.memory_budget);
        rules.on_missing = defaults.on_missing;
        let identity = (
            env!("CARGO_PKG_VERSION"),
            &scan.terms,
            &scan.columns,
            scan.notes_shapes,
            rules.changed(),
        );
        Self {
            digest: Generator::digest(0, format!("{identity:?}").as_bytes()),
            notes: Notes::new(scan.columns.len(), scan.terms.used.len()),
            scan: Arc::new(scan),
            folder,
        }
    }

    /// Scans the shards that have no file yet, and judges the notes.
    pub fn complete(mut self, dataset: &Dataset, task: &Task) -> Result<Self> {
        task.observer.begin("scanning", Some(dataset.samples()), Unit::Items);
        let shared = self.clone();
        let job = move |surveyor: &Surveyor, piece: Piece| shared.scan(surveyor, &piece);
        Surveyor::new(&task.options, task.observer.clone())?.run_jobs(
            &task.options,
            dataset.pieces(),
            job,
            |notes| {
                self.notes.add(&notes);
                Ok(())
            },
        )?;
        self.judge(task).map(|()| self)
    }

    pub fn judge(&self, task: &Task) -> Result<()> {
        self.notes.judge(&self.scan.terms, task)
    }

    /// Scans one shard, unless it has a file.
    pub fn scan(&self, surveyor: &Surveyor, piece: &Piece) -> Result<Notes> {
        const REPORTED_AT_ONCE: u64 = 1024;
        let mut reported = 0;
        let mut scan_anew = || {
            let file = NamedTempFile::new_in(&self.folder).map_err(temporary_file_failed)?;
            let (mut out, mut encoded) = (BufWriter::with_capacity(BUFFER_SIZE, file), Vec::new());
            let ending = self.scan.run((surveyor, piece), |position, row| {
                if position >= reported + REPORTED_AT_ONCE {
                    surveyor
                        .observer
                        .advance(position - std::mem::replace(&mut reported, position));
                }
                encoded.clear();
                encoded.extend(position.to_le_bytes());
                row.iter().for_each(|value| value.write(&mut encoded));
                out.write_all(&encoded).map_err(temporary_file_failed)
            })?;
            let finish = || {
                let rows_end = out.stream_position()?;
                serde_json::to_writer(&mut out, &ending)?;
                out.write_all(&rows_end.to_le_bytes())?;
                Ok(out.into_inner()?.persist(self.path_of(piece))?)
            };
            finish().map_err(temporary_file_failed).map(|_| ending.0)
        };
        let notes = self.open(piece).map(|(_, notes, _)| notes).or_else(|_| scan_anew())?;
        surveyor.observer.advance(piece.record.samples() - reported);
        Ok(notes)
    }

    /// Gives the position and the values of each row of a shard that was scanned.
    pub fn rows(
        &self,
        piece: &Piece,
        mut each: impl FnMut(u64, &mut [Value]) -> Result<()>,
    ) -> Result<Vec<Shapes>> {
        let (file, notes, shapes) = self.open(piece).map_err(temporary_file_failed)?;
        let mut input = BufReader::with_capacity(BUFFER_SIZE, file);
        let (mut row, mut position) = (vec![Value::Null; self.scan.columns.len()], [0; 8]);
        for _ in 0..notes.rows {
            input.read_exact(&mut position).map_err(temporary_file_failed)?;
            for value in &mut row {
                *value = Value::read(&mut input).map_err(temporary_file_failed)?;
            }
            each(u64::from_le_bytes(position), &mut row)?;
        }
        Ok(shapes)
    }

    pub fn shapes(&self, piece: &Piece) -> Result<Vec<Shapes>> {
        Ok(self.open(piece).map_err(temporary_file_failed)?.2)
    }

    fn open(&self, piece: &Piece) -> io::Result<(File, Notes, Vec<Shapes>)> {
        let (mut file, mut rows_end, mut json) =
            (File::open(self.path_of(piece))?, [0; 8], Vec::new());
        let json_end = file.seek(SeekFrom::End(-8))?;
        file.read_exact(&mut rows_end)?;
        let json_start = file.seek(SeekFrom::Start(u64::from_le_bytes(rows_end)))?;
        (&file).take(json_end.saturating_sub(json_start)).read_to_end(&mut json)?;
        let (notes, shapes) = serde_json::from_slice(&json)?;
        file.rewind().map(|()| (file, notes, shapes))
    }

    fn path_of(&self, piece: &Piece) -> PathBuf {
        let modified = |layer: Shard| match layer.location() {
            Location::Path(path) => fs::metadata(&*path).and_then(|it| it.modified()).ok(),
            _ => None,
        };
        let times: Vec<_> = piece.shard.layers().map(modified).collect();
        let identity = format!("{:?}", (piece.first, &piece.record, times));
        self.folder
            .join(format!("{:016x}.rows", Generator::digest(self.digest, identity.as_bytes())))
    }
}
