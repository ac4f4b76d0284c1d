//! A shard's bytes as they arrive, turned into pieces of plain tar.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Buf, Bytes};

use crate::compress::{Buffers, Decompressor, Format, SeekPoint};
use crate::group::Chunk;
use crate::tar::{BLOCK, Header};
use crate::{Error, Options};

/// The most plain bytes that are parsed in one piece, so that a huge chunk is worked off in steps.
const LARGEST_PIECE: usize = 4 << 20;
/// Decompressed bytes are parsed while they are still in the processor's cache.
const SCRATCH_SIZE: usize = 256 << 10;

enum Coding {
    Unknown,
    /// The decompressor is made when the first bytes are there, on the thread that parses them.
    AtPoint(Format),
    Plain,
    Compressed {
        decompressor: Decompressor,
        scratch: Vec<u8>,
        unread: Range<usize>,
        is_drained: bool,
    },
}

/// What comes next.
pub(super) enum Piece<'a> {
    Bytes(Chunk<'a>),
    /// More input is needed.
    Starved,
    /// The input ended cleanly, perhaps with a warning.
    End(Option<Error>),
    Failed(Error),
}

pub(super) struct Input {
    coding: Coding,
    queue: VecDeque<Bytes>,
    /// The plain piece that is being parsed.
    piece: Bytes,
    /// How the source ended, once it has.
    end: Option<Result<(), Error>>,
    /// Of the output that is yet to come, only this part is parsed.
    wanted: Range<u64>,
    /// It is to find seek points so far apart, if the shard is compressed.
    #[cfg(feature = "native")]
    pub spacing: Option<u64>,
}

impl Input {
    pub fn new() -> Self {
        Self {
            coding: Coding::Unknown,
            queue: VecDeque::new(),
            piece: Bytes::new(),
            end: None,
            wanted: 0..u64::MAX,
            #[cfg(feature = "native")]
            spacing: None,
        }
    }

    /// For the bytes from a seek point on, of whose output only `plain` is wanted.
    pub fn at_point(format: Format, point: &SeekPoint, plain: &Range<u64>) -> Self {
        let before = plain.start - point.plain + u64::from(point.lead);
        let wanted = before..before + (plain.end - plain.start);
        let queue = [Bytes::copy_from_slice(&point.preamble)].into();
        Self { coding: Coding::AtPoint(format), queue, wanted, ..Self::new() }
    }

    /// For bytes from the middle of a shard, which could pass for anything.
    pub fn plain() -> Self {
        Self { coding: Coding::Plain, ..Self::new() }
    }

    pub fn push(&mut self, chunk: Bytes) {
        if self.end.is_none() && !chunk.is_empty() {
            self.queue.push_back(chunk);
        }
    }

    pub fn end(&mut self, outcome: Result<(), Error>) {
        self.end.get_or_insert(outcome);
    }

    /// Whether `next` would give anything but [`Piece::Starved`].
    pub fn is_ready(&self) -> bool {
        self.end.is_some()
            || match &self.coding {
                Coding::Unknown => self.queued() >= BLOCK,
                Coding::AtPoint(_) => self.queue.len() > 1,
                Coding::Plain => !self.piece.is_empty() || !self.queue.is_empty(),
                Coding::Compressed { unread, is_drained, .. } => {
                    !unread.is_empty() || !is_drained || !self.queue.is_empty()
                }
            }
    }

    /// Returns the same bytes until they are consumed.
    pub fn next(&mut self, options: &Options) -> Piece<'_> {
        match self.coding {
            Coding::Unknown if self.is_ready() => self.detect(options),
            Coding::AtPoint(format) => self.begin(Some(Decompressor::at_point(format, options))),
            _ => {}
        }
        self.fill();
        let decompressor = match &self.coding {
            Coding::Plain if !self.piece.is_empty() => {
                return Piece::Bytes(Chunk { bytes: &self.piece, shared: Some(&self.piece) });
            }
            Coding::Compressed { scratch, unread, .. } if !unread.is_empty() => {
                return Piece::Bytes(Chunk { bytes: &scratch[unread.clone()], shared: None });
            }
            Coding::Compressed { .. } if self.wanted.is_empty() => return Piece::End(None),
            Coding::Compressed { decompressor, .. } => Some(decompressor),
            _ => None,
        };
        match &self.end {
            None => Piece::Starved,
            Some(Err(error)) => Piece::Failed(error.clone()),
            Some(Ok(())) => decompressor
                .map_or(Ok(None), Decompressor::finish)
                .map_or_else(Piece::Failed, Piece::End),
        }
    }

    pub fn consume(&mut self, count: usize) {
        match &mut self.coding {
            Coding::Compressed { unread, .. } => unread.start += count,
            // Assigning lets go of the buffer, where advancing to its end would not.
            _ if count == self.piece.len() => self.piece = Bytes::new(),
            _ => self.piece.advance(count),
        }
    }

    fn detect(&mut self, options: &Options) {
        let start: Vec<u8> = self.queue.iter().flatten().take(BLOCK).copied().collect();
        // A plain tar may well begin with a name such as BZh.txt.
        let format = Format::detect(&start).filter(|_| Header::checked(&start).is_none());
        #[cfg(feature = "native")]
        if let Some(spacing) = self.spacing {
            return self
                .begin(format.map(|format| Decompressor::marking(format, spacing, options)));
        }
        self.begin(format.map(|format| Decompressor::new(format, options)));
    }

    fn begin(&mut self, decompressor: Option<Result<Decompressor, Error>>) {
        self.coding = match decompressor {
            None => Coding::Plain,
            Some(Ok(decompressor)) => Coding::Compressed {
                decompressor,
                scratch: vec![0; SCRATCH_SIZE],
                unread: 0..0,
                is_drained: true,
            },
            Some(Err(error)) => {
                self.queue.clear();
                self.end = Some(Err(error));
                Coding::Plain
            }
        };
    }

    fn fill(&mut self) {
        match &mut self.coding {
            Coding::Plain if self.piece.is_empty() => {
                self.piece = match self.queue.front_mut() {
                    Some(chunk) if chunk.len() > LARGEST_PIECE => chunk.split_to(LARGEST_PIECE),
                    _ => self.queue.pop_front().unwrap_or_default(),
                };
            }
            Coding::Compressed { decompressor, scratch, unread, is_drained } => {
                let Range { start: skipped, end: left } = &mut self.wanted;
                while Range::is_empty(unread)
                    && *left > 0
                    && !(*is_drained && self.queue.is_empty())
                {
                    let mut chunk = self.queue.pop_front().unwrap_or_default();
                    let room = (*left).min(SCRATCH_SIZE as u64) as usize;
                    let mut buffers =
                        Buffers { input: &chunk, output: &mut scratch[..room], written: 0 };
                    let outcome = decompressor.decode(&mut buffers);
                    let used = chunk.len() - buffers.input.len();
                    let written = buffers.written as u64;
                    *unread = written.min(*skipped) as usize..buffers.written;
                    (*skipped, *left) = (skipped.saturating_sub(written), *left - written);
                    *is_drained = buffers.written < room || outcome.is_err();
                    if let Err(error) = outcome {
                        self.queue.clear();
                        self.end = Some(Err(error));
                    } else if used < chunk.len() {
                        chunk.advance(used);
                        self.queue.push_front(chunk);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn compression(&self) -> Option<Format> {
        match &self.coding {
            Coding::Compressed { decompressor, .. } => Some(decompressor.format()),
            Coding::AtPoint(format) => Some(*format),
            _ => None,
        }
    }

    #[cfg(feature = "native")]
    pub fn take_points(&mut self) -> Option<Result<Vec<SeekPoint>, String>> {
        let Coding::Compressed { decompressor, .. } = &mut self.coding else { return None };
        Some(decompressor.marker.take()?.finish(decompressor.format()))
    }

    fn queued(&self) -> usize {
        self.queue.iter().map(Bytes::len).sum()
    }

    pub fn memory(&self) -> usize {
        let coding = match &self.coding {
            Coding::Compressed { decompressor, .. } => decompressor.memory() + SCRATCH_SIZE,
            _ => 0,
        };
        coding + self.queued() + self.piece.len()
    }
}
