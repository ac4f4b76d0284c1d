"""The input pipelines of three trainers, as each has it on webdataset and as its recipe has it on libwds.

Each prints its samples, and a time that leaves out the imports. Every batch ends as the floats that a model takes.
"""

import io
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import libwds

BATCH_SIZE, WORKERS, SECONDS, RATE = 128, 2, 200, 16_000
POLICY: dict[str, Any] = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"}
Epoch = Callable[[], int]


def listed(manifest: Path) -> tuple[list[str], int]:
    shards = json.loads(manifest.read_text())
    shards = shards.get("shardlist") or shards["view_shards"]
    return [str(manifest.parent / shard["url"]) for shard in shards], len(libwds.IndexedDataset(manifest))


def timm_own(manifest: Path, use_prefetcher: bool) -> Epoch:
    from timm.data import create_dataset, create_loader

    shards, samples = listed(manifest)
    dataset = create_dataset("wds/", "/", f"{'::'.join(shards)}|{samples}", is_training=True, batch_size=BATCH_SIZE)
    options = {"num_workers": WORKERS, "use_prefetcher": use_prefetcher, "device": torch.device("cpu")}
    loader = create_loader(dataset, (3, 224, 224), BATCH_SIZE, is_training=True, **options, **POLICY)
    return lambda: sum(len(images) for images, _ in loader)


def timm_on_libwds(manifest: Path) -> Epoch:
    from libwds.timm import transform

    columns = [transform(224, is_training=True, **POLICY), "cls"]
    dataset = libwds.Dataset(manifest, shuffle=True, batch_size=BATCH_SIZE, decode=columns, memory_budget="512MB")
    return lambda: sum(len(batch["image"]) for batch in libwds.DataLoader(dataset))


def clip(manifest: Path, is_own: bool) -> Epoch:
    import open_clip
    from open_clip_train.data import get_wds_dataset
    from open_clip_train.params import parse_args

    from libwds.open_clip import TrainingData, clip_transform

    small = {"vision_cfg": {"image_size": 224, "layers": 1}, "text_cfg": {"layers": 1}}
    model, transform, _ = open_clip.create_model_and_transforms("ViT-B-32", **small)
    tokenizer, (shards, samples) = open_clip.get_tokenizer("ViT-B-32"), listed(manifest)
    if is_own:
        args = parse_args([f"--batch-size={BATCH_SIZE}", f"--workers={WORKERS}", f"--train-num-samples={samples}"])
        args.train_data, args.world_size = "::".join(shards), 1
        data = get_wds_dataset(args, transform, is_train=True, tokenizer=tokenizer)
    else:
        images = clip_transform(model, is_training=True)
        dataset = libwds.Dataset(manifest, shuffle=True, batch_size=BATCH_SIZE, decode=images, memory_budget="512MB")
        data = TrainingData(dataset, tokenizer)
    return lambda: sum(len(images) for images, _ in data.dataloader)


def speechbrain_own(manifest: Path) -> Epoch:
    """As SpeechBrain's tutorial on sharded data has it, with the library that it reads sounds with."""
    import soundfile
    import webdataset
    from speechbrain.dataio.dataloader import make_dataloader
    from speechbrain.dataio.iterators import dynamic_bucketed_batch

    def decode(sample: dict[str, Any]) -> dict[str, Any]:
        sound = torch.from_numpy(soundfile.read(io.BytesIO(sample["flac"]), dtype="float32")[0])
        return {"id": sample["__key__"], "sig": sound}

    sizes = {"target_batch_numel": SECONDS * RATE * 9 // 10, "max_batch_numel": SECONDS * RATE}
    samples = webdataset.WebDataset(listed(manifest)[0], shardshuffle=100).map(decode)
    batches = samples.compose(partial(dynamic_bucketed_batch, len_key="sig", sampler_kwargs=sizes))
    loader = make_dataloader(batches, batch_size=None, num_workers=WORKERS)
    return lambda: sum(len(batch) for batch in loader)


def speechbrain_on_libwds(manifest: Path) -> Epoch:
    from libwds.speechbrain import BrainLoader

    dataset = libwds.Dataset(manifest, shuffle=True, batch_by="seconds", batch_budget=SECONDS, decode="sig=flac")
    return lambda: sum(len(batch) for batch in BrainLoader(dataset))


if __name__ == "__main__":
    jobs: dict[str, Callable[[Path], Epoch]] = {
        "timm": partial(timm_own, use_prefetcher=False),
        "timm with its prefetcher": partial(timm_own, use_prefetcher=True),
        "timm on libwds": timm_on_libwds,
        "open_clip": partial(clip, is_own=True),
        "open_clip on libwds": partial(clip, is_own=False),
        "SpeechBrain": speechbrain_own,
        "SpeechBrain on libwds": speechbrain_on_libwds,
    }
    sys.path[:0] = sys.argv[3:]
    epoch = jobs[sys.argv[1]](Path(sys.argv[2]))
    began = time.perf_counter()
    print(json.dumps({"checksum": epoch(), "seconds": time.perf_counter() - began}))
