//! The side files of a view. Each holds one number for each of the view's samples in a shard.
//!
//! A header of 32 bytes is followed by pages of 2,048 little-endian numbers. Each page ends in a checksum
//! that also covers the file's id and the page's place, so any range can be checked by itself.

use std::ops::Range;

use crate::compact::Crc32;
use crate::{Error, Generator, Kind, Result};

const MAGIC: &[u8; 8] = b"WDS-SIDE";
const VERSION: u64 = 1;
const HEADER_SIZE: u64 = 32;
const PAGE: u64 = 2048;
const PAGE_SIZE: u64 = 8 * PAGE + 4;

/// What a view knows of one side file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideFile {
    /// A hash of its numbers, which is also its name.
    pub(crate) id: u64,
    /// Without one, it lies in the view's folder.
    pub(super) address: Option<Box<str>>,
}

impl SideFile {
    /// The numbers that are read together.
    pub(crate) const PAGE: u64 = PAGE;

    /// A file with these numbers, and its content.
    pub fn encode(numbers: &[u64]) -> (Self, Vec<u8>) {
        let file = Self { id: Generator::keyed(numbers).bits(), address: None };
        let mut content = file.header(numbers.len() as u64);
        for (page, numbers) in (0..).zip(numbers.chunks(PAGE as usize)) {
            let start = content.len();
            content.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
            content.extend(file.checksum(page, &content[start..]));
        }
        (file, content)
    }

    /// Its name in the view's folder.
    pub fn name(&self) -> String {
        format!("{:016x}.numbers", self.id)
    }

    /// Where it lies, once its record has been taken from the manifest with [`shard`](super::Manifest::shard).
    pub fn address(&self) -> &str {
        self.address.as_deref().unwrap_or_default()
    }

    /// All its `count` numbers, from the whole file.
    pub fn decode_all(&self, count: u64, content: &[u8]) -> Result<Vec<u64>> {
        let pages = content.strip_prefix(&self.header(count)[..]).ok_or_else(|| self.unfit())?;
        self.decode(count, &(0..count), pages)
    }

    pub(crate) fn size(count: u64) -> u64 {
        count.saturating_mul(8).saturating_add(HEADER_SIZE + 4 * count.div_ceil(PAGE))
    }

    /// The part of a file of `count` numbers that holds the wanted ones.
    pub(crate) fn place_of(count: u64, wanted: &Range<u64>) -> Range<u64> {
        let start = |page: u64| page.saturating_mul(PAGE_SIZE).saturating_add(HEADER_SIZE);
        start(wanted.start / PAGE)..start(wanted.end.div_ceil(PAGE)).min(Self::size(count))
    }

    /// The wanted numbers, from the part that [`place_of`](Self::place_of) names.
    pub(crate) fn decode(&self, count: u64, wanted: &Range<u64>, part: &[u8]) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for (page, bytes) in (wanted.start / PAGE..).zip(part.chunks(PAGE_SIZE as usize)) {
            let (bytes, checksum) = bytes.split_last_chunk().ok_or_else(|| self.unfit())?;
            if *checksum != self.checksum(page, bytes) {
                return Err(self.unfit());
            }
            let skipped = wanted.start.saturating_sub(page * PAGE) as usize;
            let found = bytes.as_chunks().0.get(skipped..).unwrap_or_default();
            numbers.extend(found.iter().copied().map(u64::from_le_bytes));
        }
        let length = (wanted.end - wanted.start) as usize;
        numbers.truncate(length);
        if numbers.len() < length || wanted.end > count { Err(self.unfit()) } else { Ok(numbers) }
    }

    /// The error for a file that is not the one that the view names.
    pub fn unfit(&self) -> Error {
        let problem = "this side file of a view is missing or damaged, or belongs to another view";
        Error::new(Kind::BadManifest, problem, "Restore it, or make the view again")
            .in_shard(self.address())
    }

    fn header(&self, count: u64) -> Vec<u8> {
        [*MAGIC, VERSION.to_le_bytes(), self.id.to_le_bytes(), count.to_le_bytes()].concat()
    }

    fn checksum(&self, page: u64, numbers: &[u8]) -> [u8; 4] {
        let mut crc = Crc32::default();
        crc.update(&(self.id ^ page).to_le_bytes());
        crc.update(numbers);
        crc.finalize().to_le_bytes()
    }

    /// As a manifest spells it: the id, and then the address if it has one.
    pub(super) fn to_text(&self) -> String {
        let text = format!("{:016x} {}", self.id, self.address());
        text.trim_end_matches(' ').to_owned()
    }

    pub(super) fn from_text(text: &str) -> Option<Self> {
        let (id, address) = text.split_at_checked(16)?;
        let id = u64::from_str_radix(id, 16).ok()?;
        Some(Self { id, address: address.strip_prefix(' ').map(Box::from) })
    }
}
