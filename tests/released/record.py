"""Stores what a release writes and delivers, so that every later version can be held to it.

    python record.py WDS FOLDER

Run it once for each release, with that release's command as WDS and its wheel importable, beside torch and torchdata.
The tests named test_released* replay every folder here. Never edit or record such a folder again.
"""

import io
import itertools
import json
import os
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import libwds

SHARDS = "plain-{0..2}.tar"
MANIFEST = "plain.manifest.json"
# It has a selection, a companion and measures.
VIEW = "sized.json"
SEEKABLE = ["gzip.manifest.json", "zstd.manifest.json", "indexed.manifest.json"]
SHUFFLED = "--shuffle --seed=7 --epoch=2 --batch-size=3"
BY_BUDGET = "--shuffle --seed=7 --epoch=2 --batch-by=tokens --batch-budget=16"
PACKED = "--shuffle --seed=7 --epoch=2 --pack-by=tokens --row-length=12"
# Each job is its sources and options, and then the shapes that take turns at its epoch, two steps each.
JOBS = [
    (f"{MANIFEST} --batch-size=4", ["--world-size=2 --rank=1", "--world-size=3 --rank=2"]),
    (f"{MANIFEST} {SHUFFLED}", ["--world-size=2", "--world-size=2", "--num-workers=2 --worker=1"]),
    (f"{MANIFEST} {SHUFFLED} --tail=pad --block-samples=2 --window-samples=8", ["--world-size=2", "--world-size=5"]),
    (f"{MANIFEST} --tail=pad --batch-size=2", ["--world-size=14 --rank=13"]),
    (f"{MANIFEST} {SHUFFLED} --tail=drop --repeats=2", ["--world-size=2 --rank=1", "--world-size=4"]),
    (f"{MANIFEST} packed.manifest.json {SHUFFLED} --weights=3,1 --epoch-samples=50", ["", "--world-size=2"]),
    (f"{MANIFEST} packed.manifest.json {SHUFFLED} --in-turn --steps-per-epoch=9", ["", ""]),
    (f"packed.manifest.json {SHUFFLED}", ["", "--world-size=2 --rank=1"]),
    (f"{SHARDS} {SHUFFLED} --shuffle-buffer=5 --tail=pad", ["", ""]),
    (f"{SHARDS} {SHUFFLED} --split=sample", ["--world-size=2 --rank=1"] * 2),
    (f"{SHARDS} {SHUFFLED} --resample --steps-per-epoch=8", ["", ""]),
    (f"{MANIFEST} {SHUFFLED} --tail=spread", ["--world-size=2", "--world-size=4 --rank=3"]),
    (f"{MANIFEST} --shuffle --virtual-ranks=4", ["--world-size=4 --rank=1", "--world-size=2 --batch-size=2"]),
    (f"drawn.json {SHUFFLED}", ["", "--world-size=2 --rank=1"]),
    (f"{VIEW} {SHUFFLED}", ["--world-size=2", ""]),
    (f"{VIEW} {SHUFFLED} --batch-by=tokens --pool-samples=12", ["", "--world-size=2 --rank=1"]),
    (f"{VIEW} {SHUFFLED} --batch-by=aspect --buckets=8x8,6x12,12x6", ["", "--world-size=2"]),
    (f"{VIEW} {BY_BUDGET}", ["--world-size=2 --rank=1", "--world-size=3"]),
    (f"{VIEW} {BY_BUDGET} --saved-plan=epoch.plan", ["--world-size=2", ""]),
    (f"{VIEW} {PACKED}", ["", "--world-size=2 --rank=1"]),
    (f"{VIEW} {PACKED} --pack=cut --pool-samples=12", ["--world-size=2", ""]),
    *[(f"{it} {SHUFFLED} --block-samples=4 --window-samples=12", ["--world-size=2", ""]) for it in SEEKABLE],
]
COLUMNS = [
    "crop=jpg(size=8, crop=random, flip)",
    "middle=jpg(size=6x8, resize=10, filter=bicubic, mode=l8)",
    "paired=jpg(size=8, crop=random, flip, seed=1, scale=0.3;1, mean=imagenet, std=imagenet, layout=chw)",
    "sound=wav(length=16, crop=random)",
    "augmented=jpg(size=8, crop=random, filter=random, augment=rand-m9-mstd0.5)",
    "jittered=jpg(size=8, jitter=0.4;0.4;0.4;0.1, jitter_p=0.8)",
    "erased=jpg(size=8, mean=imagenet, std=imagenet, erase=0.5)",
    "follower=jpg(like=crop)",
]


def sample(number):
    generator, jpeg, sound = np.random.default_rng(number), io.BytesIO(), io.BytesIO()
    Image.fromarray(generator.integers(256, size=(3, 4, 3), dtype=np.uint8)).resize((32, 24)).save(jpeg, "JPEG")
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(generator.bytes(128))
    return {"__key__": f"{number:02}", "jpg": jpeg.getvalue(), "wav": sound.getvalue(), "cls": number % 3}


def write_shards():
    for pattern, numbers in ("plain-%d.tar", range(29)), ("packed-%d.tar.gz", range(29, 43)):
        with libwds.ShardWriter(pattern, maxcount=10, verbose=0, classes=["a", "b", "c"]) as writer:
            for number in numbers:
                writer.write(sample(number))


def write_views(wds):
    rows = [{"key": f"{number:02}", "txt": "w" * (1 + number * 5 % 8)} for number in range(29)]
    Path("captions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    libwds.select(MANIFEST, "drawn.json", fraction=0.6, seed=7)
    chosen = libwds.select(MANIFEST, "chosen.json", where="number % 7 <> 3")
    joined = libwds.join(chosen, "captions.jsonl", "joined.json")
    libwds.measure(joined, VIEW, {"tokens": "length(txt)", "aspect": "length(txt) / 4"})
    subprocess.run([wds, "plan", VIEW, *BY_BUDGET.split(), "--save=epoch.plan"], check=True)


def write_seekable_shards(wds):
    """They are large enough for several seek points, and compress to next to nothing."""
    for name, suffix in ("gzip", "gz"), ("zstd", "zst"):
        with libwds.ShardWriter(f"{name}-%d.tar.{suffix}", verbose=0, seekable=True) as writer:
            for number in range(24):
                writer.write({"__key__": f"{number:02}", "txt": f"{number:02} " * 20_000})
    subprocess.run([wds, "index", "gzip-0.tar.gz", "-o", SEEKABLE[-1], "--seekable"], check=True)


def record_jobs(wds):
    runs = []
    for job, (common, shapes) in enumerate(JOBS):
        for turn, shape in enumerate(shapes):
            arguments = f"{common} {shape}".split() + [f"--resume=states/{job}-{turn - 1}"] * (turn > 0)
            state = f"states/{job}-{turn}"
            subprocess.run([wds, "batches", *arguments, "--steps=2", f"--save-state={state}"], check=True)
            lines = subprocess.check_output([wds, "batches", *arguments, "--json"]).splitlines()
            runs.append({"arguments": arguments, "state": state, "batches": list(map(json.loads, lines))})
    return runs


def record_tensors():
    options = {"decode": ", ".join(COLUMNS), "batch_size": 12, "shuffle": True, "seed": 7, "epoch": 2}
    batch = next(iter(libwds.Dataset(MANIFEST, tensors="numpy", **options)))
    np.savez_compressed("tensors.npz", **{name: value for name, value in batch.items() if hasattr(value, "dtype")})
    return options


def record_loaders():
    """The states of Python's loaders after three batches, with the batches that followed."""
    runs = []
    for source, ours, theirs, workers, is_stateful in [
        (MANIFEST, 3, None, 0, False),
        (MANIFEST, 3, None, 2, False),
        (MANIFEST, 3, None, 2, True),
        (MANIFEST, None, 3, 2, True),
        (SHARDS, 3, None, 2, True),
    ]:
        dataset = libwds.Dataset(source, shuffle=True, epoch=2, batch_size=ours)
        loader = (StatefulDataLoader if is_stateful else DataLoader)(dataset, theirs, num_workers=workers)
        batches = iter(loader)
        list(itertools.islice(batches, 3))
        state = loader.state_dict() if is_stateful else dataset.state_dict(consumed=3)
        run = {"source": source, "ours": ours, "theirs": theirs, "workers": workers, "is_stateful": is_stateful}
        runs.append(run | {"state": state, "rest": [batch["__key__"] for batch in batches]})
    sampler = libwds.Sampler(libwds.IndexedDataset(MANIFEST), seed=7, epoch=2, rank=1, world_size=2)
    torch.save({"loaders": runs, "sampler": list(sampler)}, "python.pt")


def main():
    wds, folder = map(Path, sys.argv[1:])
    (folder / "states").mkdir(parents=True)
    os.chdir(folder)
    write_shards()
    write_views(wds)
    write_seekable_shards(wds)
    record_loaders()
    runs = ",\n".join(map(json.dumps, record_jobs(wds)))
    Path("expected.json").write_text(f'{{"tensors": {json.dumps(record_tensors())}, "runs": [\n{runs}\n]}}\n')


if __name__ == "__main__":
    main()
