//! WAV, FLAC, MP3 and Ogg Vorbis to floats at the wanted rate.

use std::fmt::Display;
use std::io::{Cursor, ErrorKind};

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler, WindowFunction};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::TrackType;
use symphonia::core::formats::probe::Hint;
use symphonia::core::io::MediaSourceStream;
use wds_core::codec::bad_field;
use wds_core::{Error, Result};

use super::{AudioColumn, HIGHEST_RATE, Sound};

const MOST_RESAMPLERS: usize = 8;

#[derive(Default)]
pub(crate) struct Scratch {
    /// By both rates and the channels. Making one takes longer than a short sound does.
    resamplers: Vec<((u32, u32, usize), Fft<f32>)>,
}

impl Scratch {
    pub(super) fn decode(&mut self, bytes: &[u8], column: &AudioColumn) -> Result<Sound> {
        let sound = read(with_true_sizes(bytes).as_deref().unwrap_or(bytes), column)?;
        let rate = column.rate.unwrap_or(sound.rate);
        if rate == sound.rate || sound.samples.is_empty() {
            return Ok(Sound { rate, ..sound });
        }
        let frames = sound.samples.len() / sound.channels;
        let wanted = (frames as u64 * u64::from(rate)).div_ceil(sound.rate.into()) as usize;
        column.check_length(wanted * sound.channels)?;
        let input =
            InterleavedSlice::new(&sound.samples, sound.channels, frames).map_err(undecodable)?;
        let resampler = self.resampler((sound.rate, rate, sound.channels))?;
        let mut samples =
            resampler.process_all(&input, frames, None).map_err(undecodable)?.take_data();
        samples.resize(wanted * sound.channels, 0.0);
        Ok(Sound { samples, rate, ..sound })
    }

    fn resampler(&mut self, key: (u32, u32, usize)) -> Result<&mut Fft<f32>> {
        if let Some(position) = self.resamplers.iter().position(|(known, _)| *known == key) {
            return Ok(&mut self.resamplers[position].1);
        }
        let (from, to) = (key.0 as usize, key.1 as usize);
        // The delay is half a block, and only a whole number of frames can be taken off.
        let period = 2 * from / greatest_common_divisor(from, to);
        let block = 1024usize.next_multiple_of(period);
        let made = Fft::new_custom(
            from,
            to,
            block,
            1,
            key.2,
            WindowFunction::BlackmanHarris2,
            FixedSync::Both,
        );
        self.resamplers.truncate(MOST_RESAMPLERS - 1);
        self.resamplers.insert(0, (key, made.map_err(undecodable)?));
        Ok(&mut self.resamplers[0].1)
    }
}

fn read(bytes: &[u8], column: &AudioColumn) -> Result<Sound> {
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let probed = symphonia::default::get_probe().probe(
        &Hint::new(),
        stream,
        Default::default(),
        Default::default(),
    );
    let mut reader = probed.map_err(|fault| match fault {
        Fault::Unsupported(reason) if !reason.contains("probe") => undecodable(reason),
        _ => bad_field("this is no WAV, FLAC, MP3 or Ogg Vorbis sound, or its header is damaged"),
    })?;
    let is_ogg = bytes.starts_with(b"OggS");
    let track = reader
        .default_track(TrackType::Audio)
        .ok_or_else(|| undecodable("it has no audio track"))?;
    let parameters = track
        .codec_params
        .as_ref()
        .and_then(|parameters| parameters.audio())
        .ok_or_else(|| undecodable("its codec is unknown"))?;
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(parameters, &Default::default())
        .map_err(undecodable)?;
    let rate = parameters
        .sample_rate
        .filter(|rate| (1..=HIGHEST_RATE).contains(rate))
        .ok_or_else(|| undecodable("its rate is out of range"))?;
    let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count()).max(1);
    // Without an encoder's own header, which also gives the delay, an MP3's count is an estimate.
    let is_counted =
        bytes.starts_with(b"fLaC") || bytes.starts_with(b"RIFF") || track.delay.is_some();
    let stated = track.num_frames.filter(|_| is_counted && !is_ogg);
    let (track, kept_channels) = (track.id, if column.is_mono { 1 } else { channels });
    column.check_length((stated.unwrap_or(0) as usize).saturating_mul(kept_channels))?;

    let (mut samples, mut block) = (Vec::new(), Vec::<f32>::new());
    loop {
        let packet = match reader.next_packet() {
            Ok(Some(packet)) if packet.track_id != track => continue,
            Ok(Some(packet)) => packet,
            Ok(None) => break,
            // Ogg marks its last page. The other formats are judged by their count.
            Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof && !is_ogg => {
                break;
            }
            Err(fault) => return Err(undecodable(fault)),
        };
        let decoded = decoder.decode(&packet).map_err(undecodable)?;
        if decoded.num_planes() != channels {
            return Err(undecodable("its number of channels changes"));
        }
        column.check_length(samples.len() + decoded.frames() * kept_channels)?;
        decoded.copy_to_vec_interleaved(&mut block);
        if kept_channels == channels {
            samples.extend_from_slice(&block);
        } else {
            samples.extend(
                block
                    .chunks_exact(channels)
                    .map(|frame| frame.iter().sum::<f32>() / channels as f32),
            );
        }
    }
    match ((samples.len() / kept_channels) as u64, stated) {
        (frames, Some(stated)) if frames < stated => {
            Err(undecodable(format!("it has {frames} of its {stated} frames")))
        }
        _ => Ok(Sound { samples, channels: kept_channels, rate }),
    }
}

/// A program that writes a WAV file to a pipe cannot know its sizes, and states 0 or huge ones.
fn with_true_sizes(wav: &[u8]) -> Option<Vec<u8>> {
    const HUGE: usize = 0x7fff_0000;
    let size_at =
        |place: usize| Some(u32::from_le_bytes(*wav.get(place + 4..)?.first_chunk()?) as usize);
    let (whole, mut chunk) = (size_at(0).filter(|_| wav.starts_with(b"RIFF"))?, 12);
    while !wav.get(chunk..)?.starts_with(b"data") {
        chunk += 8 + size_at(chunk)?.next_multiple_of(2);
    }
    let is_unknown =
        size_at(chunk).is_some_and(|size| size >= HUGE || (size == 0 && whole <= chunk));
    let mut mended = is_unknown.then(|| wav.to_vec())?;
    for place in [0, chunk] {
        mended[place + 4..place + 8]
            .copy_from_slice(&u32::try_from(wav.len() - place - 8).ok()?.to_le_bytes());
    }
    Some(mended)
}

fn greatest_common_divisor(one: usize, other: usize) -> usize {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}

fn undecodable(cause: impl Display) -> Error {
    bad_field(format!("this sound cannot be decoded: {cause}"))
}
