//! The caller's own maps and allocator, which run on the loader's threads.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use wds_core::{Error, Kind, Result, Sample};
use wds_io::{Allocator, Edit, Memory};

use crate::boundary::{array, c_string, report, required};
use crate::error::{Report, Status};
use crate::guarded::{Guarded, alone, shared};
use crate::panics::quietly;

/// The host's pointer, which it gets back when nothing will use it again.
pub struct Context {
    pub pointer: *mut c_void,
    pub finish: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: the header says that these callbacks come on any thread, and several at once.
unsafe impl Send for Context {}
// SAFETY: likewise.
unsafe impl Sync for Context {}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the host passed this function for this pointer.
        self.finish.into_iter().for_each(|finish| unsafe { finish(self.pointer) });
    }
}

/// Has `map` called for each sample, before it is decoded and after earlier maps. The calls come on the
/// loader's threads, several at once, and ahead of the batches. `map` must not use the loader. `finish`
/// may be null. It is called once after the last call, or at once if this fails. This must come before the
/// first batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_add_map(
    loader: *mut Guarded,
    map: Option<unsafe extern "C" fn(context: *mut c_void, sample: *const Sample, edit: *mut Edit)>,
    finish: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let context = Context { pointer: context, finish };
        let map = required(map, "map")?;
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        loader.add_map(move |sample, edit| {
            let context = &context;
            // SAFETY: the host passed this function for this context, and both handles outlast the call.
            unsafe { map(context.pointer, sample, edit) };
            Ok(())
        })?;
        Ok(Status::WdsOk)
    })
}

/// For a map's random choices. They then repeat after a resume, and for any number of threads.
#[unsafe(no_mangle)]
pub extern "C" fn wds_edit_seed(edit: Option<&Edit>) -> u64 {
    edit.map_or(0, Edit::seed)
}

/// Replaces or adds a field, with a copy of these bytes, when the map returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_edit_set(
    edit: Option<&mut Edit>,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) {
    // SAFETY: the header asks for a terminated string, and for `size` bytes.
    let (name, data) =
        unsafe { (c_string(name).unwrap_or_default(), array::<u8>(data.cast(), size, "data")) };
    quietly(|| {
        edit.map(|edit| match data {
            Ok(data) => edit.set(name.to_bytes(), data),
            Err(error) => edit.fail(error.problem()),
        })
    });
}

/// Takes a field away when the map returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_edit_remove(edit: Option<&mut Edit>, name: *const c_char) {
    // SAFETY: the header asks for a terminated string.
    let name = unsafe { c_string(name) }.unwrap_or_default();
    quietly(|| edit.map(|edit| edit.remove(name.to_bytes())));
}

/// Leaves the sample out. It becomes a hole in its batch, and counts among "filtered_samples".
#[unsafe(no_mangle)]
pub extern "C" fn wds_edit_drop_sample(edit: Option<&mut Edit>) {
    edit.into_iter().for_each(Edit::drop_sample);
}

/// Makes the sample an error of the kind "map_failed", to which the option "on_error" applies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_edit_fail(edit: Option<&mut Edit>, reason: *const c_char) {
    // SAFETY: the header asks for a terminated string.
    let reason = unsafe { c_string(reason) }.unwrap_or(c"no reason given");
    quietly(|| edit.map(|edit| edit.fail(reason.to_string_lossy())));
}

#[derive(Clone)]
struct HostAllocator {
    allocate: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    release: unsafe extern "C" fn(*mut c_void, *mut c_void, usize),
    context: Arc<Context>,
}

struct HostMemory {
    bytes: NonNull<[u8]>,
    allocator: HostAllocator,
}

// SAFETY: the bytes are this value's alone, and the header says that they are released on any thread.
unsafe impl Send for HostMemory {}

impl Allocator for HostAllocator {
    fn allocate(&self, size: usize) -> Result<Box<dyn Memory>> {
        // SAFETY: the host passed this function for this context.
        let start =
            NonNull::new(unsafe { (self.allocate)(self.context.pointer, size) }.cast::<u8>());
        let start = start.ok_or_else(|| {
            Error::new(
                Kind::Io,
                format!("the allocator has no memory for {size} bytes"),
                "Free some, or lower `batch_size`",
            )
        })?;
        // SAFETY: the host gave that many bytes. A slice may not hold any that were never written.
        unsafe { start.write_bytes(0, size) };
        Ok(Box::new(HostMemory {
            bytes: NonNull::slice_from_raw_parts(start, size),
            allocator: self.clone(),
        }))
    }
}

impl AsRef<[u8]> for HostMemory {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the bytes are written, and are ours until they are released.
        unsafe { self.bytes.as_ref() }
    }
}

impl AsMut<[u8]> for HostMemory {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are written, and are ours until they are released.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let HostAllocator { release, context, .. } = &self.allocator;
        // SAFETY: this allocator gave these bytes, and nothing refers to them any more.
        unsafe { release(context.pointer, self.bytes.as_ptr().cast(), self.bytes.len()) };
    }
}

/// Takes the memory of tensors from `allocate`, for example to have it pinned. It must be aligned to 8,
/// and null is an error. wds recycles none of it: `release` gets it back when its batch and all its DLPack
/// forms are gone, which can be after the loader. Both are called on any thread, several at once, and must
/// not use the loader or wait for each other. `finish` may be null. It is called once after the last call, or
/// at once if this fails. This must come before the first batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_set_allocator(
    loader: *mut Guarded,
    allocate: Option<unsafe extern "C" fn(context: *mut c_void, size: usize) -> *mut c_void>,
    release: Option<unsafe extern "C" fn(context: *mut c_void, memory: *mut c_void, size: usize)>,
    finish: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let context = Arc::new(Context { pointer: context, finish });
        let (allocate, release) = (required(allocate, "allocate")?, required(release, "release")?);
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        loader.set_allocator(HostAllocator { allocate, release, context })?;
        Ok(Status::WdsOk)
    })
}

/// Says what the allocator will be asked for on behalf of the tensor at a position of the epoch's batches:
/// at most `count` buffers at once, each of at most `size` bytes. The size is UINT64_MAX where the data
/// decides. The count includes the one batch that you work on: add one for each that you hold while you ask
/// for the next. It needs the option "prefetch_batches", and says WDS_END past the last tensor.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_buffer_need(
    loader: Option<&Guarded>,
    position: usize,
    size: Option<&mut MaybeUninit<u64>>,
    count: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let needs = shared(loader)?.buffer_needs()?;
        let Some(need) = needs.get(position) else { return Ok(Status::WdsEnd) };
        required(size, "size")?.write(need.size.unwrap_or(u64::MAX));
        required(count, "count")?.write(need.count);
        Ok(Status::WdsOk)
    })
}
