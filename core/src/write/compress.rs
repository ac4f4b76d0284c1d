//! Compression in independent blocks, so that any number of threads gives the same bytes.
//!
//! zstd blocks are frames. gzip blocks are parts of one member, because Python's tarfile stops after
//! the first member of a stream. No block refers to an earlier one, so each begins at a seek point.

use crc32fast::Hasher;
use flate2::{Compress, Compression, FlushCompress};
use zstd_safe::{CCtx, CParameter};

use crate::compress::{SPACING, SeekPoint};
use crate::{Error, Format, Kind, Options, Result};

/// No name, no time, and an unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

/// Compresses blocks, on any thread.
#[derive(Clone, Copy, Debug)]
pub struct Compressor {
    format: Format,
    level: u32,
}

/// A compressed block.
pub struct Packed {
    bytes: Vec<u8>,
    plain_checksum: Hasher,
    plain_size: u32,
}

/// Joins the blocks of one file, in their order.
pub struct Seam {
    format: Format,
    plain_checksum: Hasher,
    plain_size: u64,
    stored_size: u64,
    points: Vec<SeekPoint>,
}

impl Compressor {
    /// The most plain bytes in a block.
    pub const BLOCK_SIZE: usize = 1 << 20;
    /// In a seekable shard, a block ends with the sample that brings it to this size.
    pub const SEEKABLE_BLOCK_SIZE: usize = SPACING as usize;

    /// A compressor for gzip or zstd, at the level of the options.
    pub fn new(format: Format, options: &Options) -> Result<Self> {
        let (usual, highest) = if format == Format::Gzip { (6, 9) } else { (3, 19) };
        match options.compression_level {
            _ if !matches!(format, Format::Gzip | Format::Zstd) => Err(Error::new(
                Kind::Unsupported,
                format!("wds does not write {}", format.name()),
                "Choose gzip or zstd",
            )),
            0 => Ok(Self { format, level: usual }),
            level if level <= highest => Ok(Self { format, level: level as u32 }),
            level => Err(Error::usage(
                format!("{} has no level {level}", format.name()),
                format!("Give `compression_level` a number from 1 to {highest}"),
            )),
        }
    }

    /// The most that so many plain bytes can add to a file, its header and trailer included.
    pub fn bound(plain_size: u64) -> u64 {
        // deflate's fastest level can spend nine bits on a byte.
        plain_size + plain_size / 7 + 128
    }

    /// Compresses one block.
    pub fn pack(self, block: &[u8]) -> Result<Packed> {
        let mut packed = Packed {
            bytes: Vec::with_capacity(Self::bound(block.len() as u64) as usize),
            plain_checksum: Hasher::new(),
            plain_size: block.len() as u32,
        };
        let is_whole = if self.format == Format::Gzip {
            packed.plain_checksum.update(block);
            let mut deflater = Compress::new(Compression::new(self.level), false);
            deflater.compress_vec(block, &mut packed.bytes, FlushCompress::Sync).is_ok()
                && packed.bytes.len() < packed.bytes.capacity()
        } else {
            CCtx::try_create().is_some_and(|mut context| {
                context.set_parameter(CParameter::CompressionLevel(self.level as i32)).is_ok()
                    && context.set_parameter(CParameter::ChecksumFlag(true)).is_ok()
                    && context.compress2(&mut packed.bytes, block).is_ok()
            })
        };
        let failed = || {
            Error::new(Kind::Io, "cannot compress a block", "Free some memory, or lower `threads`")
        };
        is_whole.then_some(packed).ok_or_else(failed)
    }

    /// The seam for a new file, and the bytes that the file begins with.
    pub fn begin(self) -> (Seam, &'static [u8]) {
        let header: &[u8] = if self.format == Format::Gzip { &GZIP_HEADER } else { &[] };
        let (plain_checksum, stored_size) = (Hasher::new(), header.len() as u64);
        (
            Seam {
                format: self.format,
                plain_checksum,
                plain_size: 0,
                stored_size,
                points: Vec::new(),
            },
            header,
        )
    }
}

impl Seam {
    /// The bytes that the next block adds to the file.
    pub fn add<'a>(&mut self, block: &'a Packed) -> &'a [u8] {
        self.plain_checksum.combine(&block.plain_checksum);
        let stored = self.stored_size..self.stored_size + block.bytes.len() as u64;
        let (checksum, plain) = (crc32fast::hash(&block.bytes), self.plain_size);
        (self.stored_size, self.plain_size) = (stored.end, plain + u64::from(block.plain_size));
        self.points.push(SeekPoint { stored, checksum, plain, ..SeekPoint::default() });
        &block.bytes
    }

    /// One for each block so far.
    pub fn points(&self) -> &[SeekPoint] {
        &self.points
    }

    /// The bytes that the file ends with.
    pub fn end(&self) -> Vec<u8> {
        if self.format != Format::Gzip {
            return Vec::new();
        }
        let checksum = self.plain_checksum.clone().finalize().to_le_bytes();
        [&LAST_DEFLATE_BLOCK[..], &checksum, &(self.plain_size as u32).to_le_bytes()].concat()
    }
}
