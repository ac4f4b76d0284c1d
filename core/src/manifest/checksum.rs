//! What tells one shard file from another.

use crate::compact::Crc32;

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
    hasher: Crc32,
    head: Option<u32>,
    size: u64,
    has_gaps: bool,
    /// All that follows the head is only counted.
    pub(crate) skips_body: bool,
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
        self.size += in_head;
        if self.skips_body {
            return self.skip(rest.len() as u64);
        }
        self.hasher.update(rest);
        self.size += rest.len() as u64;
    }

    /// Counts bytes past the head that were not read. The whole file's checksum then means nothing.
    pub(crate) fn skip(&mut self, count: u64) {
        self.size += count;
        self.has_gaps |= count > 0;
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.has_gaps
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
