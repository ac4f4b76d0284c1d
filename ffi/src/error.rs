//! Status codes, and the handle for errors and warnings.

use std::ffi::{CString, c_char};
use std::ptr;

use wds_core::{Class, Error};

use crate::panics::quietly;

/// How a call went. Errors are negative, and more of them may be added.
#[repr(C)]
#[derive(Clone, Copy)]
#[expect(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
pub enum Status {
    /// It succeeded.
    WdsOk = 0,
    /// The epoch is over.
    WdsEnd = 1,
    /// There is no batch yet: a time limit has passed, or a machine waits for its reads.
    WdsPending = 2,
    /// Fix the call, the options or the sources.
    WdsErrorUsage = -1,
    /// The bytes could not be had.
    WdsErrorIo = -2,
    /// The bytes are damaged, or are not what was asked for.
    WdsErrorData = -3,
    /// Raise the limit that the message names.
    WdsErrorLimit = -4,
    /// This build cannot read the format or reach the source.
    WdsErrorUnsupported = -5,
    /// A defect in wds.
    WdsErrorInternal = -6,
    /// You have cancelled the loader.
    WdsErrorCancelled = -7,
}

impl Status {
    pub fn of(error: &Error) -> Self {
        match error.kind().class() {
            Class::Usage => Self::WdsErrorUsage,
            Class::Io => Self::WdsErrorIo,
            Class::Data => Self::WdsErrorData,
            Class::Limit => Self::WdsErrorLimit,
            Class::Unsupported => Self::WdsErrorUnsupported,
            Class::Cancelled => Self::WdsErrorCancelled,
            _ => Self::WdsErrorInternal,
        }
    }
}

/// An error or a warning.
pub struct Report {
    cause: Error,
    message: CString,
    kind: CString,
    shard: Option<CString>,
    member: Option<CString>,
}

impl Report {
    #[cold]
    pub fn new(cause: Error) -> Box<Self> {
        let terminated = |bytes: &[u8]| CString::new(bytes).unwrap_or_default();
        Box::new(Self {
            message: terminated(cause.to_string().as_bytes()),
            kind: terminated(cause.kind().name().as_bytes()),
            shard: cause.shard().map(str::as_bytes).map(terminated),
            member: cause.member().map(terminated),
            cause,
        })
    }
}

/// The whole story on one line: shard, offset, member, problem and remedy. It is safe to print.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_message(error: Option<&Report>) -> *const c_char {
    error.map_or(ptr::null(), |error| error.message.as_ptr())
}

/// The error's status. For a warning, the status that it would have as an error.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_status(error: Option<&Report>) -> Status {
    error.map_or(Status::WdsOk, |error| Status::of(&error.cause))
}

/// The exact cause as a stable name, such as "missing_end".
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_kind(error: Option<&Report>) -> *const c_char {
    error.map_or(ptr::null(), |error| error.kind.as_ptr())
}

/// The shard's address with credentials masked, or null.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_shard(error: Option<&Report>) -> *const c_char {
    error.and_then(|error| error.shard.as_ref()).map_or(ptr::null(), |shard| shard.as_ptr())
}

/// The member's name, or null.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_member(error: Option<&Report>) -> *const c_char {
    error.and_then(|error| error.member.as_ref()).map_or(ptr::null(), |member| member.as_ptr())
}

/// The byte offset in the decompressed shard, or -1 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_offset(error: Option<&Report>) -> i64 {
    error.map_or(0, |error| error.cause.offset().map_or(-1, |offset| offset as i64))
}

/// Frees an error or a warning.
#[unsafe(no_mangle)]
pub extern "C" fn wds_error_free(error: Option<Box<Report>>) {
    quietly(|| drop(error));
}
