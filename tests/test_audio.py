"""Sounds against soundfile, on real speech. docs/decoding.md states the tolerances."""

import io
import random

import numpy as np
import pytest
import soundfile
from support import tool
from tensors import Failure, Loader, decoded, shard_of


@pytest.fixture(scope="module")
def speech():
    files = [file.read_bytes() for file in sorted(tool("speech").rglob("*.wav"))]
    assert len(files) == 10
    return files


def read(payload):
    return soundfile.read(io.BytesIO(payload), dtype="float32")[0]


def saved(samples, rate, kind="WAV", subtype=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=kind, subtype=subtype)
    return buffer.getvalue()


def stereo(speech):
    return np.stack([read(file)[:40_000] for file in speech[-2:]], 1)


def test_recordings_come_padded_with_their_lengths_and_rates(speech, tmp_path):
    ours, theirs = decoded(tmp_path, "wav", speech), [read(file) for file in speech]
    assert ours["x.lengths"].tolist() == [len(sound) for sound in theirs] and set(ours["x.rates"]) == {16_000}
    assert np.array_equal(ours["x"], [np.pad(sound, (0, ours["x"].shape[1] - len(sound))) for sound in theirs])


LOSSLESS = [("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")]
LOSSLESS += [("WAVEX", "PCM_24"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")]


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


def test_a_wav_that_was_written_to_a_pipe_reads_like_a_clean_one(speech, tmp_path):
    clean = saved(read(speech[0]), 16_000)
    for size in b"\xff\xff\xff\xff", b"\x00\xf0\xff\x7f", bytes(4):
        piped = b"RIFF" + size + clean[8:40] + size + clean[44:]
        assert np.array_equal(decoded(tmp_path, "wav", [piped])["x"][0], read(clean))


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


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_a_cut_or_oversize_sound_is_an_error(speech, kind, tmp_path):
    file = saved(stereo(speech), 16_000, kind)
    with pytest.raises(Failure, match='bad_field: .*member "000.wav"'):
        decoded(tmp_path, "wav", [file[: len(file) * 3 // 4]])
    with pytest.raises(Failure, match="limit: .*`max_decoded_size`"):
        decoded(tmp_path, "wav", [file], max_decoded_size=100_000)


def test_damage_in_the_middle_is_an_error(speech, tmp_path):
    flac, ogg, mp3 = (saved(np.tile(stereo(speech), (4, 1)), 44_100, kind) for kind in ("FLAC", "OGG", "MP3"))
    holed = [file[: len(file) // 2] + bytes(2000) + file[len(file) // 2 + 2000 :] for file in (flac, ogg, mp3)]
    for file in *holed, ogg + ogg, saved(stereo(speech), 44_100, "FLAC") + flac:
        with pytest.raises(Failure, match="bad_field"):
            decoded(tmp_path, "wav", [file])


def test_no_frame_is_lost_to_an_odd_header(speech, tmp_path):
    """The MP3 starts loud, so its first frames' rate makes it seem shorter than it is."""
    sound = np.concatenate([np.random.default_rng(0).uniform(-1, 1, 40_000), np.zeros(200_000)])
    mp3, flac, wav = (saved(sound, 44_100, kind) for kind in ("MP3", "FLAC", "WAV"))
    files = [mp3.replace(b"Xing", bytes(4)), mp3 + mp3, flac + b"TAG".ljust(128, b"\0")]
    files += [wav[:4] + wav[40:44] + wav[8:], saved(sound, 44_100, subtype="IMA_ADPCM")]
    extra = decoded(tmp_path, "wav", files)["x.lengths"] - np.array([1, 2, 1, 1, 1]) * len(sound)
    assert extra.min() >= 0 and extra.max() < 6000 and extra[2:4].tolist() == [0, 0]


def test_mangled_sounds_never_crash_or_print(speech, tmp_path, capfd):
    generator = random.Random(0)
    files = [saved(stereo(speech)[:3000], 22_050, kind) for kind in ("WAV", "FLAC", "OGG", "MP3")]
    mangled = [bytearray(file) for file in files * 150] + [b"", b"<html>"]
    for file in mangled[:-2]:
        file[generator.randrange(generator.choice([50, len(file)]))] = generator.randrange(256)
    loader = Loader(shard_of(tmp_path, "wav", map(bytes, mangled)), "wav", on_error="skip", batch_size=16)
    assert 0 < sum(len(batch.keys) for batch in loader) == len(mangled) - loader.counter("skipped_errors")
    assert capfd.readouterr().err == ""
