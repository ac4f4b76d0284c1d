"""Iterating from Python, beside webdataset."""

import json
from functools import partial

from timing import PYTHON_PEERS, Contender, medians, print_table, print_target, warm
from workloads import Workload

TARGETS = {"photo": 5, "text": 20}


def iterate(workloads: list[Workload]) -> None:
    for workload in workloads:

        def reader(name: str, peer: str, workload: Workload = workload, **settings: int) -> Contender:
            return Contender(name, [*PYTHON_PEERS, peer, json.dumps(settings), *workload.shards])

        contenders = [
            reader("libwds", "libwds"),
            reader("webdataset, 1 process", "webdataset", processes=1),
            reader("webdataset, 2 processes", "webdataset", processes=2),
        ]
        times = medians(contenders, partial(warm, workload.shards))
        rows = [[name, f"{seconds:.3f}", f"{workload.samples / seconds:.0f}"] for name, seconds in times.items()]
        print_table(f"{workload.name} from Python", ["Reader", "Seconds", "Samples a second"], rows)
        print()
        for peer in contenders[1:]:
            print_target(f"libwds against {peer.name}", times[peer.name] / times["libwds"], TARGETS[workload.name])
