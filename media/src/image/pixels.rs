//! Decoded pixels, and their colours in another mode. The arithmetic gives the bytes that Pillow gives.

use memmap2::MmapMut;
use wds_core::{Error, Kind, Result};

use crate::placement::Size;

/// Red, green, blue and alpha for each index.
pub(super) type Palette = [[u8; 4]; 256];

#[derive(Default)]
pub(super) struct Pixels {
    pub size: Size,
    /// Grey, grey with alpha, RGB or RGBA.
    pub channels: usize,
    pub depth: Depth,
    /// The fourth channel means nothing. Pixels of four bytes resize faster than those of three.
    pub is_padded: bool,
    /// It is mapped, because an allocator would keep the largest image of each thread.
    memory: Option<MmapMut>,
}

/// How the values of a row are stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Depth {
    #[default]
    Byte,
    /// 1, 2 or 4, the first in the high end of a byte.
    Bits(u8),
    BigEndian16,
    /// In this machine's order.
    Native {
        bytes: u8,
        is_signed: bool,
    },
}

impl Depth {
    pub fn bits(self) -> usize {
        match self {
            Self::Byte => 8,
            Self::Bits(bits) => bits.into(),
            Self::BigEndian16 => 16,
            Self::Native { bytes, .. } => 8 * usize::from(bytes),
        }
    }

    #[inline]
    pub fn value(self, row: &[u8], place: usize) -> i64 {
        let (bits, byte) = (self.bits(), place * self.bits() / 8);
        let unsigned = match self {
            Self::Byte => return row[place].into(),
            Self::Bits(_) => {
                return i64::from(row[byte] >> (8 - bits - place * bits % 8)) & ((1 << bits) - 1);
            }
            Self::BigEndian16 => return u16::from_be_bytes([row[byte], row[byte + 1]]).into(),
            Self::Native { bytes: 1, .. } => i64::from(row[byte]),
            Self::Native { bytes: 2, .. } => u16::from_ne_bytes([row[byte], row[byte + 1]]).into(),
            Self::Native { .. } => {
                u32::from_ne_bytes(std::array::from_fn(|it| row[byte + it])).into()
            }
        };
        let is_signed = matches!(self, Self::Native { is_signed: true, .. });
        if is_signed { unsigned << (64 - bits) >> (64 - bits) } else { unsigned }
    }
}

/// The brightness of a pixel whose low byte is its red.
#[inline]
pub(super) fn luma(pixel: u32) -> u32 {
    ((pixel & 255) * 19595 + (pixel >> 8 & 255) * 38470 + (pixel >> 16 & 255) * 7471 + 0x8000) >> 16
}

/// From red, green and blue for each index.
pub(super) fn palette(colours: impl IntoIterator<Item = [u8; 3]>) -> Palette {
    let mut colours = colours.into_iter();
    std::array::from_fn(|_| {
        colours.next().map_or([0, 0, 0, 255], |[red, green, blue]| [red, green, blue, 255])
    })
}

impl Pixels {
    /// Room for a decoder to fill. It may hold an earlier image.
    pub fn reset(&mut self, size: Size, channels: usize) -> Result<&mut [u8]> {
        self.reset_at(size, channels, Depth::Byte)
    }

    /// The same for values that are no bytes. Each row begins with a new byte.
    pub fn reset_at(&mut self, size: Size, channels: usize, depth: Depth) -> Result<&mut [u8]> {
        (self.size, self.channels, self.depth, self.is_padded) = (size, channels, depth, false);
        let length = self.length();
        let memory = match self.memory.take().filter(|memory| memory.len() >= length) {
            Some(memory) => memory,
            None => MmapMut::map_anon(length).map_err(|_| {
                let problem = format!("there is no memory for an image of {size}");
                Error::new(Kind::Io, problem, "Free some memory, or lower `max_decoded_size`")
            })?,
        };
        Ok(&mut self.memory.insert(memory)[..length])
    }

    pub fn row_length(&self) -> usize {
        (self.size.width as usize * self.channels * self.depth.bits()).div_ceil(8)
    }

    fn length(&self) -> usize {
        self.size.height as usize * self.row_length()
    }

    /// Whether red, green and blue are equal throughout.
    pub fn is_grey(&self) -> bool {
        let size = self.depth.bits().div_ceil(8);
        let is_grey = |pixel: &[u8]| pixel[..2 * size] == pixel[size..3 * size];
        self.channels < 3 || self.data().chunks_exact(size * self.channels).all(is_grey)
    }

    /// Makes bytes of its values. Fewer bits are spread over all levels, and of more the high ones stay.
    pub fn narrow(&mut self) -> Result<()> {
        let bits = self.depth.bits();
        match bits {
            8 => Ok(()),
            ..8 => {
                self.map_values(self.channels, |value| [(value * 255 / ((1 << bits) - 1)) as u8])
            }
            _ => self.map_values(self.channels, |value| [(value >> (bits - 8)) as u8]),
        }
    }

    /// Replaces indices by their colours.
    pub fn look_up(&mut self, palette: &Palette) -> Result<()> {
        self.map_values(4, |index| palette[index as usize & 255])
    }

    fn map_values<const TO: usize>(
        &mut self,
        channels: usize,
        convert: impl Fn(i64) -> [u8; TO],
    ) -> Result<()> {
        let mut converted = Self::default();
        let rows = converted
            .reset(self.size, channels)?
            .chunks_exact_mut(self.size.width as usize * channels);
        for (targets, row) in rows.zip(self.data().chunks_exact(self.row_length())) {
            for (place, target) in targets.as_chunks_mut().0.iter_mut().enumerate() {
                *target = convert(self.depth.value(row, place));
            }
        }
        *self = converted;
        Ok(())
    }

    /// Gives each pixel of grey or RGB four bytes.
    pub fn pad(&mut self) -> Result<()> {
        self.convert(4).map(|()| self.is_padded = true)
    }

    pub fn data(&self) -> &[u8] {
        self.memory.as_ref().map_or(&[], |memory| &memory[..self.length()])
    }

    pub fn memory(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.len())
    }

    /// Alpha that is not wanted is dropped, and not blended with a background.
    pub fn convert(&mut self, channels: usize) -> Result<()> {
        let luma =
            |[red, green, blue]: [u8; 3]| [luma(u32::from_le_bytes([red, green, blue, 0])) as u8];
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
            _ => Ok(()),
        }
    }

    /// For colours that were stored multiplied by their alpha.
    pub fn divide_by_alpha(&mut self) -> Result<()> {
        self.convert(4)?;
        self.map(|[red, green, blue, alpha]| {
            let whole = |level: u8| {
                (255 * u32::from(level)).checked_div(alpha.into()).map_or(0, |it| it.min(255) as u8)
            };
            [whole(red), whole(green), whole(blue), alpha]
        })
    }

    /// `light` turns a stored level into one that is 0 for full ink, as JPEG files have it already.
    pub fn leave_cmyk(&mut self, light: impl Fn(u8) -> u8) -> Result<()> {
        self.map(|pixel: [u8; 4]| {
            let [cyan, magenta, yellow, black] = pixel.map(|level| u32::from(light(level)));
            [cyan, magenta, yellow].map(|light| ((light * black + 127) / 255) as u8)
        })
    }

    fn map<const FROM: usize, const TO: usize>(
        &mut self,
        convert: impl Fn([u8; FROM]) -> [u8; TO],
    ) -> Result<()> {
        let mut converted = Self::default();
        let targets = converted.reset(self.size, TO)?.as_chunks_mut().0;
        for (target, source) in targets.iter_mut().zip(self.data().as_chunks().0) {
            *target = convert(*source);
        }
        *self = Self { is_padded: self.is_padded, ..converted };
        Ok(())
    }
}
