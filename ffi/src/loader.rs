//! The loader that does its own I/O.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use wds_core::{Batch, Next, Options, Plan};
use wds_io::Loader;

use crate::boundary::{Handle, array, copy_out, named_number, report, text, text_list};
use crate::dataset::Dataset;
use crate::error::{Report, Status};
use crate::guarded::{Guarded, alone, shared};
use crate::panics::quietly;

/// Opens a loader on paths, brace lists, globs, folders, list files, manifests, "pipe:COMMAND" or "-". Reading
/// starts with the first call for a batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_open(
    sources: *const *const c_char,
    source_count: usize,
    options: Option<&Options>,
    loader: Option<&mut MaybeUninit<*mut Guarded>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let loader = Handle::new(loader, "loader")?;
        // SAFETY: the header asks for that many terminated strings.
        let sources = unsafe { text_list(sources, source_count, "sources") }?;
        Ok(loader.set(Guarded::new(Loader::open(sources, options.unwrap_or(&Options::default()))?)))
    })
}

/// Waits for the next batch: WDS_OK, WDS_END or an error. An error repeats if asked again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_next_batch(
    loader: *mut Guarded,
    batch: Option<&mut MaybeUninit<*mut Batch>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    // SAFETY: the header asks the same of both.
    unsafe { wds_loader_next_batch_within(loader, u64::MAX, batch, error) }
}

/// The same with a time limit, after which it says WDS_PENDING. Reading goes on, and nothing is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_next_batch_within(
    loader: *mut Guarded,
    milliseconds: u64,
    batch: Option<&mut MaybeUninit<*mut Batch>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let batch = Handle::new(batch, "batch")?;
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        Ok(match loader.next_batch_within(Duration::from_millis(milliseconds))? {
            Next::Batch(next) => batch.set(next),
            Next::Pending => Status::WdsPending,
            Next::End => Status::WdsEnd,
        })
    })
}

/// Has the call for a batch that is waiting, or else the next one, fail with WDS_ERROR_CANCELLED. You may
/// call it from any thread and from a signal handler. The state stays that after the last batch given.
/// The error repeats until you start an epoch, resume or fetch.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_cancel(loader: Option<&Guarded>) {
    loader.into_iter().for_each(|loader| loader.canceller.cancel());
}

/// Goes to the start of an epoch, from anywhere, an error included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_start_epoch(
    loader: *mut Guarded,
    epoch: u64,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        loader.start_epoch(epoch).map(|()| Status::WdsOk)
    })
}

/// Gives the state from which to resume at `step`, once the trainer has consumed all steps before it:
/// the last batch's step plus 1, or the position "step". It is the same on every rank and worker, and
/// takes about 50 bytes plus 10 for each change of shape. A null buffer asks for the size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_state(
    loader: Option<&Guarded>,
    step: u64,
    buffer: *mut c_void,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let state = shared(loader)?.state_at(step)?;
        // SAFETY: the header asks for a buffer of that capacity.
        unsafe { copy_out(&state, buffer.cast(), capacity, (size, "size")) }
    })
}

/// Goes to where a state was taken, in that state's epoch. With a manifest it seeks, and the numbers of
/// ranks and workers and the batch size may have changed. A state that is damaged, or is that of other
/// data or options, gives WDS_ERROR_DATA and changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_resume(
    loader: *mut Guarded,
    state: *const c_void,
    size: usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the caller has `size` bytes there.
        let state = unsafe { array(state.cast(), size, "state") }?;
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        loader.resume(state).map(|()| Status::WdsOk)
    })
}

/// One of "epoch", "step" (the next), "steps" (of each rank in this epoch), "samples" (in all shards),
/// "rank" and "world_size". UINT64_MAX means that it is not known without a manifest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_position(
    loader: Option<&Guarded>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated string.
        let name = unsafe { text(name, "name") }?;
        named_number(shared(loader)?.position()?.iter(), name, value)
    })
}

/// Describes the data by its manifests, and reads nothing: the classes, the fields and the shards.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_dataset(
    loader: Option<&Guarded>,
    dataset: Option<&mut MaybeUninit<*mut Dataset>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        Ok(Handle::new(dataset, "dataset")?.set(Dataset::new(&shared(loader)?.shards()?)?))
    })
}

/// The plan of the current epoch, which needs a manifest. It stays as it is when the loader goes on.
#[unsafe(no_mangle)]
pub extern "C" fn wds_loader_plan(
    loader: Option<&Guarded>,
    plan: Option<&mut MaybeUninit<*mut Plan>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || Ok(Handle::new(plan, "plan")?.set(shared(loader)?.plan()?)))
}

/// Asks for a batch of the samples with these numbers, which count from 0 through a manifest's shards.
/// wds_loader_next_batch gives the batches in the order of asking, reads later ones ahead, and says
/// WDS_END when none is left. The first request abandons the epoch. A state does not count requests.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_request(
    loader: *mut Guarded,
    samples: *const u64,
    count: usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the caller has `count` numbers there.
        let samples = unsafe { array(samples, count, "samples") }?;
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        loader.request(samples).map(|()| Status::WdsOk)
    })
}

/// Waits for a batch of the samples with these numbers. It drops earlier requests or an error. Afterwards
/// the epoch goes on where it stood, unless you request batches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_fetch(
    loader: *mut Guarded,
    samples: *const u64,
    count: usize,
    batch: Option<&mut MaybeUninit<*mut Batch>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let batch = Handle::new(batch, "batch")?;
        // SAFETY: the caller has `count` numbers there.
        let samples = unsafe { array(samples, count, "samples") }?;
        // SAFETY: the header asks for a live loader.
        let mut loader = unsafe { alone(loader) }?;
        Ok(batch.set(loader.fetch(samples)?))
    })
}

/// The oldest warning that you have not taken, or null. Ask after each call for a batch, and show
/// them: a warning can mean that samples are left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_next_warning(loader: *mut Guarded) -> Option<Box<Report>> {
    // SAFETY: the header asks for a live loader.
    quietly(|| Some(Report::new(unsafe { alone(loader) }.ok()?.next_warning()?.cause().clone())))
}

/// A running total, such as "samples", "bytes_read" or "skipped_samples".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_counter(
    loader: Option<&Guarded>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated string.
        let name = unsafe { text(name, "name") }?;
        named_number(shared(loader)?.counters()?.iter(), name, value)
    })
}

/// Frees a loader. Its threads and commands have ended when this returns. If it is cancelled, a thread that
/// is stuck in a read is left to end by itself. If another call is using it, it leaks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_loader_free(loader: *mut Guarded) {
    quietly(|| {
        // SAFETY: the header asks for a live loader.
        if unsafe { alone(loader) }.map(drop).is_ok() {
            // SAFETY: it was made from a box, no call is using it, and the header allows none after this.
            drop(unsafe { Box::from_raw(loader) });
        }
    });
}
