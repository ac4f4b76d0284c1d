"""The libtorch trainer, with ranks as processes that Gloo joins."""

import contextlib
import os
import re
import shutil
import subprocess
import uuid

import pytest
from support import PREFIX, ROOT, tool, wds_json

FOLDER = ROOT / "build/trainer"


@pytest.fixture(scope="module")
def demo():
    for name in "cmake", "libtorch", "fashion-mnist":
        tool(name)
    command = [ROOT / "scripts/demo-train.sh", PREFIX, FOLDER, "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@contextlib.contextmanager
def launched(folder, size):
    """One epoch over the 10,000 test images. Whatever still runs at the end is killed."""
    data = FOLDER / "data/test.json"
    command = [FOLDER / "train", data, data, folder, "1", folder.parent / uuid.uuid4().hex]
    shared = os.environ | {"WORLD_SIZE": str(size), "LOG_KEYS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen(command, env=shared | {"RANK": str(n)}, stdout=subprocess.PIPE) for n in range(size)]
    try:
        yield ranks
    finally:
        for rank in ranks:
            rank.kill()
        for rank in ranks:
            rank.wait()
            rank.stdout.close()


def finish(folder, size):
    """The step at which it started."""
    with launched(folder, size) as ranks:
        assert [rank.wait(200) for rank in ranks] == [0] * size
        output = ranks[0].stdout.read()
    assert b" of 10000 right" in output
    return int(re.match(rb"starting epoch 0 at step (\d+)", output)[1])


def kill_after_a_checkpoint(folder):
    """On a busy machine the epoch can end before the kill, and then it is tried again."""
    for _ in range(5):
        shutil.rmtree(folder, ignore_errors=True)
        with launched(folder, 2) as ranks:
            assert any(b"saved" in line for line in ranks[0].stdout)
            ranks[0].kill()
            if b"saved" not in ranks[0].stdout.read():
                return
    pytest.fail("no kill came in the middle of the epoch")


def take_keys(folder):
    lines = [line.split() for log in folder.glob("keys.*") for line in log.read_text().split("\n")[:-1]]
    for log in folder.glob("keys.*"):
        log.unlink()
    return [(int(step), int(key)) for _, step, key in lines]


def test_it_learns_from_five_uneven_shards_that_are_sorted_by_class(demo):
    assert re.fullmatch(r"\d+ of 10000 right", demo[-2])
    assert float(demo[-1].removeprefix("test accuracy ")) >= 0.85
    assert len({shard.stat().st_size for shard in FOLDER.glob("data/train-*.tar")}) == 5
    samples = wds_json("ls", FOLDER / "data/train-3.tar", "--fields=cls", "--sha256")
    assert len({sample["fields"]["cls"]["sha256"] for sample in samples}) == 1


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(demo, tmp_path):
    assert finish(tmp_path / "unbroken", 2) == 0
    kill_after_a_checkpoint(tmp_path / "broken")
    assert finish(tmp_path / "broken", 2) == 50
    assert (tmp_path / "broken/weights.bin").read_bytes() == (tmp_path / "unbroken/weights.bin").read_bytes() != b""


def test_resumed_on_three_ranks_it_sees_each_sample_once(demo, tmp_path):
    kill_after_a_checkpoint(tmp_path / "run")
    before = take_keys(tmp_path / "run")
    start = finish(tmp_path / "run", 3)
    seen = [key for step, key in before if step < start] + [key for _, key in take_keys(tmp_path / "run")]
    assert start == 50 and sorted(seen) == list(range(10_000))
