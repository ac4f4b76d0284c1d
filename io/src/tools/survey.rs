//! Surveys of many shards at once, each on one thread.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wds_core::source::{Location, Surroundings};
use wds_core::survey::{Checker, Finding, Outline, Survey, Wanted};
use wds_core::{Bytes, Options, Result, Shard, ShardList};

use super::{Observer, Unit, local_path, total_size};
use crate::failure::{cannot, stopped};
use crate::pool::{CHUNK, Pool};
use crate::source::Source;
use crate::storage::{Storage, WHOLE};
use crate::unix::{self, Interrupt};
use crate::workers::Workers;

/// What the threads of one piece of work share.
pub(super) struct Surveyor {
    pub storage: Storage,
    pool: Arc<Pool>,
    interrupt: Interrupt,
    is_stopped: AtomicBool,
    has_used_standard_input: AtomicBool,
    pub observer: Arc<dyn Observer>,
}

impl Surveyor {
    /// Runs a job for each shard, and gives the results to `each` in the order of the list.
    pub fn run<T: Send + 'static>(
        (shards, options): (&ShardList, &Options),
        observer: Arc<dyn Observer>,
        job: impl Fn(&Self, Shard) -> Result<T> + Send + Sync + 'static,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        observer.begin("reading", total_size(shards), Unit::Bytes);
        let surveyor = Self {
            storage: Storage::new(options),
            pool: Pool::new(),
            interrupt: Interrupt::new().map_err(|error| cannot("make a pipe", &error))?,
            is_stopped: false.into(),
            has_used_standard_input: false.into(),
            observer,
        };
        let shared = Arc::new((surveyor, job));
        let jobs = shards.iter().map(|shard| {
            let shared = shared.clone();
            move || (shared.1)(&shared.0, shard)
        });
        let mut workers = Workers::new(options);
        let outcome = workers.run(jobs, |result| each(result?));
        shared.0.is_stopped.store(true, Relaxed);
        shared.0.interrupt.raise();
        outcome
    }

    pub fn outline(&self, mut survey: Survey) -> Outline {
        // A survey that was looking for hard links asks for another pass, even after a failure.
        while survey.advance() != Wanted::Nothing {
            if let Err(error) = self.serve(&mut survey) {
                survey.fail(error);
            }
        }
        std::iter::from_fn(|| self.storage.meters.next_warning())
            .for_each(|warning| self.observer.warn(&warning));
        survey.into_outline()
    }

    fn serve(&self, survey: &mut Survey) -> Result<()> {
        let location = survey.shard().location();
        if location == Location::StandardInput && self.has_used_standard_input.swap(true, Relaxed) {
            return Err(crate::failure::standard_input_used());
        }
        self.check_stopped()?;
        let mut source = self.storage.open(survey.shard().url(), WHOLE)?;
        match &source {
            Source::File(file, _) => unix::advise_reading(file, true),
            Source::Stream(stream) if stream.can_seek() => {}
            Source::Stream(_) => survey.forbid_rewind(),
        }
        let mut reported = 0;
        loop {
            match survey.advance() {
                Wanted::Nothing => return Ok(()),
                Wanted::Rewind => source = self.storage.open(survey.shard().url(), WHOLE)?,
                Wanted::Bytes => match self.next_chunk(&mut source, survey.offset())? {
                    None => survey.finish(),
                    Some(chunk) => {
                        survey.push(chunk);
                        self.observer.advance(survey.offset().saturating_sub(reported));
                        reported = reported.max(survey.offset());
                    }
                },
            }
        }
    }

    fn next_chunk(&self, source: &mut Source, offset: u64) -> Result<Option<Bytes>> {
        self.check_stopped()?;
        match source {
            Source::Stream(stream) => stream.next_chunk(&self.pool, &self.interrupt),
            Source::File(file, _) => {
                match self.pool.fill(CHUNK, |buffer| unix::read_at(file, offset, buffer)) {
                    Ok(chunk) => Ok(Some(chunk).filter(|chunk| !chunk.is_empty())),
                    Err(error) => Err(cannot("read the shard", &error)),
                }
            }
        }
    }

    fn check_stopped(&self) -> Result<()> {
        if self.is_stopped.load(Relaxed) { Err(stopped()) } else { Ok(()) }
    }
}

/// Outlines each shard. One that is damaged, or is not what its manifest says, is an error.
pub fn outline(
    shards: &ShardList,
    options: &Options,
    observer: Arc<dyn Observer>,
    mut each: impl FnMut(&Outline) -> Result<()>,
) -> Result<()> {
    let (rules, told) = (options.clone(), observer.clone());
    let job = move |surveyor: &Surveyor, shard| Ok(surveyor.outline(Survey::new(shard, &rules)?));
    Surveyor::run((shards, options), observer, job, |outline| {
        outline.warnings().iter().for_each(|warning| told.warn(warning));
        let (found, shard) = (&outline.indexed()?.record, outline.shard());
        if let Some(Err(error)) = shard.record().map(|record| record.check_against(found)) {
            super::skip_or_fail(
                error.in_shard(shard.url()),
                options,
                &*told,
                &mut Default::default(),
            )?;
        }
        each(&outline)
    })
}

/// Fails if a local shard is missing, or is not of the size that its manifest gives.
pub fn check_size(shard: &Shard) -> Result<()> {
    let Some((record, path)) = shard.record().zip(local_path(shard)) else { return Ok(()) };
    let metadata = fs::metadata(path).map_err(|error| cannot("open the shard", &error));
    metadata
        .and_then(|metadata| record.check_size(metadata.len()))
        .map_err(|error| error.in_shard(shard.url()))
}

/// Checks every shard to its end, and returns the number of whole samples. `most_alike` findings of
/// each kind are spelled out for each shard.
pub fn check(
    shards: &ShardList,
    options: &Options,
    most_alike: u64,
    observer: Arc<dyn Observer>,
    mut each: impl FnMut(Finding),
) -> Result<u64> {
    let mut checker = Checker::new(shards.clone(), options, most_alike)?;
    let surveys = checker.surveys();
    let job = move |surveyor: &Surveyor, shard: Shard| {
        let offsets = shard
            .record()
            .and_then(|record| surveyor.storage.read(record.offsets()?, u64::MAX).ok());
        Ok((surveyor.outline(surveys(shard)?), offsets.unwrap_or_default()))
    };
    let mut number = 0;
    Surveyor::run((shards, options), observer, job, |(outline, offsets)| {
        checker.add(number, &outline, &offsets).into_iter().for_each(&mut each);
        number += 1;
        Ok(())
    })?;
    checker.finish().into_iter().for_each(each);
    Ok(checker.samples())
}
