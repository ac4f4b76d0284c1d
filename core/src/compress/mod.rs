//! Decompression as a push interface: formats are found by content, and streams may be concatenated.

#[cfg(feature = "native")]
mod blockwise;
mod codec;
mod format;
mod gzip;
mod inflate;
#[cfg(feature = "native")]
mod marker;
#[cfg(feature = "native")]
mod native;
mod point;
#[cfg(not(feature = "native"))]
mod portable_zstd;
mod whole;

pub(crate) use codec::Buffers;
pub use format::Format;
#[cfg(feature = "native")]
use marker::Marker;
pub(crate) use point::LONGEST_STRETCH;
pub use point::{SPACING, SeekPoint};
pub(crate) use whole::{gunzip, inflate};

use crate::error::REPLACE_SHARD;
use crate::{Error, Kind, Options, Result};
use codec::Codec;

enum Position {
    InStream,
    BetweenStreams,
    Junk,
}

pub(crate) struct Decompressor {
    format: Format,
    codec: Box<dyn Codec>,
    position: Position,
    /// Bytes after a stream that were taken to see whether another begins.
    peeked: Vec<u8>,
    #[cfg(feature = "native")]
    pub marker: Option<Box<Marker>>,
}

impl Decompressor {
    pub fn new(format: Format, options: &Options) -> Result<Self> {
        // Windows up to this size are what the formats' own tools accept unasked.
        let codec = codec_for(format, options.memory_budget.max(128 << 20))?;
        Ok(Self::with(format, codec, Position::InStream))
    }

    /// For a seek point's preamble, and the bytes that follow the point.
    pub fn at_point(format: Format, options: &Options) -> Result<Self> {
        Ok(match format {
            Format::Gzip => {
                Self::with(format, Box::new(gzip::Gzip::within_member()), Position::InStream)
            }
            _ => Self { position: Position::BetweenStreams, ..Self::new(format, options)? },
        })
    }

    /// One that also finds seek points.
    #[cfg(feature = "native")]
    pub fn marking(format: Format, spacing: u64, options: &Options) -> Result<Self> {
        let (mut this, mut marker) = (Self::new(format, options)?, Marker::new(spacing));
        match format {
            Format::Gzip => {
                this.codec = Box::new(gzip::Gzip::with(Box::new(blockwise::Blockwise::new())))
            }
            _ => marker.offer(codec::Boundary::default()),
        }
        Ok(Self { marker: Some(marker), ..this })
    }

    fn with(format: Format, codec: Box<dyn Codec>, position: Position) -> Self {
        Self {
            format,
            codec,
            position,
            peeked: Vec::new(),
            #[cfg(feature = "native")]
            marker: None,
        }
    }

    /// Decodes until the input is used up or the output is full.
    pub fn decode(&mut self, buffers: &mut Buffers) -> Result<()> {
        while !buffers.is_full() {
            let progress = |this: &Self, b: &Buffers| (this.peeked.len(), b.input.len(), b.written);
            let before = progress(self, buffers);
            let (input, written) = (buffers.input, buffers.written);
            let mut has_ended = false;
            match self.position {
                Position::InStream => has_ended = self.decode_stream(buffers)?,
                Position::BetweenStreams => self.peek(buffers),
                Position::Junk => buffers.input = &[],
            }
            let consumed = &input[..input.len() - buffers.input.len()];
            let is_at_boundary =
                self.mark(consumed, &buffers.output[written..buffers.written], has_ended);
            if has_ended {
                self.position = Position::BetweenStreams;
            } else if !is_at_boundary && before == progress(self, buffers) {
                break;
            }
        }
        Ok(())
    }

    /// Tells the marker of one step. Returns whether that has stopped at a boundary, and so may go on.
    #[cfg(feature = "native")]
    fn mark(&mut self, consumed: &[u8], produced: &[u8], has_ended: bool) -> bool {
        let Some(marker) = &mut self.marker else { return false };
        marker.note(consumed, produced);
        if has_ended {
            marker.end_stream();
        }
        // A point in gzip lies past its member's header.
        let next_stream = (has_ended && self.format != Format::Gzip).then(codec::Boundary::default);
        self.codec.take_boundary().or(next_stream).map(|boundary| marker.offer(boundary)).is_some()
    }

    #[cfg(not(feature = "native"))]
    fn mark(&mut self, _: &[u8], _: &[u8], _: bool) -> bool {
        false
    }

    fn decode_stream(&mut self, buffers: &mut Buffers) -> Result<bool> {
        if self.peeked.is_empty() {
            return self.codec.decode(buffers);
        }
        let mut magic =
            Buffers { input: &self.peeked, output: buffers.output, written: buffers.written };
        let ended = self.codec.decode(&mut magic);
        let used = self.peeked.len() - magic.input.len();
        self.peeked.drain(..used);
        ended
    }

    fn peek(&mut self, buffers: &mut Buffers) {
        while let [byte, rest @ ..] = buffers.input {
            buffers.input = rest;
            // xz and tape writers pad with zeros.
            if *byte == 0 && self.peeked.is_empty() {
                continue;
            }
            self.peeked.push(*byte);
            if let Some(is_stream) = self.format.matches(&self.peeked) {
                self.position = if is_stream { Position::InStream } else { Position::Junk };
                return;
            }
        }
    }

    /// Judges the end of the input, and may give a warning.
    pub fn finish(&self) -> Result<Option<Error>> {
        let name = self.format.name();
        match self.position {
            Position::BetweenStreams if self.peeked.is_empty() => Ok(None),
            Position::Junk => Ok(Some(Error::new(
                Kind::TrailingData,
                format!("stray bytes follow the {name} stream, and are not read"),
                "If no sample is missing, rewrite the shard with `wds repack`",
            ))),
            _ => {
                let problem = format!("the {name} stream is cut short");
                Err(Error::new(Kind::Truncated, problem, REPLACE_SHARD))
            }
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn memory(&self) -> usize {
        self.codec.memory()
    }
}

fn codec_for(format: Format, window_limit: u64) -> Result<Box<dyn Codec>> {
    Ok(match format {
        Format::Gzip => Box::new(gzip::Gzip::new()),
        #[cfg(feature = "native")]
        Format::Zstd => Box::new(native::Zstd::new(window_limit)?),
        #[cfg(feature = "native")]
        Format::Bzip2 => Box::new(native::Bzip2::new()),
        #[cfg(feature = "native")]
        Format::Xz => Box::new(native::Xz::new(window_limit)?),
        #[cfg(not(feature = "native"))]
        Format::Zstd => Box::new(portable_zstd::Zstd::new(window_limit)),
        #[cfg(not(feature = "native"))]
        Format::Bzip2 | Format::Xz => {
            let problem = format!("this build cannot read {}", format.name());
            let remedy = "Recompress the shard as gzip or zstd with `wds repack`";
            return Err(Error::new(Kind::Unsupported, problem, remedy));
        }
    })
}
