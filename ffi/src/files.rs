//! The callback through which a machine's host lends it the files of measures.

use std::ffi::{CString, c_char, c_void};

use wds_core::source::{FilePart, ReadMeasures};
use wds_core::{Error, Kind, Result};

/// A saved plan is asked for without knowing its size.
const READ_AT_ONCE: u64 = 1 << 20;

pub struct HostFiles {
    pub read: unsafe extern "C" fn(*mut c_void, *const c_char, u64, *mut c_void, usize) -> i64,
    pub context: *mut c_void,
}

// SAFETY: it is called only on the thread that the host calls the machine on.
unsafe impl Send for HostFiles {}
// SAFETY: the same, and the host calls a machine on one thread at a time.
unsafe impl Sync for HostFiles {}

impl HostFiles {
    fn read_part(&self, FilePart { address, bytes, .. }: &FilePart) -> Result<Vec<u8>> {
        let (name, mut content) = (CString::new(&**address).unwrap_or_default(), Vec::new());
        loop {
            let (done, offset) = (content.len(), bytes.start + content.len() as u64);
            let size = (bytes.end - offset).min(READ_AT_ONCE) as usize;
            if size == 0 {
                return Ok(content);
            }
            content.resize(done + size, 0);
            let room = content[done..].as_mut_ptr().cast();
            // SAFETY: the host passed this function for this context, and `room` has that size.
            let given = unsafe { (self.read)(self.context, name.as_ptr(), offset, room, size) };
            let given = usize::try_from(given).map_err(|_| {
                let problem = format!("the callback returned {given}");
                Error::new(Kind::Io, problem, "Have it return the bytes that it read")
                    .in_shard(address)
            })?;
            content.truncate(done + given.min(size));
            if given == 0 {
                return Ok(content);
            }
        }
    }
}

impl ReadMeasures for HostFiles {
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        parts.iter().map(|part| self.read_part(part)).collect()
    }
}
