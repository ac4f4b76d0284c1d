//! `wds select`: a view of the samples that meet a condition, are named in key files, or fall in a random fraction.

use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::{Error, Generator, Kind, Permutation, Result};
use wds_io::tools::Surveyor;

use crate::by_shard::{Job, Recipe};
use crate::dataset::{Dataset, Piece};
use crate::expression::{self, Expression};
use crate::lists::{Lists, Wanted};
use crate::matching::{Matcher, Matching, Partners};
use crate::scan::{Notes, Scan, Scanned};
use crate::task::{Report, Task};
use crate::value::Value;
use crate::view::{self, Narrower};
use crate::workplace::Workplace;

/// Keeps the draw of a fraction apart from every shuffle with the same seed.
const FRACTION: u64 = u64::from_le_bytes(*b"fraction");

/// Which samples to select. A sample must meet all that is given.
#[derive(Clone, Debug, Default)]
pub struct Selecting {
    /// A condition in SQL.
    pub condition: Option<String>,
    /// Files that name the samples.
    pub keys: Vec<String>,
    /// How their rows are matched with samples.
    pub matching: Matching,
    /// The share of the samples to draw at random.
    pub fraction: Option<f64>,
    /// The seed of that draw. By default 0.
    pub seed: Option<u64>,
    /// Select exactly the other samples.
    pub invert: bool,
}

/// Makes a view of some of the samples.
pub fn select(task: &Task, selecting: &Selecting) -> Result<Report> {
    selecting.check(task)?;
    Workplace::run(task, |workplace| {
        let lists = Lists::find(&selecting.keys, task, workplace)?;
        let dataset = Dataset::open(&task.shards, task, workplace, "samples")?;
        if selecting.keys.is_empty() {
            return job(task, dataset, selecting)?.run(workplace.folder().into());
        }
        select_by_keys(task, (&dataset, &lists), selecting, workplace)
    })
}

/// The same without key files, for many machines. The shards must have a manifest.
pub fn select_by_shard(task: &Task, selecting: &Selecting) -> Result<Job> {
    selecting.check(task)?;
    if !selecting.keys.is_empty() {
        return Err(Error::usage("key files cannot be matched shard by shard", "Use `wds select`"));
    }
    job(task, Dataset::counted(&task.shards, task)?, selecting)
}

impl Selecting {
    fn check(&self, task: &Task) -> Result<()> {
        if self.condition.is_none() && self.keys.is_empty() && self.fraction.is_none() {
            return Err(Error::usage(
                "nothing says which samples to select",
                "Give --where, --keys or --fraction",
            ));
        }
        if let Some(fraction) = self.fraction.filter(|fraction| !(0.0..=1.0).contains(fraction)) {
            return Err(Error::usage(
                format!("{fraction} is no fraction"),
                "Give --fraction from 0 to 1, as in 0.01 for 1%",
            ));
        }
        if self.keys.is_empty() && self.matching != Matching::default() {
            return Err(Error::usage(
                "there are no rows to match",
                "Add --keys, or leave --key-column and --match out",
            ));
        }
        if self.fraction.is_some() && (self.condition.is_some() || !self.keys.is_empty()) {
            task.warn(
                Kind::Usage,
                "the fraction is drawn from all samples and not from those that match, and its inverse has those that do not match too",
                "To split a filtered dataset, filter it first, and give --fraction to a second `wds select` on that view",
            );
        }
        if self.seed.is_some() && self.fraction.is_none() {
            task.warn(
                Kind::IdleOption,
                "the seed has no effect without a fraction",
                "Add --fraction, or leave --seed out",
            );
        }
        Ok(())
    }

    /// Its first column is the condition.
    fn scan(&self, task: &Task, dataset: &Dataset) -> Result<Scan> {
        let mut terms = dataset.terms();
        let condition = self
            .condition
            .as_deref()
            .map(|text| expression::parse(text, &mut terms))
            .transpose()?;
        let condition =
            condition.map_or(Expression::Constant(Value::Bool(true)), Expression::into_condition);
        Ok(Scan {
            terms,
            columns: vec![condition],
            notes_shapes: true,
            options: task.options.clone(),
        })
    }

    fn chooser(&self, dataset: &Dataset) -> Chooser {
        let draw = |fraction: f64| {
            let generator = Generator::keyed(&[self.seed.unwrap_or(0), FRACTION]);
            (
                Permutation::new(dataset.samples(), generator),
                (fraction * dataset.samples() as f64).round() as u64,
            )
        };
        Chooser { drawn: self.fraction.map(draw), invert: self.invert }
    }
}

struct Chooser {
    /// The samples that a shuffle puts before this place are drawn, which makes their count exact.
    drawn: Option<(Permutation, u64)>,
    invert: bool,
}

impl Chooser {
    fn narrowed(
        &self,
        (surveyor, narrower): (&Surveyor, &Narrower),
        (piece, scanned): (&Piece, &Scanned),
        is_named: impl Fn(u64) -> bool,
    ) -> Result<Option<Record>> {
        narrower.keeping(surveyor, (piece, scanned), |position, row| {
            let is_drawn = |(shuffle, count): &(Permutation, u64)| {
                shuffle.get(piece.first + position) < *count
            };
            let matches = row[0] == Value::Bool(true)
                && is_named(position)
                && self.drawn.as_ref().is_none_or(is_drawn);
            matches != self.invert
        })
    }
}

impl Recipe for Chooser {
    fn matched(&self, task: &Task, notes: &Notes, selected: u64) -> u64 {
        let matched = if self.invert { notes.rows - selected } else { selected };
        if matched == 0 && selected > 0 {
            task.warn(
                Kind::NoSamples,
                "no sample meets the conditions, so the rest is all of them",
                "If that is not meant, correct them",
            );
        }
        matched
    }

    fn record(
        &self,
        tools: (&Surveyor, &Narrower),
        piece: &Piece,
        scanned: &Scanned,
    ) -> Result<Option<Record>> {
        self.narrowed(tools, (piece, scanned), |_| true)
    }
}

fn job(task: &Task, dataset: Dataset, selecting: &Selecting) -> Result<Job> {
    let (scan, recipe) = (selecting.scan(task, &dataset)?, Arc::new(selecting.chooser(&dataset)));
    Ok(Job { task: task.clone(), measures: dataset.measures.clone(), dataset, scan, recipe })
}

fn select_by_keys(
    task: &Task,
    (dataset, lists): (&Dataset, &Lists),
    selecting: &Selecting,
    workplace: &Workplace,
) -> Result<Report> {
    let (mut view, mut scan) =
        (view::begin(task, dataset, dataset.measures.clone())?, selecting.scan(task, dataset)?);
    scan.columns.push(selecting.matching.expression(&mut scan.terms)?);
    let mut matcher = Matcher::new((task, workplace), &selecting.matching, dataset);
    let wanted = Wanted { key: selecting.matching.key_column.clone(), columns: Some(Vec::new()) };
    lists.read(&wanted, task, &mut |row| matcher.add_row(&row.key, (row.origin, &[])))?;
    let scanned = Scanned::new(scan, workplace.folder().into()).complete(dataset, task)?;
    let (mut partners, report) =
        matcher.pair((dataset, &scanned, 1), |origin| lists.place(origin))?;

    let (chooser, narrower) = (Arc::new(selecting.chooser(dataset)), Narrower::new(&view, dataset));
    let inputs = dataset
        .pieces()
        .map(|piece| piece.and_then(|piece| Ok((named_in(&piece, &mut partners)?, piece))));
    let (notes, shared) = (scanned.notes.clone(), chooser.clone());
    let job = move |surveyor: &Surveyor, (named, piece): (Vec<bool>, Piece)| {
        shared.narrowed((surveyor, &narrower), (&piece, &scanned), |position| {
            named[position as usize]
        })
    };
    view::fill((&mut view, task), (inputs, dataset.shard_count()), job)?;
    let matched_samples = chooser.matched(task, &notes, view.manifest().samples());
    view::commit(view, task, dataset, Report { matched_samples, ..report })
}

/// For each sample of the piece, whether a row names it.
fn named_in(piece: &Piece, partners: &mut Partners) -> Result<Vec<bool>> {
    let mut named = vec![false; piece.record.samples() as usize];
    while let Some((position, _)) = partners.next_in(piece)? {
        named[position as usize] = true;
    }
    Ok(named)
}
