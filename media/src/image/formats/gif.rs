//! The first frame of a GIF.

use wds_core::Result;

use super::errors::damaged;
use crate::image::pixels::{Pixels, palette};
use crate::image::request::{Decoded, Request, StoredAs};
use crate::placement::Size;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let mut options = gif::DecodeOptions::new();
    options.allow_unknown_blocks(true);
    let mut decoder = options.read_info(bytes).map_err(damaged("GIF"))?;
    let frame = decoder.next_frame_info().map_err(damaged("GIF"))?.cloned();
    let frame = frame
        .filter(|it| it.width > 0 && it.height > 0)
        .ok_or_else(|| damaged("GIF")("it has no frame"))?;
    let [left, top, width, height] =
        [frame.left, frame.top, frame.width, frame.height].map(u32::from);
    // As in Pillow, the canvas grows to hold the frame.
    let size = Size {
        width: (left + width).max(decoder.width().into()),
        height: (top + height).max(decoder.height().into()),
    };
    let listed = decoder.palette().map_err(damaged("GIF"))?.as_chunks().0;
    let mut colours = palette(listed.iter().copied());
    request.stored_as = StoredAs::of_palette(&colours, listed.len());
    frame.transparent.into_iter().for_each(|index| colours[usize::from(index)][3] = 0);
    request.settle(size, 4)?;

    let (mut scratch, mut shown) = (request.scratch(size, 4, 2 * size.area()), Pixels::default());
    decoder.read_into_buffer(shown.reset(Size { width, height }, 1)?).map_err(damaged("GIF"))?;
    let canvas = scratch.pixels.reset(size, 1)?;
    canvas.fill(frame.transparent.unwrap_or(0));
    let rows = canvas.chunks_exact_mut(size.width as usize).skip(top as usize);
    for (row, indices) in rows.zip(shown.data().chunks_exact(width as usize)) {
        row[left as usize..][..indices.len()].copy_from_slice(indices);
    }
    if !request.wants_values() {
        scratch.pixels.look_up(&colours)?;
    }
    Ok(scratch)
}
