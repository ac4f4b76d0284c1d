//! The errors that all formats share.

use std::fmt::Display;

use wds_core::Error;
use wds_core::codec::bad_field;

use crate::value::CONVERT_OR_LEAVE_OUT;

pub(super) fn damaged<E: Display>(format: &str) -> impl Fn(E) -> Error {
    move |cause| {
        bad_field(format!(
            "this {format} image cannot be decoded: {}",
            cause.to_string().trim_end_matches('.')
        ))
        .with_remedy(CONVERT_OR_LEAVE_OUT)
    }
}

pub(super) fn has_no_exact_values(format: &str) -> Error {
    bad_field(format!("this is a {format} image, whose compression has changed its values"))
        .with_remedy("Store labels and depths as PNG. To take it as it is, give mode=l8")
}
