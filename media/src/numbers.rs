//! Numbers from one type to another.

use half::{bf16, f16};
use wds_core::codec::{Element, bad_field};
use wds_core::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().map(Self::Whole).or_else(|_| text.parse().map(Self::Real)).ok()
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn read(element: Element, bytes: &[u8]) -> Self {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let (bits, unused) = (u64::from_le_bytes(word), 64 - 8 * bytes.len());
        match element {
            Element::Float16 => Self::Real(f16::from_bits(bits as u16).into()),
            Element::Bfloat16 => Self::Real(bf16::from_bits(bits as u16).into()),
            Element::Float32 => Self::Real(f32::from_bits(bits as u32).into()),
            Element::Float64 => Self::Real(f64::from_bits(bits)),
            _ if is_signed(element) => Self::Whole((((bits << unused) as i64) >> unused).into()),
            _ => Self::Whole(bits.into()),
        }
    }

    /// Floats are rounded. A whole type takes only what it holds exactly.
    pub fn write(self, element: Element, output: &mut Vec<u8>) -> Result<()> {
        let (real, whole) = match self {
            Self::Whole(whole) => (whole as f64, Some(whole)),
            Self::Real(real) => (real, (real.fract() == 0.0).then_some(real as i128)),
        };
        let values = 1i128 << if element == Element::Bool { 1 } else { 8 * element.size() };
        let range = if is_signed(element) { -values / 2..values / 2 } else { 0..values };
        let rounded = |bits: u64, is_finite: bool| (is_finite || !real.is_finite()).then_some(bits);
        let bits = match element {
            Element::Float16 => {
                rounded(f16::from_f64(real).to_bits().into(), f16::from_f64(real).is_finite())
            }
            Element::Bfloat16 => {
                rounded(bf16::from_f64(real).to_bits().into(), bf16::from_f64(real).is_finite())
            }
            Element::Float32 => rounded((real as f32).to_bits().into(), (real as f32).is_finite()),
            Element::Float64 => Some(real.to_bits()),
            _ => whole.filter(|whole| range.contains(whole)).map(|whole| whole as u64),
        };
        let bits = bits.ok_or_else(|| self.misfit(element))?;
        output.extend_from_slice(&bits.to_le_bytes()[..element.size()]);
        Ok(())
    }

    /// For a number that was read from text. A whole one stays exact in a float too.
    pub fn write_unrounded(self, element: Element, output: &mut Vec<u8>) -> Result<()> {
        /// From here on, parsing a float may have changed a whole number.
        const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        self.write(element, output)?;
        let is_rounded = match (self, Self::read(element, &output[output.len() - element.size()..]))
        {
            (Self::Whole(whole), Self::Real(written)) => written as i128 != whole,
            (Self::Real(real), Self::Whole(_)) => real.abs() >= INEXACT,
            _ => false,
        };
        if is_rounded { Err(self.misfit(element)) } else { Ok(()) }
    }

    fn misfit(self, element: Element) -> Error {
        let number = match self {
            Self::Whole(whole) => whole.to_string(),
            Self::Real(real) => real.to_string(),
        };
        bad_field(format!("{number} does not fit in {}", element.name()))
            .with_remedy("Give the column another dtype, or read fractions with :float")
    }
}

/// The bits of a float of 16 or 32 bits.
pub(crate) fn float_bits(element: Element, number: f32) -> u32 {
    match element {
        Element::Float16 => f16::from_f32(number).to_bits().into(),
        Element::Bfloat16 => bf16::from_f32(number).to_bits().into(),
        _ => number.to_bits(),
    }
}

fn is_signed(element: Element) -> bool {
    matches!(element, Element::Int8 | Element::Int16 | Element::Int32 | Element::Int64)
}

pub(crate) fn convert(data: &[u8], from: Element, to: Element) -> Result<Vec<u8>> {
    let mut converted = Vec::with_capacity(data.len() / from.size() * to.size());
    for number in data.chunks_exact(from.size()) {
        Number::read(from, number).write(to, &mut converted)?;
    }
    Ok(converted)
}
