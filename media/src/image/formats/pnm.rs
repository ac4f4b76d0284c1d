//! PBM, PGM and PPM, as text or as bytes.

use wds_core::Result;

use super::errors::damaged;
use crate::image::pixels::Depth;
use crate::image::request::{Decoded, Request, StoredAs};
use crate::placement::Size;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let (kind, mut rest) = (bytes[1], &bytes[2..]);
    let malformed = || damaged("PPM")("it is cut short or malformed");
    let (width, height) =
        number(&mut rest, usize::MAX).zip(number(&mut rest, usize::MAX)).ok_or_else(malformed)?;
    let white = if matches!(kind, b'1' | b'4') { Some(1) } else { number(&mut rest, usize::MAX) };
    let white = white.filter(|white| (1..=65_535).contains(white)).ok_or_else(malformed)?;
    let channels = if matches!(kind, b'3' | b'6') { 3 } else { 1 };
    let (size, wants_values) = (Size { width, height }, request.wants_values());
    let depth = if wants_values && white > 255 { Depth::BigEndian16 } else { Depth::Byte };
    request.stored_as = StoredAs::of(channels, if white > 255 { 16 } else { 8 });
    request.settle(size, channels * depth.bits() / 8)?;
    let mut scratch = request.scratch(size, channels * depth.bits() / 8, 0);
    let output = scratch.pixels.reset_at(size, channels, depth)?;

    let scaled = |value: u32| match wants_values {
        true => value,
        false => (f64::from(value) / f64::from(white) * 255.0).round_ties_even().min(255.0) as u32,
    };
    let ink = |bit: u32| scaled((bit == 0).into());
    // One byte of space ends the header.
    let binary = rest.get(1..).unwrap_or_default();
    let filled = match kind {
        b'1' => fill(output, depth, std::iter::from_fn(|| number(&mut rest, 1)).map(ink)),
        b'2' | b'3' => {
            fill(output, depth, std::iter::from_fn(|| number(&mut rest, usize::MAX)).map(scaled))
        }
        b'4' => {
            let bits =
                |row| (0..width as usize).map(move |x| ink(Depth::Bits(1).value(row, x) as u32));
            fill(output, depth, binary.chunks_exact(width.div_ceil(8) as usize).flat_map(bits))
        }
        _ if white == 255 || wants_values => {
            binary.get(..output.len()).map(|raster| output.copy_from_slice(raster))
        }
        _ if white < 255 => fill(output, depth, binary.iter().map(|byte| scaled((*byte).into()))),
        _ => fill(
            output,
            depth,
            binary.as_chunks().0.iter().map(|pair| scaled(u16::from_be_bytes(*pair).into())),
        ),
    };
    filled.map(|()| scratch).ok_or_else(malformed)
}

fn fill(output: &mut [u8], depth: Depth, mut values: impl Iterator<Item = u32>) -> Option<()> {
    let size = depth.bits() / 8;
    output.chunks_exact_mut(size).try_for_each(|bytes| {
        let value = values.next().filter(|value| value >> depth.bits() == 0)?;
        bytes.copy_from_slice(&value.to_be_bytes()[4 - size..]);
        Some(())
    })
}

/// The next number, after space and comments.
fn number(text: &mut &[u8], most_digits: usize) -> Option<u32> {
    *text = text.trim_ascii_start();
    while text.starts_with(b"#") {
        *text = text[text.iter().position(|byte| b"\r\n".contains(byte))?..].trim_ascii_start();
    }
    let digits = text.iter().take(most_digits).take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(text.split_off(..digits)?).ok()?.parse().ok()
}
