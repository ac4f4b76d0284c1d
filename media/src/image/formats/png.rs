//! PNG.

use std::io::Cursor;

use png::{ColorType, Transformations};
use wds_core::Result;

use super::errors::damaged;
use crate::image::pixels::{Depth, palette};
use crate::image::request::{Decoded, Request, StoredAs};
use crate::placement::Size;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    if !request.wants_values() {
        decoder.set_transformations(Transformations::EXPAND | Transformations::STRIP_16);
    }
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(damaged("PNG"))?;
    let (info, (colours, bits)) = (reader.info(), reader.output_color_type());
    let (size, channels) = (Size { width: info.width, height: info.height }, colours.samples());
    request.stored_as =
        match info.palette.as_deref().filter(|_| info.color_type == ColorType::Indexed) {
            Some(colours) => StoredAs::of_palette(
                &palette(colours.as_chunks().0.iter().copied()),
                colours.len() / 3,
            ),
            None => StoredAs::of(info.color_type.samples(), info.bit_depth as usize),
        };
    info.exif_metadata.iter().for_each(|exif| request.note_exif(exif));
    let depth = match bits as u8 {
        8 => Depth::Byte,
        16 => Depth::BigEndian16,
        bits => Depth::Bits(bits),
    };
    let pixel_size = (channels * depth.bits()).div_ceil(8);
    request.settle(size, pixel_size)?;
    let mut scratch = request.scratch(size, pixel_size, 0);
    let pixels = scratch.pixels.reset_at(size, channels, depth)?;
    let frame = reader.next_frame(pixels).map_err(damaged("PNG"))?;
    // The rest of the buffer would show an earlier image.
    if (frame.width, frame.height) != (size.width, size.height) {
        return Err(damaged("PNG")("its first frame does not fill it"));
    }
    Ok(scratch)
}
