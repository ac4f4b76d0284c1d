//! Packets of any codec to floats.

use symphonia::core::codecs::audio::well_known::{CODEC_ID_OPUS, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::packet::Packet;
use wds_core::Result;

use super::errors::undecodable;
use super::opus::Opus;

const KNOWN: &str =
    "its codec is none of PCM, ADPCM, FLAC, MP3, Vorbis, Opus in Ogg, and AAC-LC in mono or stereo";

pub(super) enum Codec {
    Opus(Opus),
    Other(Box<dyn AudioDecoder>),
}

impl Codec {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self> {
        let head = parameters.extra_data.as_deref().filter(|head| head.starts_with(b"OpusHead"));
        if let Some(head) = head.filter(|_| parameters.codec == CODEC_ID_OPUS) {
            return Opus::new(head).map(Self::Opus);
        }
        // The library would cut an MP3 off at its count, even at an estimate.
        let options = AudioDecoderOptions::default().gapless(parameters.codec == CODEC_ID_VORBIS);
        let decoder = symphonia::default::get_codecs().make_audio_decoder(parameters, &options);
        decoder.map(Self::Other).map_err(|_| undecodable(KNOWN))
    }

    /// The rate and the channels that it gives, if those can differ from the container's.
    pub fn form(&self) -> Option<(u32, usize)> {
        let Self::Other(decoder) = self else { return None };
        let parameters = decoder.codec_params();
        parameters.sample_rate.zip(parameters.channels.as_ref().map(|channels| channels.count()))
    }

    /// Replaces `block` by the packet's interleaved frames.
    pub fn decode(&mut self, packet: &Packet, channels: usize, block: &mut Vec<f32>) -> Result<()> {
        let decoded = match self {
            Self::Opus(opus) => return opus.decode(&packet.data, block),
            Self::Other(decoder) => decoder.decode(packet).map_err(undecodable)?,
        };
        if decoded.num_planes() != channels {
            return Err(undecodable("its number of channels changes"));
        }
        decoded.copy_to_vec_interleaved(block);
        Ok(())
    }
}
