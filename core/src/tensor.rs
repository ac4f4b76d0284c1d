//! A decoded column of a batch.

use std::ffi::{CStr, CString};
use std::fmt;

use bytes::Bytes;

use crate::codec::Element;

/// Numbers in row-major order, whose first axis is the batch's samples. Cloning shares the memory,
/// which outlives the batch and the loader.
#[derive(Clone)]
pub struct Tensor {
    name: CString,
    element: Element,
    shape: Vec<u64>,
    data: Bytes,
}

impl Tensor {
    /// Nothing if the data has not just the size that the shape needs, or the name holds a zero byte.
    #[doc(hidden)]
    pub fn new(name: &str, element: Element, shape: Vec<u64>, data: Bytes) -> Option<Self> {
        let name = CString::new(name).ok()?;
        (element.bytes_for(&shape) == data.len() as u64).then_some(Self {
            name,
            element,
            shape,
            data,
        })
    }

    /// One of the same type and the same other axes, whose first has the length 0.
    #[doc(hidden)]
    pub fn emptied(&self) -> Self {
        #[repr(align(64))]
        struct Aligned([u8; 1]);
        static NOTHING: Aligned = Aligned([0]);
        let shape = [0].into_iter().chain(self.shape.iter().copied().skip(1)).collect();
        Self {
            name: self.name.clone(),
            element: self.element,
            shape,
            data: Bytes::from_static(&NOTHING.0[..0]),
        }
    }

    /// The column's name, with an ending such as `.lengths` if it describes that column.
    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    /// The name as a C string.
    #[doc(hidden)]
    pub fn c_name(&self) -> &CStr {
        &self.name
    }

    /// The type of its numbers.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its length along each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its numbers, aligned for their type.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    #[cfg(feature = "native")]
    pub(crate) fn shared_data(&self) -> Bytes {
        self.data.clone()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} {:?})", self.name, self.element.name(), self.shape)
    }
}
