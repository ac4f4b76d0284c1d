//! From the bytes of a resized image to the numbers of its tensor.

use crate::placement::Size;

pub(super) fn flip<T>(pixels: &mut [T], size: Size) {
    pixels.chunks_exact_mut(size.width as usize).for_each(<[_]>::reverse);
}

/// How the output is laid out.
pub(super) struct Layout<'a> {
    /// For each channel, the bits of the float that each byte becomes. Empty if bytes are wanted.
    pub floats: &'a [[u32; 256]],
    /// Of one number.
    pub size: usize,
    pub is_planar: bool,
}

impl Layout<'_> {
    /// The image has `STRIDE` bytes for each pixel, and the first `CHANNELS` of them are wanted.
    pub fn write<const STRIDE: usize, const CHANNELS: usize>(
        &self,
        image: &[u8],
        output: &mut [u8],
    ) {
        let pixels = image.as_chunks::<STRIDE>().0;
        match (self.size, <&[_; CHANNELS]>::try_from(self.floats)) {
            (4, Ok(tables)) => self.each::<_, CHANNELS, _>(pixels, output, |channel, byte| {
                tables[channel][usize::from(byte)].to_le_bytes()
            }),
            (_, Ok(tables)) => self.each::<_, CHANNELS, _>(pixels, output, |channel, byte| {
                (tables[channel][usize::from(byte)] as u16).to_le_bytes()
            }),
            _ => self.each::<_, CHANNELS, _>(pixels, output, |_, byte| [byte]),
        }
    }

    fn each<const STRIDE: usize, const CHANNELS: usize, const SIZE: usize>(
        &self,
        pixels: &[[u8; STRIDE]],
        output: &mut [u8],
        number: impl Fn(usize, u8) -> [u8; SIZE],
    ) {
        let numbers = output.as_chunks_mut::<SIZE>().0;
        if self.is_planar {
            for (channel, plane) in
                numbers.chunks_exact_mut(pixels.len()).enumerate().take(CHANNELS)
            {
                plane
                    .iter_mut()
                    .zip(pixels)
                    .for_each(|(it, pixel)| *it = number(channel, pixel[channel]));
            }
        } else {
            for (numbers, pixel) in numbers.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(pixels) {
                *numbers = std::array::from_fn(|channel| number(channel, pixel[channel]));
            }
        }
    }
}
