"""Decoding as recipes do it, by their usual programs and by libwds. Each prints a time that leaves out the imports."""

import io
import json
import multiprocessing
import random
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

POLICY, BATCH_SIZE, CROP_FRAMES, PROCESSES = "rand-m9-mstd0.5", 128, 48_000, 2
TRANSFORM = f"jpg(size=224, crop=random, flip, augment={POLICY}, mean=imagenet, std=imagenet, layout=chw), cls"


def timm_images(shards: list[str]) -> Callable[[], int]:
    import torch
    import webdataset
    from timm.data import create_transform

    transform = create_transform(224, is_training=True, auto_augment=POLICY)
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000).decode("pil", only="jpg cls")
    pairs = samples.to_tuple("jpg", "cls").map_tuple(transform, None)
    loader = torch.utils.data.DataLoader(pairs, BATCH_SIZE, num_workers=PROCESSES)
    return lambda: sum(len(images) for images, _ in loader)


def libwds_images(manifest: list[str]) -> Callable[[], int]:
    import torch  # noqa: F401

    from libwds import Dataset

    dataset = Dataset(manifest, shuffle=True, batch_size=BATCH_SIZE, decode=TRANSFORM, memory_budget="512MB")
    return lambda: sum(len(batch["jpg"]) for batch in dataset)


def crop_sounds(shards: list[str], seeks: bool) -> int:
    import soundfile
    import webdataset

    def crop(sample: dict[str, bytes]) -> object:
        with soundfile.SoundFile(io.BytesIO(sample["flac"])) as sound:
            start = random.randint(0, sound.frames - CROP_FRAMES)
            if not seeks:
                return sound.read(dtype="float32")[start : start + CROP_FRAMES]
            sound.seek(start)
            return sound.read(CROP_FRAMES, dtype="float32")

    crops = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(100).map(crop)
    return sum(len(batch) for batch in crops.batched(BATCH_SIZE, collation_fn=np.stack))


def soundfile_crops(shards: list[str], seeks: bool) -> Callable[[], int]:
    """The processes share nothing, which spares them a DataLoader's pickling."""
    import soundfile  # noqa: F401
    import webdataset  # noqa: F401

    def crop_all() -> int:
        with multiprocessing.get_context("fork").Pool(PROCESSES) as pool:
            return sum(pool.map(partial(crop_sounds, seeks=seeks), [shards[n::PROCESSES] for n in range(PROCESSES)]))

    return crop_all


if __name__ == "__main__":
    jobs: dict[str, Callable[[list[str]], Callable[[], int]]] = {
        "timm": timm_images,
        "libwds": libwds_images,
        "soundfile": partial(soundfile_crops, seeks=False),
        "soundfile-seeking": partial(soundfile_crops, seeks=True),
    }
    epoch = jobs[sys.argv[1]](sys.argv[2:])
    began = time.perf_counter()
    print(json.dumps({"checksum": epoch(), "seconds": time.perf_counter() - began}))
