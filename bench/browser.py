"""The npm package beside tar-stream, and the viewer on large shards."""

import gzip
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chromium
from timing import Command, Contender, Programs, medians, print_table, print_target, warm
from workloads import Workload

WASM = Path(__file__).parent.parent / "wasm"
IS_SCREEN_WHOLE = "document.querySelector('a.item') && !document.querySelector('.waiting, .picture:not(:has(img))')"
# So many pages on, each time that the screen is whole. It says whether it has reached the last sample.
SCROLL_THROUGH = """async (pages) => {
    const list = document.querySelector(".gallery .scroller");
    const frame = () => new Promise(requestAnimationFrame);
    const isWaiting = () => list.querySelector(".waiting, .picture:not(:has(img, .stand-in))");
    for (let turn = 0; turn < 50; turn++) {
        list.scrollTop += pages * list.clientHeight;
        do await frame(); while (isWaiting());
    }
    const isCounted = document.querySelector("[role=status]").textContent.includes("all");
    return isCounted && list.scrollTop + list.clientHeight >= list.scrollHeight - 1;
}"""
# 3,000 pixels a second for five seconds. It gives each frame's time, and whether its rows were there.
SCROLL_STEADILY = """async () => {
    const list = document.querySelector(".gallery .scroller");
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
        list.scrollTop += 50;
        const now = await new Promise(requestAnimationFrame);
        const { left, top, height } = list.getBoundingClientRect();
        frames.push([now - last, !document.elementFromPoint(left + 50, top + height - 30).closest(".waiting")]);
        last = now;
    }
    return frames;
}"""


def package(text: Workload) -> None:
    ways = {"libwds, samples": "samples", "libwds, entries": "entries", "tar-stream": "tar-stream"}
    script = WASM / "scripts/bench.js"
    contenders = [Contender(name, ["node", script, way, *text.shards]) for name, way in ways.items()]
    times = medians(contenders, lambda: warm(text.shards))
    print_table("text in Node", ["Reader", "Seconds"], [[name, f"{seconds:.2f}"] for name, seconds in times.items()])
    print(f"\n- wds.wasm, gzipped: {len(gzip.compress((WASM / 'dist/wds.wasm').read_bytes(), 6)) / 1000:.0f} KB")
    for name in list(ways)[:2]:
        print_target(f"{name} against tar-stream", times["tar-stream"] / times[name], 2)


@contextmanager
def joined(workload: Workload, times: int, programs: Programs) -> Iterator[Path]:
    """One shard that holds the workload so many times."""
    with tempfile.TemporaryDirectory(dir=workload.shards[0].parent) as folder:
        flags = ["--renumber", "--max-count=10000000", "--max-size=100GB", "--manifest=none", f"-o{folder}/%d.tar"]
        subprocess.run([programs.wds, "repack", *flags, *workload.shards * times], check=True, capture_output=True)
        yield Path(folder, "0.tar")


@contextmanager
def opened(shard: Path, is_dropped: bool, programs: Programs) -> Iterator[tuple[chromium.Tab, float]]:
    """Also gives the seconds until the first screen was whole."""
    site: Command = [sys.executable, "-um", "http.server", "0", "--bind=127.0.0.1", "--directory", programs.viewer]
    command: Command = site if is_dropped else [programs.wds, "view", shard]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server, chromium.tab() as tab:
        try:
            assert server.stdout
            address = re.findall(r"http://[^)\s]+", server.stdout.readline().decode())[0]
            start = time.perf_counter()
            tab.send("Page.navigate", url=address)
            if is_dropped:
                tab.choose(shard)
            tab.wait_for(IS_SCREEN_WHOLE)
            yield tab, time.perf_counter() - start
        finally:
            server.kill()


def viewer(photo: Workload, text: Workload, programs: Programs) -> None:
    rows = []
    for workload, times, pages in [(photo, 6, 12), (text, 18, 50)]:
        with joined(workload, times, programs) as shard:
            for is_dropped in (True, False):
                with opened(shard, is_dropped, programs) as (tab, seconds):
                    # The count follows a moment later.
                    time.sleep(0.15)
                    read = int(tab.evaluate("document.querySelector('.read').dataset.bytes"))
                    tab.wait_for(f"({SCROLL_THROUGH})({pages})")
                    what = f"{workload.name}, {shard.stat().st_size / 1e9:.1f} GB, {workload.samples * times:,} samples"
                    figures = [f"{seconds:.1f}", f"{read / 1e6:.1f}", f"{tab.peak_memory() / 1e6:.0f}"]
                    rows.append([what, "file" if is_dropped else "wds view", *figures])
    print_table("viewer", ["Shard", "Opened as", "First screen, s", "Read by then, MB", "Tab's peak, MB"], rows)

    rows = []
    for workload in (text, photo):
        with joined(workload, 1, programs) as shard, opened(shard, True, programs) as (tab, _):
            tab.wait_for("document.querySelector('[role=status]').textContent.includes('all')")
            frames = tab.evaluate(f"({SCROLL_STEADILY})()")
            spans = statistics.quantiles([span for span, _ in frames], n=20)
            filled = sum(is_filled for _, is_filled in frames) / len(frames)
            figures = [f"{spans[9]:.0f}", f"{spans[18]:.0f}", f"{filled:.0%}"]
            rows.append([f"{workload.name}, {workload.samples:,}", *figures])
    print_table("scrolling", ["Samples", "Median frame, ms", "95th percentile", "Frames with their rows"], rows)
