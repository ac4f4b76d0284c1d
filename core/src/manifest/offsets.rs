//! The offsets file of a plain shard: a header of 32 bytes, then where each sample's first header
//! lies, then where the last member ends. All numbers are little-endian.

use std::ops::Range;

use super::Record;
use crate::tar::BLOCK;
use crate::{Error, Kind, Result};

const MAGIC: &[u8; 8] = b"WDS-OFFS";
const VERSION: u32 = 1;
const HEADER_SIZE: u64 = 32;

/// A name for the file. The checksum keeps `train/0.tar` apart from `val/0.tar`, and a shard from
/// the one that it replaces.
pub fn file_name(record: &Record) -> String {
    /// Leaves room in a file name of 255 bytes.
    const LONGEST: usize = 180;
    let name = crate::source::file_name(record.url());
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() || "-.".contains(letter) { letter } else { '_' }
    };
    let name: String = name.chars().take(LONGEST).map(plain).collect();
    format!("{name}.{:08x}.offsets", checksum(record))
}

/// The shard's part of a name that [`file_name`] gave.
pub fn shard_name(file_name: &str) -> Option<&str> {
    Some(file_name.strip_suffix(".offsets")?.rsplit_once('.')?.0)
}

pub(crate) fn encode(record: &Record, offsets: impl Iterator<Item = u64>) -> Vec<u8> {
    header(record).into_iter().chain(offsets.flat_map(u64::to_le_bytes)).collect()
}

/// Fails unless the bytes are a whole offsets file for this shard.
pub fn check(record: &Record, file: &[u8]) -> Result<()> {
    let is_whole = file.starts_with(&header(record)) && file.len() as u64 == file_size(record);
    if is_whole { Ok(()) } else { Err(unfit(record)) }
}

pub(crate) fn file_size(record: &Record) -> u64 {
    record.samples().saturating_add(1).saturating_mul(8).saturating_add(HEADER_SIZE)
}

/// Where the file says at which bytes these samples begin and end.
pub fn place_of(samples: &Range<u64>) -> Range<u64> {
    HEADER_SIZE + 8 * samples.start..HEADER_SIZE + 8 * (samples.end + 1)
}

/// The numbers in a part of the file, if they can be a shard's offsets.
pub(crate) fn decode(record: &Record, part: &[u8]) -> Result<Vec<u64>> {
    let offsets: Vec<_> = part.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let is_sound = offsets.is_sorted_by(|one, next| one < next)
        && offsets
            .iter()
            .all(|offset| offset % BLOCK as u64 == 0 && Some(*offset) <= record.size());
    if is_sound { Ok(offsets) } else { Err(unfit(record)) }
}

pub(crate) fn unfit(record: &Record) -> Error {
    let problem = "this offsets file is missing or damaged, or belongs to another shard";
    Error::new(Kind::BadManifest, problem, "Make it again with `wds index`")
        .in_shard(record.offsets().unwrap_or(record.url()))
}

fn header(record: &Record) -> Vec<u8> {
    let (version, checksum) = (VERSION.to_le_bytes(), checksum(record).to_le_bytes());
    let (count, size) = (record.samples().to_le_bytes(), record.size().unwrap_or(0).to_le_bytes());
    [&MAGIC[..], &version, &checksum, &count, &size].concat()
}

fn checksum(record: &Record) -> u32 {
    record.checksums().map_or(0, |checksums| checksums.whole)
}
