//! Tensors in the form that frameworks exchange: <https://dmlc.github.io/dlpack/latest/c_api.html>.

use std::ffi::c_void;

use wds_core::Tensor;
use wds_core::codec::Element;

const DEVICE_CPU: i32 = 1;
const IS_COPIED: u64 = 2;

#[repr(C)]
struct DLTensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

/// DLPack before version 1. Its consumer calls the deleter, once.
#[repr(C)]
pub struct DLManagedTensor {
    tensor: DLTensor,
    owner: *mut Owner,
    deleter: unsafe extern "C" fn(*mut Self),
}

/// DLPack 1. Its consumer calls the deleter, once.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    version: [u32; 2],
    owner: *mut Owner,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: DLTensor,
}

/// What a `DLTensor` points to.
struct Owner {
    tensor: Tensor,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl DLManagedTensor {
    /// It shares the tensor's memory, and keeps it alive.
    pub fn new(tensor: &Tensor) -> Box<Self> {
        let (tensor, owner) = describe(tensor);
        Box::new(Self { tensor, owner, deleter: delete })
    }
}

impl DLManagedTensorVersioned {
    /// It shares the tensor's memory, and keeps it alive.
    pub fn new(tensor: &Tensor) -> Box<Self> {
        let (tensor, owner) = describe(tensor);
        Box::new(Self { version: [1, 0], owner, deleter: delete, flags: 0, tensor })
    }

    /// Tells the consumer that nobody else has the memory.
    #[doc(hidden)]
    pub fn mark_as_copy(&mut self) {
        self.flags |= IS_COPIED;
    }
}

impl Drop for DLManagedTensor {
    fn drop(&mut self) {
        // SAFETY: `describe` made this box for this value alone.
        drop(unsafe { Box::from_raw(self.owner) });
    }
}

impl Drop for DLManagedTensorVersioned {
    fn drop(&mut self) {
        // SAFETY: `describe` made this box for this value alone.
        drop(unsafe { Box::from_raw(self.owner) });
    }
}

fn describe(tensor: &Tensor) -> (DLTensor, *mut Owner) {
    let shape: Vec<_> =
        tensor.shape().iter().map(|length| i64::try_from(*length).unwrap_or(i64::MAX)).collect();
    let stride = |axis: usize| {
        shape[axis + 1..].iter().fold(1i64, |stride, length| stride.saturating_mul(*length.max(&1)))
    };
    let strides = (0..shape.len()).map(stride).collect();
    let mut owner = Box::new(Owner { tensor: tensor.clone(), shape, strides });
    let described = DLTensor {
        data: match owner.tensor.data() {
            [] => std::ptr::null_mut(),
            data => data.as_ptr().cast_mut().cast(),
        },
        device_type: DEVICE_CPU,
        device_id: 0,
        ndim: owner.shape.len() as i32,
        type_code: match tensor.element() {
            Element::Int8 | Element::Int16 | Element::Int32 | Element::Int64 => 0,
            Element::Float16 | Element::Float32 | Element::Float64 => 2,
            Element::Bfloat16 => 4,
            Element::Bool => 6,
            _ => 1,
        },
        bits: 8 * tensor.element().size() as u8,
        lanes: 1,
        shape: owner.shape.as_mut_ptr(),
        strides: owner.strides.as_mut_ptr(),
        byte_offset: 0,
    };
    (described, Box::into_raw(owner))
}

unsafe extern "C" fn delete<T>(managed: *mut T) {
    if !managed.is_null() {
        // SAFETY: DLPack has the consumer pass the pointer that it was given, which is a box's, once.
        let managed = std::panic::AssertUnwindSafe(unsafe { Box::from_raw(managed) });
        let _ = std::panic::catch_unwind(|| drop(managed));
    }
}
