//! Where tensors get their memory.

use std::ops::Range;

use wds_core::{Bytes, Error, Kind, Result, Tensor};

/// A tensor's memory. It is dropped when the last user lets go, on that user's thread.
pub trait Memory: AsRef<[u8]> + AsMut<[u8]> + Send + 'static {}

impl<T: AsRef<[u8]> + AsMut<[u8]> + Send + 'static> Memory for T {}

/// Gives memory for tensors, on any thread.
pub trait Allocator: Send + Sync {
    /// At least `size` bytes, which is never 0, aligned to 8 or better.
    fn allocate(&self, size: usize) -> Result<Box<dyn Memory>>;
}

/// The process's own allocator.
pub struct Heap;

struct Aligned {
    bytes: Vec<u8>,
    start: usize,
}

impl Allocator for Heap {
    fn allocate(&self, size: usize) -> Result<Box<dyn Memory>> {
        /// What DLPack asks for.
        const ALIGNMENT: usize = 256;
        let (mut bytes, total) = (Vec::<u8>::new(), size.saturating_add(ALIGNMENT));
        bytes.try_reserve_exact(total).map_err(|_| {
            Error::new(
                Kind::Io,
                format!("there is no memory for a tensor of {size} bytes"),
                "Lower `batch_size`",
            )
        })?;
        bytes.resize(total, 0);
        Ok(Box::new(Aligned { start: bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT, bytes }))
    }
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl AsMut<[u8]> for Aligned {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}

/// An equal tensor with memory of its own.
pub fn copy_of(tensor: &Tensor) -> Result<Tensor> {
    let size = tensor.data().len();
    let mut buffer = Buffer::new(&Heap, size)?;
    buffer.bytes()[..size].copy_from_slice(tensor.data());
    Tensor::new(tensor.name(), tensor.element(), tensor.shape().to_vec(), buffer.into_bytes(size))
        .ok_or_else(|| Error::new(Kind::Internal, "a copy has another size", "Please report this"))
}

/// Memory that has passed the checks.
pub struct Buffer(Box<dyn Memory>);

impl Buffer {
    /// It may be larger than `size`.
    pub fn new(allocator: &dyn Allocator, size: usize) -> Result<Self> {
        let mut buffer = Self(if size == 0 { Heap.allocate(1) } else { allocator.allocate(size) }?);
        if buffer.bytes().len() < size || !buffer.bytes().as_ptr().addr().is_multiple_of(8) {
            return Err(Error::usage(
                "the allocator gave memory that is too small or not aligned to 8",
                "Mend it",
            ));
        }
        Ok(buffer)
    }

    /// All of it.
    pub fn bytes(&mut self) -> &mut [u8] {
        (*self.0).as_mut()
    }

    /// Its first bytes, which keep it alive.
    pub fn into_bytes(self, length: usize) -> Bytes {
        // An empty slice of it would lose the alignment.
        let mut bytes = Bytes::from_owner(self);
        bytes.truncate(length);
        bytes
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// A buffer that several threads write to at once, each to parts of its own.
pub(crate) struct SharedBuffer {
    buffer: Buffer,
    bytes: *mut [u8],
}

// SAFETY: the pointer leads into `buffer`, which may move between threads.
unsafe impl Send for SharedBuffer {}
// SAFETY: a shared reference reaches only the bytes, through `part`, whose callers keep apart.
unsafe impl Sync for SharedBuffer {}

impl SharedBuffer {
    pub fn new(mut buffer: Buffer) -> Self {
        Self { bytes: buffer.bytes(), buffer }
    }

    /// # Safety
    /// While the result lives, no other part may overlap it.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn part(&self, bytes: Range<usize>) -> &mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.bytes.len());
        // SAFETY: the range lies in the boxed memory, which stays where it is, and the caller has it to itself.
        unsafe {
            std::slice::from_raw_parts_mut(self.bytes.cast::<u8>().add(bytes.start), bytes.len())
        }
    }

    pub fn into_inner(self) -> Buffer {
        self.buffer
    }
}
