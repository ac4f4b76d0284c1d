//! The decoders. Each reads a header, settles the request, and fills the pixels.

mod bmp;
mod coefficients;
mod errors;
mod gif;
mod jpeg;
mod png;
mod pnm;
mod tiff;
mod webp;

use wds_core::Result;

use super::request::{Decoded, Request};
use crate::value::unknown_format;

/// The content decides the format, since crawls store every image under one suffix.
pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    let decode = match bytes {
        [0xff, 0xd8, ..] => jpeg::decode,
        [0x89, b'P', b'N', b'G', ..] => png::decode,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => webp::decode,
        [b'P', b'1'..=b'6', ..] => pnm::decode,
        [b'G', b'I', b'F', b'8', ..] => gif::decode,
        [b'B', b'M', ..] => bmp::decode,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::decode,
        _ => {
            return Err(unknown_format(
                bytes,
                "only JPEG, PNG, WebP, GIF, BMP, TIFF and PPM as images",
            ));
        }
    };
    decode(bytes, request)
}
