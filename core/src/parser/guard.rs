//! Compares a shard's bytes with what its manifest says, as they arrive.

use bytes::Bytes;

use super::input::Input;
use crate::Result;
use crate::manifest::{Checksummer, Record};

pub(super) struct Guard {
    /// Without a record, the bytes are only measured.
    record: Option<Record>,
    pub file: Checksummer,
    /// Nothing is parsed until the head is known to be right, so that chunking makes no difference.
    held: Option<Vec<Bytes>>,
}

impl Guard {
    pub fn new(record: Option<Record>) -> Box<Self> {
        Box::new(Self { record, file: Checksummer::default(), held: Some(Vec::new()) })
    }

    pub fn restart(&mut self) {
        *self = *Self::new(self.record.take());
    }

    pub fn check_size(&self, size: u64) -> Result<()> {
        self.record.as_ref().map_or(Ok(()), |record| record.check_size(size))
    }

    pub fn push(&mut self, chunk: Bytes, input: &mut Input) {
        self.file.push(&chunk);
        let Some(held) = &mut self.held else { return input.push(chunk) };
        held.push(chunk);
        if self.file.size() >= Checksummer::HEAD_SIZE {
            let head = self.file.checksums();
            self.release(
                self.record.as_ref().map_or(Ok(()), |record| record.check_head(head)),
                input,
            );
        }
    }

    pub fn end(&mut self, outcome: Result<()>, input: &mut Input) {
        let verdict = self.check_size(self.file.size()).and_then(|()| {
            self.record
                .as_ref()
                .map_or(Ok(()), |record| record.check_checksums(self.file.checksums()))
        });
        let outcome = outcome.and(verdict);
        // Bytes that no record can contradict are parsed up to the failure.
        self.release(if self.record.is_some() { outcome.clone() } else { Ok(()) }, input);
        input.end(outcome);
    }

    fn release(&mut self, verdict: Result<()>, input: &mut Input) {
        match (self.held.take(), verdict) {
            (Some(held), Ok(())) => held.into_iter().for_each(|chunk| input.push(chunk)),
            (Some(_), Err(error)) => input.end(Err(error)),
            (None, _) => {}
        }
    }
}
