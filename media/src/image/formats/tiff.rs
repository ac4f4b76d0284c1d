//! The first image of a TIFF file.

use std::io::Cursor;

use tiff::ColorType;
use tiff::decoder::{ChunkType, Decoder, Limits};
use tiff::tags::Tag;
use wds_core::Result;

use super::errors::damaged;
use crate::image::pixels::{Depth, Pixels, palette};
use crate::image::request::{Decoded, Request, StoredAs};
use crate::placement::{Size, Turn};

const PALETTE: u8 = 3;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    // The library refuses a palette, and inverts grey whose 0 is white.
    let as_grey =
        relabelled_as_grey(bytes, if request.wants_values() { &[0, PALETTE] } else { &[PALETTE] });
    let mut limits = Limits::default();
    // No tag can hold more values than the file has bytes, and each takes a few words.
    limits.decoding_buffer_size = bytes.len().saturating_mul(64).min(limits.decoding_buffer_size);
    let decoder = Decoder::new(Cursor::new(as_grey.as_deref().unwrap_or(bytes)));
    let mut decoder = decoder.map_err(damaged("TIFF"))?.with_limits(limits);
    let (width, height) = decoder.dimensions().map_err(damaged("TIFF"))?;
    let colours = decoder.colortype().map_err(damaged("TIFF"))?;
    let mut first_of =
        |tag| decoder.find_tag_unsigned_vec::<u8>(tag).ok().flatten()?.first().copied();
    let channels = match colours {
        ColorType::Gray(_) => 1,
        ColorType::GrayA(_) | ColorType::Multiband { num_samples: 2, .. } => 2,
        ColorType::RGB(_) => 3,
        ColorType::RGBA(_) | ColorType::CMYK(8) => 4,
        other => {
            return Err(damaged("TIFF")(format!("wds takes no colours of the kind {other:?}")));
        }
    };
    let depth = match (colours.bit_depth(), first_of(Tag::SampleFormat).unwrap_or(1)) {
        (bits @ (1 | 2 | 4), 1) if channels == 1 => Depth::Bits(bits),
        (8, 1) => Depth::Byte,
        (16, 1) => Depth::Native { bytes: 2, is_signed: false },
        (bits @ (8 | 16 | 32), format @ (1 | 2)) if request.wants_values() => {
            Depth::Native { bytes: bits / 8, is_signed: format == 2 }
        }
        (_, 3) => return Err(damaged("TIFF")("it holds floats, which wds takes only as arrays")),
        (bits, _) => {
            return Err(damaged("TIFF")(format!(
                "its numbers of {bits} bits are no levels of colour"
            )));
        }
    };
    let is_planar = channels > 1 && first_of(Tag::PlanarConfiguration) == Some(2);
    let is_premultiplied = first_of(Tag::ExtraSamples) == Some(1) && matches!(channels, 2 | 4);
    let has_more_bands =
        first_of(Tag::SamplesPerPixel).is_some_and(|it| usize::from(it) > channels);
    // The library gives wrong pixels for these, and no error.
    let unsupported = [
        (first_of(Tag::FillOrder) == Some(2), "its bits are in reverse order"),
        (
            has_more_bands && first_of(Tag::Predictor) > Some(1),
            "it has further bands and a predictor",
        ),
    ];
    if let Some((_, variant)) = unsupported.into_iter().find(|(applies, _)| *applies) {
        return Err(damaged("TIFF")(variant));
    }
    // Pillow turns these upright unasked.
    request.placement.turn = Turn(first_of(Tag::Orientation).unwrap_or(0));
    request.stored_as = StoredAs::of(channels, depth.bits());
    if is_planar && decoder.get_chunk_type() == ChunkType::Tile {
        return Err(damaged("TIFF")("it has both tiles and separate planes"));
    }
    let (size, pixel_size) = (Size { width, height }, (channels * depth.bits()).div_ceil(8));
    request.settle(size, pixel_size.max(if as_grey.is_some() { 4 } else { 0 }))?;

    let mut scratch = request.scratch(size, pixel_size, size.area() * pixel_size.max(4) as u64);
    let pixels = &mut scratch.pixels;
    decoder.read_image_bytes(pixels.reset_at(size, channels, depth)?).map_err(damaged("TIFF"))?;
    if is_planar {
        *pixels = interleaved(pixels)?;
    }
    if request.wants_values() {
        return Ok(scratch);
    }
    if as_grey.is_some() {
        let map = decoder.get_tag_u16_vec(Tag::ColorMap).map_err(damaged("TIFF"))?;
        let count = map.len() / 3;
        if count > 256 {
            return Err(damaged("TIFF")("its palette has more than 256 colours"));
        }
        let colours = palette(
            (0..count).map(|index| [0, 1, 2].map(|it| (map[it * count + index] >> 8) as u8)),
        );
        request.stored_as = StoredAs::of_palette(&colours, count);
        pixels.look_up(&colours)?;
    }
    pixels.narrow()?;
    if is_premultiplied {
        pixels.divide_by_alpha()?;
    }
    if matches!(colours, ColorType::CMYK(_)) {
        pixels.leave_cmyk(|ink| 255 - ink)?;
    }
    Ok(scratch)
}

/// A copy that calls its pixels plain grey, if they are of one of these kinds.
fn relabelled_as_grey(bytes: &[u8], kinds: &[u8]) -> Option<Vec<u8>> {
    let mut decoder = Decoder::new(Cursor::new(bytes)).ok()?;
    let kind = decoder
        .get_tag_unsigned(Tag::PhotometricInterpretation)
        .ok()
        .filter(|it| kinds.contains(it))?;
    let directory = usize::try_from(decoder.ifd_pointer()?.0).ok()?;
    // The tag 262, of one short number.
    let (entry, value) = match bytes[0] {
        b'I' => ([6, 1, 3, 0, 1, 0, 0, 0, kind, 0], 8),
        _ => ([1, 6, 0, 3, 0, 0, 0, 1, 0, kind], 9),
    };
    let place = directory + memchr::memmem::find(bytes.get(directory..)?, &entry)?;
    let mut copy = bytes.to_vec();
    copy[place + value] = 1;
    Some(copy)
}

fn interleaved(planes: &Pixels) -> Result<Pixels> {
    let (mut pixels, size) = (Pixels::default(), planes.depth.bits() / 8);
    let values =
        pixels.reset_at(planes.size, planes.channels, planes.depth)?.chunks_exact_mut(size);
    for (place, value) in values.enumerate() {
        let source =
            place % planes.channels * planes.size.area() as usize + place / planes.channels;
        value.copy_from_slice(&planes.data()[source * size..][..size]);
    }
    Ok(pixels)
}
