//! The offsets file of a shard: a header of 32 bytes, then where each sample's first header
//! lies, then where the last member ends. All numbers are little-endian.
//!
//! A compressed shard has version 2. There each offset is followed by a link to the last seek point that is
//! not past it, and the points come at the end.
//!
//! A wrong number could cut a sample short unnoticed, so the manifest has a checksum for each page of them.

use std::ops::Range;

use super::{Record, points};
use crate::compact::crc32;
use crate::compress::SeekPoint;
use crate::tar::BLOCK;
use crate::{Error, Kind, Result};

const MAGIC: &[u8; 8] = b"WDS-OFFS";
const HEADER_SIZE: u64 = 32;
/// In numbers. Smaller pages lengthen the manifest, and larger ones each seek.
const PAGE: u64 = 2048;

/// Where some neighbouring samples lie.
#[derive(Clone)]
pub struct Offsets {
    /// Where each begins, and where the last ends.
    pub(crate) plain: Vec<u64>,
    /// One for each of those, if the shard is compressed.
    links: Vec<u64>,
}

impl Offsets {
    /// Those of some of its samples, counted from its first.
    pub(crate) fn part(&self, samples: Range<u64>) -> Self {
        let part = |all: &[u64]| {
            all.get(samples.start as usize..=samples.end as usize).unwrap_or_default().to_vec()
        };
        Self { plain: part(&self.plain), links: part(&self.links) }
    }

    pub(crate) fn memory(&self) -> u64 {
        8 * (self.plain.len() + self.links.len()) as u64
    }

    /// The part of the file with the seek points that these samples need, if they need any.
    pub fn place_of_points(&self) -> Option<Range<u64>> {
        Some(
            points::place_of(*self.links.first()?).start..points::place_of(*self.links.last()?).end,
        )
    }

    /// Those points, from that part.
    pub(crate) fn points(&self, record: &Record, part: &[u8]) -> Result<Vec<SeekPoint>> {
        let Some(place) = self.place_of_points() else { return Ok(Vec::new()) };
        let is_whole = part.len() as u64 == place.end - place.start;
        let begins_in_time = |points: &Vec<SeekPoint>| {
            points.first().is_some_and(|first| Some(&first.plain) <= self.plain.first())
        };
        let points = is_whole.then(|| points::decode(record, place.start, part)).flatten();
        points.filter(begins_in_time).ok_or_else(|| unfit(record))
    }
}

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

/// Makes the file, and notes its checksums in the record. A compressed shard needs `seek_points`.
pub(crate) fn encode(
    record: &mut Record,
    offsets: impl Iterator<Item = u64>,
    seek_points: &[SeekPoint],
) -> Vec<u8> {
    let (start, mut encoded) = (numbers_end(record), Vec::new());
    let links = Vec::from_iter(
        seek_points.iter().map(|it| points::encode(record, it, start, &mut encoded)),
    );
    let with_link = |(index, offset): (usize, u64)| {
        // The first sample is read from the shard's start.
        let passed =
            if index == 0 { 1 } else { seek_points.partition_point(|it| it.plain <= offset) };
        [offset].into_iter().chain(links.get(passed.saturating_sub(1)).copied())
    };
    let numbers: Vec<_> =
        offsets.enumerate().flat_map(with_link).flat_map(u64::to_le_bytes).collect();
    record.offsets_checksums = Some(page_checksums(&numbers).into());
    record.offsets_size = record.compression.and((start + encoded.len() as u64).try_into().ok());
    [header(record), numbers, encoded].concat()
}

/// Fails unless the bytes are a whole offsets file for this shard.
pub fn check(record: &Record, file: &[u8]) -> Result<()> {
    decode_all(record, file).map(drop)
}

/// Where all samples begin and the last ends, from the whole file.
pub fn decode_all(record: &Record, file: &[u8]) -> Result<Vec<u64>> {
    let part =
        |bytes: Range<u64>| file.get(bytes.start as usize..bytes.end as usize).unwrap_or_default();
    if !file.starts_with(&header(record)) || file.len() as u64 != file_size(record) {
        return Err(unfit(record));
    }
    let all =
        decode(record, &(0..record.stored_samples()), part(HEADER_SIZE..numbers_end(record)))?;
    all.points(record, all.place_of_points().map_or(&[], part))?;
    Ok(all.plain)
}

pub(crate) fn file_size(record: &Record) -> u64 {
    record.compression.and(record.offsets_size).map_or(numbers_end(record), u64::from)
}

pub(crate) fn numbers_end(record: &Record) -> u64 {
    place_of_numbers(&(0..record.stored_samples().saturating_add(1).saturating_mul(width(record))))
        .end
}

/// The numbers for each sample. It is also the file's version.
fn width(record: &Record) -> u64 {
    1 + u64::from(record.compression.is_some())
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
pub fn decode(record: &Record, samples: &Range<u64>, part: &[u8]) -> Result<Offsets> {
    let (read, width) = (numbers_read_for(record, samples), width(record));
    let place = place_of_numbers(&read);
    if samples.start > samples.end
        || samples.end > record.stored_samples()
        || part.len() as u64 != place.end - place.start
        || !matches_checksums(record, read.start, part)
    {
        return Err(unfit(record));
    }
    let position = |sample: u64| sample.saturating_mul(width).saturating_sub(read.start) as usize;
    let wanted = position(samples.start)..position(samples.end.saturating_add(1));
    let numbers = part.as_chunks().0.get(wanted).ok_or_else(|| unfit(record))?;
    let column = |place: usize| {
        let entries = numbers.chunks(width as usize);
        Vec::from_iter(
            entries.filter_map(|entry| entry.get(place).copied().map(u64::from_le_bytes)),
        )
    };
    let (plain, links) = (column(0), column(1));
    let is_header = |offset: &u64| {
        offset.is_multiple_of(BLOCK as u64) && Some(*offset) <= record.decompressed_size()
    };
    let is_sound = plain.is_sorted_by(|one, next| one < next)
        && plain.iter().all(is_header)
        && links.is_sorted()
        && links.last().is_none_or(|last| points::place_of(*last).end <= file_size(record));
    if is_sound { Ok(Offsets { plain, links }) } else { Err(unfit(record)) }
}

fn matches_checksums(record: &Record, first_number: u64, pages: &[u8]) -> bool {
    let Some(listed) = record.offsets_checksums.as_deref() else { return true };
    let first = usize::try_from(first_number / PAGE * 4).unwrap_or(usize::MAX);
    listed.get(first..).is_some_and(|listed| listed.starts_with(&page_checksums(pages)))
}

/// Whole pages, if they have checksums.
fn numbers_read_for(record: &Record, samples: &Range<u64>) -> Range<u64> {
    let width = width(record);
    let page = if record.offsets_checksums.is_some() { PAGE / width } else { 1 };
    let last = (samples.end / page * page).saturating_add(page - 1).min(record.stored_samples());
    (samples.start / page * page).min(last).saturating_mul(width)
        ..last.saturating_add(1).saturating_mul(width)
}

fn page_checksums(numbers: &[u8]) -> Vec<u8> {
    numbers.chunks(8 * PAGE as usize).flat_map(|page| crc32(page).to_be_bytes()).collect()
}

pub(crate) fn unfit(record: &Record) -> Error {
    let problem = "this offsets file is missing or damaged, or belongs to another shard";
    Error::new(Kind::BadManifest, problem, "Run `wds index` again, and then remake any views")
        .in_shard(record.offsets().unwrap_or(record.url()))
}

fn header(record: &Record) -> Vec<u8> {
    let (version, checksum) =
        ((width(record) as u32).to_le_bytes(), checksum(record).to_le_bytes());
    let (count, size) =
        (record.stored_samples().to_le_bytes(), record.size().unwrap_or(0).to_le_bytes());
    [&MAGIC[..], &version, &checksum, &count, &size].concat()
}

fn checksum(record: &Record) -> u32 {
    record.checksums().map_or(0, |checksums| checksums.whole)
}
