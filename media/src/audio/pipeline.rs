//! From a sound's bytes to its tensor: choose the crop, decode the frames that it needs, and resample them.

use wds_core::Result;

use super::column::{AudioColumn, Span};
use super::errors::undecodable;
use super::file::Sound;
use super::resample::{AudioScratch, Rates};
use crate::dice::Dice;
use crate::scratch::Shelf;
use crate::value::Value;

pub(crate) type AudioShelf = Shelf<AudioScratch>;

pub(crate) fn decode(
    column: &AudioColumn,
    (bytes, span, dice): (&[u8], Span, Dice),
    is_thorough: bool,
    shelf: &AudioShelf,
) -> Result<Value> {
    let sound = Sound::open(bytes)?;
    let stored_channels = sound.channels;
    let channels = if column.is_mono { 1 } else { stored_channels };
    let segment = span.frames(sound.frames, sound.rate)?;
    if span.is_part() && sound.first_gap.is_some_and(|gap| gap < segment.end) {
        return Err(undecodable(
            "it is damaged before the segment's end, so its times are unknown",
        ));
    }
    let rates = Rates { from: sound.rate, to: column.rate.unwrap_or(sound.rate) };
    let crop = column.crop(rates.resampled(segment.end - segment.start), &mut dice.placing());
    let needed = rates.needed_for(&crop, segment.end - segment.start);
    let (frames, made) = (needed.end - needed.start, rates.resampled(needed.end - needed.start));
    column.check_length(crop.end - crop.start, channels)?;
    column.check_length(frames, channels)?;
    if is_thorough && frames < segment.end - segment.start {
        Sound::open(bytes)?.read(segment.clone(), |_| ())?;
    }

    let held = frames + if rates.from == rates.to { 0 } else { made };
    let mut scratch = shelf.lend(4 * channels as u64 * held);
    // A damaged header can state far more frames than there are.
    let mut samples = Vec::with_capacity((frames as usize * channels).min(1 << 20));
    sound.read(segment.start + needed.start..segment.start + needed.end, |block| {
        if channels == stored_channels {
            return samples.extend_from_slice(block);
        }
        let mean = |frame: &[f32]| frame.iter().sum::<f32>() / stored_channels as f32;
        samples.extend(block.chunks_exact(stored_channels).map(mean));
    })?;
    let mut samples = scratch.resample(samples, rates, channels)?;
    samples.drain(..(crop.start - rates.resampled(needed.start)) as usize * channels);
    samples.truncate((crop.end - crop.start) as usize * channels);
    column.value(samples, channels, rates.to)
}
