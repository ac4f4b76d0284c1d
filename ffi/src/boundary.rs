//! What every function does at the boundary: stop panics, check pointers, set outputs.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use wds_core::write::NewField;
use wds_core::{Error, Kind, Result};

use crate::error::{Report, Status};

/// Runs a call that can fail, and reports how it went.
#[inline]
pub fn report(
    error: Option<&mut MaybeUninit<*mut Report>>,
    body: impl FnOnce() -> Result<Status>,
) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(Kind::Internal, "wds panicked", "Please report this")));
    let status = outcome.as_ref().map_or_else(Status::of, |status| *status);
    if let Some(error) = error {
        error.write(
            outcome.err().map_or(ptr::null_mut(), |cause| Box::into_raw(Report::new(cause))),
        );
    }
    status
}

#[inline]
pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| {
        Error::usage(format!("the argument \"{name}\" is null"), "Pass a valid pointer")
    })
}

/// The output for a new handle. It is null until it is set.
pub struct Handle<'a, T>(&'a mut *mut T);

impl<'a, T> Handle<'a, T> {
    #[inline]
    pub fn new(out: Option<&'a mut MaybeUninit<*mut T>>, name: &str) -> Result<Self> {
        Ok(Self(required(out, name)?.write(ptr::null_mut())))
    }

    #[inline]
    pub fn set(self, value: T) -> Status {
        *self.0 = Box::into_raw(Box::new(value));
        Status::WdsOk
    }
}

/// # Safety
/// `pointer` is null or points to a terminated string that lasts for `'a`.
#[inline]
pub unsafe fn c_string<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the pointer is not null, and the caller vouches for the rest.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
/// As for [`c_string`].
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise is the same.
    let string = required(unsafe { c_string(pointer) }, name)?;
    string
        .to_str()
        .map_err(|_| Error::usage(format!("the argument \"{name}\" is not UTF-8"), "Convert it"))
}

/// # Safety
/// `pointer` is null or points to `count` values that last for `'a`.
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!pointer.is_null()).then_some(()), name)?;
    // SAFETY: the pointer is not null, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// # Safety
/// `list` is null or points to `count` pointers, each as for [`c_string`].
pub unsafe fn text_list<'a>(
    list: *const *const c_char,
    count: usize,
    name: &str,
) -> Result<Vec<&'a str>> {
    // SAFETY: both the array and its strings are covered by the caller's promise.
    unsafe {
        array(list, count, name)?.iter().map(|item| text(*item, &format!("{name}[i]"))).collect()
    }
}

/// Looks a counter or a part of the position up by name. What is unknown is the largest number.
pub fn named_number(
    numbers: impl Iterator<Item = (&'static str, impl Into<Option<u64>>)>,
    name: &str,
    value: Option<&mut MaybeUninit<u64>>,
) -> Result<Status> {
    let (names, numbers): (Vec<_>, Vec<_>) =
        numbers.map(|(name, number)| (name, number.into())).unzip();
    let position = names.iter().position(|known| *known == name).ok_or_else(|| {
        Error::usage(
            format!("there is no number \"{name}\""),
            format!("Use one of {}", names.join(", ")),
        )
    })?;
    required(value, "value")?.write(numbers[position].unwrap_or(u64::MAX));
    Ok(Status::WdsOk)
}

/// Gives the count in any case, and the items if they fit. Without a buffer only the count is wanted.
///
/// # Safety
/// `buffer` is null or has room for `capacity` items.
pub unsafe fn copy_out<T: Copy>(
    items: &[T],
    buffer: *mut T,
    capacity: usize,
    (count, name): (Option<&mut MaybeUninit<usize>>, &str),
) -> Result<Status> {
    required(count, name)?.write(items.len());
    if !buffer.is_null() {
        if capacity < items.len() {
            let problem =
                format!("a {name} of {} does not fit in a buffer of {capacity}", items.len());
            return Err(Error::usage(problem, "Pass a larger one"));
        }
        // SAFETY: the buffer has the room, and cannot overlap what wds has just made.
        unsafe { ptr::copy_nonoverlapping(items.as_ptr(), buffer, items.len()) };
    }
    Ok(Status::WdsOk)
}

/// # Safety
/// Each array is null or has `count` values: strings as for [`c_string`], and payloads of those sizes.
pub unsafe fn field_list<'a>(
    names: *const *const c_char,
    data: *const *const c_void,
    sizes: *const usize,
    count: usize,
) -> Result<Vec<NewField<'a>>> {
    // SAFETY: the arrays and what they point to are covered by the caller's promise.
    unsafe {
        let (names, data) = (array(names, count, "names")?, array(data, count, "data")?);
        let field = |((name, data), size): ((&*const c_char, &*const c_void), &usize)| {
            Ok((
                required(c_string(*name), "names[i]")?.to_bytes(),
                array(data.cast(), *size, "data[i]")?,
            ))
        };
        names.iter().zip(data).zip(array(sizes, count, "sizes")?).map(field).collect()
    }
}

pub fn callback_failed(code: c_int) -> Error {
    Error::new(Kind::Io, format!("the callback returned {code}"), "Have it return 0 to go on")
}
