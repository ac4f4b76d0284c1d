"""Each kind of damage: `wds check` names it, and `wds repack` mends it where that is possible."""

import gzip
import io
import random
import tarfile
from collections import Counter

import pytest
from support import keys, link, oracle, tar_bytes, wds, wds_json, write_files

MEMBERS = [(f"{key}.{field}", f"{field} of {key}") for key in "abcdef" for field in ("cls", "txt")]
GOOD = tar_bytes(MEMBERS)
SAMPLE, END = 2048, 6 * 2048
SKIP = ["--on-error=skip"]


def replaced(start, new):
    return GOOD[:start] + new + GOOD[start + len(new) :]


def bad_pax():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        info = tarfile.TarInfo("g.txt")
        info.mtime = 1.5
        archive.addfile(info)
    return GOOD[:END] + buffer.getvalue().replace(b"13 mtime", b"99 mtime")


def bad_deflate():
    stream = gzip.compress(GOOD[: 3 * SAMPLE]) + gzip.compress(GOOD[3 * SAMPLE :])
    second = len(gzip.compress(GOOD[: 3 * SAMPLE]))
    return stream[: second + 10] + b"\xff" * 8 + stream[second + 18 :]


# The shard; the finding's severity, kind and offset; repack's flags, and the keys that it saves.
CASES = {
    "cut member": (GOOD[: 4 * SAMPLE + 515], "error", "truncated", 4 * SAMPLE + 515, SKIP, "abcd"),
    "cut header": (GOOD[: 4 * SAMPLE + 1100], "error", "truncated", 4 * SAMPLE + 1100, SKIP, "abcd"),
    "no end marker": (GOOD[:END], "error", "missing_end", END, ["--allow-missing-end"], "abcdef"),
    "bad checksum": (replaced(2 * SAMPLE + 1024, b"X"), "error", "bad_header", 2 * SAMPLE + 1024, SKIP, "abef"),
    "wiped header": (replaced(2 * SAMPLE + 1024, bytes(512)), "error", "bad_header", 2 * SAMPLE + 1024, SKIP, "abef"),
    "bad pax header": (bad_pax(), "error", "bad_header", END + 512, SKIP, "abcde"),
    "zero tail": (GOOD[: 4 * SAMPLE + 515].ljust(40_960, b"\0"), "error", "zero_tail", 4 * SAMPLE + 1024, SKIP, "abcd"),
    "concatenated": (tar_bytes(MEMBERS[:4]) + tar_bytes(MEMBERS[4:]), "warning", "concatenated", 10_240, [], "abcdef"),
    "stray bytes": (GOOD + b"junk", "warning", "trailing_data", len(GOOD), [], "abcdef"),
    "much after the end": (GOOD + b"junk" * 5000, "error", "trailing_data", END, SKIP, "abcde"),
    "cut gzip": (gzip.compress(GOOD)[:-4], "error", "truncated", len(GOOD), SKIP, "abcde"),
    "damaged gzip": (bad_deflate(), "error", "bad_compression", 3 * SAMPLE, SKIP, "ab"),
    "junk after gzip": (gzip.compress(GOOD) + b"junk", "warning", "trailing_data", len(GOOD), [], "abcdef"),
    "unsorted": (tar_bytes(MEMBERS[::2] + MEMBERS[1::2]), "error", "key_returns", 6144, ["--regroup"], "abcdef"),
    "repeated key": (tar_bytes(MEMBERS + MEMBERS[:2]), "warning", "key_repeats", END, [], "abcdefa"),
    "field twice": (
        tar_bytes([*MEMBERS, ("f.TXT", "")]),
        "error",
        "duplicate_field",
        END,
        ["--on-duplicate=first"],
        "abcdef",
    ),
    "fields differ": (
        tar_bytes(MEMBERS[:-1]),
        "warning",
        "fields_differ",
        5 * SAMPLE,
        ["--fields=cls,txt", "--on-missing=skip"],
        "abcde",
    ),
    "symbolic link": (
        tar_bytes([*MEMBERS, link("g.txt", "a.txt", tarfile.SYMTYPE)]),
        "error",
        "symlink",
        END,
        [],
        "abcdef",
    ),
    "device": (
        tar_bytes([*MEMBERS, link("g.txt", "", tarfile.FIFOTYPE)]),
        "error",
        "special_member",
        END,
        [],
        "abcdef",
    ),
    "link to nothing": (tar_bytes([*MEMBERS, link("g.txt", "gone")]), "error", "hard_link", END, SKIP, "abcdef"),
    "marked bad": (tar_bytes([*MEMBERS, ("g.__bad__", "1")]), "warning", "marked_bad", END, [], "abcdef"),
    "past a limit": (tar_bytes([*MEMBERS, ("g" * 70_000 + ".txt", "")]), "error", "limit", END, SKIP, "abcde"),
    "no samples": (tar_bytes([("README", "")]), "warning", "no_samples", 0, [], ""),
    "empty file": (b"", "error", "not_tar", 0, SKIP, ""),
    "web page": (b"<html>404</html>", "error", "not_tar", 0, SKIP, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_check_names_it(case, tmp_path):
    content, severity, kind, offset, _, _ = CASES[case]
    shard = write_files(tmp_path, {"s.tar": content}) / "s.tar"
    first, *_, totals = wds_json("check", shard, status=int(severity == "error"))
    assert (first["severity"], first["kind"], first["shard"], first["offset"]) == (severity, kind, str(shard), offset)
    assert first["remedy"] and totals[f"{severity}s"] > 0


@pytest.mark.parametrize("case", CASES)
def test_repack_saves_what_is_whole(case, tmp_path):
    content, severity, kind, _, flags, saved = CASES[case]
    shard = write_files(tmp_path, {"s.tar": content}) / "s.tar"
    if flags == SKIP:
        wds("repack", shard, "-o", tmp_path / "unasked.tar", status=1)
    wds("repack", shard, "-o", tmp_path / "new.tar", *flags, status=int(not saved))
    assert shard.read_bytes() == content and not (tmp_path / "unasked.tar").exists()
    if not saved:
        assert not (tmp_path / "new.tar").exists()
        return
    assert oracle(tmp_path / "new.tar") == [
        (key, {f: f"{f} of {key}".encode() for f in ("cls", "txt")}) for key in saved
    ]
    if kind == "key_repeats":
        wds("repack", shard, "-o", tmp_path / "new.tar", "--renumber", "--overwrite")
    assert len(wds_json("check", tmp_path / "new.manifest.json")) == 1


def test_check_goes_on_to_the_end_and_counts_what_it_does_not_list(tmp_path):
    twice = bytearray(tar_bytes([(f"{n}.{field}", "x") for n in range(20) for field in ("cls", "txt")]))
    twice[2 * SAMPLE] = twice[9 * SAMPLE] = 255
    write_files(tmp_path, {"0.tar": twice, "2.tar": tar_bytes(MEMBERS[::2]), "3.tar": tar_bytes(MEMBERS[1::2])})
    *findings, totals = wds_json("check", "{0..3}.tar", "--max-findings=2", cwd=tmp_path, status=1)
    assert [(found["shard"], found["kind"], found["count"]) for found in findings if found["severity"] == "error"] == [
        *[("0.tar", "bad_header", 1)] * 2,
        ("1.tar", "not_found", 1),
        *[("3.tar", "key_returns", 1)] * 2,
        ("3.tar", "key_returns", 4),
    ]
    assert totals == {"shards": 4, "samples": 28, "errors": 9, "warnings": 12}
    assert "lie in 2.tar" in wds("check", "{2..3}.tar", cwd=tmp_path, status=1).stdout.decode()
    wds("repack", "{1..3}.tar", "-o", "new.tar", "--regroup", "--fields=txt,cls", *SKIP, cwd=tmp_path)
    assert oracle(tmp_path / "new.tar") == oracle(write_files(tmp_path, {"good.tar": GOOD}) / "good.tar")


def test_a_large_blocking_factor_is_no_zero_tail(tmp_path):
    write_files(tmp_path, {"padded.tar": GOOD.ljust(1 << 20, b"\0"), "odd.tar": GOOD.ljust(102_400, b"\0")})
    wds("check", tmp_path / "padded.tar")
    wds("check", tmp_path / "odd.tar", "--allow-zero-tail")


@pytest.mark.parametrize(("victim", "kind"), [("s-1.tar", "changed"), ("m.offsets/s-1*", "bad_manifest")])
def test_check_finds_a_stale_manifest_and_index_mends_it(shards, victim, kind, tmp_path):
    wds("index", shards, "-o", tmp_path / "m.json")
    file = next(tmp_path.glob(victim))
    file.write_bytes(file.read_bytes().replace(b"txt 20", b"txt 21") if kind == "changed" else file.read_bytes()[:-8])
    assert wds_json("check", tmp_path / "m.json", status=1)[0]["kind"] == kind
    warnings = wds("index", tmp_path / "m.json", "-o", tmp_path / "m.json").errors
    assert ("s-1.tar: the shard has changed since it was last indexed" in warnings) == (kind == "changed")
    wds("check", tmp_path / "m.json")


def test_a_moved_offset_cuts_no_sample_and_index_mends_it(shards, tmp_path):
    wds("index", shards, "-o", tmp_path / "m.json")
    file = next(tmp_path.glob("m.offsets/s-1*"))
    whole = file.read_bytes()
    file.write_bytes(whole[:-8] + (int.from_bytes(whole[-8:], "little") - 1024).to_bytes(8, "little"))
    assert "offsets file" in wds("batches", tmp_path / "m.json", "--shuffle", "--window-samples=4", status=1).errors
    wds("index", shards, "-o", tmp_path / "m.json")
    assert file.read_bytes() == whole


def test_repack_reshards_recompresses_and_selects(shards, tmp_path):
    [done] = wds_json("repack", shards, "-o", tmp_path / "new/%d.tgz", "--max-count=30", "--fields=label=cls")
    assert (done["shards"], done["samples"]) == (3, 72)
    expected = [(key, {"label": fields["cls"]}) for key, fields in oracle(*sorted(tmp_path.glob("*.tar")))]
    assert oracle(*sorted((tmp_path / "new").glob("*.tgz"))) == expected


def test_neighbours_with_one_key_are_never_merged_silently(tmp_path):
    shard = write_files(tmp_path, {"s.tar": tar_bytes(MEMBERS[:2])}) / "s.tar"
    assert "--renumber" in wds("repack", shard, shard, "-o", tmp_path / "new.tar", *SKIP, status=1).errors
    assert "twice" in wds("repack", shard, shard, "-o", tmp_path / "new.tar", "--regroup", status=1).errors


@pytest.mark.parametrize("flags", [["--shuffle"], ["--regroup"], ["--shuffle", "--regroup"]])
def test_sorting_through_the_disk_gives_what_sorting_in_memory_does(flags, tmp_path):
    generator = random.Random(0)
    members = [(f"{n:04}.{field}", generator.randbytes(2000)) for n in range(2000) for field in ("a", "b")]
    expected = oracle(write_files(tmp_path, {"sorted.tar": tar_bytes(members)}) / "sorted.tar")
    if "--regroup" in flags:
        members = members[::2] + members[1::2][::-1]
    shard = write_files(tmp_path, {"s.tar": tar_bytes(members)}) / "s.tar"
    for budget in "2MB", "256MB":
        assert wds("repack", shard, "-o", tmp_path / f"{budget}.tar", f"--memory-budget={budget}", *flags).errors == ""
    assert (tmp_path / "2MB.tar").read_bytes() == (tmp_path / "256MB.tar").read_bytes()
    assert sorted(oracle(tmp_path / "2MB.tar")) == expected
    if "--shuffle" in flags:
        # Every quarter of the input is spread evenly over the output.
        spread = Counter((place // 500, int(key) // 500) for place, key in enumerate(keys(tmp_path / "2MB.tar")))
        assert len(spread) == 16 and min(spread.values()) > 90


def test_no_finding_advises_salvaging_a_damaged_compressed_stream(tmp_path):
    """Stored blocks make the damage show in a header first, long before the stream's checksum."""
    packed = gzip.compress(tar_bytes((f"{n}.txt", "text") for n in range(9)), 0)
    (tmp_path / "a.tgz").write_bytes(packed.replace(b"4.txt", b"4.txu"))
    *findings, _ = wds_json("check", tmp_path / "a.tgz", status=1)
    assert {found["kind"] for found in findings} == {"bad_header", "bad_compression"}
    assert all(found["remedy"].startswith("Restore or remove") for found in findings)
