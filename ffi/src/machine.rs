//! The loader that a host feeds.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use wds_core::options::Topic;
use wds_core::source::Surroundings;
use wds_core::{Batch, Loader as Machine, Manifest, Next, Options, Plan, Read, ShardList};

use crate::boundary::{
    Handle, array, copy_out, field_list, named_number, report, required, text, text_list,
};
use crate::dataset::Dataset;
use crate::error::{Report, Status};
use crate::files::HostFiles;
use crate::panics::quietly;

/// What a read needs from its host next.
#[repr(C)]
#[derive(Default)]
#[expect(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
pub enum Demand {
    /// Close the source and free the read.
    #[default]
    WdsDemandClose = 0,
    /// Call wds_read_push, wds_read_push_shared, wds_read_finish or wds_read_fail.
    WdsDemandBytes = 1,
    /// Call wds_read_parse: what was pushed expands to more than one call's work.
    WdsDemandParse = 2,
    /// The memory budget is used up. Collect again after taking a batch.
    WdsDemandWait = 3,
}

/// The storage is the host's, so only variables are looked up.
struct Variables;

impl Surroundings for Variables {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }
}

fn new_machine(shards: ShardList, options: &Options) -> wds_core::Result<Machine> {
    let mut machine = Machine::new(shards, options)?;
    let reason = "on a machine, whose host does all I/O";
    let idle =
        [options.idle_topics(&[Topic::Access], &[], reason), options.idle(&["threads"], reason)];
    idle.into_iter().flatten().for_each(|warning| machine.warn(warning));
    machine.note_no_decoder();
    Ok(machine)
}

/// Opens a machine, which gives the batches that a loader would and leaves all I/O to you. Brace
/// lists, "::" and variables are expanded; what an address means is up to you.
///
/// 1. Call wds_machine_next_batch until it says WDS_PENDING.
/// 2. Take reads from wds_machine_next_read, and open their sources. One at a time is enough,
///    unless you mix datasets without offsets. If you keep several open, always take one more when all
///    of them say WDS_DEMAND_WAIT.
/// 3. For each open read, call wds_machine_collect and meet its demand.
/// 4. Show what wds_machine_next_warning has, and go back to step 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_open(
    sources: *const *const c_char,
    source_count: usize,
    options: Option<&Options>,
    machine: Option<&mut MaybeUninit<*mut Machine>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let machine = Handle::new(machine, "machine")?;
        let options = options.cloned().unwrap_or_default().with_environment(&Variables)?;
        // SAFETY: the header asks for that many terminated strings.
        let shards = ShardList::resolve(
            unsafe { text_list(sources, source_count, "sources") }?,
            &options,
            &Variables,
        )?;
        Ok(machine.set(new_machine(shards, &options)?))
    })
}

/// Opens a machine on manifests that you have read yourself. Addresses in each are relative to its
/// own. Reads then have an offset and a length, and some are of offsets files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_open_manifests(
    count: usize,
    addresses: *const *const c_char,
    contents: *const *const c_void,
    sizes: *const usize,
    options: Option<&Options>,
    machine: Option<&mut MaybeUninit<*mut Machine>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    let context = std::ptr::null_mut();
    // SAFETY: the header asks the same of both.
    unsafe {
        wds_machine_open_measured(
            count, addresses, contents, sizes, None, context, options, machine, error,
        )
    }
}

/// The same for "batch_by" and "pack_by", which need a view's measures before any read. `read` copies up to
/// `size` bytes from `offset` in a file, and returns how many: 0 at its end, and less than 0 if it fails.
/// It is called from within this and the other functions of the machine and its plans,
/// and must not use the machine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_open_measured(
    count: usize,
    addresses: *const *const c_char,
    contents: *const *const c_void,
    sizes: *const usize,
    read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: *const c_char,
            offset: u64,
            buffer: *mut c_void,
            size: usize,
        ) -> i64,
    >,
    context: *mut c_void,
    options: Option<&Options>,
    machine: Option<&mut MaybeUninit<*mut Machine>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let machine = Handle::new(machine, "machine")?;
        let options = options.cloned().unwrap_or_default().with_environment(&Variables)?;
        // SAFETY: the header asks for arrays of that many addresses, contents and sizes.
        let (addresses, files) = unsafe {
            (
                text_list(addresses, count, "addresses")?,
                field_list(addresses, contents, sizes, count)?,
            )
        };
        let parse =
            |(address, (_, content))| Manifest::parse(address, content, &options, &Variables);
        let manifests =
            addresses.into_iter().zip(files).map(parse).collect::<Result<Vec<_>, _>>()?;
        let mut shards = ShardList::from_manifests(manifests, &options, &Variables)?;
        if let Some(read) = read {
            shards = shards.with_measures(Arc::new(HostFiles { read, context }));
        }
        Ok(machine.set(new_machine(shards, &options)?))
    })
}

/// The next batch: WDS_OK, WDS_PENDING, WDS_END or an error. It never waits.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_next_batch(
    machine: Option<&mut Machine>,
    batch: Option<&mut MaybeUninit<*mut Batch>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let batch = Handle::new(batch, "batch")?;
        Ok(match required(machine, "machine")?.next_batch()? {
            Next::Batch(next) => batch.set(next),
            Next::Pending => Status::WdsPending,
            Next::End => Status::WdsEnd,
        })
    })
}

/// A new read to open, or null if there is none for now. Earlier reads are needed sooner.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_next_read(machine: Option<&mut Machine>) -> Option<Box<Read>> {
    quietly(|| machine?.next_read().map(Box::new))
}

/// Takes over what a read has parsed, and says what it needs next.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_collect(
    machine: Option<&mut Machine>,
    read: Option<&mut Read>,
) -> Demand {
    quietly(|| match machine.zip(read).map(|(machine, read)| machine.collect(read)) {
        Some(wds_core::Demand::Bytes) => Demand::WdsDemandBytes,
        Some(wds_core::Demand::Parse) => Demand::WdsDemandParse,
        Some(wds_core::Demand::Wait) => Demand::WdsDemandWait,
        Some(wds_core::Demand::Close) | None => Demand::WdsDemandClose,
    })
}

/// Goes to the start of an epoch, from anywhere, an error included. Open reads are told to close.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_start_epoch(
    machine: Option<&mut Machine>,
    epoch: u64,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || required(machine, "machine")?.start_epoch(epoch).map(|()| Status::WdsOk))
}

/// As wds_loader_state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_state(
    machine: Option<&Machine>,
    step: u64,
    buffer: *mut c_void,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let state = required(machine, "machine")?.state(step)?;
        // SAFETY: the header asks for a buffer of that capacity.
        unsafe { copy_out(&state, buffer.cast(), capacity, (size, "size")) }
    })
}

/// As wds_loader_resume.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_resume(
    machine: Option<&mut Machine>,
    state: *const c_void,
    size: usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the caller has `size` bytes there.
        let state = unsafe { array(state.cast(), size, "state") }?;
        required(machine, "machine")?.resume(state).map(|()| Status::WdsOk)
    })
}

/// As wds_loader_position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_position(
    machine: Option<&Machine>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated string.
        let name = unsafe { text(name, "name") }?;
        named_number(required(machine, "machine")?.position().iter(), name, value)
    })
}

/// As wds_loader_dataset.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_dataset(
    machine: Option<&Machine>,
    dataset: Option<&mut MaybeUninit<*mut Dataset>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        Ok(Handle::new(dataset, "dataset")?
            .set(Dataset::new(required(machine, "machine")?.shards())?))
    })
}

/// As wds_loader_plan.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_plan(
    machine: Option<&Machine>,
    plan: Option<&mut MaybeUninit<*mut Plan>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        Ok(Handle::new(plan, "plan")?.set(required(machine, "machine")?.plan()?.clone()))
    })
}

/// As wds_loader_request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_request(
    machine: Option<&mut Machine>,
    samples: *const u64,
    count: usize,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the caller has `count` numbers there.
        let samples = unsafe { array(samples, count, "samples") }?;
        required(machine, "machine")?.request(samples).map(|()| Status::WdsOk)
    })
}

/// The oldest warning that you have not taken, or null.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_next_warning(machine: Option<&mut Machine>) -> Option<Box<Report>> {
    quietly(|| Some(Report::new(machine?.next_warning()?.cause().clone())))
}

/// A running total, such as "samples", "bytes_read" or "skipped_samples".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_machine_counter(
    machine: Option<&Machine>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        // SAFETY: the header asks for a terminated string.
        let name = unsafe { text(name, "name") }?;
        named_number(required(machine, "machine")?.counters().iter(), name, value)
    })
}

/// Frees a machine. Its reads are still yours to free.
#[unsafe(no_mangle)]
pub extern "C" fn wds_machine_free(machine: Option<Box<Machine>>) {
    quietly(|| drop(machine));
}
