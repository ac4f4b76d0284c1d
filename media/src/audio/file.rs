//! WAV, FLAC, MP3 and Ogg Vorbis to floats. The libraries pass over damage, so the frames are counted.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{Cursor, ErrorKind};

use symphonia::core::codecs::audio::well_known::{CODEC_ID_FLAC, CODEC_ID_MP3, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoderOptions};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::MediaSourceStream;
use wds_core::codec::bad_field;
use wds_core::{Error, Result};

use super::column::{AudioColumn, HIGHEST_RATE, Sound};

const KNOWN: &str = "wds decodes FLAC, MP3, Ogg Vorbis, and plain WAV of PCM, floats or ADPCM";

/// A sound whose header has been read.
struct Opened<'a> {
    reader: Box<dyn FormatReader + 'a>,
    track: Track,
    parameters: AudioCodecParameters,
    rate: u32,
    /// Its number of frames, if the header gives that for certain.
    stated: Option<usize>,
}

fn open(bytes: &[u8]) -> Result<Opened<'_>> {
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let probed = symphonia::default::get_probe().probe(
        &Hint::new(),
        stream,
        Default::default(),
        Default::default(),
    );
    let reader = probed.map_err(|_| {
        bad_field(format!("this is another format, or its header is damaged: {KNOWN}"))
    })?;
    let track = reader
        .default_track(TrackType::Audio)
        .ok_or_else(|| undecodable("it has no audio track"))?
        .clone();
    let parameters = track
        .codec_params
        .as_ref()
        .and_then(|parameters| parameters.audio())
        .ok_or_else(|| undecodable(KNOWN))?
        .clone();
    let rate = parameters
        .sample_rate
        .filter(|rate| (1..=HIGHEST_RATE).contains(rate))
        .ok_or_else(|| undecodable("its rate is out of range"))?;
    // Without an encoder's own header, which also gives the delay, an MP3's count is an estimate.
    let is_mp3 = parameters.codec == CODEC_ID_MP3;
    let is_vorbis = parameters.codec == CODEC_ID_VORBIS;
    let stated = match track.num_frames {
        None if is_vorbis => return Err(undecodable("it is cut short or damaged")),
        // This is where it ends, and a part of a broadcast begins late.
        Some(end) if is_vorbis => {
            Some(end.saturating_sub(track.start_ts.get().max(0) as u64) as usize)
        }
        count => count.filter(|_| !is_mp3 || track.delay.is_some()).map(|frames| frames as usize),
    };
    Ok(Opened { reader, track, parameters, rate, stated })
}

/// How long a sound is. There is no answer if that takes more than the start that was given.
pub fn seconds(bytes: &[u8], is_whole: bool) -> Result<Option<f64>> {
    let mended = with_true_sizes(bytes);
    // Such a WAV file is as long as its bytes go, and Ogg tells its length at its end.
    if !is_whole && (mended.is_some() || bytes.starts_with(b"OggS")) {
        return Ok(None);
    }
    let Opened { mut reader, track, rate, stated, .. } = open(mended.as_deref().unwrap_or(bytes))?;
    let mut frames = stated.unwrap_or(0) as u64;
    if stated.is_none() && !is_whole {
        return Ok(None);
    }
    while stated.is_none()
        && let Some(packet) = next_packet(&mut *reader, track.id, false)?
    {
        frames += packet.dur.get() + packet.trim_start.get() + packet.trim_end.get();
    }
    Ok(Some(frames as f64 / f64::from(rate)))
}

/// Before it decodes, it calls `make_room` with the bytes that the sound will take, and with its rate.
pub(super) fn read<T>(
    bytes: &[u8],
    column: &AudioColumn,
    make_room: impl FnOnce(u64, u32) -> T,
) -> Result<(Sound, T)> {
    let bytes = with_true_sizes(bytes).map_or_else(|| without_id3v1(bytes).into(), Cow::Owned);
    let Opened { mut reader, track, parameters, rate, stated } = open(&bytes)?;
    let stored_channels =
        parameters.channels.as_ref().map_or(1, |channels| channels.count()).max(1);
    let channels = if column.is_mono { 1 } else { stored_channels };
    let (is_mp3, is_vorbis) =
        (parameters.codec == CODEC_ID_MP3, parameters.codec == CODEC_ID_VORBIS);
    column.check_length(stated.unwrap_or(0).saturating_mul(channels))?;
    // An MP3 of 128 kbit/s has under three frames in each byte.
    let frames =
        stated.or(track.num_frames.map(|frames| frames as usize)).unwrap_or(3 * bytes.len());
    let room =
        make_room((4 * frames as u64).saturating_mul(channels as u64).min(column.limit), rate);

    // The library would cut an MP3 off at its count, even at an estimate.
    let options = AudioDecoderOptions::default().gapless(!is_mp3);
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(&parameters, &options)
        .map_err(|_| undecodable(KNOWN))?;
    let (mut samples, mut block) = (Vec::new(), Vec::<f32>::new());
    while let Some(packet) = next_packet(&mut *reader, track.id, is_vorbis)? {
        let decoded = decoder.decode(&packet).map_err(undecodable)?;
        if decoded.num_planes() != stored_channels {
            return Err(undecodable("its number of channels changes"));
        }
        column.check_length(samples.len() + decoded.frames() * channels)?;
        decoded.copy_to_vec_interleaved(&mut block);
        if channels == stored_channels {
            samples.extend_from_slice(&block);
        } else {
            samples.extend(
                block
                    .chunks_exact(stored_channels)
                    .map(|frame| frame.iter().sum::<f32>() / stored_channels as f32),
            );
        }
    }
    if let Some(stated) = stated.filter(|_| is_mp3) {
        let [delay, padding] =
            [track.delay, track.padding].map(|frames| frames.unwrap_or(0) as usize * channels);
        samples.drain(..delay.min(samples.len()));
        // Anything more is a further file that was appended.
        if samples.len() <= stated * channels + padding {
            samples.truncate(stated * channels);
        }
    }
    let frames = samples.len() / channels;
    match stated.filter(|stated| {
        frames < *stated || (frames > *stated && parameters.codec == CODEC_ID_FLAC)
    }) {
        Some(stated) => {
            Err(undecodable(format!("it has {frames} frames, and should have {stated}")))
        }
        None => Ok((Sound { samples, channels, rate }, room)),
    }
}

fn next_packet(
    reader: &mut dyn FormatReader,
    track: u32,
    marks_its_end: bool,
) -> Result<Option<symphonia::core::packet::Packet>> {
    loop {
        match reader.next_packet() {
            Ok(Some(packet)) if packet.track_id != track => {}
            Err(Fault::IoError(error))
                if error.kind() == ErrorKind::UnexpectedEof && !marks_its_end =>
            {
                return Ok(None);
            }
            Err(Fault::ResetRequired) => {
                return Err(undecodable("it is a chain of several streams"));
            }
            next => return next.map_err(undecodable),
        }
    }
}

/// Taggers add one to FLAC files too, whose last frame then fails its checksum.
fn without_id3v1(bytes: &[u8]) -> &[u8] {
    match bytes.split_last_chunk::<128>() {
        Some((sound, [b'T', b'A', b'G', ..])) if bytes.starts_with(b"fLaC") => sound,
        _ => bytes,
    }
}

/// A program that writes a WAV file to a pipe cannot know its sizes, and states 0 or huge ones. Others
/// leave the header out of the whole's size.
fn with_true_sizes(wav: &[u8]) -> Option<Vec<u8>> {
    const HUGE: usize = 0x7fff_0000;
    let size_at =
        |place: usize| Some(u32::from_le_bytes(*wav.get(place + 4..)?.first_chunk()?) as usize);
    let (whole, mut chunk) = (size_at(0).filter(|_| wav.starts_with(b"RIFF"))?, 12);
    while !wav.get(chunk..)?.starts_with(b"data") {
        chunk += 8 + size_at(chunk)?.next_multiple_of(2);
    }
    let size = match size_at(chunk)? {
        size if size >= HUGE || (size == 0 && whole <= chunk) => wav.len() - chunk - 8,
        size if whole < chunk + size => size,
        _ => return None,
    };
    let mut mended = wav.to_vec();
    for (place, size) in [(0, chunk + size), (chunk, size)] {
        mended[place + 4..place + 8].copy_from_slice(&u32::try_from(size).ok()?.to_le_bytes());
    }
    Some(mended)
}

pub(super) fn undecodable(cause: impl Display) -> Error {
    bad_field(format!("this sound cannot be decoded: {cause}"))
}
