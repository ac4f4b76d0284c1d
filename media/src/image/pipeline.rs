//! From an image's bytes to its tensor: decode what is needed, resize it, and lay it out.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3, U8x4};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use wds_core::codec::bad_field;
use wds_core::{Generator, Result};

use super::geometry::{Region, Size};
use super::pixels::Pixels;
use super::{Filter, ImageColumn, jpeg, pnm, whole};
use crate::value::{Value, check_size};

/// Scratch memory beyond this is given back, so that one huge image does not stay with its thread.
const MOST_KEPT: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Scratch {
    pixels: Pixels,
    resized: Vec<u8>,
    resizer: Resizer,
}

/// What a decoder asks once it has read the header, and before it takes memory.
pub(super) struct Request<'a> {
    column: &'a ImageColumn,
    random: &'a mut Generator,
    /// The size to deliver, and the part of the pixels that it shows.
    pub output: Size,
    pub region: Region,
}

impl Request<'_> {
    /// Refuses an image that is too large, and chooses the region.
    pub fn settle(&mut self, stored: Size, bytes_per_pixel: usize) -> Result<()> {
        let pixels = u64::from(stored.width) * u64::from(stored.height);
        if pixels == 0 {
            return Err(bad_field("this image has no pixels"));
        }
        let bytes = pixels.saturating_mul(bytes_per_pixel.max(self.channels()) as u64);
        check_size(|| format!("this image of {stored}"), bytes, self.column.limit)?;
        self.output = self.column.size.unwrap_or(stored);
        self.region = self.column.crop.region(stored, self.output, self.random);
        self.column.check_output(self.output)
    }

    pub fn channels(&self) -> usize {
        self.column.channels
    }

    /// How far the filter looks around a pixel.
    pub fn support(&self) -> f64 {
        match self.column.filter {
            Filter::Nearest | Filter::Bilinear => 1.0,
            Filter::Bicubic => 2.0,
            Filter::Lanczos => 3.0,
        }
    }
}

impl ImageColumn {
    pub fn decode(
        &self,
        bytes: &[u8],
        random: &mut Generator,
        slot: Option<&mut [u8]>,
        scratch: &mut Scratch,
    ) -> Result<Value> {
        let is_flipped = random.below(2) == 1 && self.flips;
        let (output, region) =
            (Size::default(), Region { left: 0.0, top: 0.0, width: 0.0, height: 0.0 });
        let mut request = Request { column: self, random, output, region };
        let pixels = &mut scratch.pixels;
        match bytes {
            [0xff, 0xd8, ..] => jpeg::decode(bytes, &mut request, pixels),
            [0x89, b'P', b'N', b'G', ..] => whole::png(bytes, &mut request, pixels),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
                whole::webp(bytes, &mut request, pixels)
            }
            [b'P', b'1'..=b'6', ..] => pnm::decode(bytes, &mut request, pixels),
            _ => Err(bad_field("this is no JPEG, PNG, WebP or PPM image")),
        }?;
        pixels.convert(self.channels);

        let (shape, mut own) = (self.shape(request.output), Vec::new());
        let output = slot.unwrap_or_else(|| {
            own.resize(self.element().bytes_for(&shape) as usize, 0);
            &mut own
        });
        if self.floats.is_empty() && !self.is_planar && !is_flipped && !pixels.is_padded {
            self.resize(&request, pixels, output, &mut scratch.resizer)?;
        } else {
            scratch
                .resized
                .resize(output.len() / self.element().size() / self.channels * pixels.channels, 0);
            self.resize(&request, pixels, &mut scratch.resized, &mut scratch.resizer)?;
            let width = request.output.width as usize;
            let lay_out = match (pixels.channels, self.channels) {
                (1, _) => Self::lay_out::<1, 1>,
                (3, _) => Self::lay_out::<3, 3>,
                (_, 3) => Self::lay_out::<4, 3>,
                _ => Self::lay_out::<4, 4>,
            };
            lay_out(self, &mut scratch.resized, width, is_flipped, output);
        }
        if scratch.pixels.data.capacity() + scratch.resized.capacity() > MOST_KEPT {
            *scratch = Scratch::default();
        }
        Ok(Value::new(self.element(), shape, own))
    }

    fn resize(
        &self,
        request: &Request,
        pixels: &Pixels,
        output: &mut [u8],
        resizer: &mut Resizer,
    ) -> Result<()> {
        let Region { left, top, width, height } = request.region;
        // Rounding must not take the region past the edge.
        let within = |start: f64, length: f64, end: u32| length.min(f64::from(end) - start);
        let options = ResizeOptions::new()
            .crop(
                left,
                top,
                within(left, width, pixels.size.width),
                within(top, height, pixels.size.height),
            )
            .use_alpha(!pixels.is_padded)
            .resize_alg(match self.filter {
                Filter::Nearest => ResizeAlg::Nearest,
                Filter::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
                Filter::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
                Filter::Lanczos => ResizeAlg::Convolution(FilterType::Lanczos3),
            });
        let resize = match pixels.channels {
            1 => resize_as::<U8>,
            3 => resize_as::<U8x3>,
            _ => resize_as::<U8x4>,
        };
        resize(pixels, (request.output, output), &options, resizer)
            .ok_or_else(|| bad_field("this image cannot be resized"))
    }

    fn lay_out<const STRIDE: usize, const CHANNELS: usize>(
        &self,
        image: &mut [u8],
        width: usize,
        is_flipped: bool,
        output: &mut [u8],
    ) {
        let pixels = image.as_chunks_mut::<STRIDE>().0;
        if is_flipped {
            pixels.chunks_exact_mut(width).for_each(<[_]>::reverse);
        }
        let planes = output.len() / CHANNELS;
        match (&self.floats[..], self.is_planar) {
            ([], false) => {
                for (bytes, pixel) in output.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(&*pixels)
                {
                    bytes.copy_from_slice(&pixel[..CHANNELS]);
                }
            }
            ([], true) => {
                for (channel, plane) in output.chunks_exact_mut(planes).enumerate().take(CHANNELS) {
                    plane.iter_mut().zip(&*pixels).for_each(|(byte, pixel)| *byte = pixel[channel]);
                }
            }
            (tables, true) => {
                for ((channel, plane), table) in
                    output.chunks_exact_mut(planes).enumerate().take(CHANNELS).zip(tables)
                {
                    for (float, pixel) in plane.as_chunks_mut().0.iter_mut().zip(&*pixels) {
                        *float = table[usize::from(pixel[channel])].to_le_bytes();
                    }
                }
            }
            (tables, false) => {
                for (floats, pixel) in
                    output.as_chunks_mut().0.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(&*pixels)
                {
                    *floats = std::array::from_fn(|channel| {
                        tables[channel][usize::from(pixel[channel])].to_le_bytes()
                    });
                }
            }
        }
    }
}

fn resize_as<P: PixelTrait>(
    pixels: &Pixels,
    (size, output): (Size, &mut [u8]),
    options: &ResizeOptions,
    resizer: &mut Resizer,
) -> Option<()> {
    let source =
        TypedImageRef::<P>::from_buffer(pixels.size.width, pixels.size.height, &pixels.data)
            .ok()?;
    let mut target = TypedImage::<P>::from_buffer(size.width, size.height, output).ok()?;
    resizer.resize_typed(&source, &mut target, options).ok()
}
