//! Applies the changes that were drawn for an image. The arithmetic gives the bytes that Pillow gives, to a level or two.

mod blend;
mod levels;
mod warp;

pub(super) use levels::Levels;
pub(super) use warp::FloatPixel;

use super::augmenting::{Augmenting, Change};
use super::column::Filter;
use crate::placement::Size;

/// An image with four bytes for each pixel, of which the last means nothing.
pub(super) struct Canvas<'a> {
    pub pixels: &'a mut [[u8; 4]],
    pub size: Size,
    /// Scratch space.
    pub bytes: &'a mut Vec<u8>,
    pub floats: &'a mut Vec<FloatPixel>,
}

impl Canvas<'_> {
    /// Changes that look at one level at a time are joined into one table. The last such table is
    /// returned, so that it costs nothing where the bytes become floats by a table anyway.
    pub fn change(
        &mut self,
        (augmenting, changes): (&Augmenting, &[Change]),
        mut filter: impl FnMut() -> Filter,
    ) -> Option<Levels> {
        let mut pending: Option<Levels> = None;
        for change in changes {
            if let Some(levels) = Levels::of_level_alone(*change) {
                pending = Some(pending.map_or(levels, |earlier| earlier.then(&levels)));
                continue;
            }
            pending.take().iter().for_each(|levels| levels.apply(self.pixels));
            match *change {
                Change::AutoContrast => pending = Some(Levels::stretching(self.pixels)),
                Change::Equalize => pending = Some(Levels::equalizing(self.pixels)),
                Change::Contrast(factor) => {
                    pending = Some(Levels::contrasting(self.pixels, factor))
                }
                Change::Saturation(factor) => blend::saturate(self.pixels, factor),
                Change::Sharpness(factor) => {
                    blend::sharpen(self.pixels, self.size, factor, self.bytes)
                }
                Change::Hue(share) => blend::turn_hue(self.pixels, share),
                Change::Move(motion) => warp::warp(
                    (self.pixels, self.size),
                    (motion, filter(), augmenting.background),
                    self.floats,
                ),
                _ => {}
            }
        }
        pending
    }
}
