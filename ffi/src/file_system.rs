//! A loader whose bytes come from the host's callbacks.

use std::ffi::{CString, c_char, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use wds_core::Options;
use wds_io::{FileSystem, Loader};

use crate::boundary::{Handle, report, required, text_list};
use crate::error::{Report, Status};
use crate::guarded::Guarded;
use crate::hooks::Context;

struct HostFileSystem {
    size: unsafe extern "C" fn(*mut c_void, *const c_char) -> i64,
    read_at: unsafe extern "C" fn(*mut c_void, *const c_char, u64, *mut c_void, usize) -> i64,
    read_ahead: Option<unsafe extern "C" fn(*mut c_void, *const c_char, u64, u64)>,
    context: Context,
}

impl FileSystem for HostFileSystem {
    fn size(&self, address: &str) -> io::Result<u64> {
        let address = CString::new(address)?;
        // SAFETY: the host passed this function for this context, and the address outlasts the call.
        count_or_errno(unsafe { (self.size)(self.context.pointer, address.as_ptr()) })
    }

    fn read_at(&self, address: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (address, size, room) =
            (CString::new(address)?, buffer.len(), buffer.as_mut_ptr().cast());
        // SAFETY: likewise, and `room` has that size.
        let given =
            unsafe { (self.read_at)(self.context.pointer, address.as_ptr(), offset, room, size) };
        count_or_errno(given).map(|count| count as usize)
    }

    fn has_cache(&self) -> bool {
        self.read_ahead.is_some()
    }

    fn read_ahead(&self, address: &str, bytes: Range<u64>) {
        if let (Some(hint), Ok(address)) = (self.read_ahead, CString::new(address)) {
            // SAFETY: the host passed this function for this context, and the address outlasts the call.
            unsafe {
                hint(self.context.pointer, address.as_ptr(), bytes.start, bytes.end - bytes.start)
            };
        }
    }
}

fn count_or_errno(result: i64) -> io::Result<u64> {
    let errno = || i32::try_from(result.unsigned_abs()).unwrap_or(i32::MAX);
    result.try_into().map_err(|_| io::Error::from_raw_os_error(errno()))
}

/// Opens a loader on your own file system. Manifests, list files, offsets files and shards all come from the
/// callbacks, whatever their addresses look like. Folders and globs cannot be named.
///
/// `size` returns a file's size. `read_at` copies up to `size` bytes from `offset`, and returns how many: 0 at
/// the file's end. On failure both return a negated errno, and -ENOENT for a file that does not exist.
/// `read_ahead` may be null. Pass one if your file system has a cache: it hears which bytes will soon be read,
/// and large samples are then read one by one instead of in blocks.
///
/// The calls come on any thread, several at once, and must not use the loader. `finish` may be null. It is
/// called once after the last call, or at once if this fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_open_in(
    size: Option<unsafe extern "C" fn(context: *mut c_void, address: *const c_char) -> i64>,
    read_at: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: *const c_char,
            offset: u64,
            buffer: *mut c_void,
            size: usize,
        ) -> i64,
    >,
    read_ahead: Option<
        unsafe extern "C" fn(context: *mut c_void, address: *const c_char, offset: u64, size: u64),
    >,
    finish: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
    sources: *const *const c_char,
    source_count: usize,
    options: Option<&Options>,
    loader: Option<&mut MaybeUninit<*mut Guarded>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let context = Context { pointer: context, finish };
        let loader = Handle::new(loader, "loader")?;
        let (size, read_at) = (required(size, "size")?, required(read_at, "read_at")?);
        let files = Arc::new(HostFileSystem { size, read_at, read_ahead, context });
        // SAFETY: the header asks for that many terminated strings.
        let sources = unsafe { text_list(sources, source_count, "sources") }?;
        let opened = Loader::open_in(files, sources, options.unwrap_or(&Options::default()))?;
        Ok(loader.set(Guarded::new(opened)))
    })
}
