//! Finds out where some samples of a shard lie, before any of their bytes are asked for.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::kept::KeptNumbers;
use crate::compress::SeekPoint;
use crate::group::Span;
use crate::loader::notes::Notes;
use crate::loader::read::Lookup;
use crate::manifest::offsets::{self, Offsets};
use crate::manifest::{Checksummer, Record, SideFile};
use crate::{Error, Kind, Result, Shard};

/// Takes up to three small reads, one after another: a view's selection, the offsets, and then the shard's
/// head, or its seek points if it is compressed.
///
/// ```text
/// let mut step = locator.start(samples, kept);
/// while let Step::Look { .. } = step {
///     step = locator.answer(the bytes that came, kept, notes);
/// }
/// ```
pub(super) struct Locator {
    pub shard: Arc<Shard>,
    pub file_number: u64,
    /// A stream reads its shard from the start, and needs no offsets.
    pub is_stream: bool,
    /// As the view counts them until the selection has come, and then as the shard does.
    samples: Range<u64>,
    asked: Asked,
    /// The first wanted sample as the view counts it, and the indexes in the shard from there on.
    chosen: Option<(u64, Vec<u64>)>,
}

enum Asked {
    Nothing,
    Selection(Range<u64>),
    Offsets(Range<u64>),
    /// With the offsets from some sample on, which wait for the verdict.
    Head(u64, Offsets),
    /// With the offsets of just the wanted samples.
    Points(Offsets),
}

pub(super) enum Step {
    /// Read these bytes of a file of this size.
    Look(Arc<Shard>, Range<u64>, u64),
    /// Read the shard from its start.
    Stream(Span),
    /// The samples from this one on begin at these offsets. With an error, the shard is another one.
    Range(u64, Vec<u64>, Option<Error>),
    /// The same in a compressed shard.
    Compressed(u64, Vec<u64>, Vec<SeekPoint>),
    /// Never skipped: the samples are whole, and it is the index that needs mending.
    Failed(Error),
}

impl Locator {
    pub fn new(shard: Arc<Shard>, file_number: u64, is_stream: bool) -> Self {
        Self { shard, file_number, is_stream, samples: 0..0, asked: Asked::Nothing, chosen: None }
    }

    /// A sample's index in the shard, once the last step has come.
    #[inline]
    pub fn index_in_shard(&self, index: u64) -> u64 {
        let Some((first, chosen)) = &self.chosen else { return index };
        chosen.get((index - first) as usize).copied().unwrap_or(u64::MAX)
    }

    /// The index in the shard of the last sample that a stream gives.
    #[inline]
    pub fn last_index(&self) -> Option<u64> {
        match &self.chosen {
            Some((_, chosen)) => chosen.last().copied(),
            None => self.shard.record()?.stored_samples().checked_sub(1),
        }
    }

    pub fn has_selection(&self) -> bool {
        self.chosen.is_some()
    }

    /// Whether it is reading a whole file that others could then share.
    pub fn is_fetching_for_all(&self) -> bool {
        let Some(record) = self.shard.record() else { return false };
        match &self.asked {
            Asked::Selection(asked) => *asked == (0..record.samples()),
            Asked::Offsets(asked) => {
                *asked == (0..record.stored_samples()) && *asked != self.samples
            }
            Asked::Head(_, offsets) => self.has_all(offsets),
            Asked::Points(_) | Asked::Nothing => false,
        }
    }

    fn has_all(&self, offsets: &Offsets) -> bool {
        let count = self.shard.record().map_or(0, Record::stored_samples);
        offsets.plain.len() as u64 == count + 1 && self.samples != (0..count)
    }

    pub fn start(&mut self, samples: Range<u64>, kept: &KeptNumbers) -> Step {
        self.samples = samples;
        let shard = self.shard.clone();
        let Some(selection) = shard.record().and_then(Record::selection) else {
            return self.find_offsets(kept);
        };
        let count = selection.samples;
        if self.is_stream {
            // Later windows may want any of the rest.
            self.samples.end = count;
        }
        if let Some(indexes) = kept.selection(self.file_number) {
            return self.choose(0, indexes, kept);
        }
        let size = SideFile::size(count);
        let asked = if kept.has_room_for(size) { 0..count } else { self.samples.clone() };
        let bytes = SideFile::place_of(count, &asked);
        self.asked = Asked::Selection(asked);
        Step::Look(Arc::new(Shard::new(selection.file.address())), bytes, size)
    }

    /// Goes on from a lookup that is over.
    pub fn answer(&mut self, lookup: &Lookup, kept: &mut KeptNumbers, notes: &mut Notes) -> Step {
        let shard = self.shard.clone();
        let Some(record) = shard.record() else { return Step::Stream(Span::From(0)) };
        let step = match (mem::replace(&mut self.asked, Asked::Nothing), record.selection()) {
            (Asked::Selection(asked), Some(selection)) => {
                let (file, count) = (&selection.file, selection.samples);
                let fits = |indexes: &Vec<u64>| {
                    indexes.is_sorted_by(|one, next| one < next)
                        && indexes.last().is_none_or(|last| *last < record.stored_samples())
                };
                found(lookup, file.address()).and_then(|bytes| {
                    let indexes = file.decode(count, &asked, bytes).ok().filter(fits);
                    let indexes = indexes.ok_or_else(|| file.unfit())?;
                    let step = self.choose(asked.start, &indexes, kept);
                    if asked == (0..count) && kept.has_room_for(SideFile::size(count)) {
                        kept.keep_selection(self.file_number, indexes);
                    }
                    Ok(step)
                })
            }
            (Asked::Offsets(asked), _) => found(lookup, record.offsets().unwrap_or_default())
                .and_then(|bytes| offsets::decode(record, &asked, bytes))
                .map(|offsets| self.check_head(asked.start, offsets, kept, notes)),
            (Asked::Head(first, offsets), _) => {
                let fault = self.judge_head(record, lookup, notes).err();
                Ok(self.use_offsets(first, offsets, fault, kept))
            }
            (Asked::Points(offsets), _) => found(lookup, record.offsets().unwrap_or_default())
                .and_then(|bytes| offsets.points(record, bytes))
                .map(|points| Step::Compressed(self.samples.start, offsets.plain, points)),
            _ => Ok(Step::Stream(Span::From(0))),
        };
        step.unwrap_or_else(Step::Failed)
    }

    /// `indexes` are those of the view's samples from `first` on.
    fn choose(&mut self, first: u64, indexes: &[u64], kept: &KeptNumbers) -> Step {
        let Range { start, end } = self.samples;
        let chosen = indexes[(start - first) as usize..(end - first) as usize].to_vec();
        self.samples = chosen.first().zip(chosen.last()).map_or(0..0, |(a, b)| *a..b + 1);
        self.chosen = Some((start, chosen));
        self.find_offsets(kept)
    }

    fn find_offsets(&mut self, kept: &KeptNumbers) -> Step {
        let shard = self.shard.clone();
        let record = shard.record().filter(|_| !self.is_stream);
        let Some((record, file)) = record.and_then(|it| Some((it, it.offsets()?))) else {
            let chosen = self.chosen.as_ref().map(|(_, chosen)| Span::Chosen(chosen.clone()));
            return Step::Stream(chosen.unwrap_or(Span::From(self.samples.start)));
        };
        if let Some(offsets) = kept.offsets(self.file_number) {
            return self.range(0, offsets, None);
        }
        let takes_all = kept.has_room_for(offsets::numbers_end(record));
        let asked = if takes_all { 0..record.stored_samples() } else { self.samples.clone() };
        let bytes = offsets::place_of(record, &asked);
        self.asked = Asked::Offsets(asked);
        Step::Look(Arc::new(Shard::new(file)), bytes, offsets::file_size(record))
    }

    /// Asks for the shard's first bytes, unless they are known to be right. Nothing in a range from its
    /// middle would show that another shard of the same size has taken its place, unless seek points vouch for it.
    fn check_head(
        &mut self,
        first: u64,
        offsets: Offsets,
        kept: &mut KeptNumbers,
        notes: &Notes,
    ) -> Step {
        let is_checked = notes.checked_heads.get(self.file_number as usize) == Some(&true);
        let record = self
            .shard
            .record()
            .filter(|it| it.checksums().is_some() && it.compression().is_none() && !is_checked);
        let Some(size) = record.and_then(Record::size) else {
            return self.use_offsets(first, offsets, None, kept);
        };
        self.asked = Asked::Head(first, offsets);
        Step::Look(self.shard.clone(), 0..size.min(Checksummer::HEAD_SIZE), size)
    }

    fn judge_head(&self, record: &Record, lookup: &Lookup, notes: &mut Notes) -> Result<()> {
        lookup.outcome.clone().transpose()?;
        // A shard of another size is refused by its parser, which can say what the size is.
        if lookup.bytes.len() != lookup.length {
            return Ok(());
        }
        let mut head = Checksummer::default();
        head.push(&lookup.bytes);
        record.check_head(head.checksums())?;
        let (checked, number) = (&mut notes.checked_heads, self.file_number as usize);
        checked.resize(checked.len().max(number + 1), false);
        checked[number] = true;
        Ok(())
    }

    fn use_offsets(
        &mut self,
        first: u64,
        offsets: Offsets,
        fault: Option<Error>,
        kept: &mut KeptNumbers,
    ) -> Step {
        let size = self.shard.record().map_or(0, offsets::numbers_end);
        // Later reads that find kept offsets do not look at the head again.
        let is_worth_keeping = fault.is_none() && self.has_all(&offsets) && kept.has_room_for(size);
        let step = self.range(first, &offsets, fault);
        if is_worth_keeping {
            kept.keep_offsets(self.file_number, offsets);
        }
        step
    }

    /// `offsets` are those of the samples from `first` on.
    fn range(&mut self, first: u64, offsets: &Offsets, fault: Option<Error>) -> Step {
        let Range { start, end } = self.samples;
        let own = offsets.part(start - first..end - first);
        let Some((record, bytes)) = self.shard.record().zip(own.place_of_points()) else {
            return Step::Range(start, own.plain, fault);
        };
        let file = Arc::new(Shard::new(record.offsets().unwrap_or_default()));
        self.asked = Asked::Points(own);
        Step::Look(file, bytes, offsets::file_size(record))
    }
}

/// What a lookup has read. A missing file has no bytes, which its reader then refuses as unfit.
fn found<'a>(lookup: &'a Lookup, address: &str) -> Result<&'a [u8]> {
    match &lookup.outcome {
        Some(Err(error)) if error.kind() != Kind::NotFound => Err(error.clone().in_shard(address)),
        Some(Ok(())) => Ok(&lookup.bytes),
        _ => Ok(&[]),
    }
}
