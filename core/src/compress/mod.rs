//! Decompression as a push interface: formats are found by content, and streams may be concatenated.

mod gzip;
mod inflate;
#[cfg(feature = "native")]
mod native;
#[cfg(not(feature = "native"))]
mod portable_zstd;
mod whole;

pub(crate) use whole::{gunzip, inflate};

use crate::tar::REPLACE_SHARD;
use crate::{Error, Kind, Options, Result};

/// A format in which a whole shard can be compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
}

impl Format {
    const ALL: [Self; 4] = [Self::Gzip, Self::Zstd, Self::Bzip2, Self::Xz];

    pub(crate) fn detect(start: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.matches(start) == Some(true))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name() == name)
    }

    /// The name in messages and manifests.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        }
    }

    /// Whether the bytes start a stream of this format. `None` if it takes more of them to tell.
    fn matches(self, start: &[u8]) -> Option<bool> {
        let (magic, start): (&[u8], _) = match (self, start) {
            (Self::Gzip, _) => (b"\x1f\x8b", start),
            (Self::Zstd, [0x50..=0x5f, skippable @ ..]) => (b"\x2a\x4d\x18", skippable),
            (Self::Zstd, _) => (b"\x28\xb5\x2f\xfd", start),
            (Self::Bzip2, _) => (b"BZh", start),
            (Self::Xz, _) => (b"\xfd7zXZ\0", start),
        };
        if start.len() < magic.len() && magic.starts_with(start) {
            return None;
        }
        Some(start.starts_with(magic))
    }

    fn damaged(self, detail: impl std::fmt::Display) -> Error {
        let problem = format!("the {} stream is damaged ({detail})", self.name());
        Error::new(Kind::BadCompression, problem, REPLACE_SHARD)
    }

    fn window_too_large(self, limit: u64) -> Error {
        let what = format!("the {} stream needs a very large window in memory", self.name());
        Error::limit(what, limit, "memory_budget")
    }

    fn codec(self, window_limit: u64) -> Result<Box<dyn Codec>> {
        Ok(match self {
            Self::Gzip => Box::new(gzip::Gzip::new()),
            #[cfg(feature = "native")]
            Self::Zstd => Box::new(native::Zstd::new(window_limit)?),
            #[cfg(feature = "native")]
            Self::Bzip2 => Box::new(native::Bzip2::new()),
            #[cfg(feature = "native")]
            Self::Xz => Box::new(native::Xz::new(window_limit)?),
            #[cfg(not(feature = "native"))]
            Self::Zstd => Box::new(portable_zstd::Zstd::new(window_limit)),
            #[cfg(not(feature = "native"))]
            Self::Bzip2 | Self::Xz => {
                let problem = format!("this build cannot read {}", self.name());
                let remedy = "Recompress the shard as gzip or zstd with `wds repack`";
                return Err(Error::new(Kind::Unsupported, problem, remedy));
            }
        })
    }
}

/// Input and output of a decoding call. Both advance even when the call fails, so that what comes
/// before the damage is the same however the input was chunked.
pub(crate) struct Buffers<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub written: usize,
}

impl Buffers<'_> {
    fn advance(&mut self, consumed: usize, produced: usize) {
        self.input = &self.input[consumed..];
        self.written += produced;
    }

    fn is_full(&self) -> bool {
        self.written == self.output.len()
    }
}

/// Decodes one stream after another of a single format.
trait Codec: Send {
    /// Makes some progress if it can. Returns true at the end of a stream, and is then ready for the
    /// next one.
    fn decode(&mut self, buffers: &mut Buffers) -> Result<bool>;
    fn memory(&self) -> usize;
}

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
}

impl Decompressor {
    pub fn new(format: Format, options: &Options) -> Result<Self> {
        // Windows up to this size are what the formats' own tools accept unasked.
        let codec = format.codec(options.memory_budget.max(128 << 20))?;
        Ok(Self { format, codec, position: Position::InStream, peeked: Vec::new() })
    }

    /// Decodes until the input is used up or the output is full.
    pub fn decode(&mut self, buffers: &mut Buffers) -> Result<()> {
        while !buffers.is_full() {
            let progress = |this: &Self, b: &Buffers| (this.peeked.len(), b.input.len(), b.written);
            let before = progress(self, buffers);
            match self.position {
                Position::InStream => {
                    if self.decode_stream(buffers)? {
                        self.position = Position::BetweenStreams;
                        continue;
                    }
                }
                Position::BetweenStreams => self.peek(buffers),
                Position::Junk => buffers.input = &[],
            }
            if before == progress(self, buffers) {
                break;
            }
        }
        Ok(())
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
