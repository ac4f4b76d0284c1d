"""The input pipelines of timm, open_clip and SpeechBrain, and what a model makes of our batches."""

import itertools
import subprocess
from pathlib import Path

from recipes import CLIPS, HERE, print_rates, write_clips
from timing import Contender, medians, print_target, tool, warm
from workloads import Workload
from writing import scratch

# Whole batches for each of two workers, so that no pipeline repeats or drops a sample.
PHOTOS = 4096


def pipelines(photo: Workload) -> None:
    import libwds

    with scratch(photo) as folder:
        with libwds.ShardWriter(folder / "photo-%d.tar", maxcount=PHOTOS // 8, verbose=0) as writer:
            for number, sample in enumerate(itertools.islice(libwds.Dataset(photo.shards), PHOTOS)):
                writer.write(
                    sample | {"txt": f"a photograph of the kind {sample['cls'].decode()}, taken as number {number}"}
                )
        write_clips(folder)
        compare(["timm", "timm with its prefetcher"], folder / "photo.manifest.json", PHOTOS)
        compare(["open_clip"], folder / "photo.manifest.json", PHOTOS, tool("old-webdataset"))
        compare(["SpeechBrain"], folder / "clips.manifest.json", CLIPS)


def compare(peers: list[str], manifest: Path, samples: int, *packages: str) -> None:
    python, ours = tool("python-torch-peers"), f"{peers[0]} on libwds"
    contenders = [
        Contender(name, [python, HERE / "trainer_peers.py", name, manifest, *packages]) for name in (ours, *peers)
    ]
    times = medians(contenders, lambda: warm(manifest.parent.glob("*.tar")), rounds=3)
    print_rates(f"the input of {peers[0]}", samples, times)
    print_target("libwds against its fastest own pipeline", min(times[name] for name in peers) / times[ours], 2.5)


def accuracy(beside: Workload) -> None:
    with scratch(beside) as folder:
        sources = [str(folder), tool("fashion-mnist"), tool("photos"), tool("resnet18")]
        subprocess.run([tool("python-frameworks"), HERE / "accuracy.py", *sources], check=True)
