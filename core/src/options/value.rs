//! The types of option values, and their spelling as text.

use core::marker::PhantomData;
use core::time::Duration;

/// One way to spell values.
pub(crate) trait Value {
    type Parsed;
    const HINT: Option<&'static str>;
    /// Completes "Give `option` ...".
    const EXPECTED: &'static str;
    fn parse(text: &str) -> Option<Self::Parsed>;
    fn show(value: &Self::Parsed) -> String;
}

macro_rules! plain_value {
    ($form:ty => $parsed:ty, $hint:expr, $expected:literal, $parse:expr) => {
        impl Value for $form {
            type Parsed = $parsed;
            const HINT: Option<&'static str> = $hint;
            const EXPECTED: &'static str = $expected;
            fn parse(text: &str) -> Option<$parsed> {
                $parse(text)
            }
            fn show(value: &$parsed) -> String {
                value.to_string()
            }
        }
    };
}

/// A number of bytes.
pub(crate) struct Size;

plain_value!(u64 => u64, Some("N"), "a whole number, 0 or more", |text: &str| text.parse().ok());
plain_value!(Size => u64, Some("BYTES"), "a size such as 1000000, 256MB or 1GiB", parse_size);
plain_value!(String => String, Some("TEXT"), "text", |text: &str| Some(text.to_owned()));
plain_value!(bool => bool, None, "true or false", parse_switch);

impl Value for Duration {
    type Parsed = Self;
    const HINT: Option<&'static str> = Some("SECONDS");
    const EXPECTED: &'static str = "a number of seconds, such as 30 or 0.5";

    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let nanoseconds: u32 = format!("0{fraction:0<9.9}").parse().ok()?;
        Some(Self::new(whole.parse::<u32>().ok()?.into(), nanoseconds))
    }

    fn show(value: &Self) -> String {
        format!("{}.{:09}", value.as_secs(), value.subsec_nanos())
    }
}

/// A number with up to three digits after the point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub(crate) thousandths: u64,
}

impl From<u32> for Amount {
    fn from(whole: u32) -> Self {
        Self { thousandths: u64::from(whole) * 1000 }
    }
}

impl Value for Amount {
    type Parsed = Self;
    const HINT: Option<&'static str> = Some("NUMBER");
    const EXPECTED: &'static str = "a number up to 4294967295, such as 200 or 12.5";

    fn parse(text: &str) -> Option<Self> {
        let exact = Duration::parse(text)?;
        // A positive amount must not turn into none.
        Some(Self { thousandths: (exact.as_millis() as u64).max((!exact.is_zero()).into()) })
    }

    fn show(value: &Self) -> String {
        match (value.thousandths / 1000, value.thousandths % 1000) {
            (whole, 0) => whole.to_string(),
            (whole, rest) => format!("{whole}.{rest:03}"),
        }
    }
}

/// A value, or `auto` to leave it to wds.
pub(crate) struct Auto<V>(PhantomData<V>);

impl<V: Value> Value for Auto<V> {
    type Parsed = Option<V::Parsed>;
    const HINT: Option<&'static str> = V::HINT;
    const EXPECTED: &'static str = V::EXPECTED;

    fn parse(text: &str) -> Option<Self::Parsed> {
        if text == "auto" { Some(None) } else { V::parse(text).map(Some) }
    }

    fn show(value: &Self::Parsed) -> String {
        value.as_ref().map_or("auto".into(), V::show)
    }
}

/// Reads a number of bytes such as `1000`, `3e9`, `256MB` or `1GiB`.
#[doc(hidden)]
pub fn parse_size(text: &str) -> Option<u64> {
    parse_size::parse_size(text).ok()
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

macro_rules! choice {
    ($(#[$doc:meta])* $type:ident {
        $(#[$first_doc:meta])* $first:ident = $first_name:literal,
        $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $type { $(#[$first_doc])* $first, $($(#[$variant_doc])* $variant,)* }

        impl Value for $type {
            type Parsed = Self;
            const HINT: Option<&'static str> = Some(concat!($first_name $(, "|", $name)*));
            const EXPECTED: &'static str = concat!("one of ", $first_name $(, ", ", $name)*);
            fn parse(text: &str) -> Option<Self> {
                match text {
                    $first_name => Some(Self::$first),
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
            fn show(value: &Self) -> String {
                match value { Self::$first => $first_name, $(Self::$variant => $name,)* }.to_owned()
            }
        }
    };
}

choice! {
    /// What is dealt to ranks and workers.
    Split {
        /// Whole shards.
        Shard = "shard",
        /// Single samples, in turn.
        Sample = "sample",
    }
}

choice! {
    /// What becomes of a short last batch.
    Tail {
        /// It is delivered as it is.
        Exact = "exact",
        /// It is left out.
        Drop = "drop",
        /// It is filled with repeats, which come last and are counted.
        Pad = "pad",
        /// It is delivered as it is, but a rank that would get no sample in the last step keeps one
        /// back from the step before.
        Spread = "spread",
    }
}

impl Tail {
    /// Whether repeats bring every batch to the full size.
    #[doc(hidden)]
    pub fn keeps_size(self) -> bool {
        matches!(self, Self::Drop | Self::Pad)
    }
}

choice! {
    /// How samples are packed into rows.
    Pack {
        /// Each lies whole in one row.
        Fit = "fit",
        /// Rows are full, and a sample goes on in the next.
        Cut = "cut",
    }
}

choice! {
    /// What becomes of a sample that lacks a required field.
    OnMissing {
        /// It is an error.
        Fail = "fail",
        /// The sample is left out and counted.
        Skip = "skip",
        /// The field is delivered with no bytes.
        Empty = "empty",
    }
}

choice! {
    /// What becomes of a field that comes twice in one sample.
    OnDuplicate {
        /// It is an error.
        Fail = "fail",
        /// The repeat begins a new sample.
        Split = "split",
        /// The first is kept.
        First = "first",
        /// The last is kept.
        Last = "last",
    }
}

choice! {
    /// What an error in the data does.
    OnError {
        /// It ends the reading.
        Fail = "fail",
        /// It becomes a counted warning, and the samples that it may touch are left out.
        Skip = "skip",
    }
}

choice! {
    /// The dot of a file name at which the key ends.
    KeyCut {
        /// `a.b.png` has key `a` and field `b.png`.
        First = "first",
        /// `a.b.png` has key `a.b` and field `png`.
        Last = "last",
    }
}

choice! {
    /// How a writer compresses.
    Compress {
        /// As the shards' name says.
        Auto = "auto",
        /// Not at all.
        None = "none",
        /// With gzip.
        Gzip = "gzip",
        /// With zstd.
        Zstd = "zstd",
    }
}
