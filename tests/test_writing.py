"""What the writer leaves on the disk: for other readers, within its limits, and when things go wrong."""

import json
import os
import pty
import random
import resource
import signal
import subprocess
import termios
import time

import pytest
from support import WDS, keys, oracle, read_files, run, tool, wds, wds_json, write_files

KEYS = ["0001", "d/0002", "d/" * 60 + "prefixed", "k" * 150, "spaced näme", "v1.2/dotted"]
WIDS = """
import json, sys, wids
dataset = wids.ShardListDataset(sys.argv[1], cache_dir=sys.argv[2], transformations=[])
samples = [dataset[number] for number in range(len(dataset))]
print(json.dumps([{name[1:]: s[name].read().hex() for name in s if name.startswith(".")} for s in samples]))
"""


@pytest.fixture
def files(tmp_path):
    generator = random.Random(0)
    sizes = iter([0, 1, 511, 512, 513, 2_500_000])
    contents = {}
    for key in KEYS:
        contents |= {f"{key}.bin": generator.randbytes(next(sizes)), f"{key}.seg.txt": key}
    return write_files(tmp_path / "files", contents)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """12 MB that compress to about half."""
    generator = random.Random(1)
    contents = {f"{n:04}.txt": generator.randbytes(generator.randrange(20_000)).hex() for n in range(600)}
    return write_files(tmp_path_factory.mktemp("many"), contents)


def samples_in(files):
    return [
        (key, {field: (files / f"{key}.{field}").read_bytes() for field in ("bin", "seg.txt")}) for key in sorted(KEYS)
    ]


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.zst"])
def test_shards_read_back_in_other_programs(files, ending, tmp_path):
    wds("create", files, "-o", f"{tmp_path}/s-%d.{ending}", "--max-count=4")
    shards = [tmp_path / f"s-{number}.{ending}" for number in (0, 1)]
    if ending == "tar.zst":
        tool("zstd")
    else:
        assert oracle(*shards) == samples_in(files)
    for program in "tar", tool("bsdtar"):
        folder = tmp_path / f"by-{os.path.basename(program)}"
        folder.mkdir()
        assert [run(program, "-xf", shard, "-C", folder).errors for shard in shards] == ["", ""]
        assert read_files(folder) == read_files(files)
    assert wds_json("check", tmp_path / "s.manifest.json") == [{"shards": 2, "samples": 6, "errors": 0, "warnings": 0}]


def test_wids_opens_the_manifests_of_create_and_index(files, tmp_path):
    wds("create", files, "-o", tmp_path / "data/s-%d.tar", "--max-count=4")
    wds("index", tmp_path / "data", "-o", tmp_path / "elsewhere/index.json")
    expected = [{name: payload.hex() for name, payload in fields.items()} for _, fields in samples_in(files)]
    for number, manifest in enumerate(["data/s.manifest.json", "elsewhere/index.json"]):
        done = run(tool("python-torch"), "-c", WIDS, tmp_path / manifest, tmp_path / f"cache-{number}")
        assert json.loads(done.stdout) == expected


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.zst"])
def test_shards_fill_the_size_limit_and_do_not_depend_on_threads_or_times(many, ending, tmp_path):
    for threads in 1, 5:
        wds("create", many, "-o", f"{tmp_path}/{threads}/%02d.{ending}", "--max-size=2MB", f"--threads={threads}")
        os.utime(many / "0000.txt", (threads, threads))
    assert read_files(tmp_path / "1") == read_files(tmp_path / "5")
    sizes = [shard.stat().st_size for shard in sorted((tmp_path / "1").glob(f"*.{ending}"))]
    assert max(sizes) <= 2_000_000 and min(sizes[:-1]) > 1_950_000 and len(sizes) > 2
    assert len(keys(tmp_path / "1/manifest.json")) == 600


def test_a_sample_past_the_limit_gets_a_shard_of_its_own_and_a_warning(files, tmp_path):
    done = wds("create", files, "-o", tmp_path / "s-%d.tar", "--max-size=1MB")
    assert "s-1.tar" in done.errors and "--max-size" in done.errors
    assert keys(tmp_path / "s-1.tar") == ["v1.2/dotted"]


def test_nothing_is_overwritten_unasked_and_inputs_not_even_then(files, tmp_path):
    out = write_files(tmp_path / "out", {"s-1.tar": "mine"})
    assert "--overwrite" in wds("create", files, "-o", out / "s-%d.tar", "--max-count=2", status=1).errors
    assert (out / "s-1.tar").read_text() == "mine"
    assert "has not finished" in wds("ls", out / "s.manifest.json").errors
    wds("create", files, "-o", out / "s-%d.tar", "--max-count=2", "--overwrite")
    assert (
        "s-2.tar: this shard is not from this run"
        in wds("create", files, "-o", out / "s-%d.tar", "--max-count=3", "--overwrite").errors
    )

    before = read_files(out)
    (tmp_path / "alias").symlink_to(out)
    for sources in [out / "s-1.tar"], [out / "s.manifest.json"]:
        assert (
            "one of the inputs"
            in wds("repack", *sources, "-o", tmp_path / "alias/s-%d.tar", "--overwrite", status=1).errors
        )
    assert "is a shard" in wds("index", out, "-o", out / "s-0.tar", "--overwrite", status=2).errors
    os.mkfifo(tmp_path / "fifo")
    assert "no regular file" in wds("repack", out, "-o", tmp_path / "fifo", "--overwrite", status=1).errors
    assert read_files(out) == before


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_a_kill_at_any_moment_leaves_only_whole_shards(many, ending, tmp_path):
    def command(folder):
        return [WDS, "create", many, "-o", f"{tmp_path}/{folder}/%02d.{ending}", "--max-count=40"]

    inputs, start = read_files(many), time.monotonic()
    run(*command("whole"))
    duration, whole, counts = time.monotonic() - start, read_files(tmp_path / "whole"), set()
    for moment in range(24):
        folder = tmp_path / str(moment)
        with subprocess.Popen(command(moment), stdout=subprocess.DEVNULL) as process:
            # Half of the kills are timed from a shard's appearing, so that some surely fall midway.
            while moment % 2 and not (folder / f"{moment // 2:02}.{ending}").exists() and process.poll() is None:
                pass
            time.sleep(duration * moment / (400 if moment % 2 else 24))
            process.kill()
        left = {name: content for name, content in read_files(folder).items() if not name.endswith(".part")}
        if left.pop("manifest.json", None) not in (None, whole["manifest.json"]):
            assert "has not finished" in wds("check", folder / "manifest.json").stdout.decode()
        assert left.items() <= whole.items()
        counts.add(len(left))
    assert len(counts) > 2 and read_files(many) == inputs


@pytest.mark.parametrize("flags", [[], ["--shuffle", "--memory-budget=4MB"]])
def test_a_full_disk_leaves_only_whole_shards(many, flags, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_500_000, 2_500_000))

    small = write_files(tmp_path / "small", {f"s{n:03}.txt": "x" for n in range(200)})
    wds("create", small, "-o", tmp_path / "in/a.tar")
    wds("create", many, "-o", tmp_path / "in/b.tar")
    inputs = read_files(tmp_path / "in")
    done = wds(
        "repack",
        tmp_path / "in",
        "-o",
        tmp_path / "out/%d.tar",
        "--max-count=200",
        *flags,
        status=1,
        preexec_fn=limit_file_size,
    )
    assert "File too large" in done.errors and read_files(tmp_path / "in") == inputs
    left = [name for name in read_files(tmp_path / "out") if "manifest" not in name]
    assert left == ([] if flags else ["0.tar"])
    assert flags or len(oracle(tmp_path / "out/0.tar")) == 200


def test_commands_as_output(files, tmp_path):
    listed = ["--manifest=m.json", "--listed-as=up/%d.tar.gz"]
    (tmp_path / "up").mkdir()
    wds("create", files, "-o", "pipe:cat >up/%d.tar.gz", "--max-count=4", *listed, cwd=tmp_path)
    assert oracle(tmp_path / "up/0.tar.gz", tmp_path / "up/1.tar.gz") == samples_in(files)
    assert keys(tmp_path / "m.json") == sorted(KEYS)
    for command, says in [("cat >/dev/null; exit 3", "status: 3"), ("head -c 9 >/dev/null", "before it had read")]:
        assert says in wds("create", files, "-o", f"pipe:{command}", status=1).errors
    assert "WDS_SECURE" in wds("create", files, "-o", "pipe:cat", env={"WDS_SECURE": "1"}, status=2).errors


@pytest.mark.parametrize("command", ["index", "repack", "extract"])
def test_progress_shows_on_a_terminal_only(shards, command, tmp_path):
    assert wds(command, shards, "-o", tmp_path / "quiet").errors == ""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run(
        [WDS, command, shards, "-o", tmp_path / "shown"], stderr=theirs, stdout=-3, env={"TERM": "xterm"}, check=True
    )
    os.set_blocking(ours, False)
    assert b"reading" in os.read(ours, 1 << 16)


def test_completions_work_in_bash():
    script = WDS.parent.parent / "share/bash-completion/completions/wds"
    complete = (
        f'source "{script}"; COMP_WORDS=(wds repack --regr); COMP_CWORD=2; _wds wds --regr repack; echo "$COMPREPLY"'
    )
    assert run("bash", "-c", complete).stdout == b"--regroup\n"
