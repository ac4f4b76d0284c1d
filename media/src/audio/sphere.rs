//! NIST SPHERE, the format of TIMIT and Switchboard. Its numbers are those of WAV, under a header of text.

use wds_core::Result;

use super::errors::undecodable;
use super::mended::Mended;

pub(super) const MAGIC: &[u8] = b"NIST_1A";

/// `is_whole` says whether the bytes are all of the file.
pub(super) fn as_wav(bytes: &[u8], is_whole: bool) -> Result<Mended<'_>> {
    let malformed = || undecodable("its SPHERE header is cut short or malformed");
    let size = bytes.get(8..16).and_then(|digits| str::from_utf8(digits).ok()?.trim().parse().ok());
    let (header, body) =
        size.and_then(|size| bytes.split_at_checked(size)).ok_or_else(malformed)?;
    let header = String::from_utf8_lossy(header);
    // Each line has a name, a type and a value.
    let text = |name: &str| {
        let mut lines = header.lines().map(str::split_whitespace);
        lines.find_map(|mut words| if words.next()? == name { words.nth(1) } else { None })
    };
    let number = |name| text(name)?.parse::<f64>().ok().map(|number| number as u32);
    let coding = text("sample_coding").unwrap_or("pcm");
    let (tag, width) = match (coding, number("sample_n_bytes")) {
        ("pcm", Some(width @ 2..=4)) => (1u16, width),
        ("ulaw" | "mu-law", _) => (7, 1),
        ("alaw", _) => (6, 1),
        _ if coding.contains("shorten") => {
            let remedy = "Unpack it with sph2pipe, or store it as FLAC";
            return Err(undecodable("this is SPHERE compressed with Shorten").with_remedy(remedy));
        }
        _ => return Err(undecodable("wds takes SPHERE of 16 to 32 bits, mu-law or A-law")),
    };
    let swaps_bytes = match (width, text("sample_byte_format")) {
        (1, _) | (_, Some("01" | "012" | "0123")) => false,
        (2, Some("10")) => true,
        _ => return Err(undecodable("its SPHERE header gives no order of bytes that wds takes")),
    };
    let channels =
        u16::try_from(number("channel_count").unwrap_or(1)).ok().filter(|it| (1..=64).contains(it));
    let (channels, rate) = channels.zip(number("sample_rate")).ok_or_else(malformed)?;
    let frame = width * u32::from(channels);
    let size = match number("sample_count") {
        Some(frames) => frames.checked_mul(frame),
        None => u32::try_from(body.len()).ok().filter(|_| is_whole),
    };
    let size = size.filter(|size| *size < u32::MAX - 38).ok_or_else(malformed)?;
    // Only the header for PCM ends without the size of an extension.
    let extension: &[u8] = if tag == 1 { &[] } else { &[0; 2] };
    let format = [
        &tag.to_le_bytes()[..],
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &rate.saturating_mul(frame).to_le_bytes(),
        &(frame as u16).to_le_bytes(),
        &(8 * width as u16).to_le_bytes(),
        extension,
    ]
    .concat();
    let [whole, of_format, of_data] =
        [20 + format.len() as u32 + size, format.len() as u32, size].map(u32::to_le_bytes);
    let head = [b"RIFF", &whole[..], b"WAVEfmt ", &of_format, &format, b"data", &of_data].concat();
    Ok(Mended::new(head, body, swaps_bytes))
}
