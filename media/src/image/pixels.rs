//! Decoded pixels, and their colours in another mode. The arithmetic gives the bytes that Pillow gives.

use super::geometry::Size;

#[derive(Default)]
pub(super) struct Pixels {
    pub size: Size,
    /// Grey, grey with alpha, RGB or RGBA.
    pub channels: usize,
    /// The fourth channel means nothing. Pixels of four bytes resize faster than those of three.
    pub is_padded: bool,
    pub data: Vec<u8>,
}

impl Pixels {
    /// Room for a decoder to fill.
    pub fn reset(&mut self, size: Size, channels: usize) -> &mut [u8] {
        (self.size, self.channels, self.is_padded) = (size, channels, false);
        self.data.resize(size.width as usize * size.height as usize * channels, 0);
        &mut self.data
    }

    /// Alpha that is not wanted is dropped, and not blended with a background.
    pub fn convert(&mut self, channels: usize) {
        let luma = |[red, green, blue]: [u8; 3]| {
            [((u32::from(red) * 19595 + u32::from(green) * 38470 + u32::from(blue) * 7471 + 0x8000)
                >> 16) as u8]
        };
        match (self.channels, channels) {
            (1, 3) => self.map(|[grey]| [grey; 3]),
            (1, 4) => self.map(|[grey]| [grey, grey, grey, 255]),
            (2, 1) => self.map(|[grey, _]| [grey]),
            (2, 3) => self.map(|[grey, _]| [grey; 3]),
            (2, 4) => self.map(|[grey, alpha]| [grey, grey, grey, alpha]),
            (3, 1) => self.map(luma),
            (3, 4) => self.map(|[red, green, blue]| [red, green, blue, 255]),
            (4, 1) => self.map(|[red, green, blue, _]| luma([red, green, blue])),
            (4, 3) if !self.is_padded => self.map(|[red, green, blue, _]| [red, green, blue]),
            _ => {}
        }
    }

    /// For CMYK as JPEG files hold it, with 0 for full ink.
    pub fn leave_cmyk(&mut self) {
        self.map(|[cyan, magenta, yellow, black]| {
            [cyan, magenta, yellow]
                .map(|light| ((u32::from(light) * u32::from(black) + 127) / 255) as u8)
        });
    }

    fn map<const FROM: usize, const TO: usize>(
        &mut self,
        convert: impl Fn([u8; FROM]) -> [u8; TO],
    ) {
        let converted: Vec<_> = self.data.as_chunks().0.iter().copied().map(convert).collect();
        (self.data, self.channels) = (converted.into_flattened(), TO);
    }
}
