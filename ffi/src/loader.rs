//! The loader that does its own I/O.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use wds_core::{Batch, Options};
use wds_io::Loader;

use crate::boundary::{Handle, counter, quietly, report, required, text, text_list};
use crate::error::{Report, Status};

/// Opens a loader on paths, brace lists, globs, folders, list files, "pipe:COMMAND" or "-". Reading
/// starts with the first call for a batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_open(
    sources: *const *const c_char,
    source_count: usize,
    options: Option<&Options>,
    loader: Option<&mut MaybeUninit<*mut Loader>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let loader = Handle::new(loader, "loader")?;
        // SAFETY: the header asks for that many terminated strings.
        let sources = unsafe { text_list(sources, source_count, "sources") }?;
        Ok(loader.set(Loader::open(sources, options.unwrap_or(&Options::default()))?))
    })
}

/// Waits for the next batch: WDS_OK, WDS_END or an error. An error repeats if asked again.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_next_batch(
    loader: Option<&mut Loader>,
    batch: Option<&mut MaybeUninit<*mut Batch>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let batch = Handle::new(batch, "batch")?;
        Ok(required(loader, "loader")?.next_batch()?.map_or(Status::WdsEnd, |next| batch.set(next)))
    })
}

/// Goes to the start of an epoch, from anywhere, an error included.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_start_epoch(
    loader: Option<&mut Loader>,
    epoch: u64,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || required(loader, "loader")?.start_epoch(epoch).map(|()| Status::WdsOk))
}

/// The oldest warning that you have not taken, or null. Ask after each call for a batch, and show
/// them: a warning can mean that samples are left out.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_next_warning(loader: Option<&mut Loader>) -> Option<Box<Report>> {
    quietly(|| Some(Report::new(loader?.next_warning()?.cause().clone())))
}

/// A running total, such as "samples", "bytes_read" or "skipped_samples".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_counter(
    loader: Option<&Loader>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated string.
        let name = unsafe { text(name, "name") }?;
        counter(&required(loader, "loader")?.counters()?, name, value)
    })
}

/// Frees a loader. Its threads and commands have ended when this returns.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_free(loader: Option<Box<Loader>>) {
    quietly(|| drop(loader));
}
