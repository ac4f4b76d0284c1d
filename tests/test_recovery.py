"""Transfers and commands that break."""

import collections
import os
import re
import time

import pytest
from faults import FAULTS, proxy
from remote import contents, counters, environment, noise_shard, s3_environment
from serving import Handler, running
from support import wds, wds_json

HASTY = ["--stall-timeout=0.4", "--memory-budget=16MB"]
SHUFFLED = ["--shuffle", "--block-samples=1", "--window-samples=100", "--batch-size=16"]


def test_a_thousand_faults_leave_the_epochs_as_they_were(nginx, s3, tmp_path):
    local = nginx.data / "m.json"
    wds("repack", local, "--max-count=100", "-o", "s3://data/faulty/%d.tar", env=s3_environment(s3.url))
    wds("repack", local, "--max-count=100", "-o", nginx.www / "gz/%d.tar.gz")
    expected, faults = contents(local), collections.Counter()
    for seed in range(3):
        with proxy(nginx.url, 0.45, seed) as web, proxy(s3.url, 0.45, seed) as store:
            env = s3_environment(store.url)
            assert contents(f"{web.url}/gz/{{0..2}}.tar.gz", *HASTY) == expected
            assert contents("s3://data/faulty/*.tar", *HASTY, env=env) == expected
            epoch = [*SHUFFLED, *HASTY, f"--seed={seed}"]
            assert wds_json("batches", "s3://data/faulty/manifest.json", *epoch, env=env) == wds_json(
                "batches", local, *epoch
            )
            counted = counters(f"{web.url}/data/m.json", *epoch, "--cache-dir", tmp_path / str(seed))
            assert counted["checksum"] == counters(local, *epoch)["checksum"] and counted["retries"] > 50
            assert contents(f"{web.url}/data/m.json", *HASTY, "--cache-dir", tmp_path / str(seed)) == expected
            faults += web.faults + store.faults
    del faults[None]
    assert faults.total() >= 1000 and set(faults) == set(FAULTS), faults


def test_an_upload_survives_faults(nginx, s3):
    with proxy(s3.url, 0.5, kinds=["drop", "stall", "429", "503"]) as store:
        sources = [*[nginx.data / "m.json"] * 3, "--renumber", "--stall-timeout=1"]
        wds("repack", *sources, "-o", "s3://data/survivor/%d.tar", env=s3_environment(store.url))
        assert store.faults.total() - store.faults[None] >= 3
    assert wds_json("check", "s3://data/survivor/manifest.json", env=s3_environment(s3.url))[-1]["samples"] == 900


@pytest.mark.parametrize("hidden", [set(), {"if-match"}])
@pytest.mark.parametrize("change", ["replaced", "removed"])
@pytest.mark.parametrize("source", [["0.tar"], ["m.json", *SHUFFLED]])
def test_an_object_that_changes_midway_is_an_error_even_when_skipping(nginx, tmp_path, hidden, change, source):
    folder = nginx.www / tmp_path.name
    folder.mkdir()
    (folder / "0.tar").write_bytes(noise_shard(0))
    (folder / "new").write_bytes(noise_shard(0, seed=1))
    os.utime(folder / "new", (1, 1))
    wds("index", folder / "0.tar", "-o", folder / "m.json")
    seen = []

    def change_it(request):
        seen.extend([request] * request.path.endswith(".tar"))
        if len(seen) == 4 and request.path.endswith(".tar"):
            (folder / "new").replace(folder / "0.tar") if change == "replaced" else (folder / "0.tar").unlink()

    with proxy(nginx.url) as web:
        web.before, web.hidden = change_it, hidden
        flags = [*source[1:], "--memory-budget=16MB", "--connections=1", "--on-error=skip"]
        errors = wds("bench", f"{web.url}/{folder.name}/{source[0]}", *flags, status=1, env=environment()).errors
    assert "0.tar" in errors and "replaced while it was read" in errors


def test_retries_are_counted_from_the_last_progress(nginx):
    with proxy(nginx.url, 1, kinds=["cut"]) as web:
        counted = counters(f"{web.url}/data/s-0.tar", "--retries=1")
        assert counted["retries"] > 5 and counted["bytes_fetched"] == counted["bytes_read"]
        web.tries.clear()
        assert "broke off" in wds("ls", f"{web.url}/data/s-0.tar", "--retries=0", status=1, env=environment()).errors


def test_giving_up_is_never_a_hole_and_the_servers_pause_is_kept(nginx):
    for kind, words in [("503", "503 Service Unavailable: slow down, in 2 tries"), ("stall", "nothing for 0.4 s")]:
        with proxy(nginx.url, 1, kinds=[kind]) as web:
            times = []
            web.before, web.retry_after = lambda _, times=times: times.append(time.monotonic()), int(kind == "503")
            flags = ["--retries=1", "--on-error=skip", *HASTY]
            assert words in wds("ls", f"{web.url}/data/s-0.tar", *flags, status=1, env=environment()).errors
            assert len(times) == 2 and times[1] - times[0] >= web.retry_after


def test_an_outage_is_a_warning_until_the_retry_timeout(nginx):
    """The server asks for a long pause, so that wds warns at once."""
    with proxy(nginx.url, kinds=["503"]) as web:

        def fail_once(request):
            web.rate = int(web.tries.total() == 3)

        web.before, web.retry_after = fail_once, 5
        done = wds("ls", f"{web.url}/data/s-0.tar", "--memory-budget=16MB", "--connections=1", env=environment())
        assert len(done.stdout.splitlines()) == 100
        assert re.search(r"503 .* keeps trying, for up to (899|900) s more", done.errors)
    with running(Unavailable) as web:
        errors = wds(
            "ls", f"{web.url}/0.tar", "--retry-timeout=1", "--on-error=skip", status=1, env=environment()
        ).errors
        assert re.search(r"503 .* in \d tries", errors) and "--retry-timeout" in errors


class Unavailable(Handler):
    def do_GET(self):
        self.reply(503)


def flaky(tmp_path, *runs):
    """A command that does each of these in turn."""
    cases = "".join(f"{number}) {script};; " for number, script in enumerate(runs, 1))
    return f"pipe:echo >> {tmp_path}/runs; case $(wc -l < {tmp_path}/runs) in {cases}esac"


def test_a_command_is_run_again_on_request(nginx, tmp_path):
    shard = nginx.data / "s-0.tar"
    runs = ["exit 1", f"head -c 70000 {shard}; exit 1", f"head -c 2000000 {shard}; sleep 100", f"cat {shard}"]
    command = flaky(tmp_path, *runs)
    assert "command failed" in wds("ls", command, status=1).errors
    (tmp_path / "runs").unlink()
    assert contents(command, "--retries=1", "--stall-timeout=2") == contents(shard)
    assert "in 3 tries" in wds("ls", f"pipe:cat {shard}; exit 1", "--retries=2", status=1).errors
    assert "tries" not in wds("ls", "pipe:no-such-program", "--retries=9", status=1).errors


@pytest.mark.parametrize("again", ["cat s-1.tar", "head -c 1024 s-0.tar"])
def test_a_command_that_gives_other_bytes_is_an_error(nginx, tmp_path, again):
    command = flaky(tmp_path, "head -c 70000 s-0.tar; exit 1", again)
    assert "other bytes" in wds("ls", command, "--retries=3", "--on-error=skip", status=1, cwd=nginx.data).errors
