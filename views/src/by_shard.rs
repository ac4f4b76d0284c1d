//! Views whose record for a shard depends on that shard alone: those of `measure`, and of `select` without keys.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wds_core::manifest::Record;
use wds_core::{Error, Manifest, Result};
use wds_io::tools::{Surveyor, ViewFile};

use crate::dataset::{Dataset, Piece};
use crate::scan::{Notes, Scan, Scanned};
use crate::task::{Report, Task};
use crate::view::{self, Narrower};
use crate::workplace::{check_output, temporary_file_failed};

/// What one command does with the rows of its scan.
pub(crate) trait Recipe: Send + Sync {
    /// Judges the notes of all shards, before anything is written.
    fn check(&self, _task: &Task, _notes: &Notes) -> Result<()> {
        Ok(())
    }

    /// How many samples have matched, if the view has so many.
    fn matched(&self, _task: &Task, notes: &Notes, _selected: u64) -> u64 {
        notes.rows
    }

    /// The shard's record, unless it has no sample in the view.
    fn record(
        &self,
        tools: (&Surveyor, &Narrower),
        piece: &Piece,
        scanned: &Scanned,
    ) -> Result<Option<Record>>;
}

/// A view that is made shard by shard. For many machines:
///
/// 1. Make the same job on each.
/// 2. Call [`part`](Self::part) for each shard, anywhere and in any order. It writes the shard's side files.
/// 3. Give the parts to [`finish`](Self::finish) in the order of their shards.
///
/// The files are the same as if one process had done it all.
pub struct Job {
    pub(crate) task: Task,
    pub(crate) dataset: Dataset,
    pub(crate) scan: Scan,
    pub(crate) measures: Vec<String>,
    pub(crate) recipe: Arc<dyn Recipe>,
}

#[derive(Deserialize, Serialize)]
struct Part {
    notes: Notes,
    manifest: String,
}

impl Job {
    fn begin(&self) -> Result<ViewFile> {
        view::begin(&self.task, &self.dataset, self.measures.clone())
    }

    pub(crate) fn run(self, folder: PathBuf) -> Result<Report> {
        let (mut view, Self { task, dataset, scan, recipe, .. }) = (self.begin()?, self);
        let scanned = Scanned::new(scan, folder).complete(&dataset, &task)?;
        recipe.check(&task, &scanned.notes)?;
        let (narrower, notes, shared) =
            (Narrower::new(&view, &dataset), scanned.notes.clone(), recipe.clone());
        let job = move |surveyor: &Surveyor, piece: Piece| {
            shared.record((surveyor, &narrower), &piece, &scanned)
        };
        view::fill((&mut view, &task), (dataset.pieces(), dataset.shard_count()), job)?;
        let matched_samples = recipe.matched(&task, &notes, view.manifest().samples());
        view::commit(view, &task, &dataset, Report { matched_samples, ..Report::default() })
    }

    /// The number of parts. It fails if the view could not be written.
    pub fn part_count(&self) -> Result<u64> {
        check_output(&self.task).and_then(|()| self.begin()).map(|_| self.dataset.shard_count())
    }

    /// Does the work for the shard with this number.
    pub fn part(&self, number: u64) -> Result<Vec<u8>> {
        let parent = self.task.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let folder = tempfile::tempdir_in(parent).map_err(temporary_file_failed)?;
        let (mut view, piece) = (self.begin()?, self.dataset.piece(number)?);
        let surveyor = Surveyor::new(&self.task.options, self.task.observer.clone())?;
        let scanned = Scanned::new(self.scan.clone(), folder.path().into());
        let notes = scanned.scan(&surveyor, &piece)?;
        let narrower = Narrower::new(&view, &self.dataset);
        let record = self.recipe.record((&surveyor, &narrower), &piece, &scanned)?;
        record.map_or(Ok(()), |record| view.add(&record))?;
        let manifest = String::from_utf8_lossy(&view.manifest().to_json(true)).into();
        serde_json::to_vec(&Part { notes, manifest }).map_err(no_part)
    }

    /// Writes the view.
    pub fn finish(&self, parts: &[Vec<u8>]) -> Result<Report> {
        let (mut view, mut scanned) =
            (self.begin()?, Scanned::new(self.scan.clone(), PathBuf::new()));
        for part in parts {
            let Part { notes, manifest } = serde_json::from_slice(part).map_err(no_part)?;
            scanned.notes.add(&notes);
            let manifest =
                Manifest::parse(&self.task.output, manifest.as_bytes(), &self.task.options, &())?;
            manifest.records().iter().for_each(|record| view.manifest().push(record.clone()));
        }
        scanned.judge(&self.task)?;
        self.recipe.check(&self.task, &scanned.notes)?;
        let matched_samples =
            self.recipe.matched(&self.task, &scanned.notes, view.manifest().samples());
        view::commit(
            view,
            &self.task,
            &self.dataset,
            Report { matched_samples, ..Report::default() },
        )
    }
}

fn no_part(error: serde_json::Error) -> Error {
    Error::usage(
        format!("this is no part of a view: {error}"),
        "Use one version of wds on all machines",
    )
}
