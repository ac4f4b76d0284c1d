"""Batches by a budget and packed rows, beside Lhotse, Grain and fixed batches."""

import json
import shutil
from pathlib import Path

import numpy as np
from group_peers import BUDGET, ROW_LENGTH, ROWS
from reading import DEFAULT_BUDGET
from timing import (
    ALLOWANCE,
    ROUNDS,
    Command,
    Contender,
    Programs,
    medians,
    peak_memory,
    print_limit,
    print_target,
    run,
    tool,
    warm,
)
from training import bench
from workloads import Workload
from writing import scratch

HERE = Path(__file__).parent
SPEECH = ["--shuffle", "--batch-by=seconds", f"--batch-budget={BUDGET}"]
PACKING = ["--shuffle", "--pack-by=tokens", f"--row-length={ROW_LENGTH}", f"--batch-size={ROWS}"]
# About that of FLAC at 8 kHz.
BYTES_PER_SECOND = 8000


def groups(text: Workload, programs: Programs) -> None:
    peers: Command = [tool("python-torch-peers"), HERE / "group_peers.py"]
    with scratch(text) as folder:
        write(folder)
        padding(folder, peers, programs)
        packing(folder, peers)
        epoch_times(folder, programs)
        counting(text, folder, programs)


def write(folder: Path) -> None:
    from libwds import ShardWriter

    generator = np.random.default_rng(0)
    seconds = generator.lognormal(np.log(6), 0.6, 20_000).clip(max=30).round(2)
    tokens = generator.lognormal(np.log(450), 1, 200_000).clip(1, ROW_LENGTH).astype(int)
    np.save(folder / "seconds.npy", seconds)
    np.save(folder / "tokens.npy", tokens)
    with ShardWriter(folder / "speech-%d.tar", maxcount=2000, verbose=0) as writer:
        for number, length in enumerate(seconds):
            sound = generator.bytes(int(length * BYTES_PER_SECOND))
            writer.write({"__key__": f"{number:08}", "bin": sound, "__measures__": {"seconds": length}})
    with ShardWriter(folder / "text-%d.tar", maxcount=25_000, verbose=0) as writer:
        for number, length in enumerate(tokens):
            ids = generator.integers(50_000, size=length, dtype=np.int32)
            writer.write({"__key__": f"{number:08}", "npy": ids, "__measures__": {"tokens": length}})


def padding(folder: Path, peers: Command, programs: Programs) -> None:
    ours = 1 - run([programs.wds, "plan", "--json", folder / "speech.manifest.json", *SPEECH])["groups"]["fill"]
    theirs = 1 - run([*peers, "lhotse", folder / "seconds.npy"])["fill"]
    print(f"\n### speech at a budget of {BUDGET} s\n")
    print(f"- padding: Lhotse {theirs:.2%}, wds {ours:.2%}, target 1.5%{'' if ours <= 0.015 else ', MISSED'}")


def packing(folder: Path, peers: Command) -> None:
    ours = Contender("libwds", [*peers, "libwds", folder / "text.manifest.json"])
    theirs = Contender("Grain", [*peers, "grain", folder / "tokens.npy"])
    fill, their_fill = (run(contender.command)["fill"] for contender in (ours, theirs))
    times, tokens = (
        medians([ours, theirs], lambda: warm(folder.glob("text*.tar"))),
        np.load(folder / "tokens.npy").sum(),
    )
    print(f"\n### rows of {ROW_LENGTH} tokens\n")
    print(f"- filled: Grain {their_fill:.2%}, wds {fill:.2%}, target 99.8%{'' if fill >= 0.998 else ', MISSED'}")
    for name, seconds in times.items():
        print(f"- {name}: {tokens / seconds / 1e6:.0f} million tokens a second")
    print_target("libwds against Grain", times[theirs.name] / times[ours.name], 50)


def epoch_times(folder: Path, programs: Programs) -> None:
    """The fixed batches have as many samples as the groups do on average."""
    print("\n### an epoch of groups against one of fixed batches\n")
    jobs = [("speech", SPEECH, []), ("text", PACKING, []), ("text", PACKING, ["--decode=npy"])]
    for name, flags, decoding in jobs:
        view = folder / f"{name}.manifest.json"
        plan = run([programs.wds, "plan", "--json", view, *flags])
        size = f"--batch-size={round(plan['samples'] / plan['steps'])}"
        both = [
            bench("groups", view, programs, *flags, *decoding),
            bench("fixed", view, programs, "--shuffle", size, *decoding),
        ]
        times = medians(both, lambda: warm(folder.glob("*.tar")), rounds=3 * ROUNDS, same_bytes=False)
        print_limit(f"{name}{', decoded' if decoding else ''}", times["groups"] / times["fixed"], 1.25)


def counting(text: Workload, folder: Path, programs: Programs) -> None:
    """The view's lines repeat, but each has a copy of its own of the measure. No shard is read."""
    print("\n### counting the steps of 100 million samples\n")
    floor = Contender("floor", [programs.peers, "floor", "1", *text.shards])
    for name, flags in ("speech", SPEECH), ("text", PACKING):
        view, copies = json.loads((folder / f"{name}.manifest.json").read_text()), folder / "copies"
        copies.mkdir()
        lines = view["view_shards"] * (100_000_000 // view["nsamples"])
        view["view_shards"], view["nsamples"] = [], 100_000_000
        for number, line in enumerate(lines):
            [file] = line["measure_files"]
            shutil.copy(folder / f"{name}.manifest.view/{file}.numbers", copies / str(number))
            view["view_shards"].append(line | {"url": f"{number}.tar", "measure_files": [f"{file} copies/{number}"]})
        (folder / "large.json").write_text(json.dumps(view))
        ours = Contender("wds", [programs.wds, "plan", "--json", folder / "large.json", *flags], whole_process=True)
        times, peak = medians([floor, ours], lambda: warm(text.shards), rounds=3), peak_memory(ours.command)
        print_limit(f"{name} in {times['wds']:.1f} s, against the text floor", times["wds"] / times["floor"], 60)
        print(f"- peak memory {peak / 1e6:.0f} MB{'' if peak <= DEFAULT_BUDGET + ALLOWANCE else ', MISSED'}")
        shutil.rmtree(copies)
