"""timm's training transform, random crops of speech, and segments of a long recording."""

import io
import json
import sys
from pathlib import Path

import numpy as np
from recipe_peers import BATCH_SIZE, CROP_FRAMES
from timing import Contender, Programs, medians, print_limit, print_table, print_target, run, tool, warm
from training import bench
from workloads import Workload
from writing import scratch

HERE = Path(__file__).parent
PEERS = HERE / "recipe_peers.py"
RATE, CLIPS = 16_000, 4000


def print_rates(title: str, samples: int, times: dict[str, float]) -> None:
    print_table(title, ["Reader", "Samples a second"], [[name, f"{samples / it:.0f}"] for name, it in times.items()])
    print()


def augmented(photo: Workload, programs: Programs) -> None:
    python, shards = tool("python-frameworks"), photo.shards[:4]
    with scratch(photo) as folder:
        run([programs.wds, "index", *shards, "-o", folder / "m.json"])
        ours = Contender("libwds", [python, PEERS, "libwds", folder / "m.json"])
        theirs = Contender("timm on webdataset, 2 workers", [python, PEERS, "timm", *shards])
        times = medians([ours, theirs], lambda: warm(shards), rounds=3)
    print_rates("timm's training transform with RandAugment", photo.samples // 2, times)
    print_target("libwds against timm", times[theirs.name] / times[ours.name], 3)


def flac(seconds: float, generator: np.random.Generator) -> bytes:
    """Real speech, repeated as often as it takes."""
    import soundfile

    speech = np.concatenate(
        [soundfile.read(it, dtype="int16")[0] for it in sorted(Path(tool("speech")).rglob("*.wav"))]
    )
    sound = np.resize(np.roll(speech, generator.integers(len(speech))), int(seconds * RATE))
    soundfile.write(file := io.BytesIO(), sound, RATE, format="FLAC")
    return file.getvalue()


def sounds(beside: Workload, programs: Programs) -> None:
    with scratch(beside) as folder:
        crops(folder, programs)
        segments(folder, programs)


def write_clips(folder: Path) -> None:
    """They last 12 s on average, as those of LibriSpeech do."""
    from libwds import ShardWriter

    generator = np.random.default_rng(0)
    clips = [(seconds, flac(seconds, generator)) for seconds in generator.uniform(8, 16, 50)]
    with ShardWriter(folder / "clips-%d.tar", maxcount=CLIPS // 8, verbose=0) as writer:
        for number in range(CLIPS):
            seconds, sound = clips[number % len(clips)]
            writer.write({"__key__": f"{number:06}", "flac": sound, "__measures__": {"seconds": seconds}})


def crops(folder: Path, programs: Programs) -> None:
    write_clips(folder)
    shards, decode = sorted(folder.glob("clips-*.tar")), f"--decode=flac(length={CROP_FRAMES}, crop=random)"
    ours = bench("wds", folder / "clips.manifest.json", programs, "--shuffle", f"--batch-size={BATCH_SIZE}", decode)
    peers = {"soundfile": "decoding whole clips", "soundfile-seeking": "seeking"}
    others = [
        Contender(f"webdataset with soundfile, {how}", [sys.executable, PEERS, job, *shards])
        for job, how in peers.items()
    ]
    times = medians([ours, *others], lambda: warm(shards), same_bytes=False)
    print_rates("random crops of 3 s from FLAC at 16 kHz", CLIPS, times)
    for other in others:
        print_target(f"wds against {other.name}", times[other.name] / times[ours.name], 3)


def segments(folder: Path, programs: Programs) -> None:
    """One recording is read once and decoded into many columns, and the time with a single column is taken off."""
    from libwds import ShardWriter

    generator, count, contenders = np.random.default_rng(0), 300, []
    for seconds in 10, 3600:
        with ShardWriter(folder / f"s{seconds}-%d.tar", verbose=0) as writer:
            starts = generator.uniform(0, seconds - 10, count + 1).tolist()
            writer.write({"__key__": "a", "flac": flac(seconds, generator), "json": json.dumps(starts)})
        for columns in 1, count + 1:
            decode = ",".join(f"c{n}=flac(start=json[{n + 1}], duration=10)" for n in range(columns))
            flags = [f"--decode={decode}", "--memory-budget=2GB"]
            contenders.append(bench(f"{seconds} {columns}", folder / f"s{seconds}.manifest.json", programs, *flags))
    times = medians(contenders, lambda: warm(folder.glob("s*.tar")), same_bytes=False)
    short, long = ((times[f"{it} {count + 1}"] - times[f"{it} 1"]) / count for it in (10, 3600))
    print(f"\n### 10 s of FLAC\n\n- a whole file: {short * 1000:.2f} ms\n- a segment of an hour: {long * 1000:.2f} ms")
    print_limit("the segment against the file", long / short, 3)
