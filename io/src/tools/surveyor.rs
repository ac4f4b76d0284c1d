//! Work on many shards at once, each on one thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wds_core::manifest::{Record, SideFile, offsets};
use wds_core::source::{Location, Surroundings};
use wds_core::survey::{Outline, Survey, Wanted};
use wds_core::{Bytes, Kind, Options, Result, Shard, ShardList};

use super::{Observer, Unit, total_size};
use crate::failure::{cannot, stopped};
use crate::pool::{CHUNK, Pool};
use crate::source::Source;
use crate::storage::{Storage, WHOLE};
use crate::unix::Interrupt;
use crate::workers::Workers;

/// What the threads of one piece of work share.
pub struct Surveyor {
    /// Where the shards are read from.
    pub storage: Arc<Storage>,
    pool: Arc<Pool>,
    interrupt: Interrupt,
    is_stopped: AtomicBool,
    has_used_standard_input: AtomicBool,
    /// Hears of progress and warnings.
    pub observer: Arc<dyn Observer>,
}

impl Surveyor {
    /// One for work on the calling thread.
    pub fn new(options: &Options, observer: Arc<dyn Observer>) -> Result<Self> {
        Ok(Self {
            storage: Arc::new(Storage::new(options)),
            pool: Pool::new(),
            interrupt: Interrupt::new().map_err(|error| cannot("make a pipe", &error))?,
            is_stopped: false.into(),
            has_used_standard_input: false.into(),
            observer,
        })
    }

    /// Runs a job for each shard with its number, and gives the results to `each` in the order of the list.
    pub fn run<T: Send + 'static>(
        (shards, options): (&ShardList, &Options),
        observer: Arc<dyn Observer>,
        job: impl Fn(&Self, (u64, Shard)) -> Result<T> + Send + Sync + 'static,
        each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        observer.begin("reading", total_size(shards), Unit::Bytes);
        let jobs = (0..).zip(shards.iter()).map(Ok);
        Self::new(options, observer)?.run_jobs(options, jobs, job, each)
    }

    /// The same for any inputs, which are drawn only as threads become free.
    pub fn run_jobs<I: Send + 'static, T: Send + 'static>(
        self,
        options: &Options,
        inputs: impl Iterator<Item = Result<I>>,
        job: impl Fn(&Self, I) -> Result<T> + Send + Sync + 'static,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let shared = Arc::new((self, job));
        let jobs = inputs.map(|input| {
            let shared = shared.clone();
            move || (shared.1)(&shared.0, input?)
        });
        let mut workers = Workers::new(options);
        let outcome = workers.run(jobs, |result| each(result?));
        shared.0.is_stopped.store(true, Relaxed);
        shared.0.interrupt.raise();
        outcome
    }

    /// All `count` numbers of a view's side file.
    pub fn numbers(&self, file: &SideFile, count: u64) -> Result<Vec<u64>> {
        file.decode_all(count, &self.read_or_nothing(file.address())?)
    }

    /// Where the samples of a shard begin and the last ends, if it has offsets.
    pub fn offsets(&self, record: &Record) -> Result<Option<Vec<u64>>> {
        let read = |address| offsets::decode_all(record, &self.read_or_nothing(address)?);
        record.offsets().map(read).transpose()
    }

    /// The indexes of a view's samples in a shard, unless it has them all.
    pub fn selection(&self, record: &Record) -> Result<Option<Vec<u64>>> {
        record.selection().map(|it| self.numbers(&it.file, it.samples)).transpose()
    }

    /// A missing file then fails its check, whose error says what the file is for.
    fn read_or_nothing(&self, address: &str) -> Result<Vec<u8>> {
        match self.storage.read(address, u64::MAX) {
            Err(error) if error.kind() == Kind::NotFound => Ok(Vec::new()),
            read => read,
        }
    }

    /// The same survey, confined to the samples that belong to its shard's view.
    pub(super) fn chosen(&self, survey: Survey) -> Result<Survey> {
        let record = survey.shard().record();
        Ok(match record.map(|record| self.selection(record)).transpose()?.flatten() {
            Some(indexes) => survey.choosing(indexes),
            None => survey,
        })
    }

    pub(super) fn outline(&self, mut survey: Survey) -> Outline {
        // A survey that was looking for hard links asks for another pass, even after a failure.
        while survey.advance() != Wanted::Nothing {
            if let Err(error) = self.serve(&mut survey) {
                survey.fail(error);
            }
        }
        self.pass_on_warnings();
        survey.into_outline()
    }

    pub(super) fn pass_on_warnings(&self) {
        std::iter::from_fn(|| self.storage.meters.next_warning())
            .for_each(|warning| self.observer.warn(&warning));
    }

    pub(super) fn open(&self, survey: &mut Survey) -> Result<Source> {
        let location = survey.shard().location();
        if location == Location::StandardInput && self.has_used_standard_input.swap(true, Relaxed) {
            return Err(crate::failure::standard_input_used());
        }
        self.check_stopped()?;
        let source = self.storage.open(survey.shard().url(), WHOLE)?;
        if matches!(&source, Source::Stream(stream) if !stream.can_seek()) {
            survey.forbid_rewind();
        }
        Ok(source)
    }

    fn serve(&self, survey: &mut Survey) -> Result<()> {
        let (mut source, mut reported) = (self.open(survey)?, 0);
        if let Source::File(file, _) = &source {
            file.advise_reading(true);
        }
        loop {
            match survey.advance() {
                Wanted::Nothing => return Ok(()),
                Wanted::Rewind => source = self.storage.open(survey.shard().url(), WHOLE)?,
                Wanted::Bytes => match self.next_chunk(&mut source, survey.offset(), CHUNK)? {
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

    /// Only a file heeds `offset` and `most`.
    pub(super) fn next_chunk(
        &self,
        source: &mut Source,
        offset: u64,
        most: usize,
    ) -> Result<Option<Bytes>> {
        self.check_stopped()?;
        match source {
            Source::Stream(stream) => stream.next_chunk(&self.pool, &self.interrupt),
            Source::File(file, _) => {
                match self.pool.fill(CHUNK, |buffer| file.read_at(offset, &mut buffer[..most])) {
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
