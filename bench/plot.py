"""Draws the manual's table of reading times: plot.py PAGE PICTURE"""

import sys
from pathlib import Path

from matplotlib import pyplot

WORKLOADS = ["photo", "text", "text.gz"]
READERS = {
    "floor, two threads": ("floor, two threads", "#bbbbbb"),
    "wds bench": ("wds", "#d55e00"),
    "NVIDIA DALI 2.4 on the CPU": ("NVIDIA DALI", "#0072b2"),
    "webdataset crate 0.0.1, two workers": ("webdataset crate, two workers", "#0072b2"),
    "Python's webdataset 1.0.2, one process": ("Python's webdataset, one process", "#0072b2"),
}


def floors_by_reader(page: str) -> dict[str, list[str]]:
    table = page.partition(f"| Reader | {' | '.join(WORKLOADS)} |")[2].partition("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.replace("*", "").splitlines()]
    return {row[0].replace("`", ""): row[1:] for row in rows if row}


def main() -> None:
    floors = floors_by_reader(Path(sys.argv[1]).read_text())
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wds", "font.family": "sans-serif"})
    figure, panels = pyplot.subplots(1, len(WORKLOADS), figsize=(9.5, 2.6), sharey=True, layout="constrained")
    labels, colours = zip(*READERS.values(), strict=True)
    for column, panel in enumerate(panels):
        ours = float(floors["wds bench"][column])
        speeds = [ours / float(floors[reader][column] or "inf") for reader in READERS]
        bars = panel.barh(labels, speeds, color=colours)
        panel.bar_label(bars, [f"{speed:#.2g}" if speed else "not run" for speed in speeds], padding=3)
        panel.set(title=WORKLOADS[column], xticks=[], xlim=(0, max(speeds) * 1.2))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("Speed, with wds as 1. Longer is faster. The floor only reads, or reads and inflates.", size=10)
    figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
