//! The gzip framing of RFC 1952 around a raw inflater.

use super::codec::{Buffers, Codec};
use super::format::Format;
use crate::compact::Crc32;

use super::inflate::{Inflate, Inflater};
use crate::Result;

const DEFLATE: u8 = 8;
const HAS_HEADER_CRC: u8 = 2;
const HAS_EXTRA: u8 = 4;
const HAS_NAME: u8 = 8;
const HAS_COMMENT: u8 = 16;
const RESERVED_FLAGS: u8 = 0xe0;

#[derive(Clone, Copy)]
enum Part {
    Fixed,
    ExtraLength,
    Extra {
        left: u16,
    },
    /// The name or the comment, which a zero byte ends.
    Text,
    HeaderCrc {
        expected: u16,
    },
    Body,
    Trailer,
}

pub(super) struct Gzip {
    part: Part,
    /// The optional parts of the header that are still to come.
    flags: u8,
    /// The bytes so far of a part of fixed length.
    field: Vec<u8>,
    /// Of the header, and then of the output.
    crc: Crc32,
    size: u32,
    inflater: Box<dyn Inflate>,
    /// The member was begun at a seek point, so its trailer tells nothing.
    is_partial: bool,
}

impl Gzip {
    pub fn new() -> Self {
        Self::with(Box::new(Inflater::new()))
    }

    /// For bytes from a seek point on.
    pub fn within_member() -> Self {
        Self { part: Part::Body, is_partial: true, ..Self::new() }
    }

    pub fn with(inflater: Box<dyn Inflate>) -> Self {
        Self {
            part: Part::Fixed,
            flags: 0,
            field: Vec::new(),
            crc: Crc32::default(),
            size: 0,
            inflater,
            is_partial: false,
        }
    }

    fn header_byte(&mut self, byte: u8) -> Result<()> {
        self.crc.update(&[byte]);
        if !matches!(self.part, Part::Extra { .. } | Part::Text) {
            self.field.push(byte);
        }
        match (self.part, &self.field[..]) {
            (Part::Fixed, &[_, _, method, flags, _, _, _, _, _, _]) => {
                if method != DEFLATE || flags & RESERVED_FLAGS != 0 {
                    return Err(Format::Gzip.damaged("its header is not valid"));
                }
                self.flags = flags;
            }
            (Part::ExtraLength, [0, 0]) | (Part::Extra { left: 1 }, _) => {}
            (Part::ExtraLength, &[low, high]) => {
                self.field.clear();
                self.part = Part::Extra { left: u16::from_le_bytes([low, high]) };
                return Ok(());
            }
            (Part::Extra { left }, _) => {
                self.part = Part::Extra { left: left - 1 };
                return Ok(());
            }
            (Part::Text, _) if byte == 0 => {}
            (Part::HeaderCrc { expected }, &[low, high]) => {
                if u16::from_le_bytes([low, high]) != expected {
                    return Err(Format::Gzip.damaged("its header's checksum is wrong"));
                }
            }
            _ => return Ok(()),
        }
        self.next_header_part();
        Ok(())
    }

    fn next_header_part(&mut self) {
        let optional = [
            (HAS_EXTRA, Part::ExtraLength),
            (HAS_NAME, Part::Text),
            (HAS_COMMENT, Part::Text),
            (HAS_HEADER_CRC, Part::HeaderCrc { expected: self.crc.clone().finalize() as u16 }),
        ];
        let next = optional.into_iter().find(|(flag, _)| self.flags & flag != 0);
        let (flag, part) = next.unwrap_or((0, Part::Body));
        if next.is_none() {
            self.crc = Crc32::default();
        }
        self.flags &= !flag;
        self.field.clear();
        self.part = part;
    }

    fn body(&mut self, buffers: &mut Buffers) -> Result<()> {
        let start = buffers.written;
        let ended = self.inflater.inflate(buffers);
        if !self.is_partial {
            self.crc.update(&buffers.output[start..buffers.written]);
        }
        self.size = self.size.wrapping_add((buffers.written - start) as u32);
        if ended.ok_or_else(|| Format::Gzip.damaged("it does not inflate"))? {
            self.part = Part::Trailer;
        }
        Ok(())
    }

    fn trailer_byte(&mut self, byte: u8) -> Result<bool> {
        self.field.push(byte);
        let ([crc, size], []) = self.field.as_chunks() else { return Ok(false) };
        let is_right =
            *crc == self.crc.clone().finalize().to_le_bytes() && *size == self.size.to_le_bytes();
        if !std::mem::take(&mut self.is_partial) && !is_right {
            let detail =
                "its checksum is wrong, so samples already read from it may be damaged too";
            return Err(Format::Gzip.damaged(detail));
        }
        (self.part, self.size) = (Part::Fixed, 0);
        self.field.clear();
        self.crc = Crc32::default();
        self.inflater.reset();
        Ok(true)
    }
}

impl Codec for Gzip {
    fn decode(&mut self, buffers: &mut Buffers) -> Result<bool> {
        if matches!(self.part, Part::Body) {
            return self.body(buffers).map(|()| false);
        }
        let Some(&byte) = buffers.input.first() else { return Ok(false) };
        buffers.advance(1, 0);
        match self.part {
            Part::Trailer => self.trailer_byte(byte),
            _ => self.header_byte(byte).map(|()| false),
        }
    }

    fn memory(&self) -> usize {
        64 << 10
    }

    #[cfg(feature = "native")]
    fn take_boundary(&mut self) -> Option<super::codec::Boundary> {
        matches!(self.part, Part::Body).then(|| self.inflater.take_boundary())?
    }
}
