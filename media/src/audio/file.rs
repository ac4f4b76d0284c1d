//! Finds a sound's frames in its file. The libraries pass over damage, so the frames are counted.

use std::io::ErrorKind;
use std::ops::Range;

use symphonia::core::codecs::audio::AudioCodecId;
use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_ADPCM_IMA_WAV, CODEC_ID_ADPCM_MS, CODEC_ID_FLAC, CODEC_ID_MP3,
    CODEC_ID_OPUS, CODEC_ID_VORBIS,
};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, Track, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;
use wds_core::Result;

use super::codecs::Codec;
use super::column::HIGHEST_RATE;
use super::errors::undecodable;
use super::mended::Mended;
use super::{mp4, sphere, wav};
use crate::value::unknown_format;

const KNOWN: &str = "only WAV, FLAC, MP3, Ogg, M4A and SPHERE as sounds. If it is one of those, it is damaged or a rare kind";
/// A lossy codec gives the right values once it has decoded so many frames.
const WARM_UP: u64 = 48_000;

/// A sound whose header has been read.
pub(super) struct Sound<'a> {
    file: Mended<'a>,
    reader: Box<dyn FormatReader + 'a>,
    track: u32,
    id: AudioCodecId,
    codec: Codec,
    pub rate: u32,
    pub channels: usize,
    /// The frames that the encoder has put before the sound, and those that it may have put after it.
    lead_in: u64,
    most_padding: u64,
    /// Its number of frames, if the header gives that for certain.
    stated: Option<u64>,
    /// Whether the place of any frame can be found without reading those before it.
    can_seek: bool,
    /// The next packet, if it has been looked at.
    peeked: Option<Packet>,
    pub frames: u64,
    /// After which frame it has bytes that are no sound, and so may have lost some.
    pub first_gap: Option<u64>,
}

/// How long a sound is. There is no answer if that takes more than the start that was given.
pub fn seconds(bytes: &[u8], is_whole: bool) -> Result<Option<f64>> {
    // Such a WAV file is as long as its bytes go, and Ogg tells its length at its end.
    if !is_whole && (wav::with_true_sizes(bytes).is_some() || bytes.starts_with(b"OggS")) {
        return Ok(None);
    }
    let mut sound = Sound::open_start(bytes, is_whole)?;
    let frames =
        if sound.stated.is_none() && is_whole { Some(sound.count(bytes)?) } else { sound.stated };
    Ok(frames.map(|frames| frames as f64 / f64::from(sound.rate)))
}

impl<'a> Sound<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let mut sound = Self::open_start(bytes, true)?;
        sound.peeked = sound.next_packet()?;
        // A FLAC file that was cut without encoding it anew keeps the numbers of its packets.
        sound.can_seek &= sound.peeked.as_ref().is_none_or(|packet| packet.pts.get() == 0);
        sound.frames = match sound.stated.filter(|_| sound.can_seek) {
            Some(stated) => stated,
            None => sound.count(bytes)?,
        };
        Ok(sound)
    }

    fn open_start(bytes: &'a [u8], is_whole: bool) -> Result<Self> {
        let file = match wav::with_true_sizes(bytes) {
            Some(mended) => mended,
            None if bytes.starts_with(sphere::MAGIC) => sphere::as_wav(bytes, is_whole)?,
            None => Mended::new(Vec::new(), without_id3v1(bytes), false),
        };
        let reader = reader_of(&file).ok_or_else(|| unknown_format(bytes, KNOWN))?;
        let track = reader.default_track(TrackType::Audio);
        let (track, parameters) = track
            .and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
            .ok_or_else(|| undecodable("it has no audio track"))?;
        let (id, codec) = (parameters.codec, Codec::new(parameters)?);
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count()).max(1);
        let rate = parameters.sample_rate.filter(|rate| (1..=HIGHEST_RATE).contains(rate));
        let rate = rate.ok_or_else(|| undecodable("its rate is out of range"))?;
        let (coded_rate, channels) =
            codec.form().filter(|_| id == CODEC_ID_AAC).unwrap_or((rate, channels));
        if coded_rate != rate {
            return Err(undecodable("this is HE-AAC, and wds takes only AAC-LC"));
        }
        let is_mp4 = is_mp4(bytes);
        let lead_in = match id {
            _ if is_mp4 => mp4::lead_in(bytes, rate).unwrap_or(0),
            CODEC_ID_MP3 | CODEC_ID_OPUS => track.delay.unwrap_or(0).into(),
            _ => 0,
        };
        let (is_ogg, stated) = (bytes.starts_with(b"OggS"), stated(track, id, (is_mp4, lead_in)));
        if stated.is_none() && matches!(id, CODEC_ID_VORBIS | CODEC_ID_OPUS) {
            return Err(undecodable("it is cut short or damaged"));
        }
        let is_adpcm = matches!(id, CODEC_ID_ADPCM_IMA_WAV | CODEC_ID_ADPCM_MS);
        Ok(Self {
            track: track.id,
            most_padding: match id {
                // Anything more is a further file that was appended.
                CODEC_ID_MP3 => track.padding.unwrap_or(0).into(),
                CODEC_ID_OPUS | CODEC_ID_AAC => u64::MAX,
                _ => 0,
            },
            can_seek: stated.is_some() && !(is_lossy(id) || is_adpcm || is_ogg || is_mp4),
            file,
            reader,
            id,
            codec,
            rate,
            channels,
            lead_in,
            stated,
            peeked: None,
            frames: 0,
            first_gap: None,
        })
    }

    /// Counts the frames in its packets, which costs far less than decoding them.
    fn count(&mut self, mut unread: &[u8]) -> Result<u64> {
        let (mut count, mut next_stamp) = (0u64, None);
        // A bare stream of MP3 or AAC has neither numbers nor a count, so a hole shows only between its packets.
        let is_bare = self.stated.is_none() && is_lossy(self.id) && !is_mp4(unread);
        while let Some(packet) = self.next_packet()? {
            let (stamp, frames) = (packet.pts.get(), self.frames_in(&packet));
            if self.id == CODEC_ID_FLAC && next_stamp.is_some_and(|expected| expected != stamp) {
                return Err(damaged_at(count));
            }
            if is_bare
                && self.first_gap.is_none()
                && has_gap_before(&packet.data, &mut unread)
                && count > 0
            {
                self.first_gap = Some(count);
            }
            (count, next_stamp) =
                (count.saturating_add(frames), Some(stamp.saturating_add_unsigned(frames)));
        }
        self.rewind()?;
        match (count.saturating_sub(self.lead_in), self.stated) {
            (count, Some(stated)) if count < stated => Err(miscounted(count, stated)),
            (count, Some(stated)) if count - stated <= self.most_padding => Ok(stated),
            (count, _) => Ok(count),
        }
    }

    /// Gives `each` the wanted frames, interleaved and in blocks.
    pub fn read(mut self, wanted: Range<u64>, mut each: impl FnMut(&[f32])) -> Result<()> {
        let (start, end) =
            (wanted.start.saturating_add(self.lead_in), wanted.end.saturating_add(self.lead_in));
        let warm_up = if is_lossy(self.id) { WARM_UP } else { 0 };
        // A FLAC file that goes on past its count is damaged, or is two files.
        let reads_all = self.id == CODEC_ID_FLAC && wanted.end == self.frames;
        let (mut position, mut block) = (self.seek(start)?, Vec::new());
        let mut is_cold = false;
        while (position < end || reads_all)
            && let Some(packet) = self.next_packet()?
        {
            if self.can_seek && packet.pts.get() != position as i64 {
                return Err(damaged_at(position));
            }
            let after = position + self.frames_in(&packet);
            if after + warm_up < start {
                (position, is_cold) = (after, true);
                continue;
            }
            match self.codec.decode(&packet, self.channels, &mut block) {
                // These lack what earlier packets hold, and may give fewer frames.
                _ if is_cold && after + warm_up / 2 < start => position = after,
                Err(error) => return Err(error),
                Ok(()) => {
                    let frames = (block.len() / self.channels) as u64;
                    let within = |frame: u64| {
                        frame.saturating_sub(position).min(frames) as usize * self.channels
                    };
                    each(&block[within(start)..within(end)]);
                    position += frames;
                }
            }
        }
        if position < end || (reads_all && position > end) {
            return Err(miscounted(position.saturating_sub(self.lead_in), self.frames));
        }
        Ok(())
    }

    /// Goes to a packet at or before the frame, and returns where that begins.
    fn seek(&mut self, frame: u64) -> Result<u64> {
        if !self.can_seek || frame == 0 {
            return Ok(0);
        }
        self.peeked = None;
        let to = SeekTo::Timestamp { ts: Timestamp::new(frame as i64), track_id: self.track };
        let reached =
            self.reader.seek(SeekMode::Accurate, to).map(|seeked| seeked.actual_ts.get() as u64);
        match reached {
            Ok(reached) if reached <= frame => Ok(reached),
            // The search can take bytes of the sound for the header of a packet.
            _ => self.rewind().map(|()| 0),
        }
    }

    fn rewind(&mut self) -> Result<()> {
        self.reader = reader_of(&self.file).ok_or_else(|| undecodable("its header is damaged"))?;
        Ok(())
    }

    /// As many as decoding it gives.
    fn frames_in(&self, packet: &Packet) -> u64 {
        match self.id {
            CODEC_ID_VORBIS => packet.dur.get(),
            // The library's durations for these go wrong at the end that a header states.
            CODEC_ID_AAC => 1024,
            CODEC_ID_MP3 if self.rate < 32_000 => 576,
            CODEC_ID_MP3 => 1152,
            _ => packet.dur.get() + packet.trim_start.get() + packet.trim_end.get(),
        }
    }

    fn next_packet(&mut self) -> Result<Option<Packet>> {
        if let Some(packet) = self.peeked.take() {
            return Ok(Some(packet));
        }
        let marks_its_end = matches!(self.id, CODEC_ID_VORBIS | CODEC_ID_OPUS);
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track => {}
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
}

fn reader_of<'a>(file: &Mended<'a>) -> Option<Box<dyn FormatReader + 'a>> {
    let stream = MediaSourceStream::new(Box::new(file.clone()), Default::default());
    let probe = symphonia::default::get_probe();
    probe.probe(&Hint::new(), stream, Default::default(), Default::default()).ok()
}

fn stated(track: &Track, id: AudioCodecId, (is_mp4, lead_in): (bool, u64)) -> Option<u64> {
    let count = track.num_frames?;
    match id {
        // A file in fragments states 0.
        _ if is_mp4 => count.checked_sub(lead_in).filter(|count| *count > 0),
        // This is where it ends, and a part of a broadcast begins late.
        CODEC_ID_VORBIS | CODEC_ID_OPUS => {
            Some(count.saturating_sub(track.start_ts.get().max(0) as u64 + lead_in))
        }
        // Without an encoder's own header, which also gives the delay, the count is an estimate.
        CODEC_ID_MP3 | CODEC_ID_AAC => track.delay.map(|_| count),
        _ => Some(count),
    }
}

fn is_mp4(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"ftyp")
}

/// Moves past a packet. Only its header, or a tag between two files, should come before it.
fn has_gap_before(packet: &[u8], unread: &mut &[u8]) -> bool {
    const LONGEST_HEADER: usize = 9;
    let Some(start) = memchr::memmem::find(unread, packet) else { return true };
    let skipped = unread.split_off(..start + packet.len()).unwrap_or_default();
    start > LONGEST_HEADER && !skipped.starts_with(b"ID3") && !skipped.starts_with(b"TAG")
}

fn damaged_at(frame: u64) -> wds_core::Error {
    undecodable(format!("it is damaged at frame {frame}"))
}

fn is_lossy(id: AudioCodecId) -> bool {
    matches!(id, CODEC_ID_MP3 | CODEC_ID_VORBIS | CODEC_ID_OPUS | CODEC_ID_AAC)
}

/// Taggers add one to FLAC files too, whose last frame then fails its checksum.
fn without_id3v1(bytes: &[u8]) -> &[u8] {
    match bytes.split_last_chunk::<128>() {
        Some((sound, [b'T', b'A', b'G', ..])) if bytes.starts_with(b"fLaC") => sound,
        _ => bytes,
    }
}

fn miscounted(frames: u64, stated: u64) -> wds_core::Error {
    undecodable(format!("it has {frames} frames, and should have {stated}"))
}
