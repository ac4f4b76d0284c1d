//! The chunks of a long read of a regular file. They are fetched on any threads at once, and parsed in order.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use wds_core::budget::Lease;
use wds_core::{Bytes, Read, Result};

use super::costs::{Costs, timed};
use crate::failure::cannot;
use crate::file::AnyFile;
use crate::pool::{CHUNK, Pool};

/// A file up to this size is too short to keep many threads fetching.
const SHORT: u64 = 4 << 20;

/// It stays in a core's own cache, where it is parsed nearly twice as fast.
const WARM_PIECE: usize = 256 << 10;

pub(crate) struct FileJob {
    pub file: Arc<AnyFile>,
    /// As it was on opening. Only a short chunk is believed to be the file's end.
    size: u64,
    /// Where the next chunk to parse starts.
    offset: u64,
    /// Where the range ends.
    end: u64,
    /// The chunks from `offset` on. `None` is one that a thread is fetching.
    window: VecDeque<(Option<Chunk>, Lease)>,
    has_ended: bool,
}

/// The next bytes of a source, or why there are none.
pub(crate) struct Chunk {
    pub bytes: Result<Bytes>,
    pub is_last: bool,
}

/// The next chunk of a read, for one thread to fetch and parse piece by piece.
pub(crate) struct Stretch {
    file: Arc<AnyFile>,
    bytes: Range<u64>,
    ends_range: bool,
}

impl FileJob {
    pub fn new(read: &Read, file: AnyFile, size: u64) -> Self {
        file.advise_reading(true);
        Self {
            file: Arc::new(file),
            size,
            offset: read.offset(),
            end: read.length().map_or(u64::MAX, |length| read.offset() + length),
            window: VecDeque::new(),
            has_ended: false,
        }
    }

    pub fn is_short(&self) -> bool {
        self.size.min(self.end).saturating_sub(self.offset) <= SHORT
    }

    pub fn chunks_held(&self) -> usize {
        self.window.len()
    }

    pub fn can_fetch(&self, window: usize) -> bool {
        let next = self.next_offset();
        let is_in_file = self.window.is_empty() || (next <= self.size && next < self.end);
        !self.has_ended && is_in_file && self.window.len() < window
    }

    /// Reserves the next chunk for the calling thread, and returns its offset and size.
    pub fn claim(&mut self, lease: Lease) -> (u64, usize) {
        let offset = self.next_offset();
        self.window.push_back((None, lease));
        (offset, self.end.saturating_sub(offset).min(CHUNK as u64) as usize)
    }

    /// Only while no chunk is held.
    pub fn claim_stretch(&mut self) -> Stretch {
        let bytes = self.offset..self.end.min(self.offset + CHUNK as u64);
        self.offset += CHUNK as u64;
        Stretch { file: self.file.clone(), ends_range: bytes.end == self.end, bytes }
    }

    pub fn fetched(&mut self, offset: u64, bytes: io::Result<Bytes>) {
        let is_full = bytes.as_ref().is_ok_and(|bytes| bytes.len() == CHUNK);
        let is_last = !is_full || offset + CHUNK as u64 >= self.end;
        self.has_ended |= is_last;
        self.window[(offset - self.offset) as usize / CHUNK].0 =
            Some(Chunk::of_file(bytes, is_last));
    }

    pub fn has_chunk(&self) -> bool {
        matches!(self.window.front(), Some((Some(_), _)))
    }

    pub fn take_chunk(&mut self) -> Option<(Chunk, Lease)> {
        let (chunk, lease) = self.window.pop_front_if(|(chunk, _)| chunk.is_some())?;
        self.offset += CHUNK as u64;
        Some((chunk?, lease))
    }

    fn next_offset(&self) -> u64 {
        self.offset + (self.window.len() * CHUNK) as u64
    }
}

impl Stretch {
    pub fn run(self, read: &mut Read, pool: &Arc<Pool>, costs: &mut Costs) {
        feed_in_warm_pieces(read, (&self.file, self.bytes), pool, costs);
        if self.ends_range {
            read.finish();
        }
    }
}

/// It finishes the read if the file ends before the range does.
pub(crate) fn feed_in_warm_pieces(
    read: &mut Read,
    (file, range): (&AnyFile, Range<u64>),
    pool: &Arc<Pool>,
    costs: &mut Costs,
) {
    for offset in range.clone().step_by(WARM_PIECE) {
        let size = (range.end - offset).min(WARM_PIECE as u64) as usize;
        let bytes = timed(&mut costs.fetching, || fetch(pool, file, offset, size));
        let is_last = !bytes.as_ref().is_ok_and(|bytes| bytes.len() == size);
        timed(&mut costs.parsing, || Chunk::of_file(bytes, is_last).feed(read));
        if is_last {
            break;
        }
    }
}

impl Chunk {
    fn of_file(bytes: io::Result<Bytes>, is_last: bool) -> Self {
        Self { bytes: bytes.map_err(|error| cannot("read the file", &error)), is_last }
    }

    pub fn last(bytes: io::Result<Bytes>) -> Self {
        Self::of_file(bytes, true)
    }

    /// What a stream has given. `None` is its end.
    pub fn of_stream(bytes: Result<Option<Bytes>>) -> Self {
        Self { is_last: matches!(bytes, Ok(None)), bytes: bytes.map(Option::unwrap_or_default) }
    }

    pub fn feed(self, read: &mut Read) {
        match self.bytes {
            Ok(bytes) => read.push(bytes),
            Err(error) => read.fail(error),
        }
        if self.is_last {
            read.finish();
        }
    }
}

pub(crate) fn fetch(
    pool: &Arc<Pool>,
    file: &AnyFile,
    offset: u64,
    size: usize,
) -> io::Result<Bytes> {
    pool.fill(size, |buffer| file.read_at(offset, buffer))
}
