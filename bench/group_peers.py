"""Lhotse, Grain and libwds on the same lengths. Each prints its result, and a time that leaves out the imports."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

BUDGET, ROW_LENGTH, ROWS = 200, 2048, 8


def lhotse_padding(lengths: str) -> dict[str, float]:
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    cuts = CutSet.from_cuts(MonoCut(str(n), 0, float(seconds), 0) for n, seconds in enumerate(np.load(lengths)))
    sampler = DynamicBucketingSampler(cuts, max_duration=BUDGET, num_buckets=30, shuffle=True)
    batches = [[cut.duration for cut in batch] for batch in sampler]
    return {"fill": sum(map(sum, batches)) / sum(len(batch) * max(batch) for batch in batches)}


def grain_packing(lengths: str) -> dict[str, float]:
    """Its documents are arrays in memory, so it reads and decodes nothing."""
    import grain

    documents = [{"ids": np.ones(length, np.int32)} for length in np.load(lengths)]
    start, tokens, places = time.perf_counter(), 0, 0
    source = grain.MapDataset.source(documents).shuffle(seed=0).to_iter_dataset(grain.ReadOptions(num_threads=0))
    rows = grain.experimental.FirstFitPackIterDataset(source, length_struct={"ids": ROW_LENGTH}, num_packing_bins=128)
    for batch in rows.batch(ROWS):
        tokens, places = tokens + int(np.count_nonzero(batch["ids_segment_ids"])), places + batch["ids"].size
    return {"seconds": time.perf_counter() - start, "fill": tokens / places, "checksum": tokens}


def libwds_packing(view: str) -> dict[str, float]:
    from libwds import Dataset

    start, tokens, places = time.perf_counter(), 0, 0
    rows = Dataset(
        Path(view),
        shuffle=True,
        pack_by="tokens",
        row_length=ROW_LENGTH,
        batch_size=ROWS,
        decode="ids=npy",
        tensors="numpy",
    )
    for batch in rows:
        tokens, places = tokens + int(np.count_nonzero(batch["ids.segments"])), places + batch["ids"].size
    return {"seconds": time.perf_counter() - start, "fill": tokens / places, "checksum": tokens}


if __name__ == "__main__":
    jobs: dict[str, Callable[[str], dict[str, float]]] = {
        "lhotse": lhotse_padding,
        "grain": grain_packing,
        "libwds": libwds_packing,
    }
    print(json.dumps(jobs[sys.argv[1]](sys.argv[2])))
