//! What a column of images asks for.

use wds_core::Result;
use wds_core::codec::Element;

use super::geometry::{Crop, LARGEST_SIDE, Size};
use crate::spec::{Settings, list};
use crate::value::check_size;

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

pub(crate) struct ImageColumn {
    /// Without one, each image keeps its own.
    pub size: Option<Size>,
    pub(super) crop: Crop,
    pub(super) flips: bool,
    pub(super) filter: Filter,
    pub(super) channels: usize,
    pub(super) is_planar: bool,
    /// For each channel, the float that each byte becomes. Empty if bytes are wanted.
    pub(super) floats: Vec<[f32; 256]>,
    pub(super) limit: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Filter {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos,
}

impl ImageColumn {
    pub fn new(settings: &mut Settings, bucket: Option<[u64; 2]>, limit: u64) -> Result<Self> {
        #[cfg(not(feature = "images"))]
        Err(crate::value::built_without("images"))?;
        let size = settings.take(
            "size",
            "a side from 1 to 65535, a height and a width such as 240x320, or with `buckets` the word bucket",
            |size| {
                if size == "bucket" {
                    return bucket.map(|[high, wide]| Size { height: high as u32, width: wide as u32 });
                }
                let sides = list(size, 'x').filter(|sides| {
                    sides.len() <= 2 && sides.iter().all(|side| (1..=LARGEST_SIDE).contains(side))
                })?;
                Some(Size { height: *sides.first()?, width: *sides.last()? })
            },
        )?;
        let crop = Crop::new(settings, size)?;
        let modes = [
            ("rgb8", (3, false)),
            ("l8", (1, false)),
            ("rgba8", (4, false)),
            ("rgb", (3, true)),
            ("l", (1, true)),
            ("rgba", (4, true)),
        ];
        let mode = settings.choice("mode", &modes)?;
        let filters = [
            ("nearest", Filter::Nearest),
            ("bilinear", Filter::Bilinear),
            ("bicubic", Filter::Bicubic),
            ("lanczos", Filter::Lanczos),
        ];
        let column = Self {
            size,
            crop,
            flips: settings.switch("flip")?,
            filter: settings.choice("filter", &filters)?.unwrap_or(Filter::Bilinear),
            channels: mode.map_or(3, |(channels, _)| channels),
            is_planar: settings
                .choice("layout", &[("hwc", false), ("chw", true)])?
                .unwrap_or(false),
            floats: floats(settings, mode)?,
            limit,
        };
        column.check_output(size.unwrap_or_default())?;
        Ok(column)
    }

    pub fn element(&self) -> Element {
        if self.floats.is_empty() { Element::Uint8 } else { Element::Float32 }
    }

    pub fn shape(&self, size: Size) -> Vec<u64> {
        let [height, width, channels] =
            [size.height.into(), size.width.into(), self.channels as u64];
        if self.is_planar { vec![channels, height, width] } else { vec![height, width, channels] }
    }

    pub(super) fn check_output(&self, size: Size) -> Result<()> {
        check_size(
            || format!("an image of {size}"),
            self.element().bytes_for(&self.shape(size)),
            self.limit,
        )
    }
}

/// The mode is the number of channels, and whether they are floats.
fn floats(settings: &mut Settings, mode: Option<(usize, bool)>) -> Result<Vec<[f32; 256]>> {
    let channels = mode.map_or(3, |(channels, _)| channels);
    let mut per_channel = |name, imagenet: [f32; 3], least: f32| {
        settings.take(
            name,
            "one number or one for each channel, as in 0.5;0.4;0.3, for pixels from 0 to 1. RGB also takes imagenet",
            |text| {
                let numbers: Vec<f32> =
                    if text == "imagenet" { imagenet.into() } else { list(text, ';')? };
                let is_sound = [1, channels].contains(&numbers.len())
                    && numbers.iter().all(|number| (least..=1.0).contains(number));
                is_sound.then(|| numbers.repeat(channels))
            },
        )
    };
    let (mean, std) = (
        per_channel("mean", IMAGENET_MEAN, -1.0)?,
        per_channel("std", IMAGENET_STD, f32::MIN_POSITIVE)?,
    );
    let normalises = mean.is_some() || std.is_some();
    if !mode.map_or(normalises, |(_, is_float)| is_float) {
        return if normalises {
            Err(settings.mistake("mean and std need floats", "Give mode as rgb, l or rgba"))
        } else {
            Ok(Vec::new())
        };
    }
    let table = |channel: usize| {
        let (mean, std) = (
            mean.as_ref().map_or(0.0, |mean| mean[channel]),
            std.as_ref().map_or(1.0, |std| std[channel]),
        );
        std::array::from_fn(|byte| (byte as f32 / 255.0 - mean) / std)
    };
    Ok((0..channels).map(table).collect())
}
