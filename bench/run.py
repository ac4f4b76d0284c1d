"""Runs the benchmarks and prints Markdown. `make bench` calls this."""

import argparse
import os
import re
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import browser
import callbacks
import decoding
import epochs
import from_python
import groups
import growth
import network
import nodes
import reading
import recipes
import seekable
import trainers
import training
import workloads
import writing
from timing import Programs

import views


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--data", "--wds", "--c-api", "--c-writer", "--peers"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("only", nargs="*", help="the parts to run; all by default")
    arguments = parser.parse_args()

    programs = Programs(arguments.wds, arguments.c_api, arguments.c_writer, arguments.peers)
    data = workloads.prepare(arguments.data)
    parts: dict[str, Callable[[], None]] = {name: partial(reading.speed, data[name], programs) for name in data}
    parts["memory"] = partial(reading.memory, list(data.values()), programs)
    parts["growth"] = partial(growth.tenfold, data["text"], programs)
    parts["write"] = partial(writing.write, data["text"], programs)
    parts["index"] = partial(writing.index, data["text"], programs)
    parts["repack"] = partial(writing.repack, [data["photo"], data["text"]], programs)
    parts["shuffle"] = partial(epochs.memory, [data["photo"], data["text"]], programs)
    parts["training"] = partial(training.batches, [data["photo"], data["text"]], programs)
    parts["callbacks"] = partial(callbacks.callbacks, [data["photo"], data["text"]], programs)
    parts["seekable"] = partial(seekable.seekable, data["text"], data["text.gz"], programs)
    parts["views"] = partial(views.views, data["photo"], data["text"], programs)
    parts["groups"] = partial(groups.groups, data["text"], programs)
    parts["scale"] = partial(epochs.scale, data["text"], programs)
    parts["mixing"] = partial(epochs.mixing, data["text"], programs)
    parts["decode"] = partial(decoding.crops, data["photo"], programs)
    parts["augment"] = partial(recipes.augmented, data["photo"], programs)
    parts["sounds"] = partial(recipes.sounds, data["text"], programs)
    parts["trainers"] = partial(trainers.pipelines, data["photo"])
    parts["accuracy"] = partial(trainers.accuracy, data["text"])
    parts["python"] = partial(from_python.iterate, [data["photo"], data["text"]])
    parts["network"] = partial(network.stream, data["photo"], programs)
    parts["servers"] = partial(nodes.nodes, data["photo"], programs)
    parts["node"] = partial(browser.package, data["text"])
    parts["viewer"] = partial(browser.viewer, data["photo"], data["text"], programs)
    if set(arguments.only) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else 'unknown make'}, warm page cache")
    failed = []
    for name in arguments.only or parts:
        try:
            parts[name]()
        # One broken part must not cost the hour that the others take.
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
    if failed:
        raise SystemExit(f"these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
