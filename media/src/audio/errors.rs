//! The error that all formats share.

use std::fmt::Display;

use wds_core::Error;
use wds_core::codec::bad_field;

use crate::value::CONVERT_OR_LEAVE_OUT;

pub(super) fn undecodable(cause: impl Display) -> Error {
    bad_field(format!("this sound cannot be decoded: {cause}")).with_remedy(CONVERT_OR_LEAVE_OUT)
}
