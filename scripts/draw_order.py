"""Draws the manual's pictures of the order and the resume from real batches: draw_order.py WDS FOLDER"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLES, IN_SHARD, BLOCK, BATCH, WINDOW, STEPS_BEFORE_STOP = 24, 8, 3, 3, 6, 2
ORDER = ["--shuffle", "--seed=1", f"--block-samples={BLOCK}"]
COLOURS = ["#9ecae9", "#fdbe85", "#a8ddb5"]
CELL, GAP, LEFT, WIDTH = 26, 10, 70, 830
Runs = list[list[int]]


class Picture:
    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.bottom = 0

    def caption(self, text: str) -> None:
        self.bottom += 32
        self.shapes.append(f'<text x="10" y="{self.bottom - 6}" font-weight="bold">{text}</text>')

    def row(self, label: str, runs: Runs, done: int = 0) -> None:
        """Runs of samples with gaps between them, of which the first `done` are pale."""
        left, top = LEFT, self.bottom + 4
        self.shapes.append(f'<text x="10" y="{top + 18}">{label}</text>')
        for place, run in enumerate(runs):
            for sample in run:
                self.shapes.append(
                    f'<g transform="translate({left} {top})" opacity="{0.3 if place < done else 1}">'
                    f'<rect width="{CELL}" height="{CELL}" fill="{COLOURS[sample // IN_SHARD]}" stroke="white"/>'
                    f'<text x="{CELL // 2}" y="18" text-anchor="middle">{sample}</text></g>'
                )
                left += CELL
            left += GAP
        self.bottom = top + CELL

    def ranks(self, ranks: list[Runs], done: int = 0) -> None:
        for rank, runs in enumerate(ranks):
            self.row(f"rank {rank}", runs, done)

    def save(self, file: Path) -> None:
        size = f'width="{WIDTH}" height="{self.bottom + 12}"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
        file.write_text("\n".join([start, f'<rect {size} fill="white"/>', *self.shapes, "</svg>\n"]))


def cut(samples: list[int], size: int) -> Runs:
    return [samples[start : start + size] for start in range(0, len(samples), size)]


def draw(wds: Path, folder: Path, scratch: Path) -> None:
    def batches(*flags: str) -> Runs:
        lines = subprocess.check_output([wds, "batches", "manifest.json", "--json", *ORDER, *flags], cwd=scratch)
        return [[int(key) for key in json.loads(line)["keys"]] for line in lines.splitlines()]

    def job(size: int, *flags: str) -> list[Runs]:
        shape = [f"--world-size={size}", f"--batch-size={BATCH}", f"--window-samples={WINDOW}", *flags]
        return [batches(f"--rank={rank}", *shape) for rank in range(size)]

    (scratch / "list.csv").write_text("text\n" + "a sample\n" * SAMPLES)
    create = ["create", "list.csv", "-o", "%d.tar", f"--max-count={IN_SHARD}"]
    subprocess.run([wds, *create], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    # One rank that mixes nothing delivers the tape.
    [tape] = batches("--window-samples=1", f"--batch-size={SAMPLES}")

    order = Picture()
    order.caption("1. Three shards, with their samples numbered through")
    order.row("", cut(list(range(SAMPLES)), IN_SHARD))
    order.caption("2. The tape: blocks of three neighbours, in a random order")
    order.row("", cut(tape, BLOCK))
    order.caption("3. Each rank takes one stretch of the tape, and cuts it into windows of six")
    order.ranks([cut(stretch, WINDOW) for stretch in cut(tape, SAMPLES // 2)])
    order.caption("4. Each window is shuffled, and gives batches of three")
    order.ranks(job(2))
    order.save(folder / "order.svg")

    job(2, f"--steps={STEPS_BEFORE_STOP}", "--save-state=state")
    resume = Picture()
    resume.caption("The job stops after two steps. The pale samples have been trained on")
    resume.ranks(job(2), STEPS_BEFORE_STOP)
    resume.caption("Resumed on two ranks, it gets the same batches as if it had not stopped")
    resume.ranks(job(2, "--resume=state"))
    resume.caption("Resumed on three ranks, it shares the same twelve samples anew")
    resume.ranks(job(3, "--resume=state"))
    resume.save(folder / "resume.svg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        draw(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(temporary))
