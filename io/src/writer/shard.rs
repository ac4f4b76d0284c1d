//! The shard that is being written: its bytes are cut into blocks, compressed in parallel, and stored.

use std::collections::VecDeque;
use std::mem;

use wds_core::survey::Indexed;
use wds_core::write::{Compressor, Encoder, NewField, Packed, Seam};
use wds_core::{Format, Options, Result};

use super::target::Target;
use crate::Storage;
use crate::workers::Workers;

pub(super) struct OpenShard {
    pub address: String,
    pub encoder: Encoder,
    blocks: Blocks,
    format: Option<Format>,
    is_seekable: bool,
}

struct Blocks {
    target: Target,
    filling: Vec<u8>,
    packing: Option<Packing>,
}

struct Packing {
    compressor: Compressor,
    seam: Seam,
    workers: Workers<Result<Packed>>,
    /// The most that each block under way can come to.
    bounds: VecDeque<u64>,
}

impl OpenShard {
    pub fn open(
        address: String,
        format: Option<Format>,
        options: &Options,
        storage: &Storage,
    ) -> Result<Self> {
        let mut target = Target::open(&address, options.max_size, storage)?;
        let mut packing = None;
        if let Some(format) = format {
            let compressor = Compressor::new(format, options)?;
            let (seam, header) = compressor.begin();
            target.write(header)?;
            packing = Some(Packing {
                compressor,
                seam,
                workers: Workers::new(options),
                bounds: VecDeque::new(),
            });
        }
        let blocks =
            Blocks { target, filling: Vec::with_capacity(Compressor::BLOCK_SIZE), packing };
        Ok(Self {
            address,
            encoder: Encoder::new(options),
            blocks,
            format,
            is_seekable: options.seekable && format.is_some(),
        })
    }

    /// Whether the file is sure to stay within the limit with so many more plain bytes. Compressed
    /// sizes are waited for only near the limit, and the answer never depends on timing.
    pub fn has_room(&mut self, more: u64, limit: u64) -> Result<bool> {
        let (blocks, more) = (&mut self.blocks, more + Encoder::END_SIZE);
        if blocks.packing.is_none() || blocks.size_with(more) <= limit {
            return Ok(blocks.size_with(more) <= limit);
        }
        blocks.drain()?;
        if blocks.size_with(more) > limit {
            blocks.flush()?;
            blocks.drain()?;
        }
        Ok(blocks.size_with(more) <= limit)
    }

    #[inline]
    pub fn write(&mut self, key: &[u8], fields: &[NewField]) -> Result<()> {
        self.encoder.write(key, fields, &mut |bytes| self.blocks.push(bytes))?;
        if self.is_seekable && self.blocks.filling.len() >= Compressor::SEEKABLE_BLOCK_SIZE {
            self.blocks.flush()?;
        }
        Ok(())
    }

    /// `listed_as` is the address for the record.
    pub fn finish(self, listed_as: &str, overwrite: bool) -> Result<Indexed> {
        let Self { mut encoder, mut blocks, format, is_seekable, .. } = self;
        if is_seekable {
            // Even a small zstd shard then has two frames, and can be indexed again.
            blocks.flush()?;
        }
        encoder.finish(&mut |bytes| blocks.push(bytes))?;
        blocks.flush()?;
        blocks.drain()?;
        let seam = blocks.packing.map(|packing| packing.seam);
        seam.iter().try_for_each(|seam| blocks.target.write(&seam.end()))?;
        let points = seam.as_ref().filter(|_| is_seekable).map_or(&[][..], Seam::points);
        let indexed = encoder.index(listed_as, &blocks.target.written, format, points);
        blocks.target.commit(overwrite).map(|()| indexed)
    }
}

impl Blocks {
    #[inline]
    fn push(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((head, rest)) =
            bytes.split_at_checked(Compressor::BLOCK_SIZE - self.filling.len())
        {
            self.filling.extend_from_slice(head);
            self.flush()?;
            bytes = rest;
        }
        self.filling.extend_from_slice(bytes);
        Ok(())
    }

    fn size_with(&self, more: u64) -> u64 {
        let plain = self.filling.len() as u64 + more;
        let unwritten = match &self.packing {
            Some(packing) => packing.bounds.iter().sum::<u64>() + Compressor::bound(plain),
            None => plain,
        };
        self.target.written.size() + unwritten
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.packing {
            _ if self.filling.is_empty() => {}
            None => {
                self.target.write(&self.filling)?;
                self.filling.clear();
            }
            Some(packing) => {
                if packing.workers.is_full() {
                    packing.store_oldest(&mut self.target)?;
                }
                let block =
                    mem::replace(&mut self.filling, Vec::with_capacity(Compressor::BLOCK_SIZE));
                let compressor = packing.compressor;
                packing.bounds.push_back(Compressor::bound(block.len() as u64));
                packing.workers.give(move || compressor.pack(&block))?;
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        while let Some(packing) = self.packing.as_mut().filter(|packing| !packing.bounds.is_empty())
        {
            packing.store_oldest(&mut self.target)?;
        }
        Ok(())
    }
}

impl Packing {
    fn store_oldest(&mut self, target: &mut Target) -> Result<()> {
        self.bounds.pop_front();
        self.workers.take()?.map_or(Ok(()), |block| target.write(self.seam.add(&block?)))
    }
}
