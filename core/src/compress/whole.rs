//! Decompression of a payload that is in memory.

use super::inflate::{Inflate, Inflater};
use super::{Buffers, Decompressor, Format};
use crate::{Error, Options, Result};

/// The content of a gzip file.
pub(crate) fn gunzip(bytes: &[u8], options: &Options) -> Result<Vec<u8>> {
    let mut decompressor = Decompressor::new(Format::Gzip, options)?;
    let plain = expand(bytes, options, |buffers| decompressor.decode(buffers))?;
    decompressor.finish().map(|_| plain)
}

/// What a raw deflate stream holds before its end or a cut.
pub(crate) fn inflate(bytes: &[u8], options: &Options) -> Result<Vec<u8>> {
    let (mut inflater, mut has_ended) = (Inflater::new(), false);
    expand(bytes, options, |buffers| {
        if !has_ended {
            has_ended = inflater
                .inflate(buffers)
                .ok_or_else(|| Format::Gzip.damaged("bad deflate data"))?;
        }
        Ok(())
    })
}

/// Doubles the output for as long as `decode` fills it.
fn expand(
    bytes: &[u8],
    options: &Options,
    mut decode: impl FnMut(&mut Buffers) -> Result<()>,
) -> Result<Vec<u8>> {
    let limit = options.max_member_size;
    let (mut plain, mut unread) = (Vec::new(), bytes.len());
    loop {
        let (written, input) = (plain.len(), &bytes[bytes.len() - unread..]);
        let room = (limit - written as u64).saturating_add(1);
        let more = (written.max(input.len()).max(1 << 12) as u64).min(room) as usize;
        let too_large = || {
            Error::limit(format!("it expands to over {written} bytes"), limit, "max_member_size")
        };
        plain.try_reserve_exact(more).map_err(|_| too_large())?;
        plain.resize(written + more, 0);
        let mut buffers = Buffers { input, output: &mut plain, written };
        decode(&mut buffers)?;
        unread = buffers.input.len();
        match buffers.written {
            length if length as u64 > limit => return Err(too_large()),
            length if length < written + more => {
                plain.truncate(length);
                return Ok(plain);
            }
            _ => {}
        }
    }
}
