"""From JPEG files to random crops, beside DALI and Pillow."""

import itertools
import json

from reading import DEFAULT_BUDGET, index_for_dali
from timing import PYTHON_PEERS, Contender, Programs, medians, peak_memory, print_table, print_target, warm
from workloads import Workload

SIDE = 224


def best_dali(photo: Workload) -> Contender:
    """Tries DALI's settings on one shard, and enters it with the fastest."""
    index_for_dali(photo)

    def contender(batch_size: int, dynamic: bool, fast_idct: bool, shards: int) -> Contender:
        settings = {"batch_size": batch_size, "num_threads": 2, "exec_dynamic": dynamic}
        samples = photo.samples * shards // len(photo.shards)
        job = {"side": SIDE, "samples": samples, "settings": settings, "fast_idct": fast_idct}
        name = json.dumps(settings | {"use_fast_idct": fast_idct})
        return Contender(name, [*PYTHON_PEERS, "dali-crops", json.dumps(job), *photo.shards[:shards]])

    choices = list(itertools.product((50, 250), (False, True), (False, True)))
    trials = [contender(*choice, shards=1) for choice in choices]
    times = medians(trials, lambda: warm(photo.shards[:1]), rounds=3)
    _, fastest = min(zip(times.values(), choices, strict=True))
    best = contender(*fastest, shards=len(photo.shards))
    print(f"\nDALI's best settings for crops: {best.name}")
    return Contender("DALI, 2 threads", best.command)


def crops(photo: Workload, programs: Programs) -> None:
    def wds(name: str, *flags: str) -> Contender:
        command = [programs.wds, "bench", "--json", *flags, *photo.shards]
        return Contender(name, [str(word) for word in command], whole_process=True)

    crop = ["--image=jpg", f"--size={SIDE}", "--crop=random"]
    floats = f"--decode=jpg(size={SIDE}, crop=random, flip, mean=imagenet, std=imagenet, layout=chw), cls"
    two, one = wds("wds, 2 threads", *crop, "--threads=2"), wds("wds, 1 thread", *crop, "--threads=1")
    training = wds("wds, shuffled batches of 256, flipped, normalised CHW", floats, "--batch-size=256", "--shuffle")
    dali, job = best_dali(photo), json.dumps({"side": SIDE, "processes": 2})
    pillow = Contender("webdataset with Pillow, 2 processes", [*PYTHON_PEERS, "pillow-crops", job, *photo.shards])
    times = medians([two, one, training, dali, pillow], lambda: warm(photo.shards))
    rows = [[name, f"{seconds:.2f}", f"{photo.samples / seconds:.0f}"] for name, seconds in times.items()]
    print_table(f"photo to a random crop of {SIDE} by {SIDE}", ["Reader", "Seconds", "Images a second"], rows)
    print()
    for other, target in (dali, 1.5), (pillow, 2.5), (one, 1.8):
        print_target(f"{two.name} against {other.name}", times[other.name] / times[two.name], target)
    for own in two, training:
        print(
            f"- {own.name}: peak memory {peak_memory(own.command) / 1e6:.0f} MB, budget {DEFAULT_BUDGET / 1e6:.0f} MB"
        )
