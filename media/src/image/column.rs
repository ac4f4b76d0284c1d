//! What a column of images asks for.

use wds_core::Result;
use wds_core::codec::Element;

use super::augmenting::Augmenting;
use super::erasing::Erasing;
use super::geometry::{Crop, LARGEST_SIDE};
use crate::dice::Dice;
use crate::numbers::{Number, float_bits};
use crate::placement::{Placement, Size};
use crate::spec::{Settings, list};
use crate::value::check_size;

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];
/// The settings that `like` takes from the other column.
const PLACING: [&str; 7] = ["size", "crop", "resize", "scale", "ratio", "flip", "shrink"];

pub(crate) struct ImageColumn {
    /// Without one, each image keeps its own, or is shrunk to this shorter side.
    pub size: Option<Size>,
    pub(super) shrink: Option<u32>,
    pub(super) crop: Crop,
    pub(super) flips: bool,
    pub(super) orients: bool,
    pub reports: bool,
    /// Without one, it is bilinear.
    pub(super) filter: Option<Filter>,
    /// Whether to resize as Pillow does, and not in the fastest way.
    pub(super) is_exact: bool,
    pub(super) mode: Mode,
    pub element: Element,
    pub(super) is_planar: bool,
    /// For each channel, the bits of the float that each byte becomes. Empty if bytes are wanted.
    pub(super) floats: Vec<[u32; 256]>,
    /// For each channel, what pads a crop.
    pub(super) fill: [i32; 4],
    pub(super) augmenting: Option<Augmenting>,
    pub(super) erasing: Option<Erasing>,
    /// Whether it or its field has a name such as masks have.
    pub(super) is_named_as_labels: bool,
    pub(super) limit: u64,
}

/// What is wanted of one image.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub column: &'a ImageColumn,
    pub dice: Dice,
    /// That of the column which `like` names.
    pub leader: Option<Placement>,
    pub is_thorough: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filter {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos,
    /// Bilinear or bicubic, anew for each use.
    Random,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// With so many channels.
    Colours(usize),
    /// The stored numbers of a palette or of grey, which are never scaled or blended.
    Values,
}

impl ImageColumn {
    /// `leader` is the column that `like` names.
    pub fn new(
        settings: &mut Settings,
        names: [&str; 2],
        (bucket, leader): (Option<[u64; 2]>, Option<&Self>),
        limit: u64,
    ) -> Result<Self> {
        #[cfg(not(feature = "images"))]
        Err(crate::value::built_without("images"))?;
        if leader.is_some() && settings.has_any(&PLACING) {
            return Err(
                settings.mistake("like gives the size, the crop and the flip", "Leave them out")
            );
        }
        let size = size(settings, bucket)?;
        let (mode, element) = mode(settings)?;
        let channels = if let Mode::Colours(channels) = mode { channels } else { 1 };
        let (mean, std) =
            (per_channel(settings, "mean", channels)?, per_channel(settings, "std", channels)?);
        let is_float = matches!(element, Element::Float32 | Element::Float16 | Element::Bfloat16);
        if !is_float && (mean.is_some() || std.is_some()) {
            return Err(settings.mistake("mean and std need floats", "Give mode as rgb, l or rgba"));
        }
        let table = |channel: usize| {
            let (mean, std) =
                (mean.map_or(0.0, |it| it[channel]), std.map_or(1.0, |it| it[channel]));
            std::array::from_fn(|byte| float_bits(element, (byte as f32 / 255.0 - mean) / std))
        };
        let fill = fill(settings, element, channels)?;
        // timm shows the mean colour where an image was moved away.
        let usual_mean = if channels == 3 { IMAGENET_MEAN } else { [0.5; 3] };
        let mean_colour = mean.map_or(usual_mean, |[red, green, blue, _]| [red, green, blue]);
        let background = fill.map_or(mean_colour.map(|it| (255.0 * it).round() as u8), |fill| {
            [fill[0], fill[1], fill[2]].map(|level| level as u8)
        });
        let is_like_labels =
            |name: &&str| ["mask", "seg", "label"].iter().any(|it| name.contains(it));
        let column = Self {
            size: leader.map_or(size, |leader| leader.size),
            shrink: settings.count("shrink", LARGEST_SIDE.into())?.map(|side| side as u32),
            crop: Crop::new(settings, size)?,
            flips: settings.switch("flip")?,
            orients: settings.switch("orient")? || leader.is_some_and(|leader| leader.orients),
            reports: settings.switch("report")?,
            filter: filter(settings)?,
            is_exact: settings.switch("exact")?,
            mode,
            element,
            is_planar: settings
                .choice("layout", &[("hwc", false), ("chw", true)])?
                .unwrap_or(false),
            floats: (0..if is_float { channels } else { 0 }).map(table).collect(),
            fill: fill.unwrap_or([if element == Element::Int32 { -1 } else { 0 }; 4]),
            augmenting: Augmenting::new(settings, background)?,
            erasing: Erasing::new(settings)?,
            is_named_as_labels: names.iter().any(is_like_labels),
            limit,
        };
        if let Some((problem, remedy)) = column.conflict(leader) {
            return Err(settings.mistake(problem, remedy));
        }
        column.check_output(column.size.unwrap_or_default())?;
        Ok(column)
    }

    fn conflict(&self, leader: Option<&Self>) -> Option<(&'static str, &'static str)> {
        let moves_pixels =
            |column: &Self| column.augmenting.as_ref().is_some_and(Augmenting::moves_pixels);
        Some(if self.shrink.is_some() && self.size.is_some() {
            ("shrink and size both set the size", "Keep one")
        } else if self.holds_values() && self.filter.is_some_and(|it| it != Filter::Nearest) {
            ("this mode never blends values", "Leave filter out")
        } else if self.augmenting.is_some() && !matches!(self.mode, Mode::Colours(1 | 3)) {
            ("only colours without alpha can be augmented", "Give mode as rgb8, rgb, l8 or l")
        } else if self.erasing.is_some() && self.floats.is_empty() {
            ("erase needs floats", "Add mean and std, or give mode as rgb")
        } else if leader.is_some_and(moves_pixels)
            || (moves_pixels(self) && (self.reports || leader.is_some()))
        {
            (
                "augment rotates and shears images, which like and report cannot follow",
                "Use jitter, or name only operations on colours, as in ops=Color;Contrast",
            )
        } else {
            return None;
        })
    }

    pub(super) fn channels(&self) -> usize {
        if let Mode::Colours(channels) = self.mode { channels } else { 1 }
    }

    /// Whether it gives labels or depths, and not colours.
    pub fn holds_values(&self) -> bool {
        self.mode == Mode::Values
    }

    /// What stands where a batch has no pixel.
    pub fn padding(&self) -> Number {
        Number::Whole(if self.holds_values() { self.fill[0].into() } else { 0 })
    }

    pub fn shape(&self, size: Size) -> Vec<u64> {
        let [height, width, channels] =
            [size.height.into(), size.width.into(), self.channels() as u64];
        match (self.element, self.is_planar) {
            // Losses take labels without an axis for channels.
            (Element::Int32, _) => vec![height, width],
            (_, true) => vec![channels, height, width],
            (_, false) => vec![height, width, channels],
        }
    }

    pub(super) fn check_output(&self, size: Size) -> Result<()> {
        check_size(
            || format!("an image of {size}"),
            self.element.bytes_for(&self.shape(size)),
            self.limit,
        )
    }
}

fn size(settings: &mut Settings, bucket: Option<[u64; 2]>) -> Result<Option<Size>> {
    let expected = "a side from 1 to 65535, a height and a width such as 240x320, or with `buckets` the word bucket";
    settings.take("size", expected, |size| {
        if size == "bucket" {
            return bucket.map(|[high, wide]| Size { height: high as u32, width: wide as u32 });
        }
        let sides = list(size, 'x').filter(|sides| {
            sides.len() <= 2 && sides.iter().all(|side| (1..=LARGEST_SIDE).contains(side))
        })?;
        Some(Size { height: *sides.first()?, width: *sides.last()? })
    })
}

fn mode(settings: &mut Settings) -> Result<(Mode, Element)> {
    use Element::{Float32, Int32, Uint8, Uint16};
    let modes = [
        ("rgb8", (Mode::Colours(3), Uint8)),
        ("l8", (Mode::Colours(1), Uint8)),
        ("rgba8", (Mode::Colours(4), Uint8)),
        ("rgb", (Mode::Colours(3), Float32)),
        ("l", (Mode::Colours(1), Float32)),
        ("rgba", (Mode::Colours(4), Float32)),
        ("index", (Mode::Values, Int32)),
        ("l16", (Mode::Values, Uint16)),
    ];
    let usual = if settings.has_any(&["mean", "std", "dtype"]) { Float32 } else { Uint8 };
    let (mode, element) = settings.choice("mode", &modes)?.unwrap_or((Mode::Colours(3), usual));
    match settings.float_element()? {
        Some(_) if element != Float32 => {
            Err(settings.mistake("dtype is for floats", "Give mode as rgb, l or rgba"))
        }
        float => Ok((mode, float.unwrap_or(element))),
    }
}

fn filter(settings: &mut Settings) -> Result<Option<Filter>> {
    let filters = [
        ("nearest", Filter::Nearest),
        ("bilinear", Filter::Bilinear),
        ("bicubic", Filter::Bicubic),
        ("lanczos", Filter::Lanczos),
        ("random", Filter::Random),
    ];
    settings.choice("filter", &filters)
}

/// `mean` or `std`.
fn per_channel(
    settings: &mut Settings,
    name: &'static str,
    channels: usize,
) -> Result<Option<[f32; 4]>> {
    let (imagenet, least) =
        if name == "mean" { (IMAGENET_MEAN, -1.0) } else { (IMAGENET_STD, f32::MIN_POSITIVE) };
    let expected = "one number or one for each channel, as in 0.5;0.4;0.3, for pixels from 0 to 1. RGB also takes imagenet";
    settings.take(name, expected, |text| {
        let numbers = if text == "imagenet" { imagenet.into() } else { list(text, ';')? };
        for_channels(&numbers, channels, least..=1.0)
    })
}

fn fill(settings: &mut Settings, element: Element, channels: usize) -> Result<Option<[i32; 4]>> {
    let (expected, range) = match element {
        Element::Int32 => ("a whole number", i32::MIN..=i32::MAX),
        Element::Uint16 => ("a number from 0 to 65535", 0..=65_535),
        _ => ("a level from 0 to 255, or one for each channel, as in 124;116;104", 0..=255),
    };
    settings.take("fill", expected, |text| for_channels(&list(text, ';')?, channels, range))
}

fn for_channels<T: Copy + PartialOrd>(
    numbers: &[T],
    channels: usize,
    range: std::ops::RangeInclusive<T>,
) -> Option<[T; 4]> {
    let is_sound =
        [1, channels].contains(&numbers.len()) && numbers.iter().all(|it| range.contains(it));
    is_sound.then(|| std::array::from_fn(|channel| numbers[channel % numbers.len()]))
}
