"""Sounds against soundfile and FFmpeg, on real speech. docs/sounds.md states the tolerances."""

import io
import json
import random
import struct

import av
import numpy as np
import pytest
import soundfile
from support import cap_memory, json_lines, tool, wds
from tensors import Failure, decoded, decoded_with_warnings, shard_of


@pytest.fixture(scope="module")
def speech():
    files = [file.read_bytes() for file in sorted(tool("speech").rglob("*.wav"))]
    assert len(files) == 10
    return files


def read(payload):
    return soundfile.read(io.BytesIO(payload), dtype="float32")[0]


def saved(samples, rate, kind="WAV", subtype=None, **settings):
    if kind in BY_FFMPEG:
        return by_ffmpeg(samples, rate, *BY_FFMPEG[kind])
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=kind, subtype=subtype, **settings)
    return buffer.getvalue()


# Each AAC decoder makes up its own noise where the encoder asks for some.
BY_FFMPEG = {"M4A": ("ipod", "aac", {"aac_pns": "0"}), "OPUS": ("ogg", "libopus", {"b": "64000"})}


def by_ffmpeg(samples, rate, container, codec, options, **muxing):
    planes, file = np.float32(samples).reshape(len(samples), -1).T.copy(), io.BytesIO()
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(planes)]
    with av.open(file, "w", format=container, options=muxing) as output:
        stream = output.add_stream(codec, rate=rate, layout=layout, options=options)
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def read_by_ffmpeg(payload):
    with av.open(io.BytesIO(payload)) as container:
        return np.concatenate([frame.to_ndarray().T for frame in container.decode(audio=0)])


def stereo(speech):
    return np.stack([read(file)[:40_000] for file in speech[-2:]], 1)


def test_recordings_come_padded_with_their_lengths_and_rates(speech, tmp_path):
    ours, theirs = decoded(tmp_path, "wav", speech), [read(file) for file in speech]
    assert ours["x.lengths"].tolist() == [len(sound) for sound in theirs] and set(ours["x.rates"]) == {16_000}
    assert np.array_equal(ours["x"], [np.pad(sound, (0, ours["x"].shape[1] - len(sound))) for sound in theirs])


LOSSLESS = [("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")]
LOSSLESS += [("WAVEX", "PCM_24"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")]
LOSSLESS += [("NIST", subtype) for subtype in ("PCM_16", "PCM_24", "ULAW", "ALAW")]


@pytest.mark.parametrize(("kind", "subtype"), [*LOSSLESS, ("MP3", None), ("OGG", "VORBIS")])
def test_each_format_gives_soundfiles_values(speech, kind, subtype, tmp_path):
    """The suffix is always flac: the content decides."""
    tolerance = 0 if (kind, subtype) in LOSSLESS else 1e-4
    for rate, sound in (44_100, stereo(speech)), (16_000, read(speech[0])[:, None]):
        file = saved(sound, rate, kind, subtype)
        theirs = read(file).reshape(-1, sound.shape[1])
        for column, expected in ("(channels=all)", theirs), ("", theirs.mean(1)):
            ours = decoded(tmp_path, "flac", [file], column)["x"][0]
            assert ours.shape == expected.shape and np.abs(ours - expected).max() <= tolerance


def test_big_endian_and_compressed_sphere(speech, tmp_path):
    file = saved(stereo(speech), 16_000, "NIST", endian="BIG")
    assert np.array_equal(decoded(tmp_path, "sph", [file], "(channels=all)")["x"][0], read(file))
    with pytest.raises(Failure, match="Shorten.*sph2pipe"):
        decoded(tmp_path, "wav", [file.replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")])


@pytest.mark.parametrize("options", [{"application": "voip", "b": "10000"}, {"b": "96000", "frame_duration": "60"}])
def test_opus_gives_the_values_of_libopus(speech, options, tmp_path):
    for sound in read(speech[0])[:, None], stereo(speech), stereo(speech)[:500]:
        file = by_ffmpeg(sound, 48_000, "ogg", "libopus", options)
        ours = decoded(tmp_path, "opus", [file], "(channels=all)")["x"][0]
        assert ours.shape == sound.shape and np.abs(ours - read(file).reshape(sound.shape)).max() <= 2e-3


def test_surround_opus_comes_in_the_order_of_wav(speech, tmp_path):
    file = by_ffmpeg(read(speech[0])[:20_000, None] * np.arange(1, 7) / 6, 48_000, "ogg", "libopus", {"b": "384000"})
    assert np.abs(decoded(tmp_path, "opus", [file], "(channels=all)")["x"][0] - read_by_ffmpeg(file)).max() <= 2e-3


@pytest.mark.parametrize(
    ("container", "muxing"), [("ipod", {}), ("mp4", {"movflags": "frag_keyframe+empty_moov"}), ("adts", {})]
)
def test_aac_gives_the_values_of_ffmpeg(speech, container, muxing, tmp_path):
    for rate, sound in (44_100, stereo(speech)), (16_000, read(speech[0])):
        file = by_ffmpeg(sound, rate, container, "aac", {"aac_pns": "0"}, **muxing)
        ours, theirs = decoded(tmp_path, "m4a", [file], "(channels=all)")["x"][0], read_by_ffmpeg(file)
        assert len(ours) == (len(sound) if container == "ipod" else len(theirs))
        assert np.abs(ours - theirs[: len(ours)]).max() <= 1e-3


def test_what_is_refused_is_named(speech, tmp_path):
    files = {
        "WEBM": by_ffmpeg(stereo(speech), 48_000, "webm", "libopus", {}),
        "AIFF": saved(stereo(speech), 8000, "AIFF"),
    }
    for name, file in files.items():
        with pytest.raises(Failure, match=f"this is {name}"):
            decoded(tmp_path, "wav", [file])


SEEKING = [("WAV", "PCM_24", 0), ("WAV", "IMA_ADPCM", 0), ("NIST", "ULAW", 0), ("FLAC", None, 0), ("MP3", None, 0)]
SEEKING += [("OGG", None, 0), ("M4A", None, 1e-6), ("OPUS", None, 2e-3)]


@pytest.mark.parametrize(("kind", "subtype", "tolerance"), SEEKING)
def test_a_segment_is_that_part_of_the_whole(speech, kind, subtype, tolerance, tmp_path):
    file = saved(np.concatenate([read(file) for file in speech])[:288_000], 48_000, kind, subtype)
    whole, generator = decoded(tmp_path, "wav", [file])["x"][0], random.Random(0)
    spans = [(0, 0.5), (5, 1), (5.5, 0.52), (3, 0)] + [(generator.uniform(0, 5), generator.random()) for _ in range(12)]
    samples = [
        {"wav": file, "meta.json": json.dumps({"at": at, "for": length, "to": at + length})} for at, length in spans
    ]
    columns = (
        "a=wav(start=meta.json.at, duration=meta.json.for), b=wav(start=meta.json.at, end=meta.json.to), c=wav(start=4)"
    )
    ours = decoded_with_warnings(tmp_path, samples, columns)[0]
    for (start, seconds), got, length in zip(spans, ours["a"], ours["a.lengths"], strict=True):
        expected = whole[round(start * 48_000) :][: round(seconds * 48_000)]
        assert length == len(expected) and np.abs(got[:length] - expected).max(initial=0) <= tolerance
    assert np.array_equal(ours["a"], ours["b"]) and np.abs(ours["c"][0] - whole[192_000:]).max() <= tolerance
    for column, words in (
        ("start=7", "passes the sound's end"),
        ("start=5, duration=2", "passes"),
        ("start=3, end=2", "before start"),
    ):
        with pytest.raises(Failure, match=words):
            decoded(tmp_path, "wav", [file], f"({column})")


@pytest.mark.parametrize(("source", "target"), [(44_100, 16_000), (8000, 22_050)])
def test_a_resampled_crop_is_that_part_of_the_resampled_whole(source, target, tmp_path):
    file = saved(np.random.default_rng(0).uniform(-0.5, 0.5, source), source, "FLAC")
    whole = decoded(tmp_path, "wav", [file], f"(rate={target})")["x"][0]
    windows = np.lib.stride_tricks.sliding_window_view(whole, 3000)
    for crop in decoded(tmp_path, "wav", [file] * 40, f"(rate={target}, length=3000, crop=random)")["x"]:
        assert np.abs(windows[np.abs(windows[:, :8] - crop[:8]).sum(1).argmin()] - crop).max() <= 1e-6


def test_a_crop_of_a_long_recording_needs_only_its_own_memory(tmp_path):
    file = saved(np.arange(9_600_000).astype(np.int16) // 4096, 16_000, "FLAC")
    job = [shard_of(tmp_path, "flac", [file] * 4), "--decode=flac(length=16000, crop=random, rate=8000)"]
    assert json_lines(wds("bench", "--json", *job, "--max-decoded-size=1MB"))[0]["samples"] == 4


def test_a_wav_that_was_written_to_a_pipe_reads_like_a_clean_one(speech, tmp_path):
    clean = saved(read(speech[0]), 16_000)
    for size in b"\xff\xff\xff\xff", b"\x00\xf0\xff\x7f", bytes(4):
        piped = b"RIFF" + size + clean[8:40] + size + clean[44:]
        unsized = clean[:40] + bytes(4) + clean[44:]
        for ours in decoded(tmp_path, "wav", [piped, unsized, piped[:8] + unsized[8:]])["x"]:
            assert np.array_equal(ours, read(clean))
    tagged = b"RIFF" + struct.pack("<I", 48) + clean[8:40] + bytes(4) + b"LIST\4\0\0\0INFO"
    assert decoded(tmp_path, "wav", [tagged])["x.lengths"].tolist() == [0]


@pytest.mark.parametrize(("source", "target"), [(44_100, 16_000), (8000, 16_000), (48_000, 22_050), (11_025, 8000)])
def test_resampling_keeps_tones_in_place_and_removes_those_it_cannot_hold(source, target, tmp_path):
    def tones(rate, pitches):
        return sum(np.sin(2 * np.pi * pitch * np.arange(rate) / rate) for pitch in pitches) / 4

    kept = [440, 0.45 * min(source, target)]
    too_high = [0.55 * target] if source > target else []
    files = [saved(tones(source, kept + too_high), source, subtype="FLOAT"), saved(tones(source, kept)[:7], source)]
    ours = decoded(tmp_path, "wav", files, f"(rate={target})")
    assert ours["x.lengths"].tolist() == [target, -(-7 * target // source)] and set(ours["x.rates"]) == {target}
    assert np.abs(ours["x"][0] - tones(target, kept))[1000:-1000].max() <= 1e-3


def test_fixed_lengths(tmp_path):
    long, short = (saved(np.arange(1.0, frames + 1), 8000, subtype="FLOAT") for frames in (10, 3))
    ours = decoded(tmp_path, "wav", [long, short], "(length=4)")
    assert ours["x"].tolist() == [[1, 2, 3, 4], [1, 2, 3, 0]] and ours["x.lengths"].tolist() == [4, 3]
    assert decoded(tmp_path, "wav", [short], "(length=5)")["x"].shape == (1, 5)
    wrapped = decoded(tmp_path, "wav", [long, short], "(length=4, crop=center, wrap)")["x"]
    assert wrapped.tolist() == [[4, 5, 6, 7], [1, 2, 3, 1]]
    crops = decoded(tmp_path, "wav", [long] * 100, "(length=4, crop=random)")["x"]
    assert set(crops[:, 0]) == set(range(1, 8)) and (np.diff(crops) == 1).all()


KINDS = ["WAV", "FLAC", "OGG", "MP3", "NIST", "OPUS", "M4A"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_or_oversize_sound_is_an_error(speech, kind, tmp_path):
    file = saved(stereo(speech), 16_000, kind)
    with pytest.raises(Failure, match='bad_field: .*member "000.wav"'):
        decoded(tmp_path, "wav", [file[: len(file) * 3 // 4]])
    with pytest.raises(Failure, match="limit: .*`max_decoded_size`"):
        decoded(tmp_path, "wav", [file], max_decoded_size=100_000)


def test_damage_in_the_middle_is_an_error(speech, tmp_path):
    flac, ogg, mp3, opus = (
        saved(np.tile(stereo(speech), (4, 1)), 48_000, kind) for kind in ("FLAC", "OGG", "MP3", "OPUS")
    )
    holed = [file[: len(file) // 2] + bytes(2000) + file[len(file) // 2 + 2000 :] for file in (flac, ogg, mp3, opus)]
    for file in *holed, ogg + ogg, saved(stereo(speech), 48_000, "FLAC") + flac:
        with pytest.raises(Failure, match="bad_field"):
            decoded(tmp_path, "wav", [file])


def test_a_hole_in_a_stream_without_a_count_shifts_no_segment(speech, tmp_path):
    sound = np.concatenate([read(file) for file in speech])[:160_000]
    flac = saved(sound, 16_000, "FLAC")
    files = [flac[:22] + bytes(20) + flac[42:], by_ffmpeg(sound, 16_000, "adts", "aac", {})]
    for file in *files, by_ffmpeg(sound, 16_000, "mp3", "libmp3lame", {}, write_xing="0"):
        assert decoded(tmp_path, "wav", [file], "(start=7, duration=1)")["x"].shape == (1, 16_000)
        with pytest.raises(Failure, match="damaged"):
            decoded(tmp_path, "wav", [file[:9000] + bytes(4096) + file[13_096:]], "(start=7, duration=1)")
    cut = files[0][: flac.index(b"\xff\xf8")] + flac[flac.index(b"\xff\xf8\xc5\x08\x02") :]
    assert np.array_equal(decoded(tmp_path, "wav", [cut], "(start=1)")["x"][0], read(flac)[8192 + 16_000 :])


def test_no_frame_is_lost_to_an_odd_header(speech, tmp_path):
    """The MP3 starts loud, so its first frames' rate makes it seem shorter than it is."""
    sound = np.concatenate([np.random.default_rng(0).uniform(-1, 1, 40_000), np.zeros(200_000)])
    mp3, flac, wav = (saved(sound, 44_100, kind) for kind in ("MP3", "FLAC", "WAV"))
    files = [mp3.replace(b"Xing", bytes(4)), mp3 + mp3, flac + b"TAG".ljust(128, b"\0")]
    files += [wav[:4] + wav[40:44] + wav[8:], saved(sound, 44_100, subtype="IMA_ADPCM")]
    extra = decoded(tmp_path, "wav", files)["x.lengths"] - np.array([1, 2, 1, 1, 1]) * len(sound)
    assert extra.min() >= 0 and extra.max() < 6000 and extra[2:4].tolist() == [0, 0]


def test_mangled_sounds_never_crash_and_need_little_memory(speech, tmp_path):
    generator = random.Random(0)
    files = [saved(stereo(speech)[:3000], 24_000, kind) for kind in KINDS]
    mangled = [bytearray(file) for file in files * 300] + [b"", b"<html>"]
    for file in mangled[:-2]:
        # An M4A file has its tables at its end.
        file[generator.randrange(*generator.choice([(50,), (len(file),), (-700, 0)]))] = generator.randrange(256)
    job = [shard_of(tmp_path, "wav", map(bytes, mangled)), "--on-error=skip", "--batch-size=16", "--threads=2"]
    done = wds("bench", "--json", *job, "--decode=wav", "--max-decoded-size=4MB", preexec_fn=cap_memory)
    [result] = json_lines(done)
    assert 0 < result["samples"] == len(mangled) - result["counters"]["skipped_errors"]
    assert "panicked" not in done.errors
