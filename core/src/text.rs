//! Text that comes from users: showing it safely, and reading it as editors save it.

use std::borrow::Cow;
use std::fmt::Write;

/// Escapes control characters and bytes that are not UTF-8, so that a name cannot drive a terminal.
pub fn printable(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.chars().any(needs_escape)
    {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if needs_escape(character) {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    Cow::Owned(shown)
}

/// Whether a terminal acts on the character: a control, or a change of writing direction.
pub fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is dropped.
///
/// The error is the number of the first line that does not decode, counted from 1.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let line_after = |good: &str| good.matches('\n').count() + 1;
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
            return str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
                line_after(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]))
            });
        }
    };
    let mut text = String::new();
    for character in char::decode_utf16(bytes[2..].as_chunks().0.iter().copied().map(unit)) {
        text.push(character.map_err(|_| line_after(&text))?);
    }
    Ok(Cow::Owned(text))
}
