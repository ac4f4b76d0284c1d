//! Which part of an image is wanted.

use wds_core::{Generator, Result};

use crate::dice::{log_uniform, uniform};
use crate::placement::{Region, Size};
use crate::spec::{Settings, list};

pub(super) const LARGEST_SIDE: u32 = 65_535;

/// Each has the length that `resize` gives, if it gives one.
#[derive(Clone, Copy)]
pub(super) enum Crop {
    /// The whole image, squeezed. With a length it is squeezed to that square, whose middle is taken.
    None(Option<u32>),
    /// After the shorter side is brought to the length. Without one, the most that fits is taken.
    Center(Option<u32>),
    /// The same at a random place.
    Anywhere(Option<u32>),
    /// The longer side is brought to the length, or just fits, and the rest is padded.
    Pad(Option<u32>),
    /// The ranges of the share of the area, and of width over height.
    Random { scale: [f64; 2], ratio: [f64; 2] },
}

impl Crop {
    pub fn new(settings: &mut Settings, size: Option<Size>) -> Result<Self> {
        let names = ["center", "random", "none", "pad"].map(|name| (name, name));
        let crop = settings.choice("crop", &names)?;
        let resize =
            settings.take("resize", "a side from 1 to 65535, or the word cover", |text| {
                let side = text.parse().ok().filter(|side| (1..=LARGEST_SIDE).contains(side));
                (side.is_some() || text == "cover").then_some(side)
            })?;
        let mut range = |name, most: f64| {
            settings.take(name, "the least and the most, such as 0.5;1", |text| {
                let range: [f64; 2] = list(text, ';')?.try_into().ok()?;
                (0.0 < range[0] && range[0] <= range[1] && range[1] <= most).then_some(range)
            })
        };
        let (ranges, side) = ((range("scale", 1.0)?, range("ratio", 1000.0)?), resize.flatten());
        let (problem, remedy) = match (crop, size, resize, ranges) {
            (None | Some("none"), None, None, (None, None)) => return Ok(Self::None(None)),
            (_, None, ..) => ("a crop needs a size", "Add one, as in size=224"),
            (Some("random"), _, None, (scale, ratio)) => {
                return Ok(Self::Random {
                    scale: scale.unwrap_or([0.08, 1.0]),
                    ratio: ratio.unwrap_or([3.0 / 4.0, 4.0 / 3.0]),
                });
            }
            (_, Some(size), Some(Some(side)), _) if side < size.width.max(size.height) => {
                ("resize is less than size", "Raise resize, or leave it out")
            }
            (Some("random"), .., (None, None)) => return Ok(Self::Anywhere(side)),
            (Some("none"), .., (None, None)) => return Ok(Self::None(side)),
            (Some("pad"), .., (None, None)) => return Ok(Self::Pad(side)),
            (.., (None, None)) => return Ok(Self::Center(side)),
            _ => (
                "the settings do not fit the crop",
                "Use scale and ratio with crop=random, and without resize",
            ),
        };
        Err(settings.mistake(problem, remedy))
    }

    /// It rounds as the transforms of torchvision and timm do.
    pub fn region(self, stored: Size, wanted: Size, random: &mut Generator) -> Region {
        let (stored, wanted) = (stored.sides(), wanted.sides());
        let resized = match self {
            Self::Random { scale, ratio } => return at_random(stored, scale, ratio, random),
            Self::None(None) => return Region::of_spans(stored.map(|side| (0.0, side))),
            Self::None(Some(side)) => [side.into(); 2],
            Self::Center(shorter) | Self::Anywhere(shorter) => covering(stored, wanted, shorter),
            Self::Pad(longer) => within(stored, longer.map_or(wanted, |side| [side.into(); 2])),
        };
        Region::of_spans([0, 1].map(|axis| {
            let room = resized[axis] - wanted[axis];
            let start = match self {
                Self::Anywhere(_) => random.below(room as u64 + 1) as f64,
                _ if room < 0.0 => (room / 2.0).ceil(),
                _ => (room / 2.0).round_ties_even(),
            };
            (start * stored[axis] / resized[axis], wanted[axis] * stored[axis] / resized[axis])
        }))
    }
}

/// The size of an image whose shorter side is made no longer than this.
pub(super) fn shrunk(stored: Size, shorter: u32) -> Size {
    if stored.width.min(stored.height) <= shorter {
        return stored;
    }
    let [width, height] = covering(stored.sides(), [1.0; 2], Some(shorter)).map(|side| side as u32);
    Size { width, height }
}

fn covering(stored: [f64; 2], wanted: [f64; 2], shorter: Option<u32>) -> [f64; 2] {
    let (resized_side, stored_side) = match shorter {
        Some(shorter) => (shorter.into(), stored[0].min(stored[1])),
        None if wanted[0] * stored[1] >= wanted[1] * stored[0] => (wanted[0], stored[0]),
        None => (wanted[1], stored[1]),
    };
    [0, 1].map(|axis| (resized_side * stored[axis] / stored_side).floor().max(wanted[axis]))
}

fn within(stored: [f64; 2], room: [f64; 2]) -> [f64; 2] {
    let shrinks_by = (stored[0] / room[0]).max(stored[1] / room[1]);
    stored.map(|side| (side / shrinks_by).round_ties_even().max(1.0))
}

/// The rule of torchvision's `RandomResizedCrop`: ten tries, and then the middle.
fn at_random(
    [full_width, full_height]: [f64; 2],
    scale: [f64; 2],
    ratio: [f64; 2],
    random: &mut Generator,
) -> Region {
    for _ in 0..10 {
        let area = full_width * full_height * uniform(scale, random);
        let aspect = log_uniform(ratio, random);
        let (width, height) = ((area * aspect).sqrt().round(), (area / aspect).sqrt().round());
        if (1.0..=full_width).contains(&width) && (1.0..=full_height).contains(&height) {
            let [left, top] = [full_width - width, full_height - height]
                .map(|room| random.below(room as u64 + 1) as f64);
            return Region { left, top, width, height };
        }
    }
    let width = (full_height * ratio[1]).round().clamp(1.0, full_width);
    let height = (full_width / ratio[0]).round().clamp(1.0, full_height);
    Region {
        left: ((full_width - width) / 2.0).floor(),
        top: ((full_height - height) / 2.0).floor(),
        width,
        height,
    }
}
