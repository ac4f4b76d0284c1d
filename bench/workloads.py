"""The benchmark's datasets, written by webdataset with its defaults, so every member has a pax header."""

import gzip
import io
import itertools
import random
import shutil
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SHARDS = 8
Sample = dict[str, object]


@dataclass(frozen=True)
class Workload:
    name: str
    shards: list[Path]
    fields: list[str]
    samples: int


def photos() -> Iterator[Sample]:
    """500x375 crops of scikit-image's photographs at JPEG quality 97."""
    from PIL import Image
    from skimage import data

    names = ["astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field"]
    pictures = [Image.fromarray(getattr(data, name)()) for name in names]
    pictures = [p if p.width >= 500 else p.resize((p.width * 4 // 3, p.height * 4 // 3)) for p in pictures]
    generator = random.Random(0)
    for number in itertools.count():
        label = generator.randrange(len(pictures))
        picture = pictures[label]
        left, top = generator.randint(0, picture.width - 500), generator.randint(0, picture.height - 375)
        jpeg = io.BytesIO()
        picture.crop((left, top, left + 500, top + 375)).save(jpeg, "JPEG", quality=97)
        meta = {"source": names[label], "left": left, "top": top}
        yield {"__key__": f"{number:08d}", "jpg": jpeg.getvalue(), "cls": label, "json": meta}


def texts() -> Iterator[Sample]:
    """60 to 240 made-up words each, drawn by Zipf's law."""
    generator = random.Random(0)
    words = ["".join(generator.choices(string.ascii_lowercase, k=generator.randint(2, 9))) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in itertools.count():
        chosen = generator.choices(words, cum_weights=weights, k=generator.randint(60, 240))
        yield {"__key__": f"{number:08d}", "txt": " ".join(chosen), "json": {"id": number, "words": len(chosen)}}


def shard_paths(folder: Path, name: str, suffix: str = ".tar") -> list[Path]:
    return [folder / f"{name}-{number:06d}{suffix}" for number in range(SHARDS)]


def written(folder: Path, name: str, source: Callable[[], Iterator[Sample]], fields: list[str], count: int) -> Workload:
    import webdataset

    shards = shard_paths(folder, name)
    if not all(shard.exists() for shard in shards):
        samples = source()
        for shard in shards:
            partial = shard.with_suffix(".part")
            with webdataset.TarWriter(str(partial)) as writer:
                for sample in itertools.islice(samples, count // SHARDS):
                    writer.write(sample)
            partial.rename(shard)
    return Workload(name, shards, fields, count)


def gzipped(plain: Workload) -> Workload:
    shards = [shard.with_suffix(".tar.gz") for shard in plain.shards]
    for source, shard in zip(plain.shards, shards, strict=True):
        if not shard.exists():
            partial = shard.with_suffix(".part")
            with source.open("rb") as reader, gzip.open(partial, "wb", compresslevel=6) as writer:
                shutil.copyfileobj(reader, writer)
            partial.rename(shard)
    return Workload(f"{plain.name}.gz", shards, plain.fields, plain.samples)


def prepare(folder: Path) -> dict[str, Workload]:
    """Writes what is missing in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    photo = written(folder, "photo", photos, ["jpg", "cls", "json"], 10_000)
    text = written(folder, "text", texts, ["txt", "json"], 100_000)
    return {workload.name: workload for workload in (photo, text, gzipped(text))}
