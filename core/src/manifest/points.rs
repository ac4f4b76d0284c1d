//! The seek points in the offsets file of a compressed shard. They follow each other, each with six numbers,
//! its preamble, and a checksum that also covers its place and its shard.

use std::ops::Range;

use super::Record;
use crate::compact::Crc32;
use crate::compress::{LONGEST_STRETCH, SeekPoint};

/// A link is a point's place in the file, and in so many lower bits its length.
const LENGTH_BITS: u32 = 16;

/// The bytes that a link leads to.
pub(super) fn place_of(link: u64) -> Range<u64> {
    link >> LENGTH_BITS..(link >> LENGTH_BITS) + link % (1 << LENGTH_BITS)
}

/// Adds a point to the bytes that begin at `start` in the file, and returns its link.
pub(super) fn encode(record: &Record, point: &SeekPoint, start: u64, bytes: &mut Vec<u8>) -> u64 {
    let SeekPoint { stored, checksum, plain, preamble, lead } = point;
    let before = bytes.len();
    bytes.extend([stored.start, stored.end, *plain].into_iter().flat_map(u64::to_le_bytes));
    bytes.extend([*checksum, *lead, preamble.len() as u32].into_iter().flat_map(u32::to_le_bytes));
    bytes.extend(preamble);
    let place = start + before as u64;
    bytes.extend(own_checksum(record, place, &bytes[before..]));
    place << LENGTH_BITS | (bytes.len() - before) as u64
}

/// The points in the bytes from `place` on. There are none unless all are whole and follow each other.
pub(super) fn decode(record: &Record, mut place: u64, mut bytes: &[u8]) -> Option<Vec<SeekPoint>> {
    let mut points = Vec::<SeekPoint>::new();
    while !bytes.is_empty() {
        let ([start, end, plain], rest) = split_numbers(bytes, u64::from_le_bytes)?;
        let ([checksum, lead, length], rest) = split_numbers(rest, u32::from_le_bytes)?;
        let (preamble, rest) = rest.split_at_checked(length as usize)?;
        let (own, later) = rest.split_first_chunk()?;
        let is_sound = *own == own_checksum(record, place, &bytes[..bytes.len() - rest.len()])
            && end.checked_sub(start).is_some_and(|length| length <= LONGEST_STRETCH)
            && Some(end) <= record.size()
            && points.last().is_none_or(|last| last.stored.end == start && last.plain < plain);
        if !is_sound {
            return None;
        }
        points.push(SeekPoint {
            stored: start..end,
            checksum,
            plain,
            preamble: preamble.into(),
            lead,
        });
        (place, bytes) = (place + (bytes.len() - later.len()) as u64, later);
    }
    Some(points)
}

fn split_numbers<T, const SIZE: usize>(
    bytes: &[u8],
    number: fn([u8; SIZE]) -> T,
) -> Option<([T; 3], &[u8])> {
    let three: &[[u8; SIZE]; 3] = bytes.as_chunks().0.first_chunk()?;
    Some((three.map(number), &bytes[3 * SIZE..]))
}

fn own_checksum(record: &Record, place: u64, bytes: &[u8]) -> [u8; 4] {
    let mut crc = Crc32::default();
    crc.update(&record.checksums().map_or(0, |it| it.whole).to_le_bytes());
    crc.update(&place.to_le_bytes());
    crc.update(bytes);
    crc.finalize().to_le_bytes()
}
