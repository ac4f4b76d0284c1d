"""Time and memory when the job grows tenfold in one direction."""

import tarfile
from pathlib import Path

from timing import Command, Contender, Programs, medians, peak_memory, print_table, run
from workloads import Workload
from writing import scratch

# Shards, samples in each, and the bytes of a sample: the usual job, and then ten times that.
JOBS = {
    "samples in a shard": ((1, 100_000, 100), (1, 1_000_000, 100)),
    "shards": ((1000, 20, 100), (10_000, 20, 100)),
    "bytes in a member": ((1, 4, 30_000_000), (1, 4, 300_000_000)),
}


def write(folder: Path, shards: int, samples: int, size: int) -> None:
    folder.mkdir()
    member, payload = tarfile.TarInfo(), bytes(size + -size % 512)
    member.size = size
    for shard in range(shards):
        with (folder / f"{shard:05}.tar").open("wb") as file:
            for sample in range(samples):
                member.name = f"{shard:05}{sample:07}.bin"
                file.writelines([member.tobuf(tarfile.USTAR_FORMAT), payload])
            file.write(bytes(1024))


def measure(folder: Path, programs: Programs) -> dict[str, tuple[float, int]]:
    shards, manifest = folder / "*.tar", folder / "m.json"
    commands: dict[str, Command] = {
        "read": [programs.wds, "bench", shards],
        "index": [programs.wds, "index", shards, "-o", manifest, "--rescan"],
        "shuffled epoch": [programs.wds, "bench", manifest, "--shuffle"],
        "check": [programs.wds, "check", manifest],
    }
    # The commands run in a random order, and two of them need the manifest.
    run(commands["index"])
    times = medians([Contender(name, command, whole_process=True) for name, command in commands.items()], lambda: None)
    return {name: (times[name], peak_memory(command)) for name, command in commands.items()}


def tenfold(beside: Workload, programs: Programs) -> None:
    rows = []
    for direction, jobs in JOBS.items():
        with scratch(beside) as folder:
            for number, job in enumerate(jobs):
                write(folder / str(number), *job)
            usual, large = (measure(folder / str(number), programs) for number in (0, 1))
        for name, (seconds, peak) in large.items():
            peaks = f"{usual[name][1] / 1e6:.0f}, {peak / 1e6:.0f}"
            rows.append([direction, name, f"{seconds:.3f}", f"{seconds / usual[name][0]:.1f}", peaks])
    print_table("growth", ["Ten times the", "Work", "Seconds", "Times as long", "Peak MB, before and after"], rows)
