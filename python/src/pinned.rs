//! Tensors in memory that a Python function provides, which is how they come to be pinned.

use pyo3::prelude::*;
use wds_core::{Error, Kind, Result};
use wds_media::{Allocator, Memory};

use crate::callbacks;

/// It is called with a size, and returns an object and the address of that many bytes, which the object owns.
pub struct Provider(pub Py<PyAny>);

struct Provided {
    _owner: Py<PyAny>,
    address: usize,
    size: usize,
}

impl Allocator for Provider {
    fn allocate(&self, size: usize) -> Result<Box<dyn Memory>> {
        callbacks::call(|py| {
            let provided = self.0.bind(py).call1((size,)).and_then(|pair| pair.extract());
            let (_owner, address) = provided.map_err(|cause| {
                let problem =
                    format!("there is no pinned memory for a tensor of {size} bytes: {cause}");
                Error::new(Kind::Io, problem, "Lower `batch_size`, or leave `pin_memory` out")
            })?;
            Ok(Box::new(Provided { _owner, address, size }) as Box<dyn Memory>)
        })
    }
}

impl AsRef<[u8]> for Provided {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `libwds._devices` gives the address of a new tensor of this size, which the owner keeps alive.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size) }
    }
}

impl AsMut<[u8]> for Provided {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and nothing else refers to that tensor.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) }
    }
}
