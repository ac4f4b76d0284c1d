//! WAV files whose header states the wrong sizes.

use super::mended::Mended;

/// A program that writes a WAV file to a pipe cannot know its sizes, and states 0 or huge ones. Others
/// leave the header out of the whole's size.
pub(super) fn with_true_sizes(wav: &[u8]) -> Option<Mended<'_>> {
    const HUGE: usize = 0x7fff_0000;
    let (whole, mut chunk) = (size_at(wav, 0).filter(|_| wav.starts_with(b"RIFF"))?, 12);
    while !wav.get(chunk..)?.starts_with(b"data") {
        chunk += 8 + size_at(wav, chunk)?.next_multiple_of(2);
    }
    let (stated, (head, body)) = (size_at(wav, chunk)?, wav.split_at(chunk + 8));
    let size = match stated {
        HUGE.. => body.len(),
        0 if !is_chunks(body) => body.len(),
        size if whole < chunk + size => size,
        _ => return None,
    };
    let mut head = head.to_vec();
    for (place, size) in [(0, chunk + size), (chunk, size)] {
        head[place + 4..place + 8].copy_from_slice(&u32::try_from(size).ok()?.to_le_bytes());
    }
    Some(Mended::new(head, body, false))
}

fn size_at(bytes: &[u8], chunk: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(chunk + 4..)?.first_chunk()?) as usize)
}

/// Whether the bytes are named chunks up to their very end, such as the tags after an empty sound.
fn is_chunks(mut bytes: &[u8]) -> bool {
    while let Some(size) = size_at(bytes, 0).filter(|size| *size <= bytes.len() - 8) {
        if !bytes[..4].iter().all(|letter| letter.is_ascii_alphanumeric() || *letter == b' ') {
            return false;
        }
        bytes = bytes.get(8 + size.next_multiple_of(2)..).unwrap_or_default();
    }
    bytes.is_empty()
}
