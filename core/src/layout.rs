//! What the plan says of a batch beyond its samples: its bucket, its packed rows, its virtual ranks, and
//! which samples were asked for before.

/// Where a sample, or a part of one, lies in a batch of packed rows. A row's segments follow each other
/// without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The row, from 0.
    pub row: u64,
    /// The first of the sample's tokens that it holds. It is 0 unless the sample is cut.
    pub start: u64,
    /// How many tokens it holds.
    pub length: u64,
    /// The tokens of the whole sample, by its measure.
    pub sample_length: u64,
}

/// Each list is empty, or has an entry for each sample that is no repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub bucket: Option<[u64; 2]>,
    pub row_count: u64,
    pub segments: Vec<Segment>,
    pub virtual_ranks: Vec<u64>,
    /// 0 for a sample that is requested for the first time. All later copies are numbered through from 1.
    pub repeats: Vec<u64>,
}

impl Layout {
    /// The same for the samples at these positions, which rise until the repeats begin.
    pub fn keeping(&self, positions: &[usize]) -> Self {
        let kept = positions.chunk_by(|one, next| one < next).next().unwrap_or_default();
        let keep = |list: &[u64]| kept.iter().filter_map(|it| list.get(*it).copied()).collect();
        Self {
            segments: kept.iter().filter_map(|it| self.segments.get(*it).copied()).collect(),
            virtual_ranks: keep(&self.virtual_ranks),
            repeats: keep(&self.repeats),
            ..*self
        }
    }
}
