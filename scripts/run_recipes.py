"""Runs the recipes, and prints a line for each: run_recipes.py FOLDER [NAME...]. `make recipes` calls this.

Each runs unbroken, and then again with a kill in the middle of an epoch and a resume.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import libwds

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples-python"
# The recipes save after their tenth step, so the resumed job repeats three.
KILL_AT, RESUMES_AT = 13, 10
PATIENCE = 900
Steps = list[list[dict[str, Any]]]


@dataclass(frozen=True)
class Recipe:
    data: str
    manifest: str
    epochs: int = 2
    python: str = "python-frameworks"
    # In the first job, and in the resumed one.
    processes: tuple[int, int] = (2, 2)
    # Whether its last line of output belongs in the report.
    has_figure: bool = False


RECIPES = {
    "timm": Recipe("clothes", "train.manifest.json", has_figure=True),
    "open_clip": Recipe("clothes", "captioned.json", epochs=5),
    "speechbrain": Recipe("speech", "speech.manifest.json"),
    "transformers": Recipe("text", "text.manifest.json", epochs=1),
    "fsdp": Recipe("clothes", "train.manifest.json", processes=(2, 3)),
    "xla": Recipe("clothes", "train.manifest.json", python="python-xla", processes=(1, 1), has_figure=True),
    "video": Recipe("videos", "videos.manifest.json"),
}


class Failure(Exception):
    pass


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise Failure(problem)


def tool(name: str) -> str:
    return subprocess.check_output([ROOT / "scripts/tool.sh", name], text=True).strip()


def environments(recipe: Recipe, processes: int) -> list[dict[str, str]]:
    """What torchrun would give each process. XLA starts its own ranks."""
    if recipe.python == "python-xla":
        return [{"PJRT_DEVICE": "CPU", "CPU_NUM_DEVICES": "2"}]
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    sizes = {"WORLD_SIZE": str(processes), "LOCAL_WORLD_SIZE": str(processes), "OMP_NUM_THREADS": "1"}
    return [meeting | sizes | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(processes)]


def run(name: str, folder: Path, job: str) -> tuple[Steps, str]:
    """For each step what every rank has noted, and the last line of output."""
    recipe, journal, log = RECIPES[name], folder / name / job, folder / name / f"{job}.log"
    checkpoints = folder / name / ("unbroken-checkpoints" if job == "unbroken" else "checkpoints")
    for made in journal, checkpoints:
        made.mkdir(parents=True, exist_ok=True)
    command: list[str | Path] = [tool(recipe.python), EXAMPLES / f"with_{name}.py", folder / "data", checkpoints]
    common = os.environ | {"JOURNAL": str(journal), "KILL_AT": str(KILL_AT if job == "killed" else 0)}
    with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
        ranks = [
            subprocess.Popen(command, env=common | own, stdout=output, stderr=errors)
            for own in environments(recipe, recipe.processes[job == "resumed"])
        ]
    try:
        has_ended_well = all(rank.wait(PATIENCE) == 0 for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    notes = [list(map(json.loads, file.read_text().splitlines())) for file in sorted(journal.iterdir())]
    if job == "killed":
        require(bool(notes) and len(notes[0]) == KILL_AT, f"the job ended before its kill: see {log}")
        return [], ""
    require(has_ended_well, f"the {job} job failed: see {log}")
    require("ShardWarning" not in log.read_text(), f"wds has warned: see {log}")
    require(len(notes) > 1 and len({len(steps) for steps in notes}) == 1, "the ranks took unequal steps")
    last_line = log.with_suffix(".out").read_text().strip().rpartition("\n")[2]
    return [list(step) for step in zip(*notes, strict=True)], last_line


def joined(steps: Steps, what: str) -> list[list[Any]]:
    return [[item for note in step for item in note[what]] for step in steps]


def check(name: str, folder: Path) -> str:
    recipe = RECIPES[name]
    steps, last_line = run(name, folder, "unbroken")
    stored = [sample["__key__"] for sample in libwds.Dataset(folder / "data" / recipe.manifest, world_size=1)]
    seen = [key for keys in joined(steps, "keys") for key in keys]
    epochs = [Counter(seen[start : start + len(stored)]) for start in range(0, len(seen), len(stored))]
    require(epochs == [Counter(stored)] * recipe.epochs, "an epoch did not have each sample once")
    require(len(steps) // recipe.epochs > KILL_AT, "the kill would not come within the first epoch")

    losses = [statistics.mean(note["loss"] for note in step) for step in steps]
    first, last = statistics.mean(losses[:5]), statistics.mean(losses[-5:])
    require(last < 0.9 * first, f"the loss went from {first:.2f} to {last:.2f}")

    run(name, folder, "killed")
    resumed, _ = run(name, folder, "resumed")
    for what in "keys", "checksums":
        require(joined(resumed, what) == joined(steps[RESUMES_AT:], what), f"the resumed job has other {what}")
    return f"loss {first:.2f} to {last:.2f} in {len(steps)} steps" + f", {last_line}" * recipe.has_figure


def main() -> None:
    folder, names = Path(sys.argv[1]), [name.lower() for name in sys.argv[2:]] or list(RECIPES)
    if not set(names) <= set(RECIPES):
        sys.exit(f"The recipes are {', '.join(RECIPES)}.")
    if "transformers" in names:
        os.environ["MODEL"] = tool("distilgpt2")
    sources = [tool("fashion-mnist"), tool("speech"), *{RECIPES[name].data for name in names}]
    subprocess.run([tool("python-frameworks"), EXAMPLES / "prepare.py", folder / "data", *sources], check=True)
    has_failed = False
    for name in names:
        try:
            print(f"{name} ok {check(name, folder)}", flush=True)
        except Failure as failure:
            has_failed = True
            print(f"{name} FAILED: {failure}", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
