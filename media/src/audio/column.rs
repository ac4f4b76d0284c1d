//! What a column of sounds asks for, and how it crops them.

use std::ops::Range;

use wds_core::codec::{Element, bad_field};
use wds_core::{Bytes, Generator, Result};

use crate::spec::Settings;
use crate::value::{Value, check_size};

/// In frames a second. It bounds the resampler's tables.
pub(super) const HIGHEST_RATE: u32 = 768_000;

pub(crate) struct AudioColumn {
    pub(super) rate: Option<u32>,
    pub(super) is_mono: bool,
    start: Option<Seconds>,
    duration: Option<Seconds>,
    end: Option<Seconds>,
    /// In frames. Longer sounds are cropped, and shorter ones padded.
    length: Option<u64>,
    crop: Crop,
    /// Whether a short sound is repeated, instead of being followed by silence.
    wraps: bool,
    pub(super) limit: u64,
}

#[derive(Clone, Copy)]
enum Crop {
    Start,
    Center,
    Random,
}

enum Seconds {
    Fixed(f64),
    /// A field, or a member of one, as in `json.offset`.
    Named(String),
}

/// The seconds of a recording that one sample stands for.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    start: f64,
    duration: Option<f64>,
}

impl Span {
    /// Whether its times matter, as they do not for a whole recording.
    pub(super) fn is_part(self) -> bool {
        self.start > 0.0 || self.duration.is_some()
    }

    /// In a recording of so many frames.
    pub(super) fn frames(self, total: u64, rate: u32) -> Result<Range<u64>> {
        /// Lists round their times, and lossy formats their lengths.
        const TOLERANCE: f64 = 0.1;
        let frames = |seconds: f64| (seconds * f64::from(rate)).round_ties_even() as u64;
        let start = frames(self.start);
        let end = self.duration.map_or(total, |it| start.saturating_add(frames(it)));
        if (start >= total && start > 0) || end > total.saturating_add(frames(TOLERANCE)) {
            let [start, end, total] =
                [start, end.max(start), total].map(|it| it as f64 / f64::from(rate));
            let problem =
                format!("the segment from {start} to {end} s passes the sound's end at {total} s");
            return Err(
                bad_field(problem).with_remedy("Give its times in seconds of this very file")
            );
        }
        Ok(start..end.min(total))
    }
}

impl AudioColumn {
    pub fn new(settings: &mut Settings, limit: u64) -> Result<Self> {
        #[cfg(not(feature = "audio"))]
        Err(crate::value::built_without("audio"))?;
        let rate = settings.count("rate", HIGHEST_RATE.into())?.map(|rate| rate as u32);
        let is_mono =
            settings.choice("channels", &[("mono", true), ("all", false)])?.unwrap_or(true);
        let length = settings.count("length", limit / 4)?;
        let crop = settings.choice(
            "crop",
            &[("start", Crop::Start), ("center", Crop::Center), ("random", Crop::Random)],
        )?;
        let wraps = settings.switch("wrap")?;
        if length.is_none() && (wraps || crop.is_some()) {
            return Err(settings
                .mistake("crop and wrap need a length", "Add one in frames, as in length=48000"));
        }
        let mut seconds = |name| {
            settings.take(name, "seconds, or where a sample has them, as in json.offset", |text| {
                match text.parse::<f64>() {
                    Ok(seconds) => {
                        (0.0..f64::MAX).contains(&seconds).then_some(Seconds::Fixed(seconds))
                    }
                    Err(_) => Some(Seconds::Named(text.into())),
                }
            })
        };
        let (start, duration, end) = (seconds("start")?, seconds("duration")?, seconds("end")?);
        if duration.is_some() && end.is_some() {
            return Err(settings.mistake("duration and end both set the end", "Keep one"));
        }
        if let (Some(Seconds::Fixed(start)), Some(Seconds::Fixed(end))) = (&start, &end)
            && end < start
        {
            return Err(settings.mistake("end lies before start", "Swap them"));
        }
        let crop = crop.unwrap_or(Crop::Start);
        Ok(Self { rate, is_mono, start, duration, end, length, crop, wraps, limit })
    }

    /// `look_up` gives the number that a name stands for in the sample.
    pub fn span(&self, look_up: impl Fn(&str) -> Result<f64>) -> Result<Span> {
        let seconds = |setting: &Option<Seconds>| match setting {
            None => Ok(None),
            Some(Seconds::Fixed(seconds)) => Ok(Some(*seconds)),
            Some(Seconds::Named(name)) => look_up(name).map(Some),
        };
        let start = seconds(&self.start)?.unwrap_or(0.0);
        let duration = seconds(&self.duration)?.or(seconds(&self.end)?.map(|end| end - start));
        match [start, duration.unwrap_or(0.0)].into_iter().find(|it| !(0.0..f64::MAX).contains(it))
        {
            Some(odd) => Err(bad_field(format!("a segment cannot start at or last {odd} seconds"))),
            None => Ok(Span { start, duration }),
        }
    }

    pub fn least_shape(&self) -> Vec<u64> {
        self.shape(self.length.unwrap_or(0) as usize, 1)
    }

    fn shape(&self, frames: usize, channels: usize) -> Vec<u64> {
        if self.is_mono { vec![frames as u64] } else { vec![frames as u64, channels as u64] }
    }

    /// Which of so many frames are kept.
    pub(super) fn crop(&self, frames: u64, random: &mut Generator) -> Range<u64> {
        let length = self.length.unwrap_or(frames).min(frames);
        let start = match self.crop {
            Crop::Start => 0,
            Crop::Center => (frames - length) / 2,
            Crop::Random => random.below(frames - length + 1),
        };
        start..start + length
    }

    /// From the interleaved frames of the crop.
    pub(super) fn value(&self, mut samples: Vec<f32>, channels: usize, rate: u32) -> Result<Value> {
        let wrapped = self.length.filter(|_| self.wraps && !samples.is_empty());
        let frames = wrapped.map_or(samples.len() / channels, |length| length as usize);
        self.check_length(frames as u64, channels)?;
        while samples.len() < frames * channels {
            samples.extend_from_within(..samples.len().min(frames * channels - samples.len()));
        }
        samples.shrink_to_fit();
        let data = Bytes::from_owner(Floats(samples));
        Ok(Value { rate, ..Value::new(Element::Float32, self.shape(frames, channels), data) })
    }

    pub(super) fn check_length(&self, frames: u64, channels: usize) -> Result<()> {
        check_size(|| "this sound".into(), frames.saturating_mul(4 * channels as u64), self.limit)
    }
}

struct Floats(Vec<f32>);

impl AsRef<[u8]> for Floats {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}
