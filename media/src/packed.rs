//! Packed rows: the part of a value that a row holds, and the tensors that tell a row's samples apart.

use std::ops::Range;

use wds_core::codec::{Element, bad_field};
use wds_core::{Result, Segment};

/// Cuts a value's shape to the segment, and returns which of its bytes are in that.
pub(crate) fn cut(
    shape: &mut [u64],
    element: Element,
    segment: Option<Segment>,
) -> Result<Range<usize>> {
    let Some(Segment { start, length, sample_length, .. }) = segment else {
        return Ok(0..element.bytes_for(shape) as usize);
    };
    if shape.first() != Some(&sample_length) {
        let problem =
            format!("its shape is {shape:?}, but the measure of `pack_by` says {sample_length}");
        let remedy =
            "Measure the samples again. For a column that is not to be packed, add packed=false";
        return Err(bad_field(problem).with_remedy(remedy));
    }
    shape[0] = length;
    let token = element.bytes_for(&shape[1..]);
    Ok((start * token) as usize..((start + length) * token) as usize)
}

/// Where the samples lie among the places of all rows.
pub(crate) struct Places {
    pub rows: u64,
    pub row_length: u64,
    /// For each sample.
    pub spans: Vec<Range<usize>>,
}

impl Places {
    pub fn new(segments: impl Iterator<Item = Segment>, rows: u64, row_length: u64) -> Self {
        let mut end = 0;
        let span = |segment: Segment| {
            let start = end.max((segment.row * row_length) as usize);
            end = start + segment.length as usize;
            start..end
        };
        Self { rows, row_length, spans: segments.map(span).collect() }
    }

    pub fn count(&self) -> usize {
        (self.rows * self.row_length) as usize
    }

    /// Sets the places that no sample has to 0.
    fn clear_padding(&self, numbers: &mut [[u8; 4]]) {
        let mut end = 0;
        for span in self.filled().chain(std::iter::once(self.count()..self.count())) {
            numbers[std::mem::replace(&mut end, span.end)..span.start].fill([0; 4]);
        }
    }

    fn filled(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans.iter().filter(|span| !span.is_empty()).cloned()
    }

    /// Numbers the samples of each row from 1. Padding has 0.
    pub fn write_segments(&self, numbers: &mut [[u8; 4]]) {
        self.clear_padding(numbers);
        let mut number = 0i32;
        for span in self.filled() {
            number =
                if span.start.is_multiple_of(self.row_length as usize) { 1 } else { number + 1 };
            numbers[span].fill(number.to_le_bytes());
        }
    }

    /// Counts from 0 in each segment.
    pub fn write_positions(&self, numbers: &mut [[u8; 4]]) {
        self.clear_padding(numbers);
        for span in self.filled() {
            numbers[span].iter_mut().zip(0i32..).for_each(|(bytes, it)| *bytes = it.to_le_bytes());
        }
    }

    /// The borders of all sequences in the flattened rows. A row's padding is a sequence of its own.
    pub fn borders(&self) -> Vec<i32> {
        let of_rows = (0..=self.rows).map(|row| (row * self.row_length) as i32);
        let mut borders = Vec::from_iter(of_rows.chain(self.filled().map(|span| span.end as i32)));
        borders.sort_unstable();
        borders.dedup();
        borders
    }
}
