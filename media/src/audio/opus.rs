//! Opus packets to floats, through libopus.

use std::ptr::NonNull;

use unsafe_libopus::{
    OpusMSDecoder, opus_multistream_decode_float, opus_multistream_decoder_create,
    opus_multistream_decoder_destroy,
};
use wds_core::Result;

use super::errors::undecodable;

pub(super) const RATE: u32 = 48_000;
/// A packet holds 120 ms at most.
const MOST_FRAMES: usize = 5760;
/// For 3 to 8 channels, which of Opus's comes at each place of WAV's order.
const WAV_ORDER: [&[usize]; 6] = [
    &[0, 2, 1],
    &[0, 1, 2, 3],
    &[0, 2, 1, 3, 4],
    &[0, 2, 1, 5, 3, 4],
    &[0, 2, 1, 6, 5, 3, 4],
    &[0, 2, 1, 7, 5, 6, 3, 4],
];

pub(super) struct Opus {
    decoder: NonNull<OpusMSDecoder>,
    channels: usize,
    gain: f32,
}

impl Opus {
    /// From the stream's first packet.
    pub fn new(head: &[u8]) -> Result<Self> {
        let malformed = || undecodable("its Opus header is malformed");
        let (start, table) = head.split_first_chunk::<19>().ok_or_else(malformed)?;
        let (channels, family) = (usize::from(start[9]), start[18]);
        let (streams, coupled, mut mapping) = match (family, table) {
            (0, _) if matches!(channels, 1 | 2) => (1, start[9] - 1, vec![0, 1]),
            (1 | 2 | 255, [streams, coupled, mapping @ ..]) if mapping.len() >= channels => {
                (*streams, *coupled, mapping.to_vec())
            }
            _ => return Err(malformed()),
        };
        if let Some(order) = WAV_ORDER.iter().find(|order| family == 1 && order.len() == channels) {
            mapping = order.iter().map(|channel| mapping[*channel]).collect();
        }
        // SAFETY: the mapping has an entry for each channel, and libopus checks the numbers.
        let decoder = unsafe {
            let [channels, streams, coupled] = [start[9], streams, coupled].map(i32::from);
            opus_multistream_decoder_create(
                RATE as i32,
                channels,
                streams,
                coupled,
                mapping.as_ptr(),
                &mut 0,
            )
        };
        // It is given in 256ths of a decibel.
        let gain =
            10f32.powf(f32::from(i16::from_le_bytes([start[16], start[17]])) / (20.0 * 256.0));
        Ok(Self { decoder: NonNull::new(decoder).ok_or_else(malformed)?, channels, gain })
    }

    /// Replaces `block` by the packet's interleaved frames.
    pub fn decode(&mut self, packet: &[u8], block: &mut Vec<f32>) -> Result<()> {
        let damaged = || undecodable("an Opus packet is damaged");
        // libopus would make up a sound for an empty packet.
        let size = i32::try_from(packet.len()).ok().filter(|size| *size > 0).ok_or_else(damaged)?;
        block.resize(MOST_FRAMES * self.channels, 0.0);
        // SAFETY: the decoder is alive, and both buffers are as long as is said.
        let frames = unsafe {
            let (decoder, output) = (self.decoder.as_ptr(), block.as_mut_ptr());
            opus_multistream_decode_float(
                decoder,
                packet.as_ptr(),
                size,
                output,
                MOST_FRAMES as i32,
                0,
            )
        };
        block.truncate(usize::try_from(frames).map_err(|_| damaged())? * self.channels);
        block.iter_mut().for_each(|sample| *sample *= self.gain);
        Ok(())
    }
}

impl Drop for Opus {
    fn drop(&mut self) {
        // SAFETY: libopus made it, and nothing else frees it.
        unsafe { opus_multistream_decoder_destroy(self.decoder.as_ptr()) };
    }
}
