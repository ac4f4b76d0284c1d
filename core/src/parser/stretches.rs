//! Checks the compressed bytes between seek points before any is decompressed. A read from a point ends before
//! the format's own checksum, and damaged bytes can decompress without a fault.

use std::collections::VecDeque;

use bytes::Bytes;

use super::input::Input;
use crate::compact::Crc32;
use crate::compress::SeekPoint;
use crate::error::REPLACE_SHARD;
use crate::{Error, Kind};

pub(super) struct Stretches {
    /// The bytes that each still lacks, and its checksum.
    awaited: VecDeque<(u64, u32)>,
    held: Vec<Bytes>,
    checksum: Crc32,
}

impl Stretches {
    pub fn new(points: &[SeekPoint]) -> Self {
        let awaited =
            points.iter().map(|it| (it.stored.end - it.stored.start, it.checksum)).collect();
        Self { awaited, held: Vec::new(), checksum: Crc32::default() }
    }

    pub fn push(&mut self, mut chunk: Bytes, input: &mut Input) {
        while let Some((lacking, expected)) = self.awaited.front_mut().filter(|_| !chunk.is_empty())
        {
            let piece = chunk.split_to((*lacking).min(chunk.len() as u64) as usize);
            *lacking -= piece.len() as u64;
            self.checksum.update(&piece);
            self.held.push(piece);
            if *lacking > 0 {
                continue;
            }
            if std::mem::take(&mut self.checksum).finalize() != *expected {
                let problem = "the compressed bytes here are not those that were indexed";
                input.end(Err(Error::new(Kind::BadCompression, problem, REPLACE_SHARD)));
            }
            self.held.drain(..).for_each(|piece| input.push(piece));
            self.awaited.pop_front();
        }
    }
}
