//! BMP.

use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::bmp::BmpDecoder;
use wds_core::Result;

use super::errors::damaged;
use crate::image::pixels::palette;
use crate::image::request::{Decoded, Request, StoredAs};
use crate::placement::Size;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let mut decoder = BmpDecoder::new(Cursor::new(bytes)).map_err(damaged("BMP"))?;
    if let Some(colours) = decoder.get_palette() {
        request.stored_as = StoredAs::of_palette(&palette(colours.iter().copied()), colours.len());
        decoder.set_indexed_color(request.wants_values());
    }
    let ((width, height), channels) =
        (decoder.dimensions(), decoder.color_type().channel_count().into());
    let size = Size { width, height };
    request.settle(size, channels)?;
    let mut scratch = request.scratch(size, channels, 0);
    let pixels = scratch.pixels.reset(size, channels)?;
    // Run lengths can skip pixels, which would show an earlier image.
    pixels.fill(0);
    decoder.read_image(pixels).map_err(damaged("BMP"))?;
    Ok(scratch)
}
