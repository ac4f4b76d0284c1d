"""Writes the recipes' small datasets: prepare.py OUTPUT FASHION_MNIST SPEECH [NAME...]

FASHION_MNIST is the folder of Debian's dataset-fashion-mnist, and SPEECH that of pocketsphinx-testdata.
"""

import csv
import gzip
import io
import os
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np

import libwds

CLOTHES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]


def fashion_mnist(folder: Path, part: str, count: int | None) -> tuple[Any, Any]:
    images, labels = (
        gzip.decompress((folder / f"{part}-{it}-ubyte.gz").read_bytes()) for it in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)[:count], np.frombuffer(
        labels, np.uint8, offset=8
    )[:count]


def clothes(output: Path, source: Path) -> None:
    """The shards are sorted by class, and the captions lie in a table, as they often do."""
    for name, part, count in ("train", "train", 3001), ("validation", "t10k", 1001):
        images, labels = fashion_mnist(source, part, count)
        with libwds.ShardWriter(output / f"{name}-%02d.tar", maxcount=500, verbose=0) as writer:
            for number in labels.argsort(kind="stable"):
                facts = {"ink": int(images[number].sum())}
                writer.write({"__key__": f"{number:05}", "png": images[number], "cls": labels[number], "json": facts})
    with (output / "captions.csv").open("w", newline="") as file:
        rows = [
            (f"{n:05}", f"a photo of a {CLOTHES[label]}")
            for n, label in enumerate(fashion_mnist(source, "train", 3001)[1])
        ]
        csv.writer(file).writerows([("key", "caption"), *rows])
    libwds.select(output / "train.manifest.json", output / "clear.json", where="json.ink > 25000")
    libwds.join(output / "clear.json", output / "captions.csv", output / "captioned.json", {"txt": "caption"})


def speech(output: Path, source: Path) -> None:
    """Clips of half a second to two seconds, each labelled with its recording."""
    import soundfile

    recordings = [soundfile.read(file, dtype="int16")[0] for file in sorted(source.rglob("*.wav"))]
    generator = np.random.default_rng(0)
    with libwds.ShardWriter(output / "speech-%02d.tar", maxcount=200, verbose=0) as writer:
        for number in range(801):
            sound = recordings[number % len(recordings)]
            frames = min(len(sound), int(generator.integers(8000, 32_000)))
            soundfile.write(
                file := io.BytesIO(),
                sound[generator.integers(len(sound) - frames + 1) :][:frames],
                16_000,
                format="FLAC",
            )
            sample = {"__key__": f"{number:04}", "flac": file.getvalue(), "cls": number % len(recordings)}
            writer.write(sample | {"__measures__": {"seconds": frames / 16_000}})


def text(output: Path) -> None:
    """Paragraphs of Python's own reference, as the tokens of distilgpt2."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(os.environ.get("MODEL", "distilbert/distilgpt2"))
    paragraphs = sorted({" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")})
    documents = [ids for ids in tokenizer(paragraphs, verbose=False).input_ids if 8 <= len(ids) <= 64][::8]
    with libwds.ShardWriter(output / "text-%02d.tar", maxcount=50, verbose=0) as writer:
        for number, ids in enumerate(documents):
            writer.write({"__key__": f"{number:04}", "npy": np.array(ids), "__measures__": {"tokens": len(ids)}})


def videos(output: Path, source: Path) -> None:
    """In each, a piece of clothing moves in one of four directions, which is its label."""
    import av

    with libwds.ShardWriter(output / "videos-%02d.tar", maxcount=100, verbose=0) as writer:
        for number, image in enumerate(fashion_mnist(source, "train", 401)[0]):
            with av.open(file := io.BytesIO(), "w", format="mp4") as container:
                stream = container.add_stream("mpeg4", rate=8, width=32, height=32)
                for time in range(12):
                    moved = np.roll(np.pad(image, 2), time * (-1) ** number, axis=number // 2 % 2)
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, format="gray")))
                container.mux(stream.encode(None))
            writer.write({"__key__": f"{number:04}", "mp4": file.getvalue(), "cls": number % 4})


if __name__ == "__main__":
    output, fashion, recordings = map(Path, sys.argv[1:4])
    output.mkdir(parents=True, exist_ok=True)
    writers = {
        "clothes": lambda: clothes(output, fashion),
        "speech": lambda: speech(output, recordings),
        "text": lambda: text(output),
        "videos": lambda: videos(output, fashion),
    }
    for name in sys.argv[4:] or writers:
        writers[name]()
