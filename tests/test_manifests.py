"""`wds index`, and manifests as sources: our own, and other programs'."""

import json
import os
import shutil
import struct
import tarfile

import pytest
from support import keys, read_files, tar_bytes, wds, wds_json, write_files

COUNTS = {"s-0.tar": 40, "s-1.tar": 25, "s-2.tar": 7}


def index(*sources, output, **keywords):
    return wds_json("index", *sources, "-o", output, **keywords)[0]


def test_index_counts_samples_and_finds_their_offsets(shards, tmp_path):
    before = read_files(tmp_path)
    assert index(shards, output=tmp_path / "meta/m.json")["samples"] == 72
    assert before.items() <= read_files(tmp_path).items()
    manifest = json.loads((tmp_path / "meta/m.json").read_text())
    assert manifest["fields"] == {"cls": 72, "txt": 72}
    for listed, (name, count) in zip(manifest["shardlist"], COUNTS.items(), strict=True):
        assert (listed["url"], listed["nsamples"], listed["filesize"]) == (f"../{name}", count, len(before[name]))
        with tarfile.open(tmp_path / name) as archive:
            expected = [member.offset for member in archive.getmembers()[::2]] + [archive.offset]
        assert (
            list(struct.unpack(f"<{count + 1}Q", (tmp_path / "meta" / listed["offsets"]).read_bytes()[32:])) == expected
        )

    expected = keys(shards)
    moved = tmp_path.rename(tmp_path.with_name(tmp_path.name + "-moved"))
    assert keys(moved / "meta/m.json") == keys("m.json", cwd=moved / "meta") == expected


def test_the_writer_and_index_agree(tmp_path):
    files = write_files(tmp_path / "in", {f"{n:02}.txt": "x" * n * 40 for n in range(30)} | {"07.cls": "1"})
    wds("create", files, "-o", tmp_path / "out/s-%d.tar", "--max-count=12")
    written = read_files(tmp_path / "out")
    assert index(tmp_path / "out", "--rescan", output=tmp_path / "out/s.manifest.json")["unchanged"] == 0
    assert read_files(tmp_path / "out") == written


def test_index_reads_only_what_is_new_or_changed(shards, tmp_path):
    manifest, middle = tmp_path / "m.json", tmp_path / "s-1.tar"
    whole = middle.read_bytes()
    middle.write_bytes(whole[:9000])
    assert "cut short" in wds("index", shards, "-o", manifest, status=1).errors
    assert not manifest.exists()
    middle.write_bytes(whole)
    assert index(shards, output=manifest)["unchanged"] == 1
    assert index(shards, output=manifest)["unchanged"] == 3

    times = middle.stat()
    middle.write_bytes(whole.replace(b"txt 24", b"txt 99"))
    os.utime(middle, ns=(times.st_atime_ns, times.st_mtime_ns))
    next((tmp_path / "m.offsets").glob("s-2*")).unlink()
    assert index(manifest, output=manifest)["unchanged"] == 1
    assert len(read_files(tmp_path / "m.offsets")) == 3 and not (tmp_path / "m.json.partial").exists()
    wds("check", manifest)

    (tmp_path / "other.json").write_text('{"mine": 1}')
    assert "--overwrite" in wds("index", shards, "-o", tmp_path / "other.json", status=1).errors


def test_manifests_of_parallel_writers_merge_without_reading_a_shard(tmp_path):
    for writer in 0, 1:
        files = write_files(tmp_path / f"in-{writer}", {f"{c}/{writer}{n}.txt": "x" for c in "ab" for n in range(3)})
        wds(
            "create",
            files,
            "--classes",
            "-o",
            tmp_path / "out/s-%03d.tar",
            "--max-count=4",
            f"--first-shard={writer * 100}",
        )
    merged = index(tmp_path / "out/*.json", output=tmp_path / "all.json")
    assert (merged["shards"], merged["unchanged"], merged["samples"]) == (4, 4, 12)
    for offsets in (tmp_path / "out").glob("*.offsets"):
        shutil.rmtree(offsets)
    wds("check", tmp_path / "all.json")
    assert wds_json("info", tmp_path / "all.json")[0]["classes"] == ["a", "b"]


def test_info_gives_the_same_counts_from_shards_and_from_their_manifest(shards, tmp_path):
    index(shards, output=tmp_path / "m.json")
    [scanned], [listed] = wds_json("info", shards), wds_json("info", tmp_path / "m.json")
    assert scanned["fields"]["txt"] == {"count": 72, "bytes": 405, "smallest": 5, "largest": 6}
    assert (scanned["samples"], scanned["fewest_in_shard"], scanned["most_in_shard"]) == (72, 7, 40)
    assert listed == scanned | {"fields": {"cls": {"count": 72}, "txt": {"count": 72}}}
    assert b"txt: in 72 samples" in wds("info", shards).stdout


@pytest.mark.parametrize("change", ["longer", "same size"])
@pytest.mark.parametrize("command", ["ls", "batches", "bench", "cat", "extract", "repack", "info", "check"])
def test_every_command_takes_a_manifest_and_refuses_a_changed_shard(shards, command, change, tmp_path):
    index(shards, output=tmp_path / "m.json")

    def arguments(output):
        more = {
            "cat": ["2-06.txt"],
            "extract": ["-o", output],
            "repack": ["-o", output],
            "info": ["--scan"] * (change != "longer"),
        }
        return [command, tmp_path / "m.json", *more.get(command, [])]

    assert wds(*arguments(tmp_path / "before")).errors == ""
    middle = tmp_path / "s-1.tar"
    middle.write_bytes(
        middle.read_bytes() + bytes(512) if change == "longer" else middle.read_bytes().replace(b"txt 0", b"TXT 0")
    )
    done = wds(*arguments(tmp_path / "after"), status=1)
    said = done.errors + done.stdout.decode()
    assert "s-1.tar" in said and "has changed" in said and "wds index" in said


def test_counts_hold_only_under_their_own_rules(tmp_path):
    (tmp_path / "s.tar").write_bytes(tar_bytes([("a.1.txt", ""), ("a.2.txt", "")]))
    assert index(tmp_path / "s.tar", "--key-cut=last", output=tmp_path / "m.json")["samples"] == 2
    assert "--key-cut to last" in wds("ls", tmp_path / "m.json", status=2).errors
    assert index(tmp_path / "s.tar", output=tmp_path / "m.json")["samples"] == 1


def test_a_rescan_tells_of_a_changed_shard(shards, tmp_path):
    index(shards, output=tmp_path / "m.json")
    (tmp_path / "s-1.tar").write_bytes((tmp_path / "s-1.tar").read_bytes().replace(b"cls 20", b"cls 21"))
    assert wds("index", shards, "--rescan", "-o", tmp_path / "m.json").errors.count("has changed since") == 1


def test_merging_again_runs_no_command_that_a_part_vouches_for(shards, tmp_path):
    part, merged = tmp_path / "part.json", tmp_path / "merged.json"
    index(f"pipe:cat {shards}", output=part)
    assert index(f"pipe:cat {shards}", output=part)["unchanged"] == 0
    for sources in [part], [part, merged], [merged, part]:
        assert index(*sources, "--allow-listed-pipes", output=merged)["unchanged"] == 3


def test_commands_in_a_manifest_need_permission(shards, tmp_path):
    index(f"pipe:cat {shards}", output=tmp_path / "m.json")
    assert "--allow-listed-pipes" in wds("ls", tmp_path / "m.json", status=2).errors
    assert keys(tmp_path / "m.json", "--allow-listed-pipes") == keys(shards)


def shardlist(*names):
    return [{"url": name, "nsamples": COUNTS[name]} for name in names]


FOREIGN = {
    "wids": {"i.json": json.dumps({"wids_version": 1, "name": "x", "shardlist": shardlist(*COUNTS)})},
    "wids with parts": {
        "i.json": json.dumps(
            {"wids_version": 1, "datasets": [{"shardlist": shardlist("s-0.tar")}, {"source_url": "p.json"}]}
        ),
        "p.json": json.dumps({"wids_version": 1, "shardlist": shardlist("s-1.tar", "s-2.tar")}),
    },
    "timm": {
        "_info.json": json.dumps(
            {"splits": {"train": {"filenames": list(COUNTS), "shard_lengths": list(COUNTS.values())}}}
        )
    },
    "open_clip": {"sizes.json": json.dumps(COUNTS, indent=1).encode("utf-16")},
    "Energon": {".nv-meta/.info.json": json.dumps({"energon_version": "7", "shard_counts": COUNTS})},
    "older Energon": {".nv-meta/.info.yaml": "shard_counts:\n" + "".join(f"  {n}: {c}\n" for n, c in COUNTS.items())},
}


@pytest.mark.parametrize("program", FOREIGN)
def test_other_programs_indexes_open_with_their_counts(shards, program, tmp_path):
    source = write_files(tmp_path, FOREIGN[program]) / next(iter(FOREIGN[program]))
    assert keys(source) == keys(shards)
    (tmp_path / "s-2.tar").write_bytes(tar_bytes([("a.txt", "")]))
    assert "1 samples, not 7" in wds("ls", source, status=1).errors


def test_splits_are_chosen_and_never_mixed(shards, tmp_path):
    splits = {
        "train": {"filenames": "s-{0..1}.tar", "shard_lengths": [40, 25]},
        "val": {"filenames": ["s-2.tar"], "shard_lengths": [7]},
    }
    split = (
        "split_parts:\n  train: ['s-{0..1}.tar']\n  val:\n  - s-2.tar\n  test: []\nexclude: [s-0.tar, s-2.tar/2-03]\n"
    )
    write_files(
        tmp_path, FOREIGN["Energon"] | {"_info.json": json.dumps({"splits": splits}), ".nv-meta/split.yaml": split}
    )
    for source, trained in (tmp_path / "_info.json", 65), (tmp_path / ".nv-meta", 25):
        assert "--subset to one of train, val" in wds("ls", source, status=2).errors
        assert (len(keys(source, "--subset=train")), len(keys(source, "--subset=val"))) == (trained, 7)
    assert "excludes 1 single" in wds("ls", tmp_path / ".nv-meta", "--subset=val").errors


def test_a_changed_byte_deep_in_a_shard_is_found_by_tools_and_on_request_by_loaders(shards, tmp_path):
    index(shards, output=tmp_path / "m.json")
    (tmp_path / "s-1.tar").write_bytes((tmp_path / "s-1.tar").read_bytes().replace(b"cls 20", b"cls 21"))
    for command in ["ls"], ["repack", "--on-error=skip", "-o", tmp_path / "new.tar"], ["batches", "--verify-checksums"]:
        assert "checksum differs" in wds(*command, tmp_path / "m.json", status=1).errors
    report = wds("check", tmp_path / "m.json", status=1).stdout
    assert b"Restore or remove the shard" in report
    assert b"72 samples in 3 shards" in report
    assert "may be damage" in wds("index", shards, "-o", tmp_path / "m.json").errors


@pytest.mark.usefixtures("shards")
def test_indexing_again_warns_of_a_shard_that_has_vanished(tmp_path):
    index("s-*.tar", output="m.json", cwd=tmp_path)
    assert wds("index", tmp_path / "s-*.tar", "-o", tmp_path / "m.json").errors == ""
    (tmp_path / "s-1.tar").unlink()
    warnings = wds("index", "s-*.tar", "-o", "m.json", cwd=tmp_path).errors
    assert "s-1.tar: shards that the manifest listed before are no longer in it: 1" in warnings
    assert len(keys(tmp_path / "m.json")) == 47


def test_merging_again_lists_no_shard_twice(shards, tmp_path):
    index(shards, output=tmp_path / "part.json")
    assert [index(tmp_path / "*.json", output=tmp_path / "all.json")["samples"] for _ in range(3)] == [72] * 3
    assert b"name twice" in wds("check", tmp_path / "*.json").stdout


def test_damage_that_was_skipped_once_is_not_forgotten(shards, tmp_path):
    write_files(tmp_path, {"s-0.tar": b"", "s-1.tar": (tmp_path / "s-1.tar").read_bytes()[:9000]})
    assert index(shards, "--on-error=skip", output=tmp_path / "m.json")["shards"] == 2
    assert "cut short" in wds("index", tmp_path / "m.json", "-o", tmp_path / "m.json", status=1).errors
