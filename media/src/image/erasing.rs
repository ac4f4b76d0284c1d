//! Random erasing, with the distributions of timm. It works on the normalised floats.

use wds_core::codec::Element;
use wds_core::{Generator, Result};

use crate::dice::{log_uniform, normal_pair, uniform};
use crate::numbers::float_bits;
use crate::placement::Size;
use crate::spec::Settings;

/// The ranges of a box's share of the area, and of its height over its width.
const AREA: [f64; 2] = [0.02, 1.0 / 3.0];
const RATIO: [f64; 2] = [0.3, 1.0 / 0.3];

pub(super) struct Erasing {
    probability: f64,
    noise: Noise,
    most_boxes: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Noise {
    None,
    EachBox,
    EachPixel,
}

/// The floats of one image.
pub(super) struct Floats<'a> {
    pub bytes: &'a mut [u8],
    pub element: Element,
    pub size: Size,
    pub channels: usize,
    pub is_planar: bool,
}

impl Erasing {
    pub fn new(settings: &mut Settings) -> Result<Option<Self>> {
        let Some(probability) = settings.probability("erase")? else {
            return settings.refuse(&["erase_mode", "erase_count"], "erase").map(|()| None);
        };
        let modes = [("pixel", Noise::EachPixel), ("rand", Noise::EachBox), ("const", Noise::None)];
        Ok(Some(Self {
            probability,
            noise: settings.choice("erase_mode", &modes)?.unwrap_or(Noise::EachPixel),
            most_boxes: settings.count("erase_count", 100)?.unwrap_or(1),
        }))
    }

    pub fn apply(&self, mut image: Floats, random: &mut Generator) {
        if random.fraction() >= self.probability {
            return;
        }
        let (count, [full_width, full_height]) =
            (1 + random.below(self.most_boxes), image.size.sides());
        for _ in 0..count {
            let try_sides = |_| {
                let area = uniform(AREA, random) * full_width * full_height / count as f64;
                let ratio = log_uniform(RATIO, random);
                let [width, height] = [area / ratio, area * ratio].map(|it| it.sqrt().round());
                (width < full_width && height < full_height).then_some([width, height])
            };
            let Some([width, height]) = (0..10).find_map(try_sides) else { continue };
            let [columns, rows] =
                [(width, full_width), (height, full_height)].map(|(side, full)| {
                    let start = random.below((full - side) as u64 + 1) as usize;
                    start..start + side as usize
                });
            self.erase(&mut image, [columns, rows], random);
        }
    }

    fn erase(
        &self,
        image: &mut Floats,
        [columns, rows]: [std::ops::Range<usize>; 2],
        random: &mut Generator,
    ) {
        let (width, area, size) =
            (image.size.width as usize, image.size.area() as usize, image.element.size());
        let mut normals = std::iter::repeat_with(|| normal_pair(random)).flatten();
        for channel in 0..image.channels {
            let of_box = normals.next().filter(|_| self.noise == Noise::EachBox).unwrap_or(0.0);
            for pixel in rows.clone().flat_map(|row| columns.clone().map(move |x| row * width + x))
            {
                let own = if self.noise == Noise::EachPixel { normals.next() } else { None };
                let bits = float_bits(image.element, own.unwrap_or(of_box)).to_le_bytes();
                let place = if image.is_planar {
                    channel * area + pixel
                } else {
                    pixel * image.channels + channel
                };
                image.bytes[place * size..][..size].copy_from_slice(&bits[..size]);
            }
        }
    }
}
