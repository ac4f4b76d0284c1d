//! Changes that replace each level of a channel by another.

use super::super::augmenting::Change;
use super::super::pixels::luma;

/// For red, green and blue, what each level becomes.
#[derive(Clone, Copy)]
pub(in crate::image) struct Levels(pub [[u8; 256]; 3]);

impl Levels {
    fn alike(level: impl Fn(u32) -> u32) -> Self {
        Self([std::array::from_fn(|old| level(old as u32).min(255) as u8); 3])
    }

    /// Moves each level away from a grey by a factor.
    fn around(grey: f32, factor: f32) -> Self {
        Self::alike(|level| (grey + factor * (level as f32 - grey)) as u32)
    }

    /// Nothing if the change must look at the image.
    pub(super) fn of_level_alone(change: Change) -> Option<Self> {
        Some(match change {
            Change::Invert => Self::alike(|level| 255 - level),
            Change::Posterize(bits) => Self::alike(|level| level & 0xff00 >> bits.min(8)),
            Change::Solarize(least) => Self::alike(|it| if it < least { it } else { 255 - it }),
            Change::SolarizeAdd(added) => Self::alike(|it| if it < 128 { it + added } else { it }),
            Change::Brightness(factor) => Self::around(0.0, factor),
            _ => return None,
        })
    }

    pub(super) fn contrasting(pixels: &[[u8; 4]], factor: f32) -> Self {
        // Sums of 32 bits take half the vector's lanes.
        let sum =
            |part: &[[u8; 4]]| part.iter().map(|it| luma(u32::from_le_bytes(*it))).sum::<u32>();
        let total: u64 = pixels.chunks(1 << 20).map(|part| u64::from(sum(part))).sum();
        Self::around((total as f64 / pixels.len() as f64).round() as f32, factor)
    }

    /// Each channel then reaches from 0 to 255.
    pub(super) fn stretching(pixels: &[[u8; 4]]) -> Self {
        Self(histograms(pixels).map(|counts| {
            let is_used = |count: &u64| *count > 0;
            let least = counts.iter().position(is_used).unwrap_or(0) as f64;
            let most = counts.iter().rposition(is_used).unwrap_or(0) as f64;
            let (scale, least) =
                if most > least { (255.0 / (most - least), least) } else { (1.0, 0.0) };
            std::array::from_fn(|level| (level as f64 * scale - least * scale) as u8)
        }))
    }

    /// Each channel then uses all levels about equally often.
    pub(super) fn equalizing(pixels: &[[u8; 4]]) -> Self {
        Self(histograms(pixels).map(|counts| {
            let lightest = counts.iter().rfind(|count| **count > 0).unwrap_or(&0);
            let (step, mut darker) = ((pixels.len() as u64 - lightest) / 255, 0);
            std::array::from_fn(|level| {
                let new = (darker + step / 2).checked_div(step).unwrap_or(level as u64);
                darker += counts[level];
                new.min(255) as u8
            })
        }))
    }

    pub(super) fn then(&self, later: &Self) -> Self {
        Self([0, 1, 2].map(|channel| self.0[channel].map(|it| later.0[channel][usize::from(it)])))
    }

    pub fn apply(&self, pixels: &mut [[u8; 4]]) {
        for pixel in pixels {
            (0..3)
                .for_each(|channel| pixel[channel] = self.0[channel][usize::from(pixel[channel])]);
        }
    }
}

fn histograms(pixels: &[[u8; 4]]) -> [[u64; 256]; 3] {
    let mut counts = [[0; 256]; 3];
    for pixel in pixels {
        (0..3).for_each(|channel| counts[channel][usize::from(pixel[channel])] += 1);
    }
    counts
}
