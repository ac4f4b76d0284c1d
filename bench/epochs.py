"""Epochs over a manifest: shuffled memory, a huge dataset, and how well batches are mixed."""

import json
import random
import re
import statistics
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reading import DEFAULT_BUDGET
from timing import ALLOWANCE, Command, Contender, Programs, medians, peak_memory, print_table, print_target, run
from workloads import Workload
from writing import scratch

RANKS = 6400
LAST_RANK = ["--shuffle", "--batch-size=256", f"--world-size={RANKS}", f"--rank={RANKS - 1}"]


def memory(workloads: list[Workload], programs: Programs) -> None:
    for workload in workloads:
        print(f"\n### {workload.name} in shuffled batches through a manifest\n")
        with scratch(workload) as folder:
            run([programs.wds, "index", *workload.shards, "-o", folder / "m.json"])
            shuffled_memory(workload, folder / "m.json", programs)


def shuffled_memory(workload: Workload, manifest: Path, programs: Programs) -> None:
    """Ten passes, with a consumer that stalls so that read-ahead fills up."""
    for budget, shuffle_bytes in (DEFAULT_BUDGET, DEFAULT_BUDGET // 2), (64_000_000, 32_000_000):
        options = [f"memory_budget={budget}", f"shuffle_bytes={shuffle_bytes}", "shuffle=true", "batch_size=256"]
        length = [f"epoch_samples={workload.samples * 10}", f"stall={workload.samples * 10 // 4}"]
        peak = run([programs.c_api, *options, *length, manifest])["peak_memory"]
        verdict = "" if peak <= budget + ALLOWANCE else ", MISSED"
        print(f"- peak memory on a budget of {budget / 1e6:.0f} MB: {peak / 1e6:.0f} MB{verdict}")


def linked_shards(text: Workload, folder: Path, programs: Programs) -> dict[str, Any]:
    """Writes train.json, and returns it. Each of its 200,000 shards and offsets files is a link to one real one."""
    shards = 200_000
    run([programs.wds, "repack", *text.shards, "-o", folder / "real/%d.tar", "--max-count=25000"])
    manifest: dict[str, Any] = json.loads((folder / "real/manifest.json").read_text())
    real, manifest["shardlist"] = manifest["shardlist"][0], []
    (folder / "train.offsets").mkdir()
    for name in (f"train-{number:06}.tar" for number in range(shards)):
        listed = real | {"url": name, "offsets": f"train.offsets/{name}.{real['crc32']:08x}.offsets"}
        for member in "url", "offsets":
            (folder / listed[member]).symlink_to(folder / "real" / real[member])
        manifest["shardlist"].append(listed)
    manifest["nsamples"] = shards * real["nsamples"]
    (folder / "train.json").write_text(json.dumps(manifest, separators=(",", ":")))
    return manifest


def first_batch(manifest: Path, programs: Programs) -> tuple[float, int]:
    """The seconds and the peak memory until the last of many ranks has it."""
    command: Command = [programs.wds, "batches", manifest, *LAST_RANK, "--steps=1"]
    return medians([Contender("first", command, whole_process=True)], lambda: None)["first"], peak_memory(command)


def scale(text: Workload, programs: Programs) -> None:
    with scratch(text) as folder:
        linked_shards(text, folder, programs)
        plan = run([programs.wds, "plan", "--json", folder / "train.json", *LAST_RANK])
        seconds, peak = first_batch(folder / "train.json", programs)
        command: Command = [programs.wds, "batches", folder / "train.json", *LAST_RANK, "--steps=1"]
        run(["strace", "--follow-forks", "--trace=%file", "--output", folder / "calls", *command])
        touched = set(re.findall(r"train-(\d+)\.tar", (folder / "calls").read_text()))
    blocks = -(-plan["window_samples"] // plan["block_samples"][0])
    print(f"\n### {plan['shards']} shards, {plan['samples']} samples, rank {RANKS - 1} of {RANKS}\n")
    print(f"- first batch after {seconds:.2f} s, as a whole process")
    verdict = "" if peak <= DEFAULT_BUDGET + 100e6 else ", MISSED"
    print(f"- peak memory {peak / 1e6:.0f} MB, reads included; target the budget of 256 plus 100{verdict}")
    print(f"- shards touched: {len(touched)}, for two windows of {blocks} blocks each", flush=True)


def mixing(beside: Workload, programs: Programs) -> None:
    """First ImageNet's class size, and then classes of which a shuffle buffer holds several."""
    for classes, in_class in (200, 1300), (1000, 260):
        mixing_of(classes, in_class, beside, programs)


def mixing_of(classes: int, in_class: int, beside: Workload, programs: Programs) -> None:
    """As in ImageNet, a shard holds 1,250 samples, and 2 MB would hold 18."""
    import webdataset

    batch = 256

    def mean_classes(batches: Iterable[Iterable[str | int]]) -> float:
        return statistics.mean(len({int(key) // in_class for key in keys}) for keys in batches)

    with scratch(beside) as folder:
        (folder / "list.csv").write_text("label\n" + "".join(f"{n // in_class}\n" for n in range(classes * in_class)))
        run([programs.wds, "create", folder / "list.csv", "-o", folder / "%03d.tar", "--max-count=1250"])

        def ours(*flags: str) -> float:
            command: Command = [programs.wds, "batches", "--json", "--shuffle", f"--batch-size={batch}", *flags]
            lines = subprocess.run([*command, folder / "manifest.json"], capture_output=True, check=True).stdout
            return mean_classes(json.loads(line)["keys"] for line in lines.splitlines())

        rows, ratios = [], []
        for held in 290, 1160, 4640:
            pipeline = webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=1000, seed=0)
            pipeline = pipeline.shuffle(held, initial=held, seed=0).listed(batch)
            theirs = mean_classes([sample["__key__"] for sample in samples] for samples in pipeline)
            usual = min(18, held // 2 // 64)
            by_block = [
                ours(f"--window-samples={held // 2}", f"--block-samples={block}") for block in (usual, 1, 4, 18, 72)
            ]
            ratios.append(by_block[0] / theirs)
            rows.append([f"{held} ({held * 0.11:.0f} MB)", *(f"{count:.1f}" for count in (theirs, *by_block))])
    header = ["Samples held", "webdataset", "wds, default block", "block of 1", "4", "18", "72"]
    print_table(f"classes in a batch of {batch}, of {classes} with {in_class} samples each", header, rows)
    uniform = mean_classes(random.Random(seed).sample(range(classes * in_class), batch) for seed in range(1000))
    print(f"\n- a uniform shuffle gives {uniform:.1f}")
    print_target("wds against webdataset at the default memory", ratios[1], 2.5)
