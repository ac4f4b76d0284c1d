//! Numbers from one type to another.

use half::f16;
use wds_core::Result;
use wds_core::codec::{Element, bad_field};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().map(Self::Whole).or_else(|_| text.parse().map(Self::Real)).ok()
    }

    fn read(element: Element, bytes: &[u8]) -> Self {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let (bits, unused) = (u64::from_le_bytes(word), 64 - 8 * bytes.len());
        match element {
            Element::Float16 => Self::Real(f16::from_bits(bits as u16).into()),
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
            Element::Float32 => rounded((real as f32).to_bits().into(), (real as f32).is_finite()),
            Element::Float64 => Some(real.to_bits()),
            _ => whole.filter(|whole| range.contains(whole)).map(|whole| whole as u64),
        };
        let bits = bits.ok_or_else(|| {
            bad_field(format!("{real} does not fit in {}", element.name()))
                .with_remedy("Give the column another dtype")
        })?;
        output.extend_from_slice(&bits.to_le_bytes()[..element.size()]);
        Ok(())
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
