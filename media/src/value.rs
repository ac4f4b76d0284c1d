//! One decoded field of one sample.

use wds_core::codec::{Element, bad_field};
use wds_core::{Bytes, Error, Kind, Result, Sample};

use crate::placement::Placement;

pub(crate) const CONVERT_OR_LEAVE_OUT: &str =
    "Restore or convert the file, or leave its sample out with `wds check --decode`";

#[derive(Clone)]
pub(crate) struct Value {
    pub element: Element,
    pub shape: Vec<u64>,
    /// Empty if it went straight into its column.
    pub data: Bytes,
    /// Of a sound, in frames a second.
    pub rate: u32,
    /// Of an image.
    pub placement: Option<Box<Placement>>,
    /// Why it may not be what the user meant.
    pub doubt: Option<Error>,
}

impl Value {
    pub fn new(element: Element, shape: Vec<u64>, data: impl Into<Bytes>) -> Self {
        Self { element, shape, data: data.into(), rate: 0, placement: None, doubt: None }
    }

    /// Whether it is an empty list, which fits beside arrays with any further axes.
    pub fn is_empty_list(&self) -> bool {
        self.shape == [0]
    }
}

pub(crate) fn in_sample(error: Error, sample: &Sample) -> Error {
    error.in_shard(sample.url()).at(sample.offset()).in_member(sample.key())
}

pub(crate) fn doubt(problem: impl Into<String>, remedy: &str) -> Error {
    Error::new(Kind::DoubtfulColumn, problem, remedy)
}

/// For bytes that are in none of the `known` formats.
pub(crate) fn unknown_format(bytes: &[u8], known: &str) -> Error {
    let what = match infer::get(bytes).map(|format| format.extension()) {
        Some("heif") => "HEIC".into(),
        Some("jxl") => "JPEG XL".into(),
        Some("jp2") => "JPEG 2000".into(),
        Some(other) => other.to_uppercase(),
        None if bytes.is_empty() => "empty".into(),
        None => "of an unknown format".into(),
    };
    bad_field(format!("this is {what}, and wds decodes {known}")).with_remedy(CONVERT_OR_LEAVE_OUT)
}

pub(crate) fn check_size(what: impl FnOnce() -> String, bytes: u64, limit: u64) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::limit(format!("{} takes {bytes} bytes", what()), limit, "max_decoded_size"))
}

#[cfg(not(all(feature = "images", feature = "audio")))]
pub(crate) fn built_without(what: &str) -> Error {
    let problem = format!("this build of wds decodes no {what}");
    Error::new(Kind::Unsupported, problem, "Build it with the feature decode")
}
