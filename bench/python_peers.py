"""The peers that run from Python. Each prints its own time, which leaves out the imports."""

import argparse
import http.client
import json
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

TOUCH_STRIDE = 64


def read_webdataset(shards: list[str]) -> int:
    import webdataset

    checksum = 0
    for sample in webdataset.WebDataset(shards, shardshuffle=False):
        for name, payload in sample.items():
            if not name.startswith("__"):
                checksum += sum(payload[::TOUCH_STRIDE])
    return checksum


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
        "webdataset": time_webdataset,
        "files": time_files,
        "dali": time_dali,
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
