//! One read of a regular file. Its chunks are fetched on any threads at once, and parsed in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use wds_core::{Bytes, Read, ReadId};

use crate::costs::{Costs, timed};
use crate::failure::cannot;
use crate::pool::{CHUNK, Pool};
use crate::unix;

/// A range up to this size is fetched in one piece, so that none of its samples is cut and copied.
const LARGEST_PIECE: u64 = 4 << 20;

/// It stays in a core's own cache, where it is parsed nearly twice as fast.
const WARM_PIECE: usize = 256 << 10;

pub(crate) struct FileJob {
    pub id: ReadId,
    /// Absent while a thread parses.
    pub read: Option<Read>,
    pub file: Arc<File>,
    /// As it was on opening. Only a short chunk is believed to be the file's end.
    size: u64,
    /// Where the next chunk to parse starts.
    offset: u64,
    /// Where the range ends.
    end: u64,
    chunk_size: u64,
    /// The chunks from `offset` on. `None` is one that a thread is fetching.
    window: VecDeque<Option<Chunk>>,
    has_ended: bool,
}

pub(crate) struct Chunk {
    bytes: io::Result<Bytes>,
    is_last: bool,
}

/// The next chunk of a read, for one thread to fetch and parse piece by piece.
pub(crate) struct Stretch {
    read: Read,
    file: Arc<File>,
    bytes: Range<u64>,
    ends_range: bool,
}

impl FileJob {
    pub fn new(read: Read, file: File, size: u64) -> Self {
        let (id, offset, length) = (read.id(), read.offset(), read.length());
        Self {
            id,
            read: Some(read),
            file: Arc::new(file),
            size,
            offset,
            end: length.map_or(u64::MAX, |length| offset + length),
            chunk_size: length
                .filter(|length| *length <= LARGEST_PIECE)
                .unwrap_or(CHUNK as u64)
                .max(1),
            window: VecDeque::new(),
            has_ended: false,
        }
    }

    /// A range that is one piece is fetched and parsed at once, which spares it two turns of the
    /// schedule. Otherwise the kernel is asked to read ahead. Returns whether it had to wait.
    pub fn begin(&mut self, pool: &Arc<Pool>) -> bool {
        let is_one_piece = self.offset + self.chunk_size >= self.end;
        unix::advise_reading(&self.file, !is_one_piece);
        if !is_one_piece {
            return false;
        }
        let (offset, size) = self.claim();
        let (bytes, has_waited) = fetch(pool, &self.file, offset, size);
        self.fetched(offset, bytes);
        if let Some((chunk, read)) = self.take_chunk().zip(self.read.as_mut()) {
            chunk.feed(read);
        }
        has_waited
    }

    /// Whether it is too short to keep many threads fetching.
    pub fn is_short(&self) -> bool {
        self.size.min(self.end).saturating_sub(self.offset) <= LARGEST_PIECE
    }

    pub fn chunks_held(&self) -> usize {
        self.window.len()
    }

    /// What its chunks take, with the one that is being parsed.
    pub fn memory(&self) -> u64 {
        (self.window.len() as u64 + 1) * self.chunk_size
    }

    pub fn can_fetch(&self, window: usize) -> bool {
        let next = self.next_offset();
        let is_in_file = self.window.is_empty() || (next <= self.size && next < self.end);
        !self.has_ended && is_in_file && self.window.len() < window
    }

    /// Reserves the next chunk for the calling thread, and returns its offset and size.
    pub fn claim(&mut self) -> (u64, usize) {
        let offset = self.next_offset();
        self.window.push_back(None);
        (offset, self.chunk_size.min(self.end.saturating_sub(offset)) as usize)
    }

    /// Only while no chunk is held.
    pub fn claim_stretch(&mut self) -> Option<Stretch> {
        let read = self.read.take()?;
        let bytes = self.offset..self.end.min(self.offset + self.chunk_size);
        self.offset += self.chunk_size;
        Some(Stretch { read, file: self.file.clone(), ends_range: bytes.end == self.end, bytes })
    }

    pub fn fetched(&mut self, offset: u64, bytes: io::Result<Bytes>) {
        let is_full = bytes.as_ref().is_ok_and(|bytes| bytes.len() as u64 == self.chunk_size);
        let is_last = !is_full || offset + self.chunk_size >= self.end;
        self.has_ended |= is_last;
        self.window[((offset - self.offset) / self.chunk_size) as usize] =
            Some(Chunk { bytes, is_last });
    }

    pub fn has_chunk(&self) -> bool {
        matches!(self.window.front(), Some(Some(_)))
    }

    pub fn take_chunk(&mut self) -> Option<Chunk> {
        let chunk = self.window.pop_front_if(|chunk| chunk.is_some())?;
        self.offset += self.chunk_size;
        chunk
    }

    fn next_offset(&self) -> u64 {
        self.offset + self.window.len() as u64 * self.chunk_size
    }
}

impl Stretch {
    /// Also returns whether it had to wait.
    pub fn run(mut self, pool: &Arc<Pool>, costs: &mut Costs) -> (Read, bool) {
        let mut has_waited = false;
        for offset in self.bytes.clone().step_by(WARM_PIECE) {
            let size = (self.bytes.end - offset).min(WARM_PIECE as u64) as usize;
            let (bytes, was_slow) =
                timed(&mut costs.fetching, || fetch(pool, &self.file, offset, size));
            has_waited |= was_slow;
            let is_last = !bytes.as_ref().is_ok_and(|bytes| bytes.len() == size);
            timed(&mut costs.parsing, || Chunk { bytes, is_last }.feed(&mut self.read));
            if is_last {
                break;
            }
        }
        if self.ends_range {
            self.read.finish();
        }
        (self.read, has_waited)
    }
}

impl Chunk {
    pub fn feed(self, read: &mut Read) {
        match self.bytes {
            Ok(bytes) => read.push(bytes),
            Err(error) => read.fail(cannot("read the file", &error)),
        }
        if self.is_last {
            read.finish();
        }
    }
}

/// Also returns whether it had to wait.
pub(crate) fn fetch(
    pool: &Arc<Pool>,
    file: &File,
    offset: u64,
    size: usize,
) -> (io::Result<Bytes>, bool) {
    unix::watching_waits(|| pool.fill(size, |buffer| unix::read_at(file, offset, buffer)))
}
