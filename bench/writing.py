"""Writing and indexing beside the peers, and the memory of a global shuffle."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import (
    ALLOWANCE,
    PYTHON_PEERS,
    Contender,
    Programs,
    medians,
    peak_memory,
    print_table,
    print_target,
    run,
    warm,
)
from workloads import SHARDS, Workload


@contextmanager
def scratch(workload: Workload) -> Iterator[Path]:
    """On the disk that the data is on: the usual temporary folder may be memory."""
    with tempfile.TemporaryDirectory(dir=workload.shards[0].parent) as folder:
        yield Path(folder)


def empty(folder: Path, workload: Workload) -> None:
    """The sync keeps one program from paying for what another left unwritten."""
    shutil.rmtree(folder)
    folder.mkdir()
    os.sync()
    warm(workload.shards)


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def write(workload: Workload, programs: Programs) -> None:
    """wds syncs each shard and writes a manifest and offsets. Python does neither."""
    with scratch(workload) as folder:
        pattern, count = f"{folder}/out-%06d.tar", workload.samples // SHARDS
        job = json.dumps({"pattern": pattern, "max_count": count})
        repack: list[str | Path] = [programs.wds, "repack", *workload.shards, f"--max-count={count}", "-o"]
        contenders = [
            Contender("wds, C API", [programs.c_writer, pattern, str(count), *workload.shards]),
            Contender("wds repack, reading included", [*repack, pattern], whole_process=True),
            Contender("the same, gzip", [*repack, pattern + ".gz"], whole_process=True),
            Contender("the same, zstd", [*repack, pattern + ".zst"], whole_process=True),
            Contender("Python ShardWriter", [*PYTHON_PEERS, "shard-writer", job, *workload.shards]),
        ]
        times = medians(contenders, lambda: empty(folder, workload))
        sizes = {}
        for contender in contenders:
            empty(folder, workload)
            run(contender.command)
            sizes[contender.name] = size_of(folder)
    peer = contenders[-1].name
    rows = [
        [name, f"{times[name]:.3f}", f"{size / 1e6:.0f}", f"{size / sizes[peer]:.1%}"] for name, size in sizes.items()
    ]
    print_table(f"writing {workload.name}", ["Writer", "Seconds", "MB", "Of Python's bytes, target 60%"], rows)
    print()
    for ours in contenders[:2]:
        print_target(f"{ours.name} against {peer}", times[peer] / times[ours.name], 10)


def index(workload: Workload, programs: Programs) -> None:
    with scratch(workload) as folder:
        ours: list[str | Path] = [programs.wds, "index", *workload.shards, "-o", folder / "index.json"]
        contenders = [
            Contender("wds index", ours, whole_process=True),
            Contender("wds index, 1 thread", [*ours, "--threads=1"], whole_process=True),
            Contender("wds check", [programs.wds, "check", *workload.shards], whole_process=True),
            Contender("wds2idx", [*PYTHON_PEERS, "wds2idx", json.dumps({"folder": str(folder)}), *workload.shards]),
        ]
        times = medians(contenders, lambda: empty(folder, workload))
    print_table(f"indexing {workload.name}", ["Program", "Seconds"], [[name, f"{s:.3f}"] for name, s in times.items()])
    print()
    print_target("wds index against wds2idx", times["wds2idx"] / times["wds index"], 20)


def repack(workloads: list[Workload], programs: Programs) -> None:
    """The sources are named as often as it takes for their payloads to reach ten budgets."""
    rows = []
    for workload in workloads:
        payloads = run([programs.wds, "bench", "--json", *workload.shards])["bytes"]
        for budget, ending in (32_000_000, ".tar"), (32_000_000, ".tar.zst"), (256_000_000, ".tar"):
            times = -(-10 * budget // payloads)
            with scratch(workload) as folder:
                flags = ["--shuffle", "--renumber", f"--memory-budget={budget}", "-o", f"{folder}/%06d{ending}"]
                peak = peak_memory([programs.wds, "repack", *workload.shards * times, *flags])
            sizes = (f"{size / 1e6:.0f}" for size in (payloads * times, budget, peak))
            rows.append([workload.name, ending, *sizes, "yes" if peak <= budget + ALLOWANCE else "MISSED"])
    header = ["Workload", "Output", "Payloads, MB", "Budget, MB", "Peak, MB", "Within budget + 32 MB"]
    print_table("repack --shuffle", header, rows)
