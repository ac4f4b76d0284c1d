"""Making views and reading them, beside the floor, webdataset and the plain manifest."""

import json
import random
from pathlib import Path

from epochs import first_batch, linked_shards
from reading import DEFAULT_BUDGET
from timing import (
    ALLOWANCE,
    PYTHON_PEERS,
    ROUNDS,
    Command,
    Contender,
    Programs,
    medians,
    peak_memory,
    print_limit,
    print_table,
    print_target,
    run,
    warm,
)
from training import TRAINING, bench
from workloads import Workload
from writing import scratch

# A member of each workload's JSON, and a value that about half of the samples exceed.
MEMBERS = {"photo": ("left", 50), "text": ("words", 150)}


def views(photo: Workload, text: Workload, programs: Programs) -> None:
    for workload in photo, text:
        with scratch(workload) as folder:
            run([programs.wds, "index", *workload.shards, "-o", folder / "m.json"])
            selecting(workload, folder, programs)
            whole_views(workload, folder, programs)
            if workload is photo:
                sparse_view(photo, folder, programs)
    many_shards(text, programs)
    large_join(text, programs)


def print_seconds(title: str, times: dict[str, float]) -> None:
    print_table(title, ["Program", "Seconds"], [[name, f"{seconds:.3f}"] for name, seconds in times.items()])
    print()


def selecting(workload: Workload, folder: Path, programs: Programs) -> None:
    def prepare() -> None:
        run(["rm", "-rf", folder / "v.json", folder / "v.view"])
        warm(workload.shards)

    member, least = MEMBERS[workload.name]
    where = f"--where=json.{member} > {least}"
    ours = Contender("wds select", [programs.wds, "select", folder / "m.json", "-o", folder / "v.json", where], True)
    floor = Contender("floor", [programs.peers, "floor", "1", *workload.shards])
    job = json.dumps({"member": member, "least": least})
    loop = Contender("webdataset", [*PYTHON_PEERS, "webdataset-where", job, *workload.shards])
    times = medians([floor, ours, loop], prepare)
    print_seconds(f"selecting from {workload.name} by a member of its JSON", times)
    if workload.name == "photo":
        print_limit("wds select against the floor", times[ours.name] / times[floor.name], 1)
    else:
        print_target("wds select against webdataset", times[loop.name] / times[ours.name], 40)


def whole_views(workload: Workload, folder: Path, programs: Programs) -> None:
    numbers = random.Random(0).sample(range(workload.samples), workload.samples)
    (folder / "rows.csv").write_text("key,recap.txt\n" + "".join(f"{n:08},{f'caption {n} ' * 6}\n" for n in numbers))
    run([programs.wds, "select", folder / "m.json", "-o", folder / "everything.json", "--fraction=1"])
    run([programs.wds, "join", folder / "m.json", folder / "rows.csv", "-o", folder / "captions.json"])
    plain, *others = (
        bench(name, folder / f"{name}.json", programs, *TRAINING) for name in ("m", "everything", "captions")
    )
    times = medians([plain, *others], lambda: warm(workload.shards), rounds=3 * ROUNDS, same_bytes=False)
    print_seconds(f"{workload.name} in shuffled batches, through its manifest and through views", times)
    for view in others:
        print_limit(f"{view.name} against the manifest", times[view.name] / times[plain.name], 1.15)


def sparse_view(photo: Workload, folder: Path, programs: Programs) -> None:
    run([programs.wds, "select", folder / "m.json", "-o", folder / "tenth.json", "--fraction=0.1"])
    run([programs.wds, "table", folder / "tenth.json", "-o", folder / "tenth.csv"])
    ours = bench("wds", folder / "tenth.json", programs)
    job = json.dumps({"table": str(folder / "tenth.csv")})
    theirs = Contender("webdataset with select", [*PYTHON_PEERS, "webdataset-keys", job, *photo.shards])
    times = medians([ours, theirs], lambda: warm(photo.shards))
    print_seconds("an epoch over a random tenth of photo", times)
    print_target("wds against webdataset", times[theirs.name] / times[ours.name], 80)
    for name, flags in ("in stored order", []), ("in shuffled batches", TRAINING):
        done = run([*ours.command, *flags])
        print_limit(f"bytes read {name} against those delivered", done["counters"]["bytes_read"] / done["bytes"], 1.2)


def many_shards(text: Workload, programs: Programs) -> None:
    """Every line of the view repeats that of one real shard, with links to its files."""
    with scratch(text) as folder:
        manifest = linked_shards(text, folder, programs)
        run([programs.wds, "select", folder / "real/0.tar", "-o", folder / "half.json", "--fraction=0.5"])
        view = json.loads((folder / "half.json").read_text())
        [line] = view["view_shards"]
        view["view_shards"] = [line | listed for listed in manifest["shardlist"]]
        view["nsamples"] = len(view["view_shards"]) * line["nselected"]
        (folder / "half.json").write_text(json.dumps(view, separators=(",", ":")))
        seconds, peak = first_batch(folder / "half.json", programs)
    print(f"\n### {view['nsamples']} selected samples in {len(view['view_shards'])} shards\n")
    print(f"- first batch after {seconds:.2f} s, target 1{'' if seconds <= 1 else ', MISSED'}")
    print(f"- peak memory {peak / 1e6:.0f} MB, target 150{'' if peak <= 150e6 else ', MISSED'}", flush=True)


def large_join(beside: Workload, programs: Programs) -> None:
    count = 10_000_000
    with scratch(beside) as folder:
        with (folder / "list.csv").open("w") as samples, (folder / "rows.csv").open("w") as rows:
            samples.write("key,label\n")
            rows.write("key,recap.txt\n")
            for number in range(count):
                samples.write(f"{number:08},1\n")
                # The factor is prime to the count, so this names each sample once.
                rows.write(f"{number * 7_654_321 % count:08},a caption of some length for the number {number}\n")
        run([programs.wds, "create", folder / "list.csv", "-o", folder / "%03d.tar.zst", "--max-count=100000"])
        join: Command = [programs.wds, "join", folder / "manifest.json", folder / "rows.csv", "-o", folder / "v.json"]
        peak = peak_memory(join)
    verdict = "" if peak <= DEFAULT_BUDGET + ALLOWANCE else ", MISSED"
    print(
        f"\n### joining {count} rows\n\n- peak memory on a budget of 256 MB: {peak / 1e6:.0f} MB{verdict}", flush=True
    )
