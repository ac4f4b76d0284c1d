"""Compressed shards with seek points, beside plain ones and streamed ones."""

import json
import statistics
import subprocess
from pathlib import Path

from timing import Command, Programs, medians, print_limit, print_table, print_target, run
from training import TRAINING, bench
from workloads import Workload
from writing import scratch

# The text's keys count up, so this many neighbours stand for a class.
IN_CLASS = 1000


def seekable(text: Workload, gzipped: Workload, programs: Programs) -> None:
    with scratch(text) as folder:
        plain, streamed, indexed = (folder / f"{name}.json" for name in ("plain", "streamed", "indexed"))
        run([programs.wds, "index", *text.shards, "-o", plain])
        run([programs.wds, "index", *gzipped.shards, "-o", streamed])
        run([programs.wds, "index", *gzipped.shards, "-o", indexed, "--seekable"])
        kinds = {"gzip, indexed afterwards": indexed}
        for name, suffix in ("gzip", "gz"), ("zstd", "zst"):
            for way, flags in ("usual", []), ("seekable", ["--seekable"]):
                output: Command = ["-o", folder / name / way / f"%d.tar.{suffix}", "--max-count=12500"]
                run([programs.wds, "repack", plain, *output, *flags])
            kinds[f"{name}, written seekable"] = folder / name / "seekable/manifest.json"

        classes = {
            name: classes_in_batch(it, programs)
            for name, it in ({"plain": plain, "streamed": streamed} | kinds).items()
        }
        print_table("classes in a shuffled batch of text", list(classes), [[f"{it:.1f}" for it in classes.values()]])
        print()
        for name, manifest in kinds.items():
            print_target(f"{name}: classes against plain shards", classes[name] / classes["plain"], 0.8)
            shuffled_and_resumed(name, manifest, programs)
        for name in "gzip", "zstd":
            sizes = [size_of(folder / name / way, "*.tar.*") for way in ("seekable", "usual")]
            print_limit(f"{name}: seekable shards against usual ones, in bytes", sizes[0] / sizes[1], 1.05)
        tar_size = sum(shard.stat().st_size for shard in text.shards)
        print_limit("seek points against the tar", size_of(folder / "indexed.offsets", "*") / tar_size, 0.05)
        one_shard_on_two_threads(plain, folder, programs)


def size_of(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def classes_in_batch(manifest: Path, programs: Programs) -> float:
    command: Command = [programs.wds, "batches", "--json", *TRAINING, manifest]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return statistics.mean(len({int(key) // IN_CLASS for key in json.loads(line)["keys"]}) for line in lines)


def shuffled_and_resumed(name: str, manifest: Path, programs: Programs) -> None:
    stored, shuffled = (
        bench("stored", manifest, programs, *TRAINING[1:]),
        bench("shuffled", manifest, programs, *TRAINING),
    )
    times = medians([stored, shuffled], lambda: None, rounds=9, same_bytes=False)
    print_limit(
        f"{name}: shuffled ({times['shuffled']:.2f} s) against stored order", times["shuffled"] / times["stored"], 1.4
    )
    for order, flags in ("stored order", TRAINING[1:]), ("shuffled", TRAINING):
        epoch, state = bench(order, manifest, programs, *flags).command, manifest.with_suffix(".state")
        whole = run(epoch)["counters"]
        steps = whole["samples"] * 9 // 10 // 256
        run([programs.wds, "batches", manifest, *flags, f"--steps={steps}", "--save-state", state])
        rest = run([*epoch, "--resume", state])["counters"]
        # The last tenth has to be read in any case.
        beyond = rest["bytes_read"] / whole["bytes_read"] - rest["samples"] / whole["samples"]
        print_limit(f"{name}, {order}: what a resume at 90% reads beyond its samples, in epochs", beyond, 0.05)


def one_shard_on_two_threads(plain: Path, folder: Path, programs: Programs) -> None:
    run([programs.wds, "repack", plain, "-o", folder / "one.tar.gz", "--manifest=none"])
    run([programs.wds, "index", folder / "one.tar.gz", "-o", folder / "one.json", "--seekable"])
    ways = [bench(str(count), folder / "one.json", programs, *TRAINING[1:], f"--threads={count}") for count in (1, 2)]
    times = medians(ways, lambda: None, rounds=9)
    print_target(f"one gzip shard on two threads ({times['2']:.2f} s) against one", times["1"] / times["2"], 1.7)
