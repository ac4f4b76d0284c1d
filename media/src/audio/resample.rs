//! Sounds at the wanted rate.

use std::ops::Range;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler, WindowFunction};
use wds_core::Result;

use super::errors::undecodable;
use crate::scratch::Scratch;

const MOST_RESAMPLERS: usize = 8;

/// In frames a second.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Rates {
    pub from: u32,
    pub to: u32,
}

#[derive(Default)]
pub(crate) struct AudioScratch {
    /// By both rates and the channels. Making one takes longer than a short sound does.
    resamplers: Vec<((Rates, usize), Fft<f32>)>,
}

impl Scratch for AudioScratch {
    fn memory(&self) -> u64 {
        /// Its tables and spectra are a few dozen floats for each frame of a block.
        const BYTES_PER_FRAME: usize = 128;
        let frames = self.resamplers.iter().map(|(_, resampler)| resampler.input_frames_max());
        (frames.sum::<usize>() * BYTES_PER_FRAME) as u64
    }
}

impl Rates {
    /// The frames that so many stored ones become.
    pub fn resampled(self, frames: u64) -> u64 {
        frames.saturating_mul(self.to.into()).div_ceil(self.from.into())
    }

    /// Which of so many stored frames give a crop the values that resampling all of them would.
    pub fn needed_for(self, crop: &Range<u64>, total: u64) -> Range<u64> {
        if self.from == self.to {
            return crop.clone();
        }
        let (block, made) = (self.block(), self.resampled(self.block()));
        // A frame sounds into the blocks on both sides of its own.
        let (first, end) = ((crop.start / made).saturating_sub(1), crop.end.div_ceil(made) + 1);
        first * block..total.min(end.saturating_mul(block))
    }

    /// The stored frames that are resampled together.
    fn block(self) -> u64 {
        // The delay is half a block, and only a whole number of frames can be taken off.
        let period = 2 * self.from / greatest_common_divisor(self.from, self.to);
        1024u64.next_multiple_of(period.into())
    }
}

impl AudioScratch {
    pub(super) fn resample(
        &mut self,
        samples: Vec<f32>,
        rates: Rates,
        channels: usize,
    ) -> Result<Vec<f32>> {
        if rates.from == rates.to || samples.is_empty() {
            return Ok(samples);
        }
        let frames = samples.len() / channels;
        let input = InterleavedSlice::new(&samples, channels, frames).map_err(undecodable)?;
        let resampler = self.resampler((rates, channels))?;
        let mut samples =
            resampler.process_all(&input, frames, None).map_err(undecodable)?.take_data();
        samples.resize(rates.resampled(frames as u64) as usize * channels, 0.0);
        Ok(samples)
    }

    fn resampler(&mut self, key: (Rates, usize)) -> Result<&mut Fft<f32>> {
        if let Some(position) = self.resamplers.iter().position(|(known, _)| *known == key) {
            return Ok(&mut self.resamplers[position].1);
        }
        let (rates, channels) = key;
        let made = Fft::new_custom(
            rates.from as usize,
            rates.to as usize,
            rates.block() as usize,
            1,
            channels,
            WindowFunction::BlackmanHarris2,
            FixedSync::Both,
        );
        self.resamplers.truncate(MOST_RESAMPLERS - 1);
        self.resamplers.insert(0, (key, made.map_err(undecodable)?));
        Ok(&mut self.resamplers[0].1)
    }
}

fn greatest_common_divisor(one: u32, other: u32) -> u32 {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}
