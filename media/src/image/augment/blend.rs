//! Changes that mix a pixel's channels, or a pixel with its neighbours. The loops suit the compiler's vector code.

use super::super::pixels::luma;
use crate::placement::Size;

/// A factor with 16 bits after the point.
#[derive(Clone, Copy)]
struct Factor(i32);

impl Factor {
    fn new(factor: f32) -> Self {
        Self((factor * 65_536.0).round() as i32)
    }

    /// Moves a level away from `base`.
    fn apply(self, base: i32, level: i32) -> i32 {
        (base + ((self.0 * (level - base)) >> 16)).clamp(0, 255)
    }
}

pub(super) fn saturate(pixels: &mut [[u8; 4]], factor: f32) {
    let factor = Factor::new(factor);
    for pixel in pixels {
        let word = u32::from_le_bytes(*pixel);
        let grey = luma(word) as i32;
        let channel = |shift: u32| factor.apply(grey, (word >> shift & 255) as i32) << shift;
        *pixel = (channel(0) | channel(8) | channel(16)).to_le_bytes();
    }
}

/// Moves the image away from a smoothed copy. Its border stays.
pub(super) fn sharpen(pixels: &mut [[u8; 4]], size: Size, factor: f32, copy: &mut Vec<u8>) {
    let (bytes, row, factor) =
        (pixels.as_flattened_mut(), 4 * size.width as usize, Factor::new(factor));
    if size.width < 3 {
        return;
    }
    copy.clear();
    copy.extend_from_slice(bytes);
    let mut sums = vec![0u16; row];
    for top in 0..(size.height as usize).saturating_sub(2) {
        let [above, own, below] = [0, 1, 2].map(|line| &copy[(top + line) * row..][..row]);
        for (sum, ((above, own), below)) in sums.iter_mut().zip(above.iter().zip(own).zip(below)) {
            *sum = u16::from(*above) + u16::from(*own) + u16::from(*below);
        }
        let columns = sums.iter().zip(&sums[4..]).zip(&sums[8..]);
        for (level, ((left, middle), right)) in bytes[(top + 1) * row + 4..].iter_mut().zip(columns)
        {
            // The pixel itself counts five times, and each neighbour once.
            let smooth = (left + middle + right + 4 * u16::from(*level) + 6) / 13;
            *level = factor.apply(smooth.into(), (*level).into()) as u8;
        }
    }
}

/// Keeps each pixel's lightest and darkest level, and turns its colour around the circle.
pub(super) fn turn_hue(pixels: &mut [[u8; 4]], share: f32) {
    for pixel in pixels {
        let word = u32::from_le_bytes(*pixel);
        let [red, green, blue] = [0, 8, 16].map(|shift| (word >> shift & 255) as i32);
        let most = red.max(green).max(blue);
        let range = most - red.min(green).min(blue);
        // The hue in units of which the circle has six ranges, with 8 bits after the point.
        let hue = if most == red {
            green - blue
        } else if most == green {
            2 * range + blue - red
        } else {
            4 * range + red - green
        };
        let (sixth, circle) = (range << 8, 6 * (range << 8));
        let turned = (hue << 8) + ((range * (share * 6.0 * 65_536.0) as i32) >> 8);
        let channel = |sixths: i32, shift: u32| {
            let place = turned + sixths * sixth;
            let place = place + if place < 0 { circle } else { 0 }
                - if place >= circle { circle } else { 0 };
            let place = place - if place >= circle { circle } else { 0 };
            (most - ((place.min(4 * sixth - place).max(0).min(sixth) + 128) >> 8)) << shift
        };
        *pixel = (channel(5, 0) | channel(3, 8) | channel(1, 16)).to_le_bytes();
    }
}
