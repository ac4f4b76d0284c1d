//! Steps through a shard's samples, and reads only the payloads that are asked for.

use wds_core::manifest::Record;
use wds_core::survey::{Entry, Payload, Survey, Wanted};
use wds_core::{Error, Kind, Options, Result, Shard};

use super::local_path;
use super::surveyor::Surveyor;
use crate::failure::cannot;
use crate::pool::CHUNK;
use crate::source::Source;

/// Reading so many bytes of a warm file takes about as long as one more call.
const SHORTEST_SKIP: u64 = 16 << 10;
/// Holds the headers and small members between two pictures.
const CHUNK_AFTER_SKIP: usize = 8 << 10;

/// Gives an [`Entry`] for each sample that a manifest or a view counts in one shard.
///
/// In a local plain shard it skips the payloads that it was not told to keep. At the end it fails if the
/// shard is not what its manifest says.
pub struct Cursor<'a> {
    surveyor: &'a Surveyor,
    /// Until the shard's end.
    survey: Option<Survey>,
    source: Option<Source>,
    record: Record,
    /// The indexes that are yet to be given, the next one last. Without them, all are.
    chosen: Option<Vec<u64>>,
    next_index: u64,
    /// An entry that came before its turn, after some that damage has swallowed.
    early: Option<Entry>,
    chunk_size: usize,
}

impl<'a> Cursor<'a> {
    /// Whether [`read`](Self::read) works for a shard, so that a payload need not be kept for its header.
    pub fn can_read_later(shard: &Shard) -> bool {
        let is_plain = |record: &Record| record.is_seekable() && record.compression().is_none();
        shard.record().is_some_and(is_plain) && local_path(shard).is_some()
    }

    /// `chosen` are the indexes of the samples to give, unless all are wanted. The entries hold the payloads
    /// of the `kept` fields.
    pub fn open(
        surveyor: &'a Surveyor,
        (shard, chosen): (Shard, Option<Vec<u64>>),
        kept: &[String],
        options: &Options,
    ) -> Result<Self> {
        let missing = || Error::usage("this shard has no manifest", "Make one with `wds index`");
        let record = shard.record().ok_or_else(missing)?.clone();
        let kept = kept.iter().map(|name| name.as_bytes().to_vec()).collect();
        let mut survey = Survey::new(shard, options)?.listing().keeping(kept);
        if let Some(chosen) = &chosen {
            survey = survey.choosing(chosen.clone());
        }
        let source = surveyor.open(&mut survey).map_err(|error| error.in_shard(record.url()))?;
        if let Source::File(_, size) = source {
            record.check_size(size).map_err(|error| error.in_shard(record.url()))?;
        }
        Ok(Self {
            surveyor,
            survey: Some(survey),
            source: Some(source),
            record,
            chosen: chosen.map(|chosen| chosen.into_iter().rev().collect()),
            next_index: 0,
            early: None,
            chunk_size: CHUNK_AFTER_SKIP,
        })
    }

    /// The next sample. There is none in its place if readers skip it.
    pub fn next_sample(&mut self) -> Result<Option<Entry>> {
        let index = match &mut self.chosen {
            Some(chosen) => chosen.pop().unwrap_or(u64::MAX),
            None => self.next_index,
        };
        self.next_index += 1;
        while self.early.as_ref().is_none_or(|entry| entry.index < index) {
            self.early = self.next_entry()?;
            if self.early.is_none() {
                break;
            }
        }
        Ok(self.early.take_if(|entry| entry.index == index).filter(|entry| entry.fields.is_some()))
    }

    /// Reads on to the shard's end, where a change shows.
    pub fn finish(mut self) -> Result<()> {
        while self.next_entry()?.is_some() {}
        Ok(())
    }

    /// Up to `length` bytes from the start of a payload that was not kept.
    pub fn read(&self, payload: Payload, length: u64) -> Result<Vec<u8>> {
        let (Some(Source::File(file, size)), Some(offset)) = (&self.source, payload.offset) else {
            let problem = "this member cannot be read by itself";
            return Err(Error::new(
                Kind::Unsupported,
                problem,
                "Write the shard again with `wds repack`",
            ));
        };
        let bytes = offset..offset + length.min(payload.size);
        file.read_range(bytes, *size).map_err(|error| cannot("read the shard", &error))
    }

    fn next_entry(&mut self) -> Result<Option<Entry>> {
        while let Some(mut survey) = self.survey.take() {
            let entry = survey.next_entry();
            match entry.is_none().then(|| survey.advance()) {
                Some(Wanted::Nothing) if !survey.has_entry() => {
                    return self.judge(survey).map(|()| None);
                }
                Some(Wanted::Bytes) => self.feed(&mut survey)?,
                Some(Wanted::Rewind) => self.source = Some(self.surveyor.open(&mut survey)?),
                _ => {}
            }
            self.survey = Some(survey);
            if entry.is_some() {
                return Ok(entry);
            }
        }
        Ok(None)
    }

    fn feed(&mut self, survey: &mut Survey) -> Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        self.chunk_size = (2 * self.chunk_size).min(CHUNK);
        if let Source::File(_, size) = source
            && survey.skippable() >= SHORTEST_SKIP
        {
            survey.skip(size.saturating_sub(survey.offset()));
            self.chunk_size = CHUNK_AFTER_SKIP;
        }
        let chunk = self.surveyor.next_chunk(source, survey.offset(), self.chunk_size);
        match chunk.map_err(|error| error.in_shard(self.record.url()))? {
            Some(chunk) => survey.push(chunk),
            None => survey.finish(),
        }
        Ok(())
    }

    fn judge(&self, survey: Survey) -> Result<()> {
        let observer = &self.surveyor.observer;
        self.surveyor.pass_on_warnings();
        let outline = survey.into_outline();
        outline.warnings().iter().for_each(|warning| observer.warn(warning));
        // Never skipped: the view would count other samples than its manifest does.
        let verdict = self.record.check_against(&outline.indexed()?.record);
        verdict.map_err(|error| error.in_shard(self.record.url()))
    }
}
