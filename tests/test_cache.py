"""The disk cache."""

import os
import random
import resource
import signal
import subprocess
import time

import pytest
from remote import contents, counters, environment, noise_shard
from support import WDS, run, wds

SHUFFLED = ["--shuffle", "--block-samples=7", "--window-samples=50"]


def entries(cache):
    return sorted(file for file in cache.glob("wds-cache-1/*/*") if not file.name.startswith("."))


def size_on_disk(cache):
    return sum(file.stat().st_blocks * 512 for file in (cache / "wds-cache-1").rglob("*"))


@pytest.mark.parametrize("place", ["data", "whole/data"])
def test_another_epoch_in_another_process_fetches_no_payload(nginx, tmp_path, place):
    source, env = f"{nginx.url}/{place}/m.json", environment(WDS_CACHE=tmp_path / "new/cache")
    first = counters(source, *SHUFFLED, env=env)
    for later in [[*SHUFFLED, "--epoch=1"], ["--shuffle", "--block-samples=30", "--window-samples=60"]]:
        nginx.take_log()
        again = counters(source, *later, env=env)
        assert (again["checksum"], again["bytes_fetched"]) == (first["checksum"], 0)
        assert again["cache_hits"] > 0 and again["bytes_from_cache"] >= again["bytes_read"]
        assert {request[1] for request in nginx.take_log()} == {"HEAD"}
    assert counters(source, "--cache-size=0", env=env)["cache_hits"] == 0


def test_the_key_is_the_whole_address_less_its_signature_and_the_version(nginx, tmp_path):
    for seed, split in enumerate(["train", "val"]):
        (nginx.www / split).mkdir()
        (nginx.www / split / "0.tar").write_bytes(noise_shard(0, 5, seed=seed))
        os.utime(nginx.www / split / "0.tar", (9, 9))
    cache, url = f"--cache-dir={tmp_path}", f"{nginx.url}/signed"
    for split in ["train", "val"] * 2:
        assert contents(f"{url}/{split}/0.tar?sig=good1&se=1", cache) == contents(nginx.www / split / "0.tar")
    assert counters(f"{url}/val/0.tar?se=2&sig=good2&X-Amz-Date=3", cache)["bytes_fetched"] == 0
    assert counters(f"{url}/val/0.tar?sig=good1&versionId=2", cache)["cache_hits"] == 0
    assert "403" in wds("ls", f"{url}/val/0.tar?sig=expired", cache, status=1, env=environment()).errors
    (nginx.www / "val/0.tar").write_bytes(noise_shard(0, 5, seed=7))
    assert contents(f"{url}/val/0.tar?sig=good1", cache) == contents(nginx.www / "val/0.tar")


def test_damaged_entries_are_noticed_and_replaced(nginx, tmp_path):
    flags = [f"{nginx.url}/data/s-{{0..2}}.tar", f"--cache-dir={tmp_path}", "--memory-budget=16MB"]
    expected = contents(*flags)
    flipped, cut, emptied, swapped, other = [entry for entry in entries(tmp_path) if entry.name.endswith("-262144")][:5]
    flipped.write_bytes(bytes(byte ^ (place == 200_000) for place, byte in enumerate(flipped.read_bytes())))
    os.truncate(cut, 100_000)
    os.truncate(emptied, 0)
    swapped.write_bytes(other.read_bytes())
    (tmp_path / "wds-cache-1/size").write_text("junk")
    done = wds("ls", "--sha256", *flags, env=environment())
    assert done.stdout == wds("ls", "--sha256", nginx.data / "m.json").stdout and done.errors.count("was damaged") == 1
    assert contents(*flags) == expected and counters(*flags)["bytes_fetched"] == 0


def test_processes_share_it_through_kills_and_it_keeps_to_its_size_and_its_own_files(nginx, tmp_path):
    foreign = [tmp_path / "0.tar", tmp_path / "wds-cache-1/notes.txt", tmp_path / f"wds-cache-1/{'a' * 32}/mine"]
    for file in foreign:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.utime(file, (1, 1))
    flags = [f"{nginx.url}/data/m.json", *SHUFFLED, f"--cache-dir={tmp_path}", "--cache-size=4MB"]
    generator, expected = random.Random(0), counters(nginx.data / "m.json")["checksum"]
    for turn in range(4):
        command = [WDS, "bench", *flags, "--epoch-samples=1000000"]
        doomed = [subprocess.Popen([*command, f"--seed={2 * turn + n}"], env=environment()) for n in range(2)]
        try:
            assert counters(*flags, f"--epoch={turn}")["checksum"] == expected
            time.sleep(generator.random() / 10)
        finally:
            statuses = [process.kill() or process.wait() for process in doomed]
        assert statuses == [-signal.SIGKILL] * 2 and 2e6 < size_on_disk(tmp_path) <= 4e6
    assert all(file.exists() for file in foreign)


def test_a_cache_that_cannot_be_written_is_one_warning(nginx, tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    (tmp_path / "file").touch()
    for folder, prepare in [(tmp_path / "full", fill_the_disk), (tmp_path / "file/below", None)]:
        command = [WDS, "ls", f"{nginx.url}/data/s-{{0..2}}.tar", "--cache-dir", folder]
        done = run(*command, env=environment(), preexec_fn=prepare)
        assert len(done.stdout.splitlines()) == 300 and done.errors.count("cache cannot be written") == 1
    assert list((tmp_path / "full").glob("*/*/*")) == []
