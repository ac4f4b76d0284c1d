"""Streaming from a server with the latency and the limits of a distant store."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reading import DEFAULT_BUDGET
from timing import ALLOWANCE, PYTHON_PEERS, Contender, Programs, medians, print_table, print_target, run, warm
from workloads import Workload
from writing import scratch

LATENCY_MS, CONNECTION_RATE, LINK_RATE = 20, 50, 200
# Each file costs the same wait, so a tenth of them is timed.
FILE_SHARE = 10


@contextmanager
def link(folder: Path, total_rate: float, programs: Programs) -> Iterator[str]:
    command = [programs.peers.with_name("link"), folder, str(LATENCY_MS), str(CONNECTION_RATE), str(total_rate)]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def bytes_sent(url: str) -> int:
    with urllib.request.urlopen(f"{url}/sent") as response:
        return int(response.read())


def ours(url: str, shards: list[str], programs: Programs) -> list[Contender]:
    ways = {
        "wds": shards,
        "wds, shuffled shards": [*shards, "--shuffle"],
        "wds, manifest": [f"{url}/m.json"],
        "wds, manifest, shuffled": [f"{url}/m.json", "--shuffle"],
    }
    return [Contender(name, [programs.wds, "bench", "--json", *way], whole_process=True) for name, way in ways.items()]


def stream(photo: Workload, programs: Programs) -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    with scratch(photo) as folder:
        for shard in photo.shards:
            (folder / shard.name).symlink_to(shard)
        run([programs.wds, "index", folder, "-o", folder / "m.json"])
        run([programs.wds, "extract", photo.shards[0], "--fields=jpg", "-o", folder / "files"])
        with link(folder, float("inf"), programs) as url:
            against_peers(photo, url, sorted(file.name for file in (folder / "files").iterdir()), programs)
            cached(url, folder / "cache", programs)
            memory(photo, url, programs)
        with link(folder, LINK_RATE, programs) as url:
            capped(photo, url, programs)


def against_peers(photo: Workload, url: str, files: list[str], programs: Programs) -> None:
    shards = [f"{url}/{shard.name}" for shard in photo.shards]
    two, contenders = json.dumps({"processes": 2}), ours(url, shards, programs)
    python = Contender("Python webdataset, 2 processes", [*PYTHON_PEERS, "webdataset", two, *shards])
    some_files = [f"{url}/files/{name}" for name in files[: photo.samples // FILE_SHARE]]
    by_file = Contender("one file for each sample, 2 processes", [*PYTHON_PEERS, "files", two, *some_files])
    times = medians([*contenders, python, by_file], lambda: warm(photo.shards))
    times[by_file.name] *= FILE_SHARE
    print_speeds(f"photo, {LATENCY_MS} ms and {CONNECTION_RATE} MB/s for each connection", photo, times)
    for own in contenders:
        print_target(f"{own.name} against webdataset", times[python.name] / times[own.name], 5)
        print_target(f"{own.name} against single files", times[by_file.name] / times[own.name], 20)


def capped(photo: Workload, url: str, programs: Programs) -> None:
    times = medians(ours(url, [f"{url}/{shard.name}" for shard in photo.shards], programs), lambda: warm(photo.shards))
    for name, rate in print_speeds(f"photo, with the link capped at {LINK_RATE} MB/s", photo, times).items():
        share = rate / LINK_RATE
        print(f"- {name}: {share:.1%} of the link, target 90%{'' if share >= 0.9 else ', MISSED'}")


def cached(url: str, cache: Path, programs: Programs) -> None:
    for epoch in range(2):
        before = bytes_sent(url)
        done = run([programs.wds, "bench", f"{url}/m.json", "--shuffle", f"--epoch={epoch}", "--cache-dir", cache])
        sent = bytes_sent(url) - before
        print(f"- shuffled epoch {epoch} through the cache: {done['elapsed']:.2f} s, {sent} bytes sent")


def memory(photo: Workload, url: str, programs: Programs) -> None:
    """A consumer that stalls lets read-ahead fill the budget."""
    cases: list[tuple[int, list[str]]] = [
        (DEFAULT_BUDGET, [f"{url}/{shard.name}" for shard in photo.shards]),
        (DEFAULT_BUDGET, ["shuffle=true", "batch_size=256", f"{url}/m.json"]),
        (32_000_000, [f"{url}/m.json"]),
    ]
    for budget, arguments in cases:
        peak = run([programs.c_api, f"memory_budget={budget}", f"stall={photo.samples // 4}", *arguments])[
            "peak_memory"
        ]
        verdict = "" if peak <= budget + ALLOWANCE else ", MISSED"
        print(f"- peak memory on a budget of {budget / 1e6:.0f} MB: {peak / 1e6:.0f} MB{verdict}")


def print_speeds(title: str, workload: Workload, times: dict[str, float]) -> dict[str, float]:
    """Returns each reader's megabytes a second."""
    rates = {name: sum(shard.stat().st_size for shard in workload.shards) / 1e6 / time for name, time in times.items()}
    print_table(
        title, ["Reader", "Seconds", "MB/s"], [[name, f"{times[name]:.2f}", f"{rates[name]:.0f}"] for name in times]
    )
    print()
    return rates
