"""wds ls, cat, batches and bench."""

import hashlib
import os
import pty
import re
import subprocess
import tarfile

import pytest
from support import ROOT, WDS, json_lines, link, tar_bytes, wds, wds_json


@pytest.fixture
def odd(tmp_path):
    members = [("caf\udce9.txt", "x"), ("\x1b]0;t\x07\x9b.txt", "y"), ("._a.jpg", ""), ("a.JPG", "photo")]
    members += [link("b.jpg", "a.JPG"), link("latest", "a.JPG", tarfile.SYMTYPE)]
    (tmp_path / "odd.tar").write_bytes(tar_bytes(members))
    return tmp_path / "odd.tar"


def test_ls_lists_samples(shards):
    lines = wds_json("ls", shards, "--sha256", "--fields=cls")
    assert len(lines) == 72
    assert lines[41] == {
        "key": "1-01",
        "url": shards.replace("{0..2}", "1"),
        "index_in_shard": 1,
        "offset": 2048,
        "fields": {"cls": {"size": 5, "sha256": hashlib.sha256(b"cls 1").hexdigest()}},
    }
    assert wds("ls", shards).stdout.startswith(b"0-00\ttxt:5\tcls:5\n0-01\t")


def test_ls_gives_odd_names_exactly_and_counts_what_it_skips(odd):
    done = wds("ls", "--json", odd)
    lines = json_lines(done)
    assert (lines[0]["key"], lines[0]["key_hex"]) == ("caf\ufffd", "636166e9")
    assert lines[3]["fields"] == {"jpg": {"size": 5}}
    assert "no sample: 2" in done.errors
    members = wds_json("ls", "--members", "-", input=odd.read_bytes())
    assert [line["type"] for line in members] == ["file"] * 4 + ["hardlink", "symlink"]
    assert members[0]["name_hex"] == b"caf\xe9.txt".hex()


@pytest.mark.parametrize("arguments", [["ls"], ["ls", "--json"], ["ls", "--members"], ["batches"]])
def test_names_cannot_drive_a_terminal(odd, arguments):
    ours, theirs = pty.openpty()
    subprocess.run([WDS, *arguments, odd], stdout=theirs, stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "]0;t" in shown
    assert not re.search("[\x1b\x07\x9b]", shown)


def test_cat_writes_one_member(odd, shards):
    assert wds("cat", shards, "2-03.txt").stdout == b"txt 3"
    assert wds("cat", odd, "b.jpg").stdout == b"photo"
    assert wds("cat", "-", "./a.JPG", input=odd.read_bytes()).stdout == b"photo"
    assert "second time" in wds("cat", "-", "b.jpg", input=odd.read_bytes(), status=1).errors
    assert "not a regular file" in wds("cat", odd, "latest", status=1).errors
    assert "wds ls --members" in wds("cat", odd, "c.jpg", status=1).errors


def test_batches_follow_the_order_flags(shards):
    assert wds_json("batches", shards, "--steps=1") == [{"step": 0, "keys": ["0-00"], "padding": 0}]
    last = wds_json("batches", shards, "--batch-size=10", "--tail=pad")[-1]
    assert last == {"step": 7, "keys": ["2-05", "2-06"] * 5, "padding": 8}
    shape = ["--shuffle", "--seed=4", "--epoch=1", "--world-size=2", "--batch-size=5"]
    ranks = [wds("batches", shards, "--json", *shape, f"--rank={rank}") for rank in (0, 1)]
    assert len({key for rank in ranks for batch in json_lines(rank) for key in batch["keys"]}) == 72
    assert "--steps-per-epoch" in ranks[0].errors
    fixed = wds_json("batches", shards, *shape, "--resample", "--steps-per-epoch=31", "--num-workers=2", "--worker=1")
    assert [batch["step"] for batch in fixed] == list(range(1, 31, 2))


def test_bench_reads_every_payload(shards):
    [line] = wds_json("bench", shards, "--batch-size=16", "--threads=2")
    sizes = [field["size"] for sample in wds_json("ls", shards) for field in sample["fields"].values()]
    assert (line["samples"], line["bytes"], line["checksum"]) == (72, sum(sizes), 72 * (ord("t") + ord("c")))
    assert line["seconds"] > 0


def test_bad_data_exits_1_after_the_whole_samples(shards, tmp_path):
    cut = (tmp_path / "s-0.tar").read_bytes()[:4096]
    done = wds("ls", "--json", "-", input=cut, status=1)
    assert [line["key"] for line in json_lines(done)] == ["0-00"]
    assert "offset 4096" in done.errors and "--allow-missing-end" in done.errors
    assert len(wds_json("ls", "-", "--allow-missing-end", input=cut)) == 2
    assert "warning" in wds("ls", "-", "--on-error=skip", input=cut).errors
    assert "wds index" in wds("batches", shards, "--world-size=4", "--rank=3", status=1).errors
    assert "hunter2" not in wds("ls", "pipe:TOKEN=hunter2 false", status=1).errors


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["ls"], "SOURCE"),
        (["ls", "a{"], "brace"),
        (["batches", "a", "--tail=cut"], "exact, drop, pad"),
        (["batches", "a", "--rank=2", "--world-size=2"], "--world-size"),
        (["batches", "a", "--shuffle", "--memory-budget=10MB"], "--shuffle-bytes"),
        (["bench", "a", "--resample"], "--steps-per-epoch"),
        (["batches", "-", "--steps-per-epoch=9"], "only once"),
    ],
)
def test_bad_usage_exits_2(arguments, says):
    assert says in wds(*arguments, input=tar_bytes([("a.txt", "")]), status=2).errors


def test_variables_come_from_the_environment(shards, tmp_path):
    assert len(wds_json("ls", "${DATA}/s-2.tar", env={"WDS_DATA": str(tmp_path)})) == 7
    assert "WDS_SECURE" in wds("ls", f"pipe:cat {shards}", env={"WDS_SECURE": "1"}, status=2).errors


def test_a_closed_pipe_ends_quietly_and_a_full_disk_does_not(shards):
    with subprocess.Popen([WDS, "batches", shards, "--resample"], stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    with open("/dev/full", "wb") as full:
        done = subprocess.run([WDS, "ls", shards], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"cannot write" in done.stderr


@pytest.mark.parametrize("command", ["ls", "batches", "plan", "info", "extract", "create", "index", "check", "repack"])
def test_the_manual_has_every_flag(command):
    flags = set(re.findall(r"^ +(?:-., )?--([a-z0-9-]+)", wds(command, "--help").stdout.decode(), re.MULTILINE))
    options = re.findall(r"^\| `(\w+)`", (ROOT / "docs/options.md").read_text(), re.MULTILINE)
    mentioned = re.findall(r"--([a-z0-9-]+)", "".join(page.read_text() for page in (ROOT / "docs").glob("*.md")))
    assert flags - {"help", "output"} <= {name.replace("_", "-") for name in options + mentioned}
