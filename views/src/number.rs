//! SQL's numbers: exact ones for whole numbers and for constants such as `0.1`, and floats.

use std::cmp::Ordering;
use std::fmt;

/// Floats hold every power of ten up to this one exactly.
const LARGEST_SCALE: u32 = 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    /// Digits, and how many of them follow the point. So `30 * 0.1 = 3` holds, as it does in SQL.
    Exact(i128, u32),
    Float(f64),
}

impl Number {
    pub fn whole(number: impl Into<i128>) -> Self {
        Self::Exact(number.into(), 0)
    }

    /// A number in the data. "NaN" is none.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let float = || text.parse().ok().filter(|float: &f64| !float.is_nan()).map(Self::Float);
        text.parse::<i128>().ok().map(Self::whole).or_else(float)
    }

    /// A constant in an expression.
    pub fn constant(text: &str) -> Option<Self> {
        let exact = |(whole, fraction): (&str, &str)| {
            let scale = u32::try_from(fraction.len()).ok().filter(|it| *it <= LARGEST_SCALE)?;
            Some(Self::Exact(format!("{whole}{fraction}").parse().ok()?, scale))
        };
        text.split_once('.').and_then(exact).or_else(|| Self::parse(text))
    }

    pub fn to_float(self) -> f64 {
        match self {
            Self::Exact(digits, 0) => digits as f64,
            Self::Exact(digits, scale) if digits.unsigned_abs() < 1 << 53 => {
                digits as f64 / 10i128.pow(scale) as f64
            }
            // Dividing would round twice.
            Self::Exact(..) => self.to_string().parse().unwrap_or(f64::NAN),
            Self::Float(float) => float,
        }
    }

    /// Its value, if that is a whole number.
    pub fn to_whole(self) -> Option<i128> {
        match self {
            Self::Exact(digits, scale) => {
                (digits % 10i128.pow(scale) == 0).then(|| digits / 10i128.pow(scale))
            }
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
            }
        }
    }

    /// Both as digits of one scale, if they are exact and fit.
    fn aligned(self, other: Self) -> Option<(i128, i128, u32)> {
        let (Self::Exact(left, left_scale), Self::Exact(right, right_scale)) = (self, other) else {
            return None;
        };
        let scale = left_scale.max(right_scale);
        let widen = |digits: i128, own| digits.checked_mul(10i128.pow(scale - own));
        Some((widen(left, left_scale)?, widen(right, right_scale)?, scale))
    }

    /// As in DuckDB and PostgreSQL, NaN equals itself and is greater than all else.
    pub fn compare(self, other: Self) -> Ordering {
        if let Some((left, right, _)) = self.aligned(other) {
            return left.cmp(&right);
        }
        let (left, right) = (self.to_float(), other.to_float());
        left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
    }

    pub fn plus(self, other: Self) -> Self {
        let exact =
            |(left, right, scale): (i128, _, _)| Some(Self::Exact(left.checked_add(right)?, scale));
        let float = || Self::Float(self.to_float() + other.to_float());
        self.aligned(other).and_then(exact).unwrap_or_else(float)
    }

    pub fn times(self, other: Self) -> Self {
        if let (Self::Exact(left, left_scale), Self::Exact(right, right_scale)) = (self, other)
            && left_scale + right_scale <= LARGEST_SCALE
            && let Some(digits) = left.checked_mul(right)
        {
            return Self::Exact(digits, left_scale + right_scale);
        }
        Self::Float(self.to_float() * other.to_float())
    }

    pub fn negated(self) -> Self {
        self.times(Self::whole(-1))
    }

    /// There is none after an exact division by zero.
    pub fn remainder(self, other: Self) -> Option<Self> {
        match self.aligned(other) {
            Some((left, right, scale)) => Some(Self::Exact(left.checked_rem(right)?, scale)),
            None => Some(Self::Float(self.to_float() % other.to_float())),
        }
    }

    pub fn floor(self) -> Self {
        match self {
            Self::Exact(digits, scale) => Self::whole(digits.div_euclid(10i128.pow(scale))),
            Self::Float(float) => Self::Float(float.floor()),
        }
    }

    /// To so many places after the point. Halves go away from zero.
    pub fn round(self, places: i32) -> Self {
        match (self, u32::try_from(places)) {
            (Self::Exact(_, scale), Ok(places)) if scale <= places => self,
            (Self::Exact(digits, scale), Ok(places)) => {
                let unit = 10i128.pow(scale - places);
                Self::Exact(digits.saturating_add(digits.signum() * unit / 2) / unit, places)
            }
            _ => {
                let (float, unit) = (self.to_float(), 10f64.powi(places.saturating_abs()));
                let rounded = if places < 0 {
                    (float / unit).round() * unit
                } else {
                    // 2.55 is a little less than that, though its product is exactly 25.5.
                    let scaled = float * unit;
                    let is_below_half = scaled.fract().abs() == 0.5
                        && float.mul_add(unit, -scaled) * float.signum() < 0.0;
                    (if is_below_half { scaled.trunc() } else { scaled.round() }) / unit
                };
                Self::Float(if rounded.is_finite() { rounded } else { float })
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Exact(digits, 0) => write!(f, "{digits}"),
            Self::Exact(digits, scale) => {
                let (sign, size) = (if digits < 0 { "-" } else { "" }, digits.unsigned_abs());
                let (unit, width) = (10u128.pow(scale), scale as usize);
                write!(f, "{sign}{}.{:0width$}", size / unit, size % unit)
            }
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}
