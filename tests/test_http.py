"""Sources on nginx."""

import gzip
import os
import threading

import pytest
from faults import proxy
from playwright.sync_api import expect
from real_servers import free_ports
from remote import contents, counters, environment
from support import ROOT, link, run, tar_bytes, tool, wds, wds_json
from viewing import viewing

SHUFFLED = ["--shuffle", "--batch-size=7", "--block-samples=4", "--window-samples=40"]
# Requests are then of 256 kB.
SMALL_BUDGET = "--memory-budget=16MB"


@pytest.fixture(scope="module")
def expected(nginx):
    return contents(nginx.data / "m.json")


@pytest.mark.parametrize("is_secure", [False, True])
def test_write_index_read_and_resume(nginx, expected, tmp_path, is_secure):
    url = f"{nginx.secure_url if is_secure else nginx.url}/put-{is_secure}"
    env = environment(SSL_CERT_FILE=nginx.authority, CURL_CA_BUNDLE=nginx.authority)
    upload = f"pipe:{tool('curl')} -fsS -T - {url}/%d.tar"
    wds("repack", nginx.data / "m.json", "--max-count=130", "-o", upload, env=env)
    wds("index", f"{url}/{{0..2}}.tar", "-o", tmp_path / "m.json", env=env)
    assert contents(tmp_path / "m.json", env=env) == expected
    assert wds_json("check", tmp_path / "m.json", env=env)[-1]["errors"] == 0

    whole = wds_json("batches", tmp_path / "m.json", *SHUFFLED, env=env)
    wds("batches", tmp_path / "m.json", *SHUFFLED, "--steps=30", "--save-state", tmp_path / "state", env=env)
    nginx.take_log()
    assert wds_json("batches", tmp_path / "m.json", *SHUFFLED, "--resume", tmp_path / "state", env=env) == whole[30:]
    assert sum(int(request[4]) for request in nginx.take_log()) < 4.5e6


@pytest.mark.parametrize("place", ["data", "whole/data", "lengthless/data", "away/data", "signed/data"])
def test_servers_of_any_habit_give_the_same_epoch(nginx, expected, place):
    query = "?sig=good" if "signed" in place else ""
    url = f"{nginx.url}/{place}"
    assert contents(f"{url}/s-{{0..2}}.tar{query}", SMALL_BUDGET) == expected
    done = wds("batches", f"{url}/m.json{query}", *SHUFFLED, env=environment())
    assert done.stdout == wds("batches", nginx.data / "m.json", *SHUFFLED).stdout
    assert done.errors.count("ignores ranges") == place.startswith(("whole", "lengthless"))


def test_a_server_without_ranges_is_asked_once_for_each_shard(nginx):
    assert counters(f"{nginx.url}/whole/data/s-{{0..2}}.tar", SMALL_BUDGET)["requests"] == 3


def test_many_ranges_of_one_compressed_shard_are_under_way(nginx, expected):
    (nginx.www / "one.tgz").write_bytes(gzip.compress((nginx.data / "s-0.tar").read_bytes()))
    gathering = threading.Barrier(6, timeout=60)

    def gather(request):
        if 0 < int(request.headers["Range"][6:].split("-")[0]) <= 6 << 18:
            gathering.wait()

    with proxy(nginx.url) as slow:
        slow.before = gather
        assert contents(f"{slow.url}/one.tgz", SMALL_BUDGET, "--retries=0") == expected[:100]


def test_lists_links_empty_files_and_the_other_commands(nginx, expected, build):
    (nginx.www / "list.txt").write_text("data/s-{0,1}.tar\n")
    (nginx.www / "links.tar").write_bytes(tar_bytes([("a.txt", "same"), link("b.txt", "a.txt")]))
    (nginx.www / "empty.tar").touch()
    env = environment()
    assert contents(f"{nginx.url}/list.txt") == expected[:200]
    assert wds("cat", f"{nginx.url}/links.tar", "b.txt", env=env).stdout == b"same"
    assert wds_json("info", f"{nginx.url}/links.tar", env=env)[0]["fields"]["txt"]["bytes"] == 8
    assert "an empty file" in wds("ls", f"{nginx.url}/empty.tar", status=1, env=env).errors
    program = build("tests/dump.c")
    assert run(program, f"{nginx.url}/links.tar", 0, env=env).stdout == run(program, nginx.www / "links.tar", 0).stdout


def test_credentials_stay_with_their_host(nginx, expected):
    key = "--header=X-Key: sesame-key"
    assert contents(f"{nginx.url}/here/data/s-0.tar", key, "--header=Other: x") == expected[:100]
    assert (
        contents(f"{nginx.url}/keyed/data/s-0.tar", env=environment(WDS_HEADERS="x-key:sesame-key")) == expected[:100]
    )
    with_user = nginx.url.replace("//", "//me:pass-word@")
    assert contents(f"{with_user}/basic/data/m.json") == expected
    nginx.take_log()
    assert contents(f"{with_user}/away/data/s-0.tar", key, SMALL_BUDGET) == expected[:100]
    first, *redirected = nginx.take_log()
    assert "Basic" in first[5] and "sesame-key" in first[5] and len(redirected) > 5
    assert {(port, credentials) for port, *_, credentials in redirected} == {(nginx.other_port, '"--"')}


def test_proxies(nginx, expected):
    with proxy(nginx.url) as forward:
        env = environment(http_proxy=forward.url, https_proxy=forward.url, SSL_CERT_FILE=nginx.authority)
        assert contents(f"{nginx.url}/data/s-0.tar", f"{nginx.secure_url}/data/s-1.tar", env=env) == expected[:200]
        assert forward.tries["CONNECT"] > 0 and forward.faults[None] > 0
        forward.tries.clear()
        contents(f"{nginx.url}/data/s-0.tar", env=env | {"no_proxy": "127.0.0.1"})
        assert not forward.tries


def test_what_cannot_succeed_fails_at_once_and_shows_no_secret(nginx):
    for address, flags, words in [
        (f"{nginx.url}/none.tar?sig=SECRET", [], "404 Not Found"),
        (
            f"{nginx.url}/keyed/data/s-0.tar",
            ["--header=X-Key: SECRET", "--on-error=skip"],
            "403 Forbidden: *** is no key",
        ),
        (f"{nginx.url}/basic/data/m.json".replace("//", "//me:SECRET@"), [], "401"),
        (f"{nginx.secure_url}/data/s-0.tar", [], "SSL_CERT_FILE"),
        (f"{nginx.url}/loop/s.tar", [], "redirects"),
        (f"http://127.0.0.1:{free_ports(1)[0]}/s.tar?sig=SECRET", [], "refused (os error 111), in 3 tries"),
        ("ftp://127.0.0.1/s.tar", [], "pipe:curl"),
    ]:
        nginx.take_log()
        errors = wds("ls", address, *flags, status=1, env=environment()).errors
        assert words in errors and "SECRET" not in errors
        assert len(nginx.take_log()) <= (11 if "loop" in address else 1)
    assert "SECRET" not in wds("ls", f"{nginx.url}/s.tar", "--header=SECRET", status=2, env=environment()).errors
    assert len(contents(f"{nginx.url}/data/s-{{0..3}}.tar", "--on-error=skip")) == 300


def test_the_counters(nginx):
    nginx.take_log()
    counted = counters(f"{nginx.url}/data/s-{{0..2}}.tar")
    requests = nginx.take_log()
    assert (counted["requests"], counted["retries"], counted["samples"]) == (len(requests), 0, 300)
    assert counted["bytes_fetched"] == counted["bytes_read"] == sum(int(request[4]) for request in requests)
    assert counted["wait_microseconds"] > 0


def test_the_viewer_shows_a_private_source(viewer, nginx):
    with viewing(f"{nginx.url}/keyed/data/m.json", "--header=X-Key: sesame-key", env=environment()) as address:
        viewer.page.goto(f"{address}#number=250")
        viewer.expect_sample("2-050")
        expect(viewer.field("bin").locator(".hex")).to_be_visible()
        assert "sesame" not in viewer.page.request.get(f"{address}dataset.json").text()


@pytest.mark.parametrize("source", [None, ["m.json", *SHUFFLED]])
def test_a_slow_file_system_gets_many_reads_at_once(nginx, tmp_path, source):
    run("cc", "-shared", "-fPIC", ROOT / "tests/slow_files.c", "-o", tmp_path / "slow.so", "-ldl")
    env = os.environ | {"LD_PRELOAD": str(tmp_path / "slow.so")}
    if source is None:
        source = [tmp_path / "long.tar"]
        wds("repack", *[nginx.data / "m.json"] * 10, "--renumber", "-o", *source)

    def most_at_once(*flags):
        done = wds("batches", *source, "--threads=2", *flags, env=env, cwd=nginx.data)
        assert done.stdout == wds("batches", *source, cwd=nginx.data).stdout
        return int(done.errors)

    assert most_at_once() >= 8 and most_at_once("--connections=1") <= 2
