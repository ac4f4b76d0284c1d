//! Compares a shard's bytes with what its manifest says, as they arrive.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::input::Input;
use super::stretches::Stretches;
use crate::compress::SeekPoint;
use crate::manifest::{Checksummer, Record, changed};
use crate::{Result, Shard};

pub(super) struct Guard {
    /// Without a shard that has a record, the bytes are only measured.
    shard: Option<Arc<Shard>>,
    pub file: Checksummer,
    /// Nothing is parsed until the head is known to be right, so that chunking makes no difference.
    held: Option<Vec<Bytes>>,
    /// Summing all bytes takes about as long as reading them.
    sums_all: bool,
    received: u64,
    /// The length of the range, if the shard is not read whole.
    length: Option<u64>,
    stretches: Option<Stretches>,
}

impl Guard {
    pub fn new(shard: Option<Arc<Shard>>, sums_all: bool) -> Box<Self> {
        Box::new(Self {
            shard,
            file: Checksummer::default(),
            held: Some(Vec::new()),
            sums_all,
            received: 0,
            length: None,
            stretches: None,
        })
    }

    /// Of a range, only the shard's head can be checked, if it lies in it.
    pub fn confine_to(&mut self, bytes: &Range<u64>) {
        (self.length, self.sums_all) = (Some(bytes.end - bytes.start), false);
        self.held.take_if(|_| bytes.start > 0 || bytes.end < Checksummer::HEAD_SIZE);
    }

    /// Of a range between seek points, every byte can be.
    pub fn confine_to_points(&mut self, bytes: &Range<u64>, points: &[SeekPoint]) {
        self.confine_to(bytes);
        (self.held, self.stretches) = (None, Some(Stretches::new(points)));
    }

    pub fn restart(&mut self) {
        *self = *Self::new(self.shard.take(), self.sums_all);
    }

    pub fn check_size(&self, size: u64) -> Result<()> {
        self.check(|record| record.check_size(size))
    }

    pub fn push(&mut self, mut chunk: Bytes, input: &mut Input) {
        let left = self.length.map_or(u64::MAX, |length| length - self.received);
        chunk.truncate(left.try_into().unwrap_or(usize::MAX));
        self.received += chunk.len() as u64;
        if let Some(stretches) = &mut self.stretches {
            return stretches.push(chunk, input);
        } else if self.sums_all {
            self.file.push(&chunk);
        } else if self.held.is_some() {
            self.file.push(&chunk[..chunk.len().min(Checksummer::HEAD_SIZE as usize)]);
        }
        let Some(held) = &mut self.held else { return input.push(chunk) };
        held.push(chunk);
        if self.file.size() >= Checksummer::HEAD_SIZE {
            self.release(self.check(|record| record.check_head(self.file.checksums())), input);
        }
    }

    pub fn skip(&mut self, count: u64) {
        self.received += count;
        self.file.skip(count);
    }

    pub fn end(&mut self, outcome: Result<()>, input: &mut Input) {
        let outcome = outcome.and_then(|()| match self.length {
            Some(length) if length == self.received => Ok(()),
            Some(_) => Err(changed("it is shorter")),
            None => self.check_size(self.received).and(self.check(|record| {
                let found = self.file.checksums();
                if self.sums_all { record.check_checksums(found) } else { record.check_head(found) }
            })),
        });
        // Bytes that no record can contradict are parsed up to the failure.
        self.release(self.check(|_| outcome.clone()), input);
        input.end(outcome);
    }

    fn check(&self, check: impl FnOnce(&Record) -> Result<()>) -> Result<()> {
        self.shard.as_deref().and_then(Shard::record).map_or(Ok(()), check)
    }

    fn release(&mut self, verdict: Result<()>, input: &mut Input) {
        match (self.held.take(), verdict) {
            (Some(held), Ok(())) => held.into_iter().for_each(|chunk| input.push(chunk)),
            (Some(_), Err(error)) => input.end(Err(error)),
            (None, _) => {}
        }
    }
}
