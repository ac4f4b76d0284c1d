//! The encoder's lead-in in an MP4 file, which the library does not look up.

/// The frames to drop from the start of the first sound track.
pub(super) fn lead_in(file: &[u8], rate: u32) -> Option<u64> {
    let movie = inside(file, b"moov")?;
    by_edit_list(movie, rate).or_else(|| by_apples_tag(movie))
}

fn by_edit_list(movie: &[u8], rate: u32) -> Option<u64> {
    let mut tracks = boxes(movie).filter(|(name, _)| *name == b"trak");
    let (track, media) = tracks.find_map(|(_, track)| {
        let media = inside(track, b"mdia")?;
        (inside(media, b"hdlr")?.get(8..12)? == b"soun").then_some((track, media))
    })?;
    // Version 1 of these boxes has times of 8 bytes instead of 4.
    let time_size = |content: &[u8]| if content.first() == Some(&1) { 8 } else { 4 };
    let header = inside(media, b"mdhd")?;
    let ticks_per_second = number(header.get(4 + 2 * time_size(header)..)?.get(..4)?);
    let list = inside(inside(track, b"edts")?, b"elst")?;
    let size = time_size(list);
    // A negative start stands for a pause.
    let mut starts = list.get(8..)?.chunks_exact(2 * size + 4).map(|edit| &edit[size..2 * size]);
    let ticks = number(starts.find(|start| start[0] < 0x80)?);
    ticks.checked_mul(rate.into())?.checked_div(ticks_per_second)
}

/// Its text is a row of hexadecimal numbers, of which the second is the lead-in.
fn by_apples_tag(movie: &[u8]) -> Option<u64> {
    const NAME: &[u8] = b"iTunSMPB";
    let after = &movie[memchr::memmem::find(movie, NAME)? + NAME.len()..];
    let text = str::from_utf8(inside(after, b"data")?.get(8..)?).ok()?;
    u64::from_str_radix(text.split_whitespace().nth(1)?, 16).ok()
}

fn inside<'a>(bytes: &'a [u8], wanted: &[u8; 4]) -> Option<&'a [u8]> {
    boxes(bytes).find(|(name, _)| *name == wanted).map(|(_, content)| content)
}

/// The name and the content of each.
fn boxes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (header, size) = match number(bytes.get(..4)?) {
            0 => (8, bytes.len()),
            1 => (16, number(bytes.get(8..16)?).try_into().ok()?),
            size => (8, size as usize),
        };
        let whole = bytes.split_off(..size)?;
        whole.get(4..8).zip(whole.get(header..))
    })
}

fn number(big_endian: &[u8]) -> u64 {
    big_endian.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
