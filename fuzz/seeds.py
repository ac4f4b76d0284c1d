"""Writes each fuzz target's first inputs into a folder of its name: seeds.py FOLDER"""

import gzip
import io
import json
import sys
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import soundfile
from PIL import Image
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


def sounds() -> list[bytes]:
    tone, files = np.sin(np.arange(1200, dtype=np.float32)) / 2, [io.BytesIO() for _ in range(6)]
    kinds = [("NIST", "PCM_16"), ("NIST", "ULAW"), ("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("OGG", "OPUS")]
    for file, (kind, subtype) in zip(files, kinds, strict=False):
        soundfile.write(file, tone, 8000, subtype, format=kind)
    with av.open(files[-1], "w", format="ipod") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return [file.getvalue() for file in files] + [files[2].getvalue()[:40] + bytes(4) + b"LIST\4\0\0\0INFO"]


def columns() -> list[bytes]:
    record = b'{"a": {"b.c": [[1, 2.5], [3, NaN]]}, "name": "cat", "n": 7}'
    members = (
        b'a=x:array(path=a."b.c", inner=2), b=x:integer(path=name, classes=cat;dog), c=x:float(path=a."b.c"[-1][1])'
    )
    settings = [
        b"a=x:image(size=5x7, crop=random, flip, orient, report), b=x:image(mode=index, like=a)\n",
        b"x:image(size=6, crop=pad, augment=rand-m9-mstd0.5-p1, jitter=0.4;0.4;0.4;0.1, erase=1, dtype=float16)\n",
    ]
    images = []
    for kind, mode in (
        ("TIFF", "P"),
        ("TIFF", "I;16"),
        ("GIF", "P"),
        ("BMP", "P"),
        ("PPM", "I"),
        ("PNG", "1"),
        ("JPEG", "L"),
    ):
        Image.linear_gradient("L").resize((9, 6)).convert(mode).save(file := io.BytesIO(), kind)
        images.append(file.getvalue())
    return [members + b"\n" + record] + [line + image for line in settings for image in images]


def in_blocks(tar: bytes, level: int) -> bytes:
    """gzip whose blocks end at odd bits."""
    deflater = zlib.compressobj(level, wbits=31)
    pieces = (tar[start : start + 700] for start in range(0, len(tar), 700))
    return b"".join(deflater.compress(it) + deflater.flush(zlib.Z_BLOCK) for it in pieces) + deflater.flush()


def node_requests() -> list[bytes]:
    jobs = [
        {"batch_size": "8", "world_size": "3", "rank": "2", "num_workers": "2", "tail": "pad", "fields": "a;b,c"},
        {"shuffle": "true", "window_samples": "20", "block_samples": "3", "repeats": "2", "epoch_samples": "999"},
        {"batch_size": "4", "virtual_ranks": "4", "steps_per_epoch": "50", "tail": "spread", "weights": "1"},
    ]
    request = {"version": "", "dataset": "", "state": None, "step": 3, "count": 4}
    return [json.dumps(request | {"options": job}).encode() for job in jobs]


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
        "seek_points": [b"\7\0\0\0\0" + in_blocks(tar, level) for tar in tars for level in (0, 1, 6)],
        "state": [b"\1\2\x54\5", b"\x29\x0e\x5f\xff\1"],
        "node_request": node_requests(),
        "sounds": sounds(),
        "columns": columns(),
        "arrays": [*arrays, bytes(tenbin.encode_buffer([np.ones((1, 2), "int8"), np.ones(2)]))],
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            Path(sys.argv[1], target, f"seed-{number}").write_bytes(content)
