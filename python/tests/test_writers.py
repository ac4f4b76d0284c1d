"""The writers, read back by webdataset."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
import webdataset
from support import oracle, wds_json

import libwds


def decoded(shard):
    (sample,) = webdataset.WebDataset(str(shard), shardshuffle=False).decode("rgb8")
    return {name: value for name, value in sample.items() if not name.startswith("__")}


def test_values_are_encoded_as_webdataset_encodes_them(tmp_path):
    pixels, array = np.random.default_rng(0).integers(256, size=(9, 7, 3), dtype="uint8"), np.float16([[1, 2.5]])
    sample = {"__key__": "a/b", "_private": "left out", "cls": np.int64(3), "txt": "né", "bin": b"\0", "txt.gz": "long"}
    sample |= {"json": {"a": [1, None]}, "pyd": {1, 2}, "mp": [1, "x"], "pth": torch.ones(2), "npy": array}
    sample |= {"npz": {"a": array}, "ten": [array, np.int8([1])], "png": pixels, "jpg": pixels, "x.ppm": pixels / 255}
    for module in libwds, webdataset:
        with module.TarWriter(str(tmp_path / f"{module.__name__}%d.tar")) as writer:
            assert writer.write(sample) > 1000
    ours, theirs = decoded(tmp_path / "libwds%d.tar"), decoded(tmp_path / "webdataset%d.tar")
    assert torch.equal(ours.pop("pth"), theirs.pop("pth")) and list(ours) == list(theirs)
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("compress", [None, True])
def test_a_file_object_gets_the_samples_of_a_file(compress, shards, tmp_path):
    file, samples = io.BytesIO(), list(libwds.Dataset(shards))
    for target in file, tmp_path / "path.tar":
        with libwds.TarWriter(target, compress=compress, encoder=False, keep_meta=True) as writer:
            for sample in samples:
                writer.write(sample)
    (tmp_path / "object.tar").write_bytes(file.getvalue())
    assert oracle(tmp_path / "object.tar") == oracle(tmp_path / "path.tar") == oracle(*sorted(tmp_path.glob("s-*")))
    assert file.getvalue().startswith(b"\x1f\x8b") == bool(compress)


def test_numbered_shards_with_a_manifest(tmp_path, capsys):
    posted = []
    with libwds.ShardWriter(tmp_path / "%02d.tar.gz", 4, 1e9, posted.append, 5, classes=["a", "b"]) as writer:
        for n in range(9):
            writer.write({"__key__": str(n), "cls": n % 2})
            if n == 1:
                writer.next_stream()
    assert posted == [f"{tmp_path}/0{n}.tar.gz" for n in (5, 6, 7)] and capsys.readouterr().err.count("# wrote") == 3
    assert [len(oracle(shard)) for shard in posted] == [2, 4, 3] and writer.total == 9
    assert wds_json("check", writer.manifest) == [{"shards": 3, "samples": 9, "errors": 0, "warnings": 0}]
    assert libwds.Dataset(writer.manifest).classes == ["a", "b"]


def test_an_opener_gets_each_shard(tmp_path):
    def opener(name):
        return Path(tmp_path, name).open("wb")

    with libwds.ShardWriter("x%d", maxcount=2, opener=opener, verbose=0, encoder={"n": bytes}) as writer:
        for n in range(3):
            writer.write({"__key__": str(n), "n": n})
    assert oracle(tmp_path / "x0", tmp_path / "x1") == [(str(n), {"n": bytes(n)}) for n in range(3)]


def test_nothing_is_lost_silently(tmp_path):
    shard = tmp_path / "a.tar"
    with libwds.TarWriter(shard) as writer:
        for sample in (
            {"txt": "x"},
            {"__key__": "a.b", "txt": "x"},
            {"__key__": "a", "x": 1},
            {"__key__": "a", "cls": 1.5},
        ):
            with pytest.raises(libwds.Error):
                writer.write(sample)
        writer.write({"__key__": "a", "TXT": "x"})
    assert oracle(shard) == [("a", {"txt": b"x"})]
    with pytest.raises(libwds.UsageError, match="closed"):
        writer.write({"__key__": "b", "txt": "x"})
    with pytest.raises(libwds.IoError, match="overwrite"):
        libwds.TarWriter(shard)
    with pytest.raises(KeyError), libwds.TarWriter(shard, overwrite=True) as writer:
        writer.write({"__key__": "b", "txt": "y"})
        raise KeyError
    with pytest.warns(libwds.ShardWarning, match="never closed"):
        libwds.TarWriter(shard, overwrite=True).write({"__key__": "c", "txt": "z"})
    with pytest.warns(libwds.ShardWarning, match="no effect"):
        libwds.TarWriter(io.BytesIO(), user="me")
    assert oracle(shard) == [("a", {"txt": b"x"})]
