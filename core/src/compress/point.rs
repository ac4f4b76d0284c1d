//! A place in a compressed shard where decompression can start.

use std::ops::Range;

/// The plain bytes between two points, at least. A read decompresses half as many for nothing, on average, and
/// a block of a shuffled epoch has about a megabyte.
pub const SPACING: u64 = 384 << 10;
/// A reader holds all bytes up to the next point while it checks them.
pub(crate) const LONGEST_STRETCH: u64 = 64 << 20;

/// A seek point, with the stretch of the file that reaches to the next one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeekPoint {
    pub(crate) stored: Range<u64>,
    /// The CRC-32 of those bytes.
    pub(crate) checksum: u32,
    /// Where their output begins in the tar.
    pub(crate) plain: u64,
    /// Deflate refers to earlier output, and its blocks begin at any bit. These bytes are inflated first, and
    /// leave the inflater as it was at the point.
    pub(crate) preamble: Vec<u8>,
    /// How much output the preamble gives.
    pub(crate) lead: u32,
}
