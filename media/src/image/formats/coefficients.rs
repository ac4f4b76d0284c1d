//! Memory for the coefficients of a progressive JPEG, which libjpeg holds for the whole image. From `malloc`,
//! the largest that each thread has ever decoded would stay in that thread's heap.

use std::ffi::c_int;
use std::panic::resume_unwind;

use memmap2::MmapMut;
use mozjpeg_sys::{
    JBLOCK, JBLOCKARRAY, JBLOCKROW, JDIMENSION, boolean, jpeg_common_struct, jvirt_barray_control,
};

/// Fewer bytes are not worth fresh pages.
const LEAST_MAPPED: u64 = 1 << 20;

/// libjpeg's handlers must not return, so they unwind with this. That runs no panic hook, and prints nothing.
pub(super) struct Failure(pub String);

/// One plane for each component of an image.
#[derive(Default)]
pub(super) struct Coefficients(Vec<Plane>);

struct Plane {
    rows: Vec<JBLOCKROW>,
    _memory: MmapMut,
}

/// Has libjpeg keep so many bytes of coefficients in mapped memory, if they are many.
///
/// # Safety
/// Decompression has not started, and `client_data` points to [`Coefficients`] that outlive it.
pub(super) unsafe fn map_if_large(info: &mut jpeg_common_struct, bytes: u64) {
    if bytes >= LEAST_MAPPED {
        // SAFETY: each decompressor has a memory manager of its own.
        let manager = unsafe { &mut *info.mem };
        manager.request_virt_barray = Some(request);
        manager.access_virt_barray = Some(access);
    }
}

/// Makes a plane of zeros. libjpeg never looks behind the handle, so it is the plane's number, from 1.
unsafe extern "C-unwind" fn request(
    info: &mut jpeg_common_struct,
    _pool: c_int,
    _pre_zero: boolean,
    columns: JDIMENSION,
    rows: JDIMENSION,
    _most_accessed: JDIMENSION,
) -> *mut jvirt_barray_control {
    let (columns, rows) = (columns as usize, rows as usize);
    let Ok(mut memory) = MmapMut::map_anon(columns * rows * size_of::<JBLOCK>()) else {
        resume_unwind(Box::new(Failure("there is no memory for its coefficients".into())))
    };
    let start = memory.as_mut_ptr().cast::<JBLOCK>();
    let rows = (0..rows).map(|row| start.wrapping_add(row * columns)).collect();
    // SAFETY: the caller of `map_if_large` has promised this.
    let Coefficients(planes) = unsafe { &mut *info.client_data.cast() };
    planes.push(Plane { rows, _memory: memory });
    std::ptr::without_provenance_mut(planes.len())
}

unsafe extern "C-unwind" fn access(
    info: &mut jpeg_common_struct,
    handle: *mut jvirt_barray_control,
    first_row: JDIMENSION,
    count: JDIMENSION,
    _writable: boolean,
) -> JBLOCKARRAY {
    // SAFETY: as in `request`.
    let Coefficients(planes) = unsafe { &mut *info.client_data.cast() };
    let rows = &mut planes[handle.addr() - 1].rows;
    if first_row as usize + count as usize > rows.len() {
        resume_unwind(Box::new(Failure("a scan reaches past its last row".into())));
    }
    rows.as_mut_ptr().wrapping_add(first_row as usize)
}
