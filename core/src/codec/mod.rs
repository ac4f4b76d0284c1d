//! What a field's name says about its bytes, and the formats that hold arrays. Nothing is unpickled.

mod array;
#[cfg(feature = "native")]
mod encode;
mod errors;
mod npy;
mod npz;
mod ten;

use std::borrow::Cow;

pub use array::{Array, Element};
#[cfg(feature = "native")]
pub use encode::encode_arrays;
#[doc(hidden)]
pub use {errors::bad_field, npy::npy_shape};

use crate::{Error, Options, Result, compress};
use errors::as_bad_field;

macro_rules! codecs {
    ($($(#[$doc:meta])* $codec:ident = $name:literal, $($suffix:literal)|+;)*) => {
        /// How a field is encoded.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Codec {
            $($(#[$doc])* $codec,)*
            /// Anything else.
            Bytes,
        }

        impl Codec {
            /// The codec that the last suffix of a field's name selects, apart from a final `.gz`.
            pub fn of(field: &[u8]) -> Self {
                match suffix(field) { $($($suffix)|+ => Self::$codec,)* _ => Self::Bytes }
            }

            /// The name in all languages.
            pub fn name(self) -> &'static str {
                match self { $(Self::$codec => $name,)* Self::Bytes => "bytes" }
            }
        }
    };
}

codecs! {
    /// UTF-8.
    Text = "text", b"txt" | b"text" | b"transcript" | b"html" | b"htm";
    /// A whole number in decimal.
    Integer = "integer", b"cls" | b"cls2" | b"class" | b"count" | b"index" | b"inx" | b"id";
    /// JSON.
    Json = "json", b"json" | b"jsn";
    /// MessagePack.
    MessagePack = "msgpack", b"mp" | b"msg" | b"msgpack";
    /// One NumPy array.
    Npy = "npy", b"npy";
    /// A zip archive of named NumPy arrays.
    Npz = "npz", b"npz";
    /// A list of arrays in webdataset's own format.
    Ten = "ten", b"ten" | b"tb" | b"tenbin";
    /// A Python pickle, which could run any code if it were loaded.
    Pickle = "pickle", b"pyd" | b"pickle" | b"pkl" | b"pth";
}

/// The last suffix of a field's name, apart from a final `.gz`.
#[doc(hidden)]
pub fn suffix(field: &[u8]) -> &[u8] {
    let name = field.strip_suffix(b".gz").unwrap_or(field);
    name.rsplit(|byte| *byte == b'.').next().unwrap_or(name)
}

pub(crate) fn holds_class(field: &[u8]) -> bool {
    !field.ends_with(b".gz") && matches!(suffix(field), b"cls" | b"cls2" | b"class" | b"label")
}

/// A field's bytes without the gzip layer that a name such as `txt.gz` announces. They may expand to
/// `max_member_size`.
pub fn unwrapped<'a>(field: &[u8], bytes: &'a [u8], options: &Options) -> Result<Cow<'a, [u8]>> {
    if !field.ends_with(b".gz") {
        return Ok(bytes.into());
    }
    compress::gunzip(bytes, options).map(Cow::Owned).map_err(as_bad_field)
}

impl Codec {
    /// The arrays in a field's unwrapped bytes. A `.npy` holds one.
    pub fn arrays<'a>(self, bytes: &'a [u8], options: &Options) -> Result<Vec<Array<'a>>> {
        self.some_arrays(bytes, options, &mut |_, error| Err(error))
    }

    /// The same, where `pass_over` hears the name of each array in a `.npz` that cannot be decoded.
    #[doc(hidden)]
    pub fn some_arrays<'a>(
        self,
        bytes: &'a [u8],
        options: &Options,
        pass_over: &mut dyn FnMut(&str, crate::Error) -> Result<()>,
    ) -> Result<Vec<Array<'a>>> {
        match self {
            Self::Npy => npy::decode(bytes).map(|array| vec![array]),
            Self::Npz => npz::decode(bytes, None, options, pass_over),
            Self::Ten => ten::decode(bytes),
            _ => Err(self.holds_no_arrays()),
        }
    }

    /// The array with this name, if there is one. The others in a `.npz` may be of any type.
    pub fn array_named<'a>(
        self,
        name: &str,
        bytes: &'a [u8],
        options: &Options,
    ) -> Result<Option<Array<'a>>> {
        let arrays = if self == Self::Npz {
            npz::decode(bytes, Some(name), options, &mut |_, error| Err(error))
        } else {
            self.arrays(bytes, options)
        };
        Ok(arrays?.into_iter().find(|array| array.name == name))
    }

    /// The codec of arrays whose bytes begin so. An empty list of arrays has no bytes.
    #[doc(hidden)]
    pub fn of_arrays(bytes: &[u8]) -> Self {
        match bytes {
            [] | [b'~', ..] => Self::Ten,
            [b'P', b'K', ..] => Self::Npz,
            _ => Self::Npy,
        }
    }

    fn holds_no_arrays(self) -> Error {
        Error::usage(
            format!("a field of {} holds no arrays", self.name()),
            "Name a field that ends in npy, npz or ten",
        )
    }
}

/// A whole number as Python reads it: with a sign, underscores between digits, and space around it.
pub fn integer(bytes: &[u8]) -> Result<i64> {
    let text = text(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = text
        .replace('_', "")
        .parse()
        .ok()
        .filter(|_| digits.split('_').all(|part| !part.is_empty()));
    number.ok_or_else(|| {
        let start = crate::text::printable(&bytes[..bytes.len().min(40)]);
        bad_field(format!("\"{start}\" is no whole number of 64 bits"))
    })
}

/// Strict UTF-8.
pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        bad_field(format!("this text is not UTF-8 at byte {}", error.valid_up_to()))
    })
}
