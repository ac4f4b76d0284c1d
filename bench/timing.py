"""Runs programs in turn, and reports medians and ratios from that one run."""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROUNDS = 5
PYTHON_PEERS = [sys.executable, str(Path(__file__).with_name("python_peers.py"))]
# What a process may take beyond its memory budget.
ALLOWANCE = 32_000_000
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Programs:
    wds: Path
    c_api: Path
    c_writer: Path
    peers: Path

    @property
    def viewer(self) -> Path:
        return self.wds.parent.parent / "share/wds/viewer"


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    # wds is timed from outside, start-up and exit included. Peers report their own time.
    whole_process: bool = False


def run(command: Command) -> dict[str, Any]:
    """The last line that a program prints, if it is JSON, with its whole time as "elapsed"."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    last_line = done.stdout.strip().rpartition("\n")[2]
    return (json.loads(last_line) if last_line.startswith("{") else {}) | {"elapsed": elapsed}


def tool(name: str) -> str:
    return subprocess.check_output([Path(__file__).parent.parent / "scripts/tool.sh", name], text=True).strip()


def peak_memory(command: Command) -> int:
    """In bytes. GNU time measures it, because a child of this process would inherit this one's peak."""
    done = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) * 1024


def warm(files: Iterable[Path]) -> None:
    buffer = bytearray(1 << 20)
    for file in files:
        with file.open("rb", buffering=0) as reader:
            while reader.readinto(buffer):
                pass


def medians(
    contenders: Sequence[Contender], prepare: Callable[[], None], rounds: int = ROUNDS, same_bytes: bool = True
) -> dict[str, float]:
    """Also checks that all who report a checksum saw the same bytes, if they should."""
    times: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    checksums = set()
    for seed in range(rounds):
        # What one program leaves behind may slow the next, so none always follows the same one.
        for contender in random.Random(seed).sample(contenders, len(contenders)):
            prepare()
            result = run(contender.command)
            times[contender.name].append(result["elapsed" if contender.whole_process else "seconds"])
            checksums.add(result.get("checksum", 0))
    if same_bytes and len(checksums - {0}) > 1:
        raise SystemExit(f"the readers disagree on the bytes: {checksums}")
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def print_target(what: str, ratio: float, target: float) -> None:
    print(f"- {what}: {ratio:.1f}x, target {target:g}x{'' if ratio >= target else ', MISSED'}", flush=True)


def print_limit(what: str, ratio: float, limit: float) -> None:
    print(f"- {what}: {ratio:.2f}x, target {limit:g}x at most{'' if ratio <= limit else ', MISSED'}", flush=True)
