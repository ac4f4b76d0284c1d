//! A read that the loader asks its host for.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::parser::Need;
use crate::{Error, Parser, Result, Shard};

/// Tells the reads of one loader apart. Lower ones are needed sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadId(pub(super) u64);

/// What a read needs from its host next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Push the next chunk, or say that the source has ended or failed.
    Bytes,
    /// Call [`Read::parse`]: what was pushed expands to more than one step's work.
    Parse,
    /// The memory budget is used up. Collect again after taking a batch.
    Wait,
    /// Close the source and drop the read.
    Close,
}

/// A stretch of a shard or of its offsets file that the host is to fetch, together with the parser for it.
///
/// It shares no state with its loader, so different reads can be fed on different threads. Each call
/// that feeds it also parses a bounded amount.
pub struct Read {
    pub(super) id: ReadId,
    pub(super) shard: Arc<Shard>,
    pub(super) bytes: Option<Range<u64>>,
    pub(super) task: Task,
    /// Shows the loader that the read is its own, and has not been dropped.
    pub(super) token: Arc<()>,
    pub(super) is_prepaid: bool,
}

/// Bytes of a file that will soon be read sample by sample. The host may have them loaded beforehand.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Hint {
    pub shard: Arc<Shard>,
    pub bytes: Range<u64>,
}

pub(super) enum Task {
    Parse(Box<Parser>),
    /// A part of an offsets file, or a shard's head.
    Look(Lookup),
    /// The loader has taken back what was here.
    Over,
}

pub(super) struct Lookup {
    pub bytes: Vec<u8>,
    pub length: usize,
    pub file_size: u64,
    pub outcome: Option<Result<()>>,
}

impl Read {
    /// The read's place among those of its loader.
    pub fn id(&self) -> ReadId {
        self.id
    }

    /// The file to read from.
    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    /// The first byte to fetch.
    pub fn offset(&self) -> u64 {
        self.bytes.as_ref().map_or(0, |bytes| bytes.start)
    }

    /// How many bytes to fetch. `None` means all that follow.
    pub fn length(&self) -> Option<u64> {
        self.bytes.as_ref().map(|bytes| bytes.end - bytes.start)
    }

    /// What a range takes at most, before or after it is decompressed.
    pub(super) fn size_in_memory(&self) -> Option<u64> {
        let plain = if let Task::Parse(parser) = &self.task { parser.range_length() } else { None };
        self.length().map(|length| length.max(plain.unwrap_or(0)))
    }

    /// Whether the loader has leased memory for all its bytes, so that the host need not.
    #[doc(hidden)]
    pub fn is_prepaid(&self) -> bool {
        self.is_prepaid
    }

    /// The size of the sample that is being parsed, as far as its headers have told.
    pub(super) fn open_sample_size(&mut self) -> u64 {
        self.parser().map_or(0, |parser| parser.open_sample_size())
    }

    /// Says that the source cannot be read twice, which makes a hard link an error.
    pub fn forbid_rewind(&mut self) {
        self.parser().into_iter().for_each(Parser::forbid_rewind);
    }

    /// Gives the size of the whole file, if the host knows it, before the first chunk. A shard that
    /// no longer matches its manifest is then refused at once.
    pub fn set_shard_size(&mut self, size: u64) {
        match &mut self.task {
            Task::Look(lookup) if lookup.file_size != size => lookup.outcome = Some(Ok(())),
            _ => self.feed(|parser| parser.set_shard_size(size)),
        }
    }

    /// Adds the next chunk. Samples may share its memory, which is counted as the chunk's length.
    pub fn push(&mut self, chunk: Bytes) {
        match &mut self.task {
            Task::Look(Lookup { bytes, length, outcome: None, .. }) => {
                bytes.extend_from_slice(&chunk[..chunk.len().min(*length - bytes.len())]);
            }
            _ => self.feed(|parser| parser.push(chunk)),
        }
    }

    /// Says that there are no more bytes.
    pub fn finish(&mut self) {
        match &mut self.task {
            Task::Look(lookup) => _ = lookup.outcome.get_or_insert(Ok(())),
            _ => self.feed(Parser::finish),
        }
    }

    /// Says that the source failed. The loader reports it when its turn comes.
    pub fn fail(&mut self, error: Error) {
        match &mut self.task {
            Task::Look(lookup) => _ = lookup.outcome.get_or_insert(Err(error)),
            _ => self.feed(|parser| parser.fail(error)),
        }
    }

    /// Goes on with what was pushed earlier.
    pub fn parse(&mut self) {
        self.feed(|_| {});
    }

    /// Parses all that was pushed, however far it expands.
    #[doc(hidden)]
    pub fn parse_all(&mut self) {
        while let Some(parser) = self.parser().filter(|parser| parser.need() == Need::Step) {
            parser.step();
        }
    }

    fn feed(&mut self, give: impl FnOnce(&mut Parser)) {
        if let Some(parser) = self.parser() {
            give(parser);
            if parser.need() == Need::Step {
                parser.step();
            }
        }
    }

    pub(super) fn parser(&mut self) -> Option<&mut Parser> {
        match &mut self.task {
            Task::Parse(parser) => Some(parser),
            _ => None,
        }
    }
}
