//! A file that can be read at any offset: one of the operating system, or one of the caller's own storage.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::unix;

/// A file system of your own, for [`Loader::open_in`](crate::Loader::open_in). It is asked for manifests, offsets
/// files and shards by their addresses, on several threads at once.
pub trait FileSystem: Send + Sync + RefUnwindSafe {
    /// The file's size in bytes. A missing file is an error of the kind [`ErrorKind::NotFound`].
    fn size(&self, address: &str) -> io::Result<u64>;

    /// Fills the start of the buffer from this offset, and returns with how many bytes. 0 is the file's end.
    fn read_at(&self, address: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Whether small reads are quick after [`read_ahead`](Self::read_ahead). Large samples are then read
    /// one by one, which takes less memory than whole blocks do.
    fn has_cache(&self) -> bool {
        false
    }

    /// Says that these bytes will soon be read, if there is a cache. It should not wait for them.
    fn read_ahead(&self, _address: &str, _bytes: Range<u64>) {}
}

pub(crate) enum AnyFile {
    Local(File),
    /// With its address.
    Hosted(Arc<dyn FileSystem>, String),
}

impl AnyFile {
    /// Fills the buffer, unless the file ends first.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        /// A host's callback that says so for ever must not keep a thread spinning.
        const MOST_INTERRUPTIONS: u32 = 1000;
        let (mut filled, mut interruptions) = (0, 0);
        while filled < buffer.len() {
            let (offset, room) = (offset + filled as u64, &mut buffer[filled..]);
            let read = match self {
                Self::Local(file) => file.read_at(room, offset),
                Self::Hosted(system, address) => system.read_at(address, offset, room),
            };
            match read {
                Ok(0) => break,
                Ok(count) if count <= room.len() => filled += count,
                Ok(_) => {
                    return Err(io::Error::other(
                        "the file system claims more bytes than it had room for",
                    ));
                }
                Err(error)
                    if error.kind() == ErrorKind::Interrupted
                        && interruptions < MOST_INTERRUPTIONS =>
                {
                    interruptions += 1
                }
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    /// As many of these bytes as a file of that size has.
    pub fn read_range(&self, bytes: Range<u64>, size: u64) -> io::Result<Vec<u8>> {
        let (mut content, length) =
            (Vec::new(), bytes.end.min(size).saturating_sub(bytes.start) as usize);
        content.try_reserve_exact(length)?;
        content.resize(length, 0);
        let filled = self.read_at(bytes.start, &mut content)?;
        content.truncate(filled);
        Ok(content)
    }

    pub fn advise_reading(&self, is_sequential: bool) {
        if let Self::Local(file) = self {
            unix::advise_reading(file, is_sequential);
        }
    }

    pub fn read_ahead(&self, bytes: Range<u64>) {
        match self {
            Self::Local(file) => unix::read_ahead(file, bytes),
            Self::Hosted(system, address) => system.read_ahead(address, bytes),
        }
    }
}
