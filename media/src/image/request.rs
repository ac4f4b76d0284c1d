//! What the pipeline and a format's decoder agree on for one image.

use fast_image_resize::Resizer;
use image::metadata::Orientation;
use wds_core::codec::bad_field;
use wds_core::{Generator, Result};

use super::augment::FloatPixel;
use super::column::{Filter, Order};
use super::frame::Frame;
use super::geometry::shrunk;
use super::pixels::{Palette, Pixels};
use crate::dice::Choice;
use crate::placement::{Placement, Size, Turn};
use crate::scratch::{Lent, Scratch, Shelf};
use crate::value::check_size;

#[derive(Default)]
pub(crate) struct ImageScratch {
    pub(super) pixels: Pixels,
    pub(super) resized: Vec<u8>,
    pub(super) resizer: Resizer,
    /// For copies of the resized image.
    pub(super) bytes: Vec<u8>,
    pub(super) floats: Vec<FloatPixel>,
}

impl Scratch for ImageScratch {
    fn memory(&self) -> u64 {
        let resizing = self.resized.capacity() + self.resizer.size_of_internal_buffers();
        let copies = self.bytes.capacity() + self.floats.capacity() * size_of::<FloatPixel>();
        (self.pixels.memory() + resizing + copies) as u64
    }

    fn shed(&mut self) {
        self.pixels = Pixels::default();
    }
}

/// What a file's pixels are, as far as that tells labels from pictures.
#[derive(Clone, Copy)]
pub(super) enum StoredAs {
    Picture,
    Grey,
    DeepGrey,
    Palette,
}

/// A decoder first reads the header and [settles](Self::settle) the request. Then it asks for
/// [scratch space](Self::scratch), and fills the pixels in that.
pub(super) struct Request<'a> {
    pub order: Order<'a>,
    pub placement: Placement,
    /// A decoder that leaves out or scales down pixels moves the region to match.
    pub frame: Frame,
    pub stored_as: StoredAs,
    /// For resizing.
    pub filter: Filter,
    filters: Generator,
    shelf: &'a Shelf<ImageScratch>,
}

/// The scratch space, with the decoded pixels in it.
pub(super) type Decoded<'a> = Lent<'a, ImageScratch>;

impl StoredAs {
    /// For a lossless file without a palette.
    pub fn of(channels: usize, bits: usize) -> Self {
        match (channels, bits) {
            (1 | 2, ..=8) => Self::Grey,
            (1 | 2, _) => Self::DeepGrey,
            _ => Self::Picture,
        }
    }

    /// A palette that only lists the levels of grey in order loses nothing.
    pub fn of_palette(palette: &Palette, count: usize) -> Self {
        let is_ramp = palette
            .iter()
            .zip(0..=255)
            .take(count)
            .all(|(colour, level)| colour[..3] == [level; 3]);
        if is_ramp { Self::Grey } else { Self::Palette }
    }
}

impl<'a> Request<'a> {
    pub fn new(order: Order<'a>, shelf: &'a Shelf<ImageScratch>) -> Self {
        let mut request = Self {
            order,
            placement: Placement::default(),
            frame: Frame::default(),
            stored_as: StoredAs::Picture,
            filter: Filter::Bilinear,
            filters: order.dice.of(Choice::Filter),
            shelf,
        };
        request.filter = request.next_filter();
        request
    }

    pub fn next_filter(&mut self) -> Filter {
        match self.order.column.filter {
            Some(Filter::Random) if self.filters.below(2) == 1 => Filter::Bicubic,
            Some(Filter::Random) | None => Filter::Bilinear,
            Some(filter) => filter,
        }
    }

    /// Takes the image's orientation from its EXIF data. That must come before settling.
    pub fn note_exif(&mut self, exif: &[u8]) {
        let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
        let turn = Turn(Orientation::from_exif_chunk(exif).map_or(0, Orientation::to_exif));
        let placement = &mut self.placement;
        *if self.order.column.orients {
            &mut placement.turn
        } else {
            &mut placement.ignored_turn
        } = turn;
    }

    /// Refuses an image that is too large, and chooses the region.
    pub fn settle(&mut self, stored: Size, bytes_per_pixel: usize) -> Result<()> {
        if stored.area() == 0 {
            return Err(bad_field("this image has no pixels"));
        }
        let (Order { column, dice, leader, .. }, own) = (self.order, self.placement);
        let bytes = stored.area().saturating_mul(bytes_per_pixel.max(self.channels()) as u64);
        check_size(|| format!("this image of {stored}"), bytes, column.limit)?;
        let source = own.turn.size(stored);
        let Placement { region, output, is_flipped, .. } = leader.map_or_else(
            || {
                let random = &mut dice.placing();
                let is_flipped = random.below(2) == 1 && column.flips;
                let output =
                    column.size.unwrap_or(shrunk(source, column.shrink.unwrap_or(u32::MAX)));
                Placement {
                    region: column.crop.region(source, output, random),
                    output,
                    is_flipped,
                    ..own
                }
            },
            |leader| leader.in_source(source),
        );
        self.placement = Placement { source, region, output, is_flipped, ..own };
        self.frame = Frame::new(&self.placement);
        column.check_output(output)
    }

    /// Waits for room to decode so many pixels, to convert them and to resize them. `library` is what
    /// the format's library takes besides.
    pub fn scratch(&self, size: Size, channels: usize, library: u64) -> Decoded<'a> {
        let (is_augmented, output) =
            (self.order.column.augmenting.is_some(), self.placement.output);
        let converted = if channels == self.channels() { 0 } else { self.channels() };
        // Resizing first multiplies a copy by its alpha.
        let with_alpha =
            if self.channels() == 4 || (is_augmented && channels != 4) { 4 } else { 0 };
        let pixels = size.area() * (channels + converted + with_alpha) as u64;
        let half_resized = Size { width: size.width, ..self.frame.resized }
            .area()
            .max(Size { height: size.height, ..self.frame.resized }.area());
        let copies = if is_augmented { 5 } else { u64::from(!self.frame.is_plain()) };
        self.shelf.lend(pixels + 4 * (half_resized + (1 + copies) * output.area()) + library)
    }

    pub fn channels(&self) -> usize {
        self.order.column.channels()
    }

    /// Whether the stored values are wanted, and not colours of 8 bits.
    pub fn wants_values(&self) -> bool {
        self.order.column.holds_values()
    }

    /// How far the filter looks around a pixel.
    pub fn support(&self) -> f64 {
        match self.filter {
            Filter::Bicubic => 2.0,
            Filter::Lanczos => 3.0,
            _ => 1.0,
        }
    }
}
