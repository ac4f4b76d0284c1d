//! Arrays of numbers.

use std::borrow::Cow;

use half::f16;

use super::errors::bad_field;
use crate::Result;

macro_rules! elements {
    ($($element:ident = $name:literal, $code:literal, $size:literal;)*) => {
        /// The type of an array's numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Element { $(#[doc = concat!("What NumPy and PyTorch call `", $name, "`.")] $element,)* }

        impl Element {
            /// NumPy's name for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$element => $name,)* }
            }

            /// The name as a C string.
            #[doc(hidden)]
            pub fn c_name(self) -> &'static std::ffi::CStr {
                let terminated = match self { $(Self::$element => concat!($name, "\0"),)* };
                std::ffi::CStr::from_bytes_until_nul(terminated.as_bytes()).unwrap_or_default()
            }

            /// In bytes.
            pub fn size(self) -> usize {
                match self { $(Self::$element => $size,)* }
            }

            /// The type that NumPy calls so.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$element),)* _ => None }
            }

            #[cfg(feature = "native")]
            pub(super) fn code(self) -> &'static [u8] {
                match self { $(Self::$element => $code,)* }
            }

            pub(super) fn with_code(code: &[u8]) -> Option<Self> {
                match code { $($code => Some(Self::$element),)* _ => None }
            }
        }
    };
}

elements! {
    Bool = "bool", b"b1", 1;
    Int8 = "int8", b"i1", 1;
    Int16 = "int16", b"i2", 2;
    Int32 = "int32", b"i4", 4;
    Int64 = "int64", b"i8", 8;
    Uint8 = "uint8", b"u1", 1;
    Uint16 = "uint16", b"u2", 2;
    Uint32 = "uint32", b"u4", 4;
    Uint64 = "uint64", b"u8", 8;
    Float16 = "float16", b"f2", 2;
    Float32 = "float32", b"f4", 4;
    Float64 = "float64", b"f8", 8;
    // No file of NumPy holds it, so no header can spell its code.
    Bfloat16 = "bfloat16", b"'\"", 2;
}

impl Element {
    /// The size of an array of this shape, or the largest number.
    #[doc(hidden)]
    pub fn bytes_for(self, shape: &[u64]) -> u64 {
        shape.iter().fold(self.size() as u64, |size, length| size.saturating_mul(*length))
    }
}

/// An array, row-major and little-endian however it was stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Array<'a> {
    /// Its name in a `.npz`, or its label in a `.ten`.
    pub name: String,
    /// The type of its numbers.
    pub element: Element,
    /// Its length along each axis. A single number has none.
    pub shape: Vec<u64>,
    /// Its numbers, at no particular alignment.
    pub data: Cow<'a, [u8]>,
}

impl<'a> Array<'a> {
    /// Fails unless the data has just the size that the shape needs.
    pub fn new(element: Element, shape: Vec<u64>, data: &'a [u8]) -> Result<Self> {
        let needed = element.bytes_for(&shape);
        if needed != data.len() as u64 {
            let (name, found) = (element.name(), data.len());
            return Err(bad_field(format!(
                "an array of {name} with the shape {shape:?} takes {needed} bytes, and this has {found}"
            )));
        }
        Ok(Self { name: String::new(), element, shape, data: data.into() })
    }

    /// The same array, which no longer borrows its field.
    pub fn into_owned(self) -> Array<'static> {
        let Self { name, element, shape, data } = self;
        Array { name, element, shape, data: data.into_owned().into() }
    }

    /// The same array with `float32` for `float16`, which many hosts lack.
    #[doc(hidden)]
    pub fn widened(self) -> Self {
        if self.element != Element::Float16 {
            return self;
        }
        let halves = self.data.as_chunks().0.iter();
        let data =
            halves.flat_map(|half| f16::from_le_bytes(*half).to_f32().to_le_bytes()).collect();
        Self { element: Element::Float32, data, ..self }
    }

    pub(super) fn swap_bytes(&mut self) {
        self.data.to_mut().chunks_exact_mut(self.element.size()).for_each(<[u8]>::reverse);
    }

    /// For data in which the first axis varies fastest.
    pub(super) fn make_row_major(&mut self) {
        if self.data.is_empty() {
            return;
        }
        let size = self.element.size();
        let mut stride = size;
        let mut axes = Vec::new();
        for length in self.shape.iter().map(|length| *length as usize).filter(|length| *length > 1)
        {
            axes.push((length, stride));
            stride *= length;
        }
        let stored_at = |number: usize| {
            let step = |(rest, place), (length, stride): &(usize, usize)| {
                (rest / length, place + rest % length * stride)
            };
            axes.iter().rev().fold((number, 0), step).1
        };
        let places = (0..self.data.len() / size).map(stored_at);
        self.data = places.flat_map(|place| &self.data[place..place + size]).copied().collect();
    }
}
