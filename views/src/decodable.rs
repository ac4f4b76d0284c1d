//! A view without the samples on which decoding would fail.

use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::options::OnMissing;
use wds_core::survey::Finding;
use wds_core::{Error, Kind, Result};
use wds_io::tools::{Surveyor, Undecodable, check_decoding};

use crate::by_shard::{Job, Recipe};
use crate::dataset::{Dataset, Piece};
use crate::scan::{Notes, Scan, Scanned};
use crate::task::{Report, Task};
use crate::view::Narrower;
use crate::workplace::Workplace;

/// Makes a view of the samples that the option `decode` succeeds on, and gives `each` what [`check_decoding`]
/// finds. It also returns how many have failed.
pub fn select_decodable(
    task: &Task,
    most_alike: u64,
    each: impl FnMut(Finding),
) -> Result<(u64, Report)> {
    let (decoding, mut task, mut count) = (&task.options, task.clone(), 0);
    task.options.decode.clear();
    task.options.on_missing = OnMissing::Fail;
    let report = Workplace::run(&task, |workplace| {
        let dataset = Dataset::open(&task.shards, &task, workplace, "samples")?;
        let failed =
            check_decoding(dataset.shards(), decoding, (most_alike, &*task.observer), each)?;
        count = failed.count();
        if count == dataset.samples() {
            let problem = format!("none of the {count} samples can be decoded");
            return Err(Error::new(
                Kind::NoSamples,
                problem,
                "Check `decode` against their fields",
            ));
        }
        let scan = Scan {
            terms: dataset.terms(),
            columns: Vec::new(),
            notes_shapes: true,
            options: task.options.clone(),
        };
        let (measures, recipe) = (dataset.measures.clone(), Arc::new(Without(failed)));
        Job { task: task.clone(), measures, dataset, scan, recipe }.run(workplace.folder().into())
    })?;
    Ok((count, report))
}

struct Without(Undecodable);

impl Recipe for Without {
    fn matched(&self, _: &Task, _: &Notes, selected: u64) -> u64 {
        selected
    }

    fn record(
        &self,
        (surveyor, narrower): (&Surveyor, &Narrower),
        piece: &Piece,
        scanned: &Scanned,
    ) -> Result<Option<Record>> {
        let indexes = surveyor.selection(&piece.record)?;
        narrower.keeping(surveyor, (piece, scanned), |position, _| {
            let index = indexes.as_ref().map_or(position, |indexes| indexes[position as usize]);
            !self.0.contains(piece.shard.url(), index)
        })
    }
}
