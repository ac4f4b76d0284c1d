//! The part of a shard that a parser is asked for.

use std::ops::Range;

pub(crate) enum Span {
    /// All of it is read, and the samples from this one on are wanted.
    From(u64),
    /// All of it is read, and these samples are wanted. They are in order.
    Chosen(Vec<u64>),
    /// Only these samples' bytes are read.
    Samples {
        first: u64,
        /// Where each begins, and where the last ends.
        offsets: Vec<u64>,
        /// In order. It may be empty if all are wanted.
        wanted: Vec<u64>,
    },
}

impl Span {
    #[inline]
    pub fn wants(&self, index: u64) -> bool {
        match self {
            Self::From(first) => index >= *first,
            Self::Chosen(wanted) => wanted.binary_search(&index).is_ok(),
            Self::Samples { offsets, wanted, .. } => {
                wanted.is_empty()
                    || wanted.len() + 1 == offsets.len()
                    || wanted.binary_search(&index).is_ok()
            }
        }
    }

    /// The bytes to read, unless that is all. The shard's head comes along, so that it can be checked.
    pub fn bytes(&self) -> Option<Range<u64>> {
        let Self::Samples { first, offsets, .. } = self else { return None };
        Some(if *first == 0 { 0 } else { *offsets.first()? }..*offsets.last()?)
    }

    /// The number of the sample that the offsets file puts at an offset. It is looked for at
    /// `expected` first.
    #[inline]
    pub fn index_at(&self, offset: u64, expected: u64) -> Option<u64> {
        let Self::Samples { first, offsets, .. } = self else { return Some(expected) };
        if offsets.get((expected - first) as usize) == Some(&offset) {
            return Some(expected);
        }
        offsets.binary_search(&offset).ok().map(|place| first + place as u64)
    }
}
