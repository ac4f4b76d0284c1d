//! Resizes the region of the decoded pixels.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3, U8x4};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use wds_core::Result;
use wds_core::codec::bad_field;

use super::column::Filter;
use super::pixels::Pixels;
use super::request::Request;
use crate::placement::{Region, Size};

pub(super) fn resize(
    request: &Request,
    pixels: &Pixels,
    output: &mut [u8],
    (resizer, spare): (&mut Resizer, &mut Vec<u8>),
) -> Result<()> {
    let options =
        ResizeOptions::new().use_alpha(!pixels.is_padded).resize_alg(match request.filter {
            Filter::Nearest => ResizeAlg::Nearest,
            Filter::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
            Filter::Lanczos => ResizeAlg::Convolution(FilterType::Lanczos3),
            _ => ResizeAlg::Convolution(FilterType::Bilinear),
        });
    let resize_as = match pixels.channels {
        1 => resize_as::<U8>,
        3 => resize_as::<U8x3>,
        _ => resize_as::<U8x4>,
    };
    let mut resize = |source: (Size, &[u8]), region: Region, target: (Size, &mut [u8])| {
        let Region { left, top, width, height } = region;
        // Rounding must not take the region past the edge.
        let [full_width, full_height] = source.0.sides();
        let options =
            options.crop(left, top, width.min(full_width - left), height.min(full_height - top));
        resize_as(source, target, &options, resizer)
            .ok_or_else(|| bad_field("this image cannot be resized"))
    };
    let (region, size) = (request.frame.region, request.frame.resized);
    if !request.order.column.is_exact {
        return resize((pixels.size, pixels.data()), region, (size, output));
    }
    // Pillow rounds after the horizontal pass, and the library after the vertical one, which is faster.
    let narrow = Size { height: pixels.size.height, ..size };
    spare.resize(narrow.area() as usize * pixels.channels, 0);
    let all_rows = Region { top: 0.0, height: narrow.height.into(), ..region };
    resize((pixels.size, pixels.data()), all_rows, (narrow, spare))?;
    resize(
        (narrow, spare),
        Region { left: 0.0, width: size.width.into(), ..region },
        (size, output),
    )
}

fn resize_as<P: PixelTrait>(
    (source_size, source): (Size, &[u8]),
    (size, output): (Size, &mut [u8]),
    options: &ResizeOptions,
    resizer: &mut Resizer,
) -> Option<()> {
    let source =
        TypedImageRef::<P>::from_buffer(source_size.width, source_size.height, source).ok()?;
    let mut target = TypedImage::<P>::from_buffer(size.width, size.height, output).ok()?;
    resizer.resize_typed(&source, &mut target, options).ok()
}
