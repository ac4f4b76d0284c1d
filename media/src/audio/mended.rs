//! A file with another header, without a copy of its sound.

use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

#[derive(Clone)]
pub(super) struct Mended<'a> {
    head: Vec<u8>,
    body: &'a [u8],
    /// Whether the two bytes of each number in the body change places.
    swaps_bytes: bool,
    position: u64,
}

impl<'a> Mended<'a> {
    pub fn new(head: Vec<u8>, body: &'a [u8], swaps_bytes: bool) -> Self {
        let body = if swaps_bytes { &body[..body.len() & !1] } else { body };
        Self { head, body, swaps_bytes, position: 0 }
    }

    fn length(&self) -> u64 {
        (self.head.len() + self.body.len()) as u64
    }
}

impl Read for Mended<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position.min(self.length()) as usize;
        let count = match position.checked_sub(self.head.len()) {
            None => (&self.head[position..]).read(buffer)?,
            Some(start) if self.swaps_bytes => {
                let places = buffer.iter_mut().zip(start..self.body.len());
                places.fold(0, |count, (byte, place)| {
                    *byte = self.body[place ^ 1];
                    count + 1
                })
            }
            Some(start) => (&self.body[start..]).read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Mended<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.length().checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl MediaSource for Mended<'_> {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.length())
    }
}
