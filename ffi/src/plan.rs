//! Which samples each rank gets at each step.

use std::mem::MaybeUninit;

use wds_core::Plan;

use crate::boundary::{copy_out, report, required};
use crate::error::{Report, Status};
use crate::panics::quietly;

/// Gives the numbers of the samples in any rank's batch at a step, as long as none is skipped. The last
/// `padding` are repeats. Null for `numbers` asks only for the count, and `padding` may be null. It says
/// WDS_END past the last rank or step, and for a step before a resume on another shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_plan_batch(
    plan: Option<&mut Plan>,
    rank: u64,
    step: u64,
    numbers: *mut u64,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
    padding: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<*mut Report>>,
) -> Status {
    report(error, || {
        let Some(batch) = required(plan, "plan")?.try_batch(rank, step)? else {
            return Ok(Status::WdsEnd);
        };
        padding.into_iter().for_each(|padding| _ = padding.write(batch.padding as usize));
        // SAFETY: the header asks for an array of that capacity.
        unsafe { copy_out(&batch.samples, numbers, capacity, (count, "count")) }
    })
}

/// Frees a plan.
#[unsafe(no_mangle)]
pub extern "C" fn wds_plan_free(plan: Option<Box<Plan>>) {
    quietly(|| drop(plan));
}
