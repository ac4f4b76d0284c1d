//! The writer of numbered shards.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;

use wds_core::{Options, Result};
use wds_io::{Record, Writer};

use crate::boundary::{
    Handle, array, c_string, callback_failed, field_list, report, required, text, text_list,
};
use crate::error::{Report, Status};
use crate::panics::quietly;

struct Callback {
    function: Option<unsafe extern "C" fn(*mut c_void, *const c_char, u64, u64) -> c_int>,
    context: *mut c_void,
}

// SAFETY: it is called only on the thread that the host calls the writer on.
unsafe impl Send for Callback {}

impl Callback {
    fn call(&self, shard: &Record) -> Result<()> {
        let Some(function) = self.function else { return Ok(()) };
        let url = CString::new(shard.url()).unwrap_or_default();
        // SAFETY: the host passed this function for this context, and the string outlasts the call.
        match unsafe {
            function(self.context, url.as_ptr(), shard.samples(), shard.size().unwrap_or(0))
        } {
            0 => Ok(()),
            code => Err(callback_failed(code)),
        }
    }
}

/// Opens a writer for a pattern such as "train-%06d.tar", "train-%06d.tar.gz" or "pipe:COMMAND". It
/// writes a manifest too. A shard gets its name only when it is complete and synced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_writer_open(
    pattern: *const c_char,
    options: Option<&Options>,
    writer: Option<&mut MaybeUninit<*mut Writer>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let writer = Handle::new(writer, "writer")?;
        // SAFETY: the header asks for a terminated string.
        let pattern = unsafe { text(pattern, "pattern") }?;
        Ok(writer.set(Writer::create(pattern, options.unwrap_or(&Options::default()))?))
    })
}

/// Has `callback` called for each finished shard, from within wds_writer_write or wds_writer_finish.
/// It must not use the writer. A result other than 0 stops the writer with WDS_ERROR_IO.
#[unsafe(no_mangle)]
pub extern "C" fn wds_writer_on_shard(
    writer: Option<&mut Writer>,
    callback: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            url: *const c_char,
            samples: u64,
            bytes: u64,
        ) -> c_int,
    >,
    context: *mut c_void,
) {
    let callback = Callback { function: callback, context };
    quietly(|| writer.map(|writer| writer.on_shard(move |shard| callback.call(shard))));
}

/// Names the classes in the manifest, in the order of their numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_writer_set_classes(
    writer: Option<&mut Writer>,
    names: *const *const c_char,
    count: usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for that many terminated strings.
        let names = unsafe { text_list(names, count, "names") }?;
        required(writer, "writer")?.set_classes(names.into_iter().map(String::from).collect())?;
        Ok(Status::WdsOk)
    })
}

/// Writes one sample of `field_count` fields. One that would not read back as it is gives
/// WDS_ERROR_DATA, and writing can go on. WDS_ERROR_IO repeats from then on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_writer_write(
    writer: Option<&mut Writer>,
    key: *const c_char,
    field_count: usize,
    names: *const *const c_char,
    data: *const *const c_void,
    sizes: *const usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    // SAFETY: the header asks the same of both, and there are no measures to read.
    unsafe {
        wds_writer_write_measured(
            writer,
            key,
            field_count,
            names,
            data,
            sizes,
            0,
            null(),
            null(),
            error,
        )
    }
}

/// The same with measures for "batch_by" or "pack_by", such as the sample's seconds. Every sample must
/// have the same ones. The manifest is then a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_writer_write_measured(
    writer: Option<&mut Writer>,
    key: *const c_char,
    field_count: usize,
    names: *const *const c_char,
    data: *const *const c_void,
    sizes: *const usize,
    measure_count: usize,
    measure_names: *const *const c_char,
    measures: *const f64,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated key, and for arrays of that many fields.
        let (key, fields) =
            unsafe { (c_string(key), field_list(names, data, sizes, field_count)?) };
        // SAFETY: it also asks for that many terminated names, and as many numbers.
        let (names, values) = unsafe {
            (
                text_list(measure_names, measure_count, "measure_names")?,
                array(measures, measure_count, "measures")?,
            )
        };
        let (key, measures) =
            (required(key, "key")?, names.into_iter().zip(values.iter().copied()));
        required(writer, "writer")?.write_measured(
            key.to_bytes(),
            &fields,
            &Vec::from_iter(measures),
        )?;
        Ok(Status::WdsOk)
    })
}

/// Completes the last shard and the manifest.
#[unsafe(no_mangle)]
pub extern "C" fn wds_writer_finish(
    writer: Option<&mut Writer>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || required(writer, "writer")?.finish().map(|_| Status::WdsOk))
}

/// The oldest warning that you have not taken, or null.
#[unsafe(no_mangle)]
pub extern "C" fn wds_writer_next_warning(writer: Option<&mut Writer>) -> Option<Box<Report>> {
    quietly(|| Some(Report::new(writer?.next_warning()?.cause().clone())))
}

/// Frees a writer. Without wds_writer_finish, the open shard is discarded and the manifest stays
/// marked as incomplete.
#[unsafe(no_mangle)]
pub extern "C" fn wds_writer_free(writer: Option<Box<Writer>>) {
    quietly(|| drop(writer));
}
