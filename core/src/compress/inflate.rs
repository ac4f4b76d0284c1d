//! Raw deflate behind one interface: zlib-rs natively, miniz_oxide in portable builds.

use super::codec::Buffers;

/// A raw deflate stream.
pub(super) trait Inflate: Send {
    fn reset(&mut self);

    /// Returns whether the stream has ended, or `None` if it is damaged.
    fn inflate(&mut self, buffers: &mut Buffers) -> Option<bool>;

    /// Whether it stands between two blocks, if it tells. It says so once for each.
    #[cfg(feature = "native")]
    fn take_boundary(&mut self) -> Option<super::codec::Boundary> {
        None
    }
}

#[cfg(feature = "native")]
pub(super) struct Inflater(zlib_rs::Inflate);

#[cfg(feature = "native")]
impl Inflater {
    pub fn new() -> Self {
        Self(zlib_rs::Inflate::new(false, 15))
    }
}

#[cfg(feature = "native")]
impl Inflate for Inflater {
    fn reset(&mut self) {
        self.0.reset(false);
    }

    fn inflate(&mut self, buffers: &mut Buffers) -> Option<bool> {
        let (read, written) = (self.0.total_in(), self.0.total_out());
        let output = &mut buffers.output[buffers.written..];
        let status = self.0.decompress(buffers.input, output, zlib_rs::InflateFlush::NoFlush);
        buffers
            .advance((self.0.total_in() - read) as usize, (self.0.total_out() - written) as usize);
        Some(status.ok()? == zlib_rs::Status::StreamEnd)
    }
}

#[cfg(not(feature = "native"))]
pub(super) struct Inflater(Box<miniz_oxide::inflate::stream::InflateState>);

#[cfg(not(feature = "native"))]
impl Inflater {
    pub fn new() -> Self {
        Self(miniz_oxide::inflate::stream::InflateState::new_boxed(miniz_oxide::DataFormat::Raw))
    }
}

#[cfg(not(feature = "native"))]
impl Inflate for Inflater {
    fn reset(&mut self) {
        self.0.reset(miniz_oxide::DataFormat::Raw);
    }

    fn inflate(&mut self, buffers: &mut Buffers) -> Option<bool> {
        use miniz_oxide::{MZError, MZFlush, MZStatus};
        let output = &mut buffers.output[buffers.written..];
        let result = miniz_oxide::inflate::stream::inflate(
            &mut self.0,
            buffers.input,
            output,
            MZFlush::None,
        );
        buffers.advance(result.bytes_consumed, result.bytes_written);
        match result.status {
            Ok(status) => Some(status == MZStatus::StreamEnd),
            Err(MZError::Buf) => Some(false),
            Err(_) => None,
        }
    }
}
