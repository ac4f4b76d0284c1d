//! Finds seek points in a shard while it is decompressed from its start.

use flate2::{Compress, Compression, FlushCompress};

use super::codec::Boundary;
use super::format::Format;
use super::point::{LONGEST_STRETCH, SeekPoint};
use crate::compact::Crc32;

/// How far back deflate refers.
const WINDOW: usize = 32 << 10;
/// Points lie so many times their preamble's size apart, so that preambles take at most 3% of the tar's size.
const SPACING_BY_PREAMBLE: u64 = 32;

#[derive(Default)]
pub(crate) struct Marker {
    spacing: u64,
    /// The last is open: its stretch still grows.
    points: Vec<SeekPoint>,
    checksum: Crc32,
    stored: u64,
    plain: u64,
    /// The last output of the current stream.
    recent: Vec<u8>,
    streams: u64,
}

impl Marker {
    /// Its points lie at least so many plain bytes apart.
    pub(super) fn new(spacing: u64) -> Box<Self> {
        Box::new(Self { spacing, ..Self::default() })
    }

    /// Hears of one call of a codec.
    pub(super) fn note(&mut self, consumed: &[u8], produced: &[u8]) {
        self.checksum.update(consumed);
        self.stored += consumed.len() as u64;
        self.plain += produced.len() as u64;
        self.recent.extend_from_slice(&produced[produced.len().saturating_sub(WINDOW)..]);
        self.recent.drain(..self.recent.len().saturating_sub(WINDOW));
    }

    pub(super) fn end_stream(&mut self) {
        self.recent.clear();
        self.streams += 1;
    }

    /// Decompression could start here. It becomes a point if the last one is far enough away.
    pub(super) fn offer(&mut self, boundary: Boundary) {
        let is_due = |last: &SeekPoint| {
            self.plain - last.plain
                >= self.spacing.max(SPACING_BY_PREAMBLE * last.preamble.len() as u64)
        };
        if !self.points.last().is_none_or(is_due) {
            return;
        }
        let Some(preamble) = preamble(&self.recent, boundary) else { return };
        self.close();
        let (stored, lead) = (self.stored..self.stored, self.recent.len() as u32);
        self.points.push(SeekPoint { stored, checksum: 0, plain: self.plain, preamble, lead });
    }

    fn close(&mut self) {
        let checksum = std::mem::take(&mut self.checksum).finalize();
        if let Some(last) = self.points.last_mut() {
            (last.stored.end, last.checksum) = (self.stored, checksum);
        }
    }

    /// The points, or why the shard can have none.
    pub fn finish(mut self, format: Format) -> Result<Vec<SeekPoint>, String> {
        self.close();
        let is_long = |point: &SeekPoint| point.stored.end - point.stored.start > LONGEST_STRETCH;
        match format {
            Format::Bzip2 | Format::Xz => Err(format!("wds cannot seek in {}", format.name())),
            Format::Zstd if self.streams < 2 => Err("it is a single zstd frame".into()),
            _ if self.points.iter().any(is_long) => Err("its parts are longer than 64 MiB".into()),
            _ => Ok(self.points),
        }
    }
}

/// The window as deflate blocks, then empty blocks that end just where the boundary's first bit belongs in its byte.
fn preamble(window: &[u8], Boundary { bits, count }: Boundary) -> Option<Vec<u8>> {
    /// Each as values with their widths in bits. This has the fixed code, and only the symbol for its end.
    const EMPTY_OF_10_BITS: (u64, u32) = (0b010, 10);
    /// This has a code of its own for the byte 0 and the end. See RFC 1951, section 3.2.7.
    const EMPTY_OF_91_BITS: &[(u64, u32)] = &[
        (0b100, 3),
        (14 << 10, 14),
        // Of the code for lengths, only "many zeros" and "1" are used.
        (1 << 6 | 1 << 51, 54),
        // A 1, then 138 and 117 zeros, then a 1 each for the end and for the only distance.
        (0, 1),
        (1 | 127 << 1, 8),
        (1 | 106 << 1, 8),
        (0, 2),
        (1, 1),
    ];
    let mut bytes = Vec::with_capacity(if window.is_empty() { 0 } else { 2 * WINDOW });
    if !window.is_empty() {
        let mut deflater = Compress::new(Compression::default(), false);
        deflater.compress_vec(window, &mut bytes, FlushCompress::Sync).ok()?;
    }
    let mut fields = if count % 2 == 1 { EMPTY_OF_91_BITS.to_vec() } else { Vec::new() };
    fields.push((bits.into(), count.into()));
    while !fields.iter().map(|(_, width)| width).sum::<u32>().is_multiple_of(8) {
        fields.insert(0, EMPTY_OF_10_BITS);
    }
    let stream = fields
        .iter()
        .flat_map(|(value, width)| (0..*width).map(move |bit| (value >> bit) as u8 & 1));
    let byte = |eight: &[u8]| eight.iter().rev().fold(0, |byte, bit| byte << 1 | bit);
    bytes.extend(Vec::from_iter(stream).chunks(8).map(byte));
    bytes.shrink_to_fit();
    Some(bytes)
}
