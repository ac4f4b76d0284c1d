"""Writes each fuzz target's first inputs into a folder of its name: seeds.py FOLDER"""

import gzip
import io
import json
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from webdataset import tenbin


def archive(form: int, name: str, pax: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as tar:
        for field in "a", "b":
            member = tarfile.TarInfo(f"{name}.{field}")
            member.size, member.pax_headers = 10, pax
            tar.addfile(member, io.BytesIO(b"1\n2\n3\n4567"))
        link = tarfile.TarInfo("linked.a")
        link.type, link.linkname = tarfile.LNKTYPE, f"{name}.b"
        tar.addfile(link)
        return buffer.getvalue() + bytes(1024)


def saved(save: Callable[..., None], array: object) -> bytes:
    buffer = io.BytesIO()
    save(buffer, array)
    return buffer.getvalue()


def seeds() -> dict[str, list[bytes]]:
    sparse = [
        {"GNU.sparse.size": "99", "GNU.sparse.numblocks": "1", "GNU.sparse.map": "50,10"},
        {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": "9", "GNU.sparse.name": "s.a"},
    ]
    tars = [archive(tarfile.USTAR_FORMAT, "d/x", {}), archive(tarfile.GNU_FORMAT, "long" * 30, {})]
    tars += [archive(tarfile.PAX_FORMAT, "é", pax) for pax in [{"size": "10"}, *sparse]]
    shard = {"url": "a.tar", "nsamples": 90, "filesize": 512000, "crc32": 1, "head_crc32": 2, "offsets": "a"}
    shard["offsets_crc32"] = "0123abcd"
    packed = {"url": "../b.tgz", "nsamples": 7, "filesize": 50, "compression": "gzip", "tarsize": 70000}
    manifests = [
        {"wids_version": 1, "wds_version": 1, "fields": {"a": 97}, "classes": ["x"], "shardlist": [shard, packed]},
        {"wids_version": 1, "datasets": [{"shardlist": [{"url": "a.tar", "nsamples": 2}]}]},
        {"splits": {"train": {"num_samples": 2, "filenames": ["s.tar"], "shard_lengths": [2]}}},
        {"a.tar": 20, "b.tar": 3},
    ]
    array = np.asfortranarray(np.arange(6, dtype=">f2").reshape(2, 3))
    arrays = [saved(save, array) for save in (np.save, np.savez, np.savez_compressed)]
    return {
        "tar": [tar + b"\0\7" for tar in tars],
        "gzip": [
            gzip.compress(tar[:700], level) + gzip.compress(tar[700:]) + b"\0\7" for tar in tars for level in (0, 6)
        ],
        "shard_list": [
            b"a-{000..012}.tar::b{x,y{1..9..2}}",
            b"${A}/*.tar\n# c\npipe:cat {a..c}\r\nhttps://u:p@h/{1,2}?q={3}",
        ],
        "manifest": [b"\1" + json.dumps(manifest).encode() for manifest in manifests],
        "offsets": [b"\x23", b"\x23\x31\x0c", b"\x73\x81\x82"],
        "state": [b"\1\2\x54\5", b"\x29\x0e\x5f\xff\1"],
        "arrays": [*arrays, bytes(tenbin.encode_buffer([np.ones((1, 2), "int8"), np.ones(2)]))],
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            Path(sys.argv[1], target, f"seed-{number}").write_bytes(content)
