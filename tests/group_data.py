"""Small measured datasets of sounds, pictures and tokens."""

import io
import random
import wave

import numpy
from PIL import Image
from support import tar_bytes, wds
from view_data import npy


def _write(folder, name, samples, measure):
    for shard in range(3):
        members = [(f"{key}.{field}", data) for key in list(samples)[shard::3] for field, data in samples[key].items()]
        (folder / f"{name}-{shard}.tar").write_bytes(tar_bytes(members))
    wds("index", f"{name}-{{0..2}}.tar", "-o", f"{name}.json", cwd=folder)
    if measure:
        wds("measure", f"{name}.json", "-o", f"{name}-sized.json", f"--column={measure}", cwd=folder)


def speech(folder, measure="seconds=seconds(wav)"):
    """Returns each clip's frames, at 1,000 a second."""
    generator, samples, frames = random.Random(1), {}, {}
    for number in range(90):
        frames[f"s{number}"] = count = generator.randrange(500, 9000)
        with wave.open(sound := io.BytesIO(), "wb") as writer:
            writer.setparams((1, 2, 1000, 0, "NONE", ""))
            writer.writeframes(b"\0\x40" * count)
        samples[f"s{number}"] = {"wav": sound.getvalue(), "txt": "a word"}
    _write(folder, "speech", samples, measure)
    return frames


def pictures(folder, measure="aspect=width(png) / height(png)"):
    """Returns each picture's height and width."""
    generator, samples, shapes = numpy.random.default_rng(2), {}, {}
    for number in range(96):
        shapes[f"p{number}"] = shape = [(20, 20), (14, 28), (30, 15)][number % 7 % 3]
        Image.fromarray(generator.integers(256, size=(*shape, 3), dtype="u1")).save(file := io.BytesIO(), "PNG")
        samples[f"p{number}"] = {"png": file.getvalue(), "txt": "a kite"}
    _write(folder, "pictures", samples, measure)
    return shapes


def text(folder, measure="tokens=length(tokens.npy)"):
    """Returns each document's tokens. Its labels are their negatives."""
    generator = numpy.random.default_rng(3)
    tokens = {f"d{n}": generator.integers(1, 50_000, size=generator.integers(1, 60), dtype="u2") for n in range(80)}
    samples = {
        key: {"tokens.npy": npy(own), "labels.npy": npy(-own.astype("i8")), "cls": key[1:]}
        for key, own in tokens.items()
    }
    _write(folder, "text", samples, measure)
    return tokens
