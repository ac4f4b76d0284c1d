//! The random generator behind every shuffle: SplitMix64, keyed by hashing a tuple.

use std::convert::Infallible;

use rand_core::TryRng;

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's finaliser, a bijection in which every input bit reaches every output bit.
pub(crate) fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A small generator whose output never changes between versions. It is not for secrets.
#[derive(Clone, Debug)]
pub struct Generator {
    state: u64,
}

impl Generator {
    /// A generator for a tuple such as (seed, epoch, purpose). Hashing, unlike adding, keeps seed 1
    /// in epoch 0 apart from seed 0 in epoch 1.
    pub fn keyed(key: &[u64]) -> Self {
        let absorb = |state: u64, part: &u64| mix(state.wrapping_add(GOLDEN_GAMMA) ^ part);
        Self { state: key.iter().fold(0, absorb) }
    }

    /// A number that stands for some bytes, under a seed.
    pub fn digest(seed: u64, bytes: &[u8]) -> u64 {
        let absorb = |digest: u64, piece: &[u8]| {
            let word = piece.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
            Self::keyed(&[digest, word]).bits()
        };
        bytes.chunks(8).fold(Self::keyed(&[seed, bytes.len() as u64]).bits(), absorb)
    }

    /// The next 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(GOLDEN_GAMMA);
        mix(self.state)
    }

    /// A number from 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A number below `bound`, or 0 if there is none. The bias is below `bound` / 2^64.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }
}

impl TryRng for Generator {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.bits() >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.bits())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
