"""A loader on the host's callbacks, beside one that opens the same files itself."""

from functools import partial

from timing import Contender, Programs, medians, print_limit, run, warm
from workloads import Workload
from writing import scratch

STORAGES = {"files": [], "callbacks": ["storage=plain"], "callbacks with read_ahead": ["storage=cached"]}


def callbacks(workloads: list[Workload], programs: Programs) -> None:
    print("\n### Callbacks that call pread, against files\n")
    for workload in workloads:
        with scratch(workload) as folder:
            run([programs.wds, "index", *workload.shards, "-o", folder / "m.json"])
            for order, shuffle in {"in stored order": "false", "shuffled": "true"}.items():
                job = ["batch_size=256", f"shuffle={shuffle}", str(folder / "m.json")]
                ways = [
                    Contender(name, [programs.c_api, *it, *job], whole_process=True) for name, it in STORAGES.items()
                ]
                times = medians(ways, partial(warm, workload.shards), rounds=9)
                for name in list(STORAGES)[1:]:
                    print_limit(f"{workload.name}, {order}, {name}", times[name] / times["files"], 1.15)
