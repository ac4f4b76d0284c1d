"""scripts/test-python.sh runs these beside torch, on the wheel that `make dist` has built."""

import pytest
from support import tar_bytes

import libwds

COUNTS = [70, 11, 42]


@pytest.fixture
def shards(tmp_path):
    """Three uneven shards, as a brace list. A sample's key and its cls are its number."""
    for shard, count in enumerate(COUNTS):
        members, start = [], sum(COUNTS[:shard])
        for n in range(start, start + count):
            image = b"P5 4 4 255 " + bytes(range(n, n + 16))
            members += [(f"{n}.cls", str(n)), (f"{n}.pgm", image), (f"{n}.txt", f"text {n}")]
        (tmp_path / f"s-{shard}.tar").write_bytes(tar_bytes(members))
    return f"{tmp_path}/s-{{0..2}}.tar"


@pytest.fixture
def manifest(shards, tmp_path):
    assert libwds.index(shards, tmp_path / "m.json") == 123
    return tmp_path / "m.json"
