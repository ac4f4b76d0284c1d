//! One read of a regular file. Its chunks are fetched on any threads at once, and parsed in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::Arc;

use wds_core::{Bytes, Read, ReadId};

use crate::failure::cannot;
use crate::pool::CHUNK;

pub(crate) struct FileJob {
    pub id: ReadId,
    /// Absent while a thread parses.
    pub read: Option<Read>,
    pub file: Arc<File>,
    /// As it was on opening. Only a short chunk is believed to be the end.
    size: u64,
    /// Where the next chunk to parse starts.
    offset: u64,
    /// The chunks from `offset` on. `None` is one that a thread is fetching.
    window: VecDeque<Option<io::Result<Bytes>>>,
    has_ended: bool,
}

impl FileJob {
    pub fn new(read: Read, file: File, size: u64) -> Self {
        let (id, offset) = (read.id(), read.offset());
        Self {
            id,
            read: Some(read),
            file: Arc::new(file),
            size,
            offset,
            window: VecDeque::new(),
            has_ended: false,
        }
    }

    pub fn chunks_held(&self) -> usize {
        self.window.len()
    }

    pub fn can_fetch(&self, window: usize) -> bool {
        let is_in_file = self.window.is_empty() || self.next_offset() <= self.size;
        !self.has_ended && is_in_file && self.window.len() < window
    }

    /// Reserves the next chunk for the calling thread, and returns its offset.
    pub fn claim(&mut self) -> u64 {
        let offset = self.next_offset();
        self.window.push_back(None);
        offset
    }

    pub fn fetched(&mut self, offset: u64, chunk: io::Result<Bytes>) {
        self.has_ended |= !chunk.as_ref().is_ok_and(|chunk| chunk.len() == CHUNK);
        self.window[((offset - self.offset) / CHUNK as u64) as usize] = Some(chunk);
    }

    pub fn has_chunk(&self) -> bool {
        matches!(self.window.front(), Some(Some(_)))
    }

    pub fn take_chunk(&mut self) -> Option<io::Result<Bytes>> {
        let chunk = self.window.pop_front_if(|chunk| chunk.is_some())?;
        self.offset += CHUNK as u64;
        chunk
    }

    fn next_offset(&self) -> u64 {
        self.offset + (self.window.len() * CHUNK) as u64
    }
}

/// Parses a chunk of a file.
pub(crate) fn feed(read: &mut Read, chunk: io::Result<Bytes>) {
    match chunk {
        Ok(chunk) => {
            let is_last = chunk.len() < CHUNK;
            read.push(chunk);
            if is_last {
                read.finish();
            }
        }
        Err(error) => read.fail(cannot("read the shard", &error)),
    }
}
