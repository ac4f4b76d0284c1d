//! libwds. The rules of ownership, null and threads stand in `cbindgen.toml`, which puts them at the
//! top of `wds.h`; every function here relies on its caller keeping them.
//!
//! Handles cross as `Option<&T>`, `Option<&mut T>` and `Option<Box<T>>`, which are nullable pointers. A
//! loader may be cancelled during another call, so it never crosses as `&mut`.

mod arrays;
mod batch;
mod boundary;
mod dataset;
mod encoder;
mod error;
#[cfg(feature = "io")]
mod file_system;
mod files;
#[cfg(feature = "io")]
mod guarded;
#[cfg(feature = "io")]
mod hooks;
#[cfg(feature = "io")]
mod loader;
mod machine;
mod options;
mod panics;
mod plan;
mod read;
mod tensor;
#[cfg(feature = "io")]
mod writer;

use std::ffi::c_char;

/// The library's version, such as "1.2.3". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn wds_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
