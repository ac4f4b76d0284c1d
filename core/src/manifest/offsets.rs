//! The offsets file of a plain shard: a header of 32 bytes, then where each sample's first header
//! lies, then where the last member ends. All numbers are little-endian.
//!
//! A wrong number could cut a sample short unnoticed, so the manifest has a checksum for each page of them.

use std::ops::Range;

use super::Record;
use crate::compact::crc32;
use crate::tar::BLOCK;
use crate::{Error, Kind, Result};

const MAGIC: &[u8; 8] = b"WDS-OFFS";
const VERSION: u32 = 1;
const HEADER_SIZE: u64 = 32;
/// In numbers. Smaller pages lengthen the manifest, and larger ones each seek.
const PAGE: u64 = 2048;

/// A name for the file. The checksum keeps `train/0.tar` apart from `val/0.tar`, and a shard from
/// the one that it replaces.
pub fn file_name(record: &Record) -> String {
    /// Leaves room in a file name of 255 bytes.
    const LONGEST: usize = 180;
    let name = crate::location::file_name(record.url());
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

/// Makes the file, and notes its checksums in the record.
pub(crate) fn encode(record: &mut Record, offsets: impl Iterator<Item = u64>) -> Vec<u8> {
    let numbers: Vec<_> = offsets.flat_map(u64::to_le_bytes).collect();
    record.offsets_checksums = Some(page_checksums(&numbers).into());
    [header(record), numbers].concat()
}

/// Fails unless the bytes are a whole offsets file for this shard.
pub fn check(record: &Record, file: &[u8]) -> Result<()> {
    decode_all(record, file).map(drop)
}

/// Where all samples begin and the last ends, from the whole file.
pub fn decode_all(record: &Record, file: &[u8]) -> Result<Vec<u64>> {
    let numbers = file.strip_prefix(&header(record)[..]).ok_or_else(|| unfit(record))?;
    decode(record, &(0..record.stored_samples()), numbers)
}

pub(crate) fn file_size(record: &Record) -> u64 {
    record.stored_samples().saturating_add(1).saturating_mul(8).saturating_add(HEADER_SIZE)
}

/// The part of the file that tells where these samples begin and end.
pub fn place_of(record: &Record, samples: &Range<u64>) -> Range<u64> {
    place_of_numbers(&numbers_read_for(record, samples))
}

fn place_of_numbers(numbers: &Range<u64>) -> Range<u64> {
    let place = |number: u64| number.saturating_mul(8).saturating_add(HEADER_SIZE);
    place(numbers.start)..place(numbers.end)
}

/// Where the samples begin and the last ends, from the part that [`place_of`] names.
pub(crate) fn decode(record: &Record, samples: &Range<u64>, part: &[u8]) -> Result<Vec<u64>> {
    let read = numbers_read_for(record, samples);
    let place = place_of_numbers(&read);
    if samples.start > samples.end
        || samples.end > record.stored_samples()
        || part.len() as u64 != place.end - place.start
        || !matches_checksums(record, read.start, part)
    {
        return Err(unfit(record));
    }
    let wanted = (samples.start - read.start) as usize..=(samples.end - read.start) as usize;
    let numbers = part.as_chunks().0.get(wanted).ok_or_else(|| unfit(record))?;
    let offsets: Vec<_> = numbers.iter().copied().map(u64::from_le_bytes).collect();
    let is_header =
        |offset: &u64| offset.is_multiple_of(BLOCK as u64) && Some(*offset) <= record.size();
    if !offsets.is_sorted_by(|one, next| one < next) || !offsets.iter().all(is_header) {
        return Err(unfit(record));
    }
    Ok(offsets)
}

fn matches_checksums(record: &Record, first_number: u64, pages: &[u8]) -> bool {
    let Some(listed) = record.offsets_checksums.as_deref() else { return true };
    let first = usize::try_from(first_number / PAGE * 4).unwrap_or(usize::MAX);
    listed.get(first..).is_some_and(|listed| listed.starts_with(&page_checksums(pages)))
}

/// Whole pages, if they have checksums.
fn numbers_read_for(record: &Record, samples: &Range<u64>) -> Range<u64> {
    let page = if record.offsets_checksums.is_some() { PAGE } else { 1 };
    let last = (samples.end / page * page).saturating_add(page - 1).min(record.stored_samples());
    (samples.start / page * page).min(last)..last.saturating_add(1)
}

fn page_checksums(numbers: &[u8]) -> Vec<u8> {
    numbers.chunks(8 * PAGE as usize).flat_map(|page| crc32(page).to_be_bytes()).collect()
}

pub(crate) fn unfit(record: &Record) -> Error {
    let problem = "this offsets file is missing or damaged, or belongs to another shard";
    Error::new(Kind::BadManifest, problem, "Make it again with `wds index`")
        .in_shard(record.offsets().unwrap_or(record.url()))
}

fn header(record: &Record) -> Vec<u8> {
    let (version, checksum) = (VERSION.to_le_bytes(), checksum(record).to_le_bytes());
    let (count, size) =
        (record.stored_samples().to_le_bytes(), record.size().unwrap_or(0).to_le_bytes());
    [&MAGIC[..], &version, &checksum, &count, &size].concat()
}

fn checksum(record: &Record) -> u32 {
    record.checksums().map_or(0, |checksums| checksums.whole)
}
