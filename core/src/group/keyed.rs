//! The keys of a shard's whole samples, in little memory. A browser's wasm never gives any back, so
//! they lie in blocks that are not moved as they grow.

use crate::compact::{push_varint, take_varint};

const BLOCK: usize = 256 << 10;

/// A sample that a reader would get.
#[derive(Clone, Copy)]
pub(crate) struct Keyed {
    pub offset: u64,
    pub shape: usize,
}

#[derive(Default)]
pub(crate) struct KeyedSamples {
    /// For each sample its distance from the last, its shape and its key's length, each in groups of seven
    /// bits, and then the key.
    blocks: Vec<Vec<u8>>,
    pub count: usize,
    last_offset: u64,
}

impl KeyedSamples {
    pub fn push(&mut self, key: &[u8], Keyed { offset, shape }: Keyed) {
        if self.blocks.last().is_none_or(|block| block.len() + key.len() + 30 > BLOCK) {
            self.blocks.push(Vec::with_capacity(if self.blocks.is_empty() { 0 } else { BLOCK }));
        }
        let Some(block) = self.blocks.last_mut() else { return };
        for number in [offset.wrapping_sub(self.last_offset), shape as u64, key.len() as u64] {
            push_varint(block, number);
        }
        block.extend(key);
        (self.count, self.last_offset) = (self.count + 1, offset);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Keyed)> {
        let (mut blocks, mut rest, mut offset) = (self.blocks.iter(), &[][..], 0_u64);
        std::iter::from_fn(move || {
            if rest.is_empty() {
                rest = blocks.next()?;
            }
            offset = offset.wrapping_add(take_varint(&mut rest)?);
            let (shape, length) =
                (take_varint(&mut rest)? as usize, take_varint(&mut rest)? as usize);
            Some((rest.split_off(..length)?, Keyed { offset, shape }))
        })
    }
}
