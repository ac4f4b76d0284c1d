//! Sorting and CRC-32: the fastest natively, and otherwise those that keep a browser's download small.

#[cfg(feature = "native")]
pub(crate) use crc32fast::Hasher as Crc32;

/// Equal items come in no particular order.
pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    // The usual sort takes 4 KB of code for each type.
    if cfg!(feature = "native") {
        items.sort_unstable();
        return items;
    }
    std::collections::BinaryHeap::from(items).into_sorted_vec()
}

/// The same for thousands of small numbers, which a radix sort takes in a few passes.
pub(crate) fn sorted_numbers(numbers: &[u32]) -> Vec<u32> {
    let mut numbers = numbers.to_vec();
    #[cfg(feature = "native")]
    radsort::sort(&mut numbers);
    #[cfg(not(feature = "native"))]
    (numbers = sorted(numbers));
    numbers
}

/// Seven bits in each byte, the lowest first. All bytes but the last have their highest bit set.
pub(crate) fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number > 0x7f {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub(crate) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().take(10).position(|byte| *byte <= 0x7f)?)?;
    Some(digits.iter().rev().fold(0, |number, digit| number << 7 | u64::from(digit & 0x7f)))
}

pub(crate) fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = Crc32::default();
    crc.update(bytes);
    crc.finalize()
}

#[cfg(not(feature = "native"))]
#[derive(Clone)]
pub(crate) struct Crc32(crc::Digest<'static, u32, crc::Table<16>>);

#[cfg(not(feature = "native"))]
impl Default for Crc32 {
    fn default() -> Self {
        use std::sync::LazyLock;
        type Tables = crc::Crc<u32, crc::Table<16>>;
        /// Made on first use, since its 16 KB do not compress.
        static TABLES: LazyLock<Box<Tables>> =
            LazyLock::new(|| Box::new(Tables::new(std::hint::black_box(&crc::CRC_32_ISO_HDLC))));
        Self(TABLES.digest())
    }
}

#[cfg(not(feature = "native"))]
impl Crc32 {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finalize(self) -> u32 {
        self.0.finalize()
    }
}
