"""What models make of our transform and of our shuffle: accuracy.py SCRATCH FASHION_MNIST PHOTOS RESNET18"""

import gzip
import io
import random
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import webdataset
from PIL import Image

import libwds
from libwds.timm import transform

CROPS, SEEDS, BATCH_SIZE, SHARD_SIZE = 500, 5, 128, 1000
PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "hubble_deep_field.jpg", "motorcycle_left.png"]


def agreement(folder: Path, photos: Path, weights: Path) -> None:
    model = timm.create_model("resnet18.a1_in1k", checkpoint_path=weights / "model.safetensors").eval()
    config, generator, jpegs = timm.data.resolve_model_data_config(model), random.Random(0), []
    pictures = [Image.open(photos / name).convert("RGB") for name in PHOTOS]
    with libwds.ShardWriter(folder / "crops-%d.tar", verbose=0) as writer:
        for number in range(CROPS):
            picture = pictures[number % len(pictures)]
            width, height = (generator.randint(side // 2, side) for side in picture.size)
            left, top = generator.randint(0, picture.width - width), generator.randint(0, picture.height - height)
            picture.crop((left, top, left + width, top + height)).save(file := io.BytesIO(), "JPEG", quality=90)
            jpegs.append(file.getvalue())
            writer.write({"__key__": f"{number:04}", "jpg": jpegs[-1]})
    own_transform = timm.data.create_transform(**config)
    batches = libwds.Dataset(folder / "crops.manifest.json", batch_size=50, decode=transform(**config))
    ours = torch.cat([model(batch["image"]).argmax(1) for batch in batches])
    images = torch.stack([own_transform(Image.open(io.BytesIO(jpeg))) for jpeg in jpegs])
    share = (ours == torch.cat([model(batch).argmax(1) for batch in images.split(50)])).float().mean()
    print(f"\n### ResNet-18 on {CROPS} crops\n\n- the same top class as with timm's transform: {share:.1%}", end="")
    print(f", target 99%{'' if share >= 0.99 else ', MISSED'}", flush=True)


def fashion_mnist(folder: Path, part: str) -> tuple[Any, Any]:
    images, labels = (
        gzip.decompress((folder / f"{part}-{it}-ubyte.gz").read_bytes()) for it in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(labels, np.uint8, offset=8)


def trained_accuracy(order: Iterable[int], seed: int, training: Any, test: Any) -> float:
    """A small network after one epoch in that order, with a rate that falls to 0."""
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
    optimizer, batches = torch.optim.AdamW(model.parameters(), 3e-3), torch.tensor(list(order)).split(BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for batch in batches:
        torch.nn.functional.cross_entropy(model(training[0][batch]), training[1][batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return float((model(test[0]).argmax(1) == test[1]).float().mean()) * 100


def by_webdataset(stored: list[int], held: int, seed: int) -> Iterable[int]:
    """Its shuffle of the shards, and its own buffer, which is full from the start."""
    shards, generator = [stored[it : it + SHARD_SIZE] for it in range(0, len(stored), SHARD_SIZE)], random.Random(seed)
    generator.shuffle(shards)
    return list(webdataset.shuffle(held, initial=held, rng=generator)(number for shard in shards for number in shard))


def shuffling(folder: Path, source: Path) -> None:
    (images, labels), test = fashion_mnist(source, "train"), fashion_mnist(source, "t10k")
    stored, manifest = labels.argsort(kind="stable").tolist(), folder / "fashion.manifest.json"
    with libwds.ShardWriter(folder / "fashion-%02d.tar", maxcount=SHARD_SIZE, verbose=0) as writer:
        for number in stored:
            writer.write({"__key__": f"{number:05}", "bin": images[number].tobytes(), "cls": labels[number]})
    sample_size = sum(file.stat().st_size for file in folder.glob("fashion-*.tar")) / len(stored)
    data = [(torch.tensor(pixels) / 255, torch.tensor(classes).long()) for pixels, classes in ((images, labels), test)]

    def mean_accuracy(orders: Iterable[Iterable[int]]) -> float:
        return statistics.mean(trained_accuracy(order, seed, *data) for seed, order in enumerate(orders))

    uniform = mean_accuracy(random.Random(seed).sample(stored, len(stored)) for seed in range(SEEDS))
    print(f"\n### Fashion-MNIST from shards that are sorted by class\n\n- a uniform shuffle: {uniform:.1f}%")
    for megabytes, size in (128, None), (4, "4MB"):
        options: dict[str, Any] = {"shuffle": True, "shuffle_bytes": size}
        datasets = (libwds.Dataset(manifest, seed=seed, **options) for seed in range(SEEDS))
        ours = mean_accuracy((int(sample["__key__"]) for sample in dataset) for dataset in datasets)
        theirs = mean_accuracy(by_webdataset(stored, int(megabytes * 1e6 / sample_size), seed) for seed in range(SEEDS))
        verdict = "" if size else f", target {uniform - 1:.1f}%{'' if ours >= uniform - 1 else ', MISSED'}"
        print(f"- with {megabytes} MB: webdataset {theirs:.1f}%, wds {ours:.1f}%{verdict}", flush=True)


if __name__ == "__main__":
    scratch, fashion, photos, weights = map(Path, sys.argv[1:])
    with torch.no_grad():
        agreement(scratch, photos, weights)
    shuffling(scratch, fashion)
