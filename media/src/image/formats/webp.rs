//! WebP.

use std::io::Cursor;

use image_webp::WebPDecoder;
use wds_core::Result;

use super::errors::{damaged, has_no_exact_values};
use crate::image::request::{Decoded, Request};
use crate::placement::Size;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(damaged("WebP"))?;
    if request.wants_values() && decoder.is_lossy() {
        return Err(has_no_exact_values("lossy WebP"));
    }
    // A damaged file may state any size for its EXIF data.
    decoder.set_memory_limit(bytes.len());
    decoder.exif_metadata().into_iter().flatten().for_each(|exif| request.note_exif(&exif));
    decoder.set_memory_limit(usize::MAX);
    let ((width, height), channels) = (decoder.dimensions(), 3 + usize::from(decoder.has_alpha()));
    let size = Size { width, height };
    request.settle(size, channels)?;
    // The library first decodes into planes or RGBA of its own.
    let mut scratch = request.scratch(size, channels, 4 * size.area());
    decoder.read_image(scratch.pixels.reset(size, channels)?).map_err(damaged("WebP"))?;
    Ok(scratch)
}
