"""Compressed shards with seek points, written so or indexed afterwards."""

import gzip
import json
import random

import pytest
from playwright.sync_api import expect
from remote import contents, counters, environment
from serving import serve
from support import oracle, read_files, run, tar_bytes, tool, wds, wds_json
from viewing import viewing

COUNT = 12_000
ORDER = ["--shuffle", "--batch-size=50", "--block-samples=300", "--window-samples=1500"]
KINDS = ["written.tar.gz", "written.tar.zst", "indexed.tar.gz"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One shard of text in each kind, with the manifest KIND.json."""
    folder, draw = tmp_path_factory.mktemp("seekable"), random.Random(1)
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 9))) for _ in range(5000)]
    plain = tar_bytes((f"{n:05}.txt", f"text {n} " + " ".join(draw.choices(words, k=100))) for n in range(COUNT))
    (folder / "plain.tar").write_bytes(plain)
    (folder / KINDS[2]).write_bytes(gzip.compress(plain, 1))
    wds("index", "plain.tar", "-o", "plain.json", cwd=folder)
    wds("index", KINDS[2], "-o", f"{KINDS[2]}.json", "--seekable", cwd=folder)
    for name in KINDS[:2]:
        wds("repack", "plain.tar", "-o", name, "--seekable", "--manifest", f"{name}.json", cwd=folder)
    return folder


@pytest.mark.parametrize(("name", "program"), [(KINDS[0], "gzip"), (KINDS[1], "zstd")])
def test_other_programs_read_what_is_written_and_it_is_hardly_larger(folder, tmp_path, name, program):
    for output in name, "usual.tar":
        wds("repack", folder / "plain.tar", "-o", tmp_path / output)
    assert run(tool(program), "-dc", folder / name).stdout == (tmp_path / "usual.tar").read_bytes()
    assert len(run("tar", "-tf", folder / name).stdout.splitlines()) == COUNT
    source = folder / name if program == "gzip" else f"pipe:zstd -dc {folder / name}"
    assert oracle(source) == oracle(folder / "plain.tar")
    assert (folder / name).stat().st_size <= 1.05 * (tmp_path / name).stat().st_size


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_is_that_of_plain_shards_here_and_over_the_network(folder, kind):
    job = [*ORDER, "--world-size=3", "--rank=1"]
    expected = counters(folder / "plain.json", *job)["checksum"]
    with serve(folder) as server:
        for place in folder, server.url:
            assert counters(f"{place}/{kind}.json", *job)["checksum"] == expected
    assert wds("batches", folder / f"{kind}.json", *job).errors == ""
    assert contents(folder / f"{kind}.json") == contents(folder / "plain.json")
    assert wds_json("check", folder / f"{kind}.json")[-1]["errors"] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_resume_and_a_view_read_only_their_part(folder, tmp_path, kind):
    manifest, size = folder / f"{kind}.json", (folder / kind).stat().st_size
    wds("batches", manifest, "--batch-size=100", "--steps=108", "--save-state", tmp_path / "state")
    resumed = counters(manifest, "--batch-size=100", "--resume", tmp_path / "state")
    assert resumed["samples"] == 1200 and resumed["bytes_read"] < 0.2 * size
    (tmp_path / "keys.txt").write_text("00007\n06000\n11999\n")
    wds("select", manifest, "--keys", tmp_path / "keys.txt", "-o", tmp_path / "few.json")
    assert contents(tmp_path / "few.json") == [contents(folder / "plain.tar")[n] for n in (7, 6000, 11999)]
    assert counters(tmp_path / "few.json")["bytes_read"] < 0.2 * size


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_those_of_plain_shards(folder, tmp_path, kind):
    def batches(name):
        wds("measure", folder / f"{name}.json", "-o", tmp_path / f"{name}.json", "--column", "size=bytes(txt)")
        grouped = ["--shuffle", "--batch-by=size", "--batch-budget=20000", "--pool-samples=3000", *ORDER[2:]]
        return wds("batches", tmp_path / f"{name}.json", *grouped).stdout

    assert batches(kind) == batches("plain")


def test_nothing_changes_unless_it_is_asked_for_and_wds_suggests_it(folder, tmp_path):
    before = (folder / KINDS[2]).read_bytes()
    wds("index", folder / KINDS[2], "-o", tmp_path / "m.json")
    assert list(read_files(tmp_path)) == ["m.json"]
    assert b"--seekable" in wds("plan", tmp_path / "m.json").stdout
    assert "--seekable" in wds("batches", tmp_path / "m.json", "--world-size=4", "--rank=3", "--steps=1").errors
    for flags in ["--seekable"], []:
        wds("index", folder / KINDS[2], "-o", tmp_path / "m.json", "--rescan", *flags)
        assert wds_json("plan", tmp_path / "m.json")[0]["streamed_shards"] == 0
    assert (folder / KINDS[2]).read_bytes() == before


def test_zstd_in_one_frame_is_refused_with_the_remedy(folder, tmp_path):
    run(tool("zstd"), "-1", folder / "plain.tar", "-o", tmp_path / "one.tar.zst")
    errors = wds("index", tmp_path / "one.tar.zst", "--seekable", "-o", tmp_path / "m.json", status=1).errors
    assert "frame" in errors and "wds repack" in errors


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_points_are_an_error_and_indexing_mends_them(folder, tmp_path, kind):
    wds("index", folder / kind, "--seekable", "-o", tmp_path / "m.json")
    offsets = tmp_path / json.loads((tmp_path / "m.json").read_text())["shardlist"][0]["seekable_offsets"]
    damaged = bytearray(offsets.read_bytes())
    damaged[-20] ^= 1
    offsets.write_bytes(damaged)
    assert "wds index" in wds("batches", tmp_path / "m.json", *ORDER, status=1).errors
    wds("index", folder / kind, "-o", tmp_path / "m.json")
    assert counters(tmp_path / "m.json", *ORDER)["checksum"] == counters(folder / "plain.json", *ORDER)["checksum"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_viewer_jumps_to_the_last_sample(viewer, folder, kind):
    with serve(folder) as server:
        viewer.open(src=f"{server.url}/{kind}.json", number=COUNT - 1)
        expect(viewer.field("txt")).to_contain_text(f"text {COUNT - 1} ")
    with viewing(folder / f"{kind}.json", env=environment()) as address:
        viewer.page.goto(f"{address}#number=7000")
        expect(viewer.field("txt")).to_contain_text("text 7000 ")


@pytest.mark.parametrize("kind", KINDS)
def test_a_flipped_bit_gives_no_wrong_sample_to_a_trainer_or_to_new_shards(folder, tmp_path, kind):
    shard = bytearray((folder / kind).read_bytes())
    (tmp_path / kind).write_bytes(shard)
    wds("index", kind, "--seekable", "-o", "m.json", cwd=tmp_path)
    shard[400_000] ^= 16
    (tmp_path / kind).write_bytes(shard)
    skipping = [tmp_path / "m.json", "--on-error=skip"]
    verified = counters(*skipping, "--verify-checksums")
    assert verified["checksum"] == counters(*skipping)["checksum"] and 11_000 < verified["samples"] < COUNT
    assert "Restore the shard" in wds("repack", *skipping, "-o", tmp_path / "new.tar", status=1).errors


def test_a_shard_that_is_damaged_midway_can_be_read_through_its_new_manifest(folder, tmp_path):
    shard = bytearray((folder / KINDS[1]).read_bytes())
    shard[400_000:400_100] = bytes(100)
    (tmp_path / "s.tar.zst").write_bytes(shard)
    assert "may be wrong" in wds("index", "s.tar.zst", "-o", "m.json", "--on-error=skip", cwd=tmp_path).errors
    assert json.loads((tmp_path / "m.json").read_text())["shardlist"][0]["filesize"] == len(shard)
    assert counters(tmp_path / "m.json", "--on-error=skip")["samples"] > 100
