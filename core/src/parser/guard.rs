//! Compares a shard's bytes with what its manifest says, as they arrive.

use std::ops::Range;

use bytes::Bytes;

use super::input::Input;
use crate::Result;
use crate::manifest::{Checksummer, Record, changed};

pub(super) struct Guard {
    /// Without a record, the bytes are only measured.
    record: Option<Record>,
    pub file: Checksummer,
    /// Nothing is parsed until the head is known to be right, so that chunking makes no difference.
    held: Option<Vec<Bytes>>,
    /// The bytes of a range that are still to come.
    left: Option<u64>,
}

impl Guard {
    pub fn new(record: Option<Record>) -> Box<Self> {
        Box::new(Self { record, file: Checksummer::default(), held: Some(Vec::new()), left: None })
    }

    /// Of a range, only the shard's head can be checked, if it lies in it.
    pub fn confine_to(&mut self, bytes: &Range<u64>) {
        self.left = Some(bytes.end - bytes.start);
        self.held.take_if(|_| bytes.start > 0 || bytes.end < Checksummer::HEAD_SIZE);
    }

    pub fn restart(&mut self) {
        *self = *Self::new(self.record.take());
    }

    pub fn check_size(&self, size: u64) -> Result<()> {
        self.check(|record| record.check_size(size))
    }

    pub fn push(&mut self, mut chunk: Bytes, input: &mut Input) {
        let mut summed = chunk.len();
        if let Some(left) = &mut self.left {
            chunk.truncate((*left).try_into().unwrap_or(usize::MAX));
            *left -= chunk.len() as u64;
            summed = if self.held.is_some() {
                chunk.len().min(Checksummer::HEAD_SIZE as usize)
            } else {
                0
            };
        }
        self.file.push(&chunk[..summed]);
        let Some(held) = &mut self.held else { return input.push(chunk) };
        held.push(chunk);
        if self.file.size() >= Checksummer::HEAD_SIZE {
            self.release(self.check(|record| record.check_head(self.file.checksums())), input);
        }
    }

    pub fn end(&mut self, outcome: Result<()>, input: &mut Input) {
        let outcome = outcome.and_then(|()| match self.left {
            Some(0) => Ok(()),
            Some(_) => Err(changed("it is shorter")),
            None => self
                .check_size(self.file.size())
                .and(self.check(|record| record.check_checksums(self.file.checksums()))),
        });
        // Bytes that no record can contradict are parsed up to the failure.
        self.release(self.check(|_| outcome.clone()), input);
        input.end(outcome);
    }

    fn check(&self, check: impl FnOnce(&Record) -> Result<()>) -> Result<()> {
        self.record.as_ref().map_or(Ok(()), check)
    }

    fn release(&mut self, verdict: Result<()>, input: &mut Input) {
        match (self.held.take(), verdict) {
            (Some(held), Ok(())) => held.into_iter().for_each(|chunk| input.push(chunk)),
            (Some(_), Err(error)) => input.end(Err(error)),
            (None, _) => {}
        }
    }
}
