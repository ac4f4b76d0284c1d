"""The readers that run from Python. Each prints its own time, which leaves out the imports."""

import argparse
import http.client
import io
import json
import multiprocessing
import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

TOUCH_STRIDE = 64


def touch(samples: Iterable[dict[str, Any]]) -> int:
    checksum = 0
    for sample in samples:
        for name, payload in sample.items():
            if not name.startswith("__"):
                checksum += sum(payload[::TOUCH_STRIDE])
    return checksum


def time_libwds(shards: list[str]) -> dict[str, float]:
    from libwds import Dataset

    start = time.perf_counter()
    checksum = touch(Dataset(shards))
    return {"seconds": time.perf_counter() - start, "checksum": checksum}


def read_webdataset(shards: list[str]) -> int:
    import webdataset

    return touch(webdataset.WebDataset(shards, shardshuffle=False))


def time_webdataset(shards: list[str], processes: int) -> dict[str, float]:
    """Several processes each consume their own samples, which spares them a DataLoader's pickling."""
    import webdataset  # noqa: F401

    start = time.perf_counter()
    if processes == 1:
        checksum = read_webdataset(shards)
    else:
        with multiprocessing.get_context("fork").Pool(processes) as pool:
            checksum = sum(pool.map(read_webdataset, [shards[number::processes] for number in range(processes)]))
    return {"seconds": time.perf_counter() - start, "checksum": checksum}


def time_webdataset_where(shards: list[str], member: str, least: int) -> dict[str, float]:
    """Lists the keys whose JSON meets a condition, and decodes nothing else."""
    import webdataset

    start = time.perf_counter()
    samples = webdataset.WebDataset(shards, shardshuffle=False)
    keys = [sample["__key__"] for sample in samples if json.loads(sample["json"])[member] > least]
    return {"seconds": time.perf_counter() - start, "samples": len(keys)}


def time_webdataset_keys(shards: list[str], table: str) -> dict[str, float]:
    import webdataset

    keys = {line.partition(",")[0].strip('"') for line in Path(table).read_text().splitlines()}
    start = time.perf_counter()
    checksum = touch(webdataset.WebDataset(shards, shardshuffle=False).select(lambda sample: sample["__key__"] in keys))
    return {"seconds": time.perf_counter() - start, "checksum": checksum}


def fetch_files(urls: list[str]) -> None:
    connection = http.client.HTTPConnection(urlsplit(urls[0]).netloc)
    for url in urls:
        connection.request("GET", urlsplit(url).path)
        sum(connection.getresponse().read()[::TOUCH_STRIDE])


def time_files(urls: list[str], processes: int) -> dict[str, float]:
    """Each process keeps its connection open."""
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        pool.map(fetch_files, [urls[number::processes] for number in range(processes)])
    return {"seconds": time.perf_counter() - start}


def time_dali(
    shards: list[str], fields: list[str], samples: int, settings: dict[str, int], shuffle: bool
) -> dict[str, float]:
    """A batch of one field is contiguous, so one NumPy call touches it all."""
    import ctypes

    from nvidia.dali import Pipeline, fn

    indexes = [str(Path(shard).with_suffix(".idx")) for shard in shards]
    start = time.perf_counter()
    pipeline = Pipeline(device_id=None, **settings)
    with pipeline:
        pipeline.set_outputs(
            *fn.readers.webdataset(paths=shards, index_paths=indexes, ext=fields, random_shuffle=shuffle)
        )
    pipeline.build()
    last = settings["batch_size"] - 1
    for _ in range(samples // settings["batch_size"]):
        for column in pipeline.run():
            first_address, last_sample = column[0].data_ptr(), column[last]
            size = last_sample.data_ptr() + last_sample.shape()[0] - first_address
            payloads = ctypes.cast(first_address, ctypes.POINTER(ctypes.c_uint8))
            np.ctypeslib.as_array(payloads, (size,))[::TOUCH_STRIDE].max()
    return {"seconds": time.perf_counter() - start}


def time_dali_crops(
    shards: list[str], side: int, samples: int, settings: dict[str, int], fast_idct: bool, shuffle: bool
) -> dict[str, float]:
    """The decoder that reads only the crop's region, with torchvision's ranges. The crops are not even touched."""
    from nvidia.dali import Pipeline, fn

    indexes = [str(Path(shard).with_suffix(".idx")) for shard in shards]
    start = time.perf_counter()
    pipeline = Pipeline(device_id=None, **settings)
    with pipeline:
        jpegs = fn.readers.webdataset(paths=shards, index_paths=indexes, ext=["jpg"], random_shuffle=shuffle)
        regions = fn.decoders.image_random_crop(
            jpegs, random_area=[0.08, 1.0], random_aspect_ratio=[3 / 4, 4 / 3], use_fast_idct=fast_idct
        )
        pipeline.set_outputs(fn.resize(regions, size=[side, side]))
    pipeline.build()
    for _ in range(samples // settings["batch_size"]):
        pipeline.run()
    return {"seconds": time.perf_counter() - start}


def random_box(width: int, height: int) -> tuple[int, int, int, int]:
    """The rule of torchvision's random resized crop, but with the whole image after ten failures."""
    for _ in range(10):
        area, ratio = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
        if across <= width and down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


def crop_with_pillow(shards: list[str], side: int) -> None:
    """It skips webdataset's own decoder, which copies each image once more."""
    import webdataset
    from PIL import Image

    for sample in webdataset.WebDataset(shards, shardshuffle=False):
        image = Image.open(io.BytesIO(sample["jpg"]))
        np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, random_box(*image.size)))


def time_pillow_crops(shards: list[str], side: int, processes: int) -> dict[str, float]:
    import webdataset  # noqa: F401
    from PIL import Image

    Image.init()
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        pool.starmap(crop_with_pillow, [(shards[number::processes], side) for number in range(processes)])
    return {"seconds": time.perf_counter() - start}


def time_shard_writer(shards: list[str], pattern: str, max_count: int) -> dict[str, float]:
    """The samples are bytes in memory, so that nothing is encoded."""
    import webdataset

    samples = [
        {name: value for name, value in sample.items() if name == "__key__" or not name.startswith("__")}
        for sample in webdataset.WebDataset(shards, shardshuffle=False)
    ]
    start = time.perf_counter()
    with webdataset.ShardWriter(pattern, maxcount=max_count, verbose=0) as writer:
        for sample in samples:
            writer.write(sample)
    return {"seconds": time.perf_counter() - start}


def time_wds2idx(shards: list[str], folder: str) -> dict[str, float]:
    """The script's own code, without an interpreter's start for each shard."""
    from wds2idx import IndexCreator

    start = time.perf_counter()
    for shard in shards:
        with IndexCreator(shard, f"{folder}/{Path(shard).stem}.idx", verbose=False) as index:
            index.create_index()
    return {"seconds": time.perf_counter() - start}


def main() -> None:
    timers: dict[str, Callable[..., dict[str, float]]] = {
        "libwds": time_libwds,
        "webdataset": time_webdataset,
        "webdataset-where": time_webdataset_where,
        "webdataset-keys": time_webdataset_keys,
        "files": time_files,
        "dali": time_dali,
        "dali-crops": time_dali_crops,
        "pillow-crops": time_pillow_crops,
        "shard-writer": time_shard_writer,
        "wds2idx": time_wds2idx,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=timers)
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("shards", nargs="+")
    arguments = parser.parse_args()
    print(json.dumps(timers[arguments.peer](arguments.shards, **arguments.settings)))


if __name__ == "__main__":
    main()
