//! What tells one shard file from another.

use crc32fast::Hasher;

/// CRC-32s of a shard's file as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checksums {
    /// Of all its bytes.
    pub whole: u32,
    /// Of its first 4,096 bytes, by which a replaced shard is noticed before it is read.
    pub head: u32,
}

/// Takes a file's bytes in order.
#[derive(Clone, Default)]
pub struct Checksummer {
    hasher: Hasher,
    head: Option<u32>,
    size: u64,
}

impl Checksummer {
    /// Enough for a pax header, the first name and the start of the first payload.
    pub const HEAD_SIZE: u64 = 4096;

    /// Adds the next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let in_head = Self::HEAD_SIZE.saturating_sub(self.size).min(bytes.len() as u64);
        let (head, rest) = bytes.split_at(in_head as usize);
        self.hasher.update(head);
        if self.size + in_head == Self::HEAD_SIZE {
            self.head = Some(self.hasher.clone().finalize());
        }
        self.hasher.update(rest);
        self.size += bytes.len() as u64;
    }

    /// The number of bytes so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The checksums of a file that ends here.
    pub fn checksums(&self) -> Checksums {
        let whole = self.hasher.clone().finalize();
        Checksums { whole, head: self.head.unwrap_or(whole) }
    }
}
