"""Shuffled crops from loader nodes on this machine, beside those that the trainer decodes itself."""

import contextlib
import resource
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from decoding import SIDE
from timing import ROUNDS, Command, Programs, print_limit, print_target, run, warm
from training import TRAINING
from workloads import Workload
from writing import scratch

CROPS = ["--image=jpg", f"--size={SIDE}", "--crop=random"]
# Four such nodes are within what two cores can decode.
RATE = 150


@contextlib.contextmanager
def serving(count: int, manifest: Path, programs: Programs, *flags: str) -> Iterator[str]:
    command: Command = [programs.wds, "serve", manifest, "--listen=127.0.0.1:0", *flags]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)) for _ in range(count)]
        try:
            yield "--servers=" + ",".join(it.stdout.readline().decode().strip() for it in servers if it.stdout)
        finally:
            for server in servers:
                server.terminate()


def processor_time() -> float:
    """Of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def nodes(photo: Workload, programs: Programs) -> None:
    print("\n### Loader nodes, for shuffled crops of photo\n")
    with scratch(photo) as folder:
        run([programs.wds, "index", *photo.shards, "-o", folder / "m.json"])
        warm(photo.shards)
        costs(photo, folder / "m.json", programs)
        scaling(folder / "m.json", programs)


def costs(photo: Workload, manifest: Path, programs: Programs) -> None:
    job: Command = [programs.wds, "bench", "--json", manifest, *TRAINING, *CROPS]
    rounds = []
    for _ in range(ROUNDS):
        start = processor_time()
        run(job)
        local = processor_time() - start
        with serving(2, manifest, programs) as servers:
            read = run([*job, servers])["counters"]["bytes_read"]
            trainer = processor_time() - start - local
        rounds.append((local, trainer / local, (processor_time() - start - local) / local, read))
    local, trainer, together, most_read = map(statistics.median, zip(*rounds, strict=True))
    print(f"- decoding locally takes {local:.1f} s of processor time")
    print_limit("the trainer's processor time against that", trainer, 0.1)
    print_limit("that of the trainer and two servers", together, 1.15)
    print_limit("bytes read against the dataset", most_read / sum(it.stat().st_size for it in photo.shards), 1.3)


def scaling(manifest: Path, programs: Programs) -> None:
    job: Command = [programs.wds, "bench", "--json", manifest, "--shuffle", "--batch-size=64", *CROPS]
    seconds = {}
    for count in 1, 4:
        with serving(count, manifest, programs, f"--max-rate={RATE}") as servers:
            seconds[count] = run([*job, "--epoch-samples=5120", servers])["elapsed"]
    print_target(f"four servers of {RATE} samples a second against one", seconds[1] / seconds[4], 3.6)
