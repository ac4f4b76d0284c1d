//! Masks and depth maps: each output pixel is the stored value of the nearest one.

use wds_core::Result;
use wds_core::codec::{Element, bad_field};

use super::column::ImageColumn;
use super::frame::Frame;
use super::layout::flip;
use super::pixels::Pixels;
use crate::placement::Placement;

/// `SIZE` is that of the column's numbers.
pub(super) fn write<const SIZE: usize>(
    column: &ImageColumn,
    (pixels, frame, placement): (&Pixels, &Frame, &Placement),
    output: &mut [u8],
) -> Result<()> {
    let range = match column.element {
        Element::Int32 => i32::MIN.into()..=i32::MAX.into(),
        _ => 0..=u16::MAX.into(),
    };
    let [columns, rows] = [0, 1].map(|axis| {
        let ((start, length), count) = (frame.region.spans()[axis], frame.resized.sides()[axis]);
        let nearest = |place| {
            (start + (f64::from(place) + 0.5) * length / count).min(pixels.size.sides()[axis] - 1.0)
        };
        Vec::from_iter((0..count as u32).map(|place| nearest(place) as usize))
    });
    let bytes = |value: i64| std::array::from_fn::<_, SIZE, _>(|place| value.to_le_bytes()[place]);
    let (numbers, data, mut misfit) = (output.as_chunks_mut().0, pixels.data(), None);
    if !pixels.is_grey() {
        return Err(bad_field("this image is in colour, so it has no single value for each pixel")
            .with_remedy("Read it with mode=rgb8 and filter=nearest, and look the colours up"));
    }
    numbers.fill(bytes(column.fill[0].into()));
    frame.visit(|place, [x, y]| {
        let row = &data[rows[y] * pixels.row_length()..];
        let value = pixels.depth.value(row, columns[x] * pixels.channels);
        numbers[place] = bytes(value);
        misfit = misfit.or((!range.contains(&value)).then_some(value));
    });
    if placement.is_flipped {
        flip(numbers, placement.output);
    }
    misfit.map_or(Ok(()), |value| {
        Err(bad_field(format!("{value} does not fit in {}", column.element.name())))
    })
}
