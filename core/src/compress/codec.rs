//! Defines the interface that the decoder of each compression format implements.

use crate::Result;

/// Input and output of a decoding call. Both advance even when the call fails, so that what comes
/// before the damage is the same however the input was chunked.
pub(crate) struct Buffers<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub written: usize,
}

impl Buffers<'_> {
    pub(super) fn advance(&mut self, consumed: usize, produced: usize) {
        self.input = &self.input[consumed..];
        self.written += produced;
    }

    pub(super) fn is_full(&self) -> bool {
        self.written == self.output.len()
    }
}

/// A place where decoding could start, with the bits of the last byte consumed that belong to what follows.
#[cfg(feature = "native")]
#[derive(Clone, Copy, Default)]
pub(super) struct Boundary {
    pub bits: u8,
    pub count: u8,
}

/// Decodes one stream after another of a single format.
pub(super) trait Codec: Send {
    /// Makes some progress if it can. Returns true at the end of a stream, and is then ready for the
    /// next one.
    fn decode(&mut self, buffers: &mut Buffers) -> Result<bool>;
    fn memory(&self) -> usize;

    /// Whether the last call ended at a boundary within a stream.
    #[cfg(feature = "native")]
    fn take_boundary(&mut self) -> Option<Boundary> {
        None
    }
}
