//! One decoded field of one sample.

use wds_core::codec::Element;
use wds_core::{Bytes, Error, Result};

#[derive(Clone)]
pub(crate) struct Value {
    pub element: Element,
    pub shape: Vec<u64>,
    /// Empty if it went straight into its column.
    pub data: Bytes,
    /// Of a sound, in frames a second.
    pub rate: u32,
}

impl Value {
    pub fn new(element: Element, shape: Vec<u64>, data: impl Into<Bytes>) -> Self {
        Self { element, shape, data: data.into(), rate: 0 }
    }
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
    Error::new(wds_core::Kind::Unsupported, problem, "Build it with the feature decode")
}
