//! A shuffle that is computed and not stored, so that any place in it can be asked for directly.

use crate::compact::sorted;
use crate::generator::{Generator, mix};

/// A Feistel network on a few bits reaches too few of the permutations, so these are sorted by hash.
const LARGEST_TABLE: u64 = 256;
const ROUNDS: usize = 6;

/// A random permutation of the numbers below some length.
#[derive(Clone, Debug)]
pub struct Permutation(Form);

#[derive(Clone, Debug)]
enum Form {
    Table(Vec<u8>),
    Feistel { length: u64, half_bits: u32, keys: [u64; ROUNDS] },
}

impl Permutation {
    /// Draws a permutation of `0..length`.
    pub fn new(length: u64, mut generator: Generator) -> Self {
        if length <= LARGEST_TABLE {
            let hashed = sorted((0..length).map(|number| (generator.bits(), number as u8)));
            return Self(Form::Table(hashed.into_iter().map(|(_, number)| number).collect()));
        }
        let half_bits = ((length - 1).ilog2() + 1).div_ceil(2);
        Self(Form::Feistel { length, half_bits, keys: std::array::from_fn(|_| generator.bits()) })
    }

    /// The number at a position. Positions past the end wrap around.
    pub fn get(&self, position: u64) -> u64 {
        match &self.0 {
            Form::Table(table) => {
                position.checked_rem(table.len() as u64).map_or(0, |at| table[at as usize].into())
            }
            Form::Feistel { length, half_bits, keys } => {
                let mask = (1 << half_bits) - 1;
                let mut value = position % length;
                // The network permutes up to four times the length: walk until back inside.
                loop {
                    let (mut left, mut right) = (value >> half_bits, value & mask);
                    for key in keys {
                        (left, right) = (right, left ^ (mix(right ^ key) & mask));
                    }
                    value = left << half_bits | right;
                    if value < *length {
                        return value;
                    }
                }
            }
        }
    }
}
