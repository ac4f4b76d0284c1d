"""Input that claims or expands to far too much, read by a process with little memory and time."""

import gzip
import json
import lzma
import resource
import struct
import tarfile
import zlib

import pytest
from support import WDS, json_lines, run, tar_bytes

MEMORY, SECONDS = 400_000_000, 20


def capped(*arguments, **keywords):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    return run(WDS, *arguments, "--threads=2", preexec_fn=cap, **keywords)


def header(size, kind=tarfile.REGTYPE, **pax):
    member = tarfile.TarInfo("a.bin")
    member.size, member.type, member.pax_headers = size, kind, pax
    return member.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT)


def sparse(size):
    return header(0, **{"GNU.sparse.size": str(size), "GNU.sparse.map": f"{size},0"}) + bytes(1024)


def xz_with_a_dictionary_of_3_gb():
    stream = bytearray(lzma.compress(tar_bytes([("a.txt", "a")])))
    stream[16] = 39
    stream[20:24] = struct.pack("<I", zlib.crc32(stream[12:20]))
    return stream


def npy(shape):
    text = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text


SHARDS = {
    "member past the limit": (lambda: header(1 << 62), "--max-member-size"),
    "member that is only announced": (lambda: header(3 << 30) + bytes(5000), "cut short"),
    "pax header": (lambda: header(1 << 30, tarfile.XHDTYPE), "--max-header-size"),
    "chain of long names": (lambda: (header(512, tarfile.GNUTYPE_LONGNAME) + b"a" * 512) * 9000, "--max-header-size"),
    "fields": (
        lambda: b"".join(tarfile.TarInfo(f"a.{n}").tobuf(tarfile.USTAR_FORMAT) for n in range(100_001)),
        "--max-fields",
    ),
    "holes past the limit": (lambda: sparse(1 << 50), "--max-member-size"),
    "holes past the memory": (lambda: sparse(3 << 30), "memory ran out"),
    "gzip bomb": (lambda: gzip.compress(header(3 << 30)) + gzip.compress(bytes(1 << 24)) * 192, "memory ran out"),
    "zstd window": (lambda: b"\x28\xb5\x2f\xfd\0\xa8\1\0\0", "limit"),
    "xz dictionary": (xz_with_a_dictionary_of_3_gb, "limit"),
}


@pytest.mark.parametrize("case", SHARDS)
def test_a_shard_is_refused(case, tmp_path):
    content, words = SHARDS[case]
    (tmp_path / "s.tar").write_bytes(content())
    assert words in capped("bench", tmp_path / "s.tar", status=1).errors


@pytest.mark.parametrize("source", ["{0..99999999999}.tar", "{a,b}" * 70, "{0..9999}{0..9999}.tar"])
def test_a_list_is_refused(source):
    assert "--max-shards" in capped("ls", source, status=1).errors


def test_the_longest_list_is_not_built(shards):
    listed = shards.replace("{0..2}", "{0..9999999}")
    assert json_lines(capped("batches", "--json", listed, "--steps=1")) == [{"step": 0, "keys": ["0-00"], "padding": 0}]


def test_an_array_is_refused(tmp_path):
    (tmp_path / "s.tar").write_bytes(tar_bytes([("a.npy", npy((1 << 20, 1 << 20)))]))
    assert "a.npy" in capped("bench", tmp_path / "s.tar", "--decode=npy", status=1).errors


@pytest.mark.parametrize("flags", [[], ["--shuffle"], ["--shuffle", "--world-size=16777216"]])
def test_a_manifest_that_claims_too_many_samples_is_refused(shards, flags, tmp_path):
    claim = {"wids_version": 1, "shardlist": [{"url": "s-0.tar", "nsamples": 1 << 45}]}
    (tmp_path / "m.json").write_text(json.dumps(claim))
    assert "holds 40 samples" in capped("bench", tmp_path / "m.json", *flags, status=1).errors


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("s-{0..2}.tar", "--batch-size=16777216"),
        ("s-{0..2}.tar", "--shuffle --shuffle-buffer=16777216"),
        ("s-{0..2}.tar", "--num-workers=16777216 --steps-per-epoch=5"),
        ("m.json", "--batch-size=16777216"),
        ("m.json", "--shuffle --window-samples=16777216"),
        ("m.json", "--world-size=16777216 --num-workers=16777216"),
    ],
)
def test_a_huge_option_costs_only_what_the_data_needs(shards, source, flags, tmp_path):
    capped("index", shards, "-o", tmp_path / "m.json")
    assert json_lines(capped("batches", "--json", tmp_path / source, "--steps=1", *flags.split()))[0]["keys"]
