//! Batches and samples. Nothing here copies a payload, except keeping a sample.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use wds_core::{Batch, Sample};

use crate::boundary::c_string;
use crate::panics::quietly;

/// The number of samples, repeats included.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_size(batch: Option<&Batch>) -> usize {
    batch.map_or(0, |batch| batch.samples().len())
}

/// The rank's step within the epoch, from 0.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_step(batch: Option<&Batch>) -> u64 {
    batch.map_or(0, Batch::step)
}

/// How many samples at the end are repeats that only fill the batch.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_padding(batch: Option<&Batch>) -> usize {
    batch.map_or(0, Batch::padding)
}

/// With the option "buckets", the height that the batch's images take. Otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_bucket_height(batch: Option<&Batch>) -> u64 {
    batch.and_then(Batch::bucket).map_or(0, |[height, _]| height)
}

/// The same for the width.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_bucket_width(batch: Option<&Batch>) -> u64 {
    batch.and_then(Batch::bucket).map_or(0, |[_, width]| width)
}

/// With the option "pack_by", the number of rows. Otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_row_count(batch: Option<&Batch>) -> u64 {
    batch.map_or(0, Batch::row_count)
}

/// With "pack_by", gives the row that holds the sample at a position, and the first and the number of
/// its tokens there. A row's samples follow each other. It returns 1, or 0 if there is no such segment.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_segment(
    batch: Option<&Batch>,
    position: usize,
    row: Option<&mut MaybeUninit<u64>>,
    start: Option<&mut MaybeUninit<u64>>,
    length: Option<&mut MaybeUninit<u64>>,
) -> c_int {
    let Some(segment) = batch.and_then(|batch| batch.segments().get(position)) else {
        return 0;
    };
    for (out, number) in [(row, segment.row), (start, segment.start), (length, segment.length)] {
        out.into_iter().for_each(|out| _ = out.write(number));
    }
    1
}

/// The sample at a position, or null past the end.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_sample(batch: Option<&Batch>, position: usize) -> Option<&Sample> {
    batch?.samples().get(position)
}

/// Frees a batch, and with it the samples and payloads that were borrowed from it.
#[unsafe(no_mangle)]
pub extern "C" fn wds_batch_free(batch: Option<Box<Batch>>) {
    quietly(|| drop(batch));
}

/// The members' common name, directories included.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_key(sample: Option<&Sample>) -> *const c_char {
    sample.map_or(ptr::null(), |sample| sample.c_key().as_ptr())
}

/// The address of the sample's shard.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_url(sample: Option<&Sample>) -> *const c_char {
    sample.map_or(ptr::null(), |sample| sample.shard().c_url().as_ptr())
}

/// The sample's number in its shard, from 0.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_index_in_shard(sample: Option<&Sample>) -> u64 {
    sample.map_or(0, Sample::index_in_shard)
}

/// The sample's number in the dataset, as a plan gives it and a request takes it. Without a manifest it
/// is UINT64_MAX.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_number(sample: Option<&Sample>) -> u64 {
    sample.map_or(0, |sample| sample.number().unwrap_or(u64::MAX))
}

/// Where the sample's first header lies in the decompressed shard.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_offset(sample: Option<&Sample>) -> u64 {
    sample.map_or(0, Sample::offset)
}

/// The bytes of the field with this name, or null if there is none. An empty field is not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wds_sample_get(
    sample: Option<&Sample>,
    name: *const c_char,
    size: Option<&mut MaybeUninit<usize>>,
) -> *const c_void {
    // SAFETY: the header asks for a terminated string.
    let name = unsafe { c_string(name) };
    payload(sample.zip(name).and_then(|(sample, name)| sample.get(name.to_bytes())), size)
}

/// The number of fields. They are in stored order, or in that of the option "fields".
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_field_count(sample: Option<&Sample>) -> usize {
    sample.map_or(0, |sample| sample.fields().len())
}

/// The name of the field at a position, or null past the end.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_field_name(sample: Option<&Sample>, position: usize) -> *const c_char {
    sample
        .and_then(|sample| sample.field(position))
        .map_or(ptr::null(), |field| field.c_name().as_ptr())
}

/// The bytes of the field at a position, or null past the end.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_field_data(
    sample: Option<&Sample>,
    position: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> *const c_void {
    payload(sample.and_then(|sample| sample.field(position)).map(|field| field.data()), size)
}

/// A sample of your own, which outlives its batch and keeps only its own bytes alive.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_keep(sample: Option<&Sample>) -> Option<Box<Sample>> {
    quietly(|| Some(Box::new(sample?.clone().detached())))
}

/// Frees a sample that came from wds_sample_keep.
#[unsafe(no_mangle)]
pub extern "C" fn wds_sample_free(sample: Option<Box<Sample>>) {
    quietly(|| drop(sample));
}

pub fn payload(bytes: Option<&[u8]>, size: Option<&mut MaybeUninit<usize>>) -> *const c_void {
    if let Some(size) = size {
        size.write(bytes.map_or(0, <[u8]>::len));
    }
    bytes.map_or(ptr::null(), |bytes| bytes.as_ptr().cast())
}
