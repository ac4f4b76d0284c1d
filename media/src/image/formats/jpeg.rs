//! JPEG through libjpeg's interface, which can decode just a region, and at a half, a quarter or an eighth.

use std::ffi::{CStr, c_int};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mozjpeg_sys::J_COLOR_SPACE::{JCS_CMYK, JCS_EXT_RGBA, JCS_GRAYSCALE, JCS_YCCK};
use mozjpeg_sys::{
    JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_JPEG_EOF, JWRN_MUST_RESYNC, jpeg_common_struct,
    jpeg_create_decompress, jpeg_crop_scanline, jpeg_decompress_struct, jpeg_destroy_decompress,
    jpeg_error_mgr, jpeg_has_multiple_scans, jpeg_mem_src, jpeg_progress_mgr, jpeg_read_header,
    jpeg_read_scanlines, jpeg_save_markers, jpeg_skip_scanlines, jpeg_start_decompress,
    jpeg_std_error,
};
use wds_core::Result;

use super::coefficients::{Coefficients, Failure, map_if_large};
use super::errors::{damaged, has_no_exact_values};
use crate::image::request::{Decoded, Request};
use crate::placement::{Region, Size};

/// The marker that holds EXIF data.
const APP1: c_int = 0xe1;
const CUT_SHORT: &str = "it is cut short";
/// Each scan of a progressive file is a pass over the whole image. Real files have about ten.
const MOST_SCANS: c_int = 500;
/// The colours at a cut edge differ, for want of their neighbours.
const CHROMA_MARGIN: f64 = 2.0;

pub(super) fn decode<'a>(bytes: &[u8], request: &mut Request<'a>) -> Result<Decoded<'a>> {
    if request.wants_values() {
        return Err(has_no_exact_values("JPEG"));
    }
    // SAFETY: all zeros is the state of these C structs before they are set up.
    let (mut errors, mut progress, mut info): (
        jpeg_error_mgr,
        jpeg_progress_mgr,
        jpeg_decompress_struct,
    ) = unsafe { mem::zeroed() };
    // SAFETY: it only fills in the struct.
    unsafe { jpeg_std_error(&mut errors) };
    errors.error_exit = Some(fail);
    errors.emit_message = Some(judge_warning);
    progress.progress_monitor = Some(limit_scans);
    info.common.err = &raw mut errors;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut coefficients = Coefficients::default();
        // SAFETY: the handlers and the bytes stay where they are until `info` is destroyed below.
        // Destroying it does not touch the coefficients.
        unsafe {
            jpeg_create_decompress(&mut info);
            info.common.client_data = (&raw mut coefficients).cast();
            info.common.progress = &raw mut progress;
            jpeg_mem_src(&mut info, bytes.as_ptr(), bytes.len() as _);
            read(&mut info, bytes, request)
        }
    }));
    // SAFETY: libjpeg allows this in any state, after an error too.
    unsafe { jpeg_destroy_decompress(&mut info) };
    outcome.unwrap_or_else(|cause| match cause.downcast::<Failure>() {
        Ok(_) if errors.num_warnings > 0 => Err(damaged("JPEG")(CUT_SHORT)),
        Ok(failure) => Err(damaged("JPEG")(failure.0)),
        Err(panic) => resume_unwind(panic),
    })
}

/// # Safety
/// `info` has its source and its [`Coefficients`], and nothing has been read.
unsafe fn read<'a>(
    info: &mut jpeg_decompress_struct,
    bytes: &[u8],
    request: &mut Request<'a>,
) -> Result<Decoded<'a>> {
    // A file that may be cut short is read to its end, so that it is an error for every crop.
    let reads_all = request.order.is_thorough || !bytes.ends_with(b"\xff\xd9");
    // SAFETY: these are the first steps that libjpeg expects, and it has then filled in the list of markers.
    unsafe {
        jpeg_save_markers(info, APP1, u16::MAX.into());
        jpeg_read_header(info, 1);
        let markers = std::iter::successors(info.marker_list.as_ref(), |it| it.next.as_ref());
        let mut contents =
            markers.map(|it| std::slice::from_raw_parts(it.data, it.data_length as usize));
        contents
            .find(|it| it.starts_with(b"Exif"))
            .into_iter()
            .for_each(|it| request.note_exif(it));
    }
    request.settle(
        Size { width: info.image_width, height: info.image_height },
        info.num_components as usize,
    )?;
    let is_cmyk = matches!(info.jpeg_color_space, JCS_CMYK | JCS_YCCK);
    info.out_color_space = match request.channels() {
        _ if is_cmyk => JCS_CMYK,
        1 => JCS_GRAYSCALE,
        _ => JCS_EXT_RGBA,
    };
    let (Region { left, top, width, height }, output) =
        (request.frame.region, request.frame.resized);
    let shrinks_by = [width / f64::from(output.width), height / f64::from(output.height)];
    let reduction = [8, 4, 2]
        .into_iter()
        .find(|by| shrinks_by[0].min(shrinks_by[1]) >= f64::from(*by))
        .filter(|_| !request.order.column.is_exact)
        .unwrap_or(1);
    (info.scale_num, info.scale_denom) = (1, reduction);
    // SAFETY: the header has been read.
    let mut scratch = unsafe { make_room(info, reads_all, request) };
    let pixels = &mut scratch.pixels;
    // SAFETY: the header has been read.
    unsafe { jpeg_start_decompress(info) };

    let reduction = f64::from(reduction);
    let [left, top, width, height] = [left, top, width, height].map(|length| length / reduction);
    let needed = |start: f64, length: f64, shrinks_by: f64, end: u32| {
        let margin = request.support() * (shrinks_by / reduction).max(1.0) + CHROMA_MARGIN;
        let first = ((start - margin) as u32).min(end - 1);
        (first, ((start + length + margin).ceil() as u32).min(end) - first)
    };
    let (mut first_column, mut columns) = needed(left, width, shrinks_by[0], info.output_width);
    let (first_row, mut rows) = needed(top, height, shrinks_by[1], info.output_height);
    if reads_all {
        rows = info.output_height - first_row;
    }
    // SAFETY: decompression has started, and the region lies within the output.
    unsafe {
        jpeg_crop_scanline(info, &mut first_column, &mut columns);
        jpeg_skip_scanlines(info, first_row);
    }
    let channels = info.output_components as usize;
    let buffer = pixels.reset(Size { width: info.output_width, height: rows }, channels)?;
    let mut starts: Vec<_> = buffer
        .chunks_exact_mut(info.output_width as usize * channels)
        .map(<[u8]>::as_mut_ptr)
        .collect();
    let mut unread = &mut starts[..];
    while !unread.is_empty() {
        // SAFETY: there are that many rows, each of the width and the components that libjpeg gave.
        match unsafe { jpeg_read_scanlines(info, unread.as_mut_ptr(), unread.len() as u32) } {
            0 => return Err(damaged("JPEG")("it has too few rows")),
            count => unread = &mut unread[count as usize..],
        }
    }
    // SAFETY: all the input that the rows need has been read.
    if unsafe { has_lost_pixels(info, bytes) } {
        return Err(damaged("JPEG")(CUT_SHORT));
    }
    if is_cmyk {
        pixels.leave_cmyk(|light| light)?;
    }
    pixels.is_padded = !is_cmyk && request.channels() == 3;
    request.frame.region = Region {
        left: left - f64::from(first_column),
        top: top - f64::from(first_row),
        width,
        height,
    };
    Ok(scratch)
}

/// Whether a file without an end marker lacks more than that. A scan that is cut short fails by itself,
/// unless it is arithmetic, but whole scans can be missing unnoticed.
///
/// # Safety
/// Decompression has started.
unsafe fn has_lost_pixels(info: &jpeg_decompress_struct, bytes: &[u8]) -> bool {
    let count = info.num_components as usize;
    // The binding hides the field that says so, and only headers can hold these markers.
    let is_arithmetic = || bytes.windows(2).any(|pair| matches!(pair, [0xff, 0xc9 | 0xca]));
    // SAFETY: libjpeg has an entry for each component, and in a progressive file one row of 64 precisions for each.
    unsafe {
        let components = std::slice::from_raw_parts(info.comp_info, count);
        let precisions = info.coef_bits.cast::<c_int>();
        let is_coarse =
            || std::slice::from_raw_parts(precisions, 64 * count).iter().any(|bits| *bits != 0);
        (*info.common.err).num_warnings > 0
            && (is_arithmetic()
                || components.iter().any(|component| component.quant_table.is_null())
                || (!precisions.is_null() && is_coarse()))
    }
}

/// Scratch space for the region, and for all coefficients of a file that comes in several scans.
///
/// # Safety
/// The header has been read, and `info` has its [`Coefficients`].
unsafe fn make_room<'a>(
    info: &mut jpeg_decompress_struct,
    reads_all: bool,
    request: &Request<'a>,
) -> Decoded<'a> {
    /// A region grows to whole blocks, and by the filter's reach.
    const MARGIN: u32 = 48;
    let stored = Size { width: info.image_width, height: info.image_height };
    // SAFETY: libjpeg answers this, and has an entry for each component, once the header is read.
    let (has_scans, components) = unsafe {
        let components = std::slice::from_raw_parts(info.comp_info, info.num_components as usize);
        (jpeg_has_multiple_scans(info) != 0, components)
    };
    let blocks =
        components.iter().map(|it| u64::from(it.width_in_blocks) * u64::from(it.height_in_blocks));
    let coefficients = if has_scans { blocks.sum::<u64>() * 128 } else { 0 };
    // SAFETY: the caller has promised this.
    unsafe { map_if_large(&mut info.common, coefficients) };
    let rows = if reads_all { stored.height } else { request.frame.region.height as u32 };
    let [width, height] =
        [request.frame.region.width as u32, rows].map(|length| length / info.scale_denom + MARGIN);
    let channels = if info.out_color_space == JCS_GRAYSCALE { 1 } else { 4 };
    request.scratch(Size { width, height }, channels, coefficients)
}

unsafe extern "C-unwind" fn fail(info: &mut jpeg_common_struct) {
    /// `JMSG_LENGTH_MAX`.
    type Message = [u8; 200];
    type Format = unsafe extern "C-unwind" fn(&mut jpeg_common_struct, *mut Message);
    let mut message: Message = [0; _];
    // SAFETY: `err` is the manager that `decode` set. The binding declares the formatter's buffer
    // as shorter than it is and as constant, so it is called by its true type.
    unsafe {
        if let Some(format) = mem::transmute::<
            Option<unsafe extern "C-unwind" fn(&mut jpeg_common_struct, &[u8; 80])>,
            Option<Format>,
        >((*info.err).format_message)
        {
            format(info, &mut message);
        }
    }
    let text = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
    resume_unwind(Box::new(Failure(text.into_owned())))
}

/// Fails where libjpeg would go on with grey or wrong pixels, and counts only a missing end as a warning.
/// Its other warnings concern no pixel.
unsafe extern "C-unwind" fn judge_warning(info: &mut jpeg_common_struct, level: c_int) {
    // SAFETY: `err` is the manager that `decode` set, and libjpeg passes its own `info`.
    unsafe {
        match (*info.err).msg_code {
            _ if level >= 0 => {}
            JWRN_JPEG_EOF => (*info.err).num_warnings = 1,
            JWRN_HIT_MARKER | JWRN_HUFF_BAD_CODE | JWRN_MUST_RESYNC => fail(info),
            _ => {}
        }
    }
}

unsafe extern "C-unwind" fn limit_scans(info: &mut jpeg_common_struct) {
    // SAFETY: this monitor is set only on a decompressor, whose first field `info` is.
    if unsafe { (*std::ptr::from_mut(info).cast::<jpeg_decompress_struct>()).input_scan_number }
        > MOST_SCANS
    {
        resume_unwind(Box::new(Failure(format!("it has more than {MOST_SCANS} scans"))));
    }
}
