"""Numbers, text and arrays against NumPy, and what decoding does to batches and epochs."""

import gzip
import io
import pickle

import numpy as np
import pytest
from support import tar_bytes, valgrind, wds, wds_json
from tensors import Failure, Loader, decoded, shard_of
from webdataset import tenbin

DTYPES = ["int8", "uint8", "int16", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
CROP = "ppm(size=6, crop=random, flip)"


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_have_numpys_values_and_types(dtype, tmp_path):
    arrays = (np.random.default_rng(0).random((3, 4, 5)) * 120).astype(dtype)
    swapped = arrays.dtype.newbyteorder()
    fields = {
        ("npy", ""): lambda array: saved(np.save, np.asfortranarray(array).astype(swapped)),
        ("a.npy.gz", ""): lambda array: gzip.compress(saved(np.save, array)),
        ("npz", "(item=b)"): lambda array: saved(np.savez_compressed, a=np.array(["text"]), b=array),
        ("ten", "(item=1)"): lambda array: bytes(tenbin.encode_buffer([np.ones(2), array])),
        ("feat", ":array"): lambda array: saved(np.savez, array),
    }
    for (field, column), encode in fields.items():
        ours = decoded(tmp_path, field, [encode(array) for array in arrays], column)["x"]
        assert ours.dtype == dtype and np.array_equal(ours, arrays), field
    ours = decoded(tmp_path, "npy", [saved(np.save, array) for array in arrays], "(dtype=float16)")["x"]
    assert np.array_equal(ours, arrays.astype("float16"))


def test_unequal_arrays_are_padded_or_joined_row_by_row(tmp_path):
    arrays = [np.arange(rows * columns).reshape(rows, columns) - 3 for rows, columns in [(2, 3), (0, 1), (3, 2)]]
    ours = decoded(tmp_path, "npy", [saved(np.save, array) for array in arrays], "(fill=-100, dtype=int8)")
    expected = [np.pad(a, [(0, 3 - length) for length in a.shape], constant_values=-100) for a in arrays]
    assert np.array_equal(ours["x"], expected)
    assert ours["x.lengths"].tolist() == [2, 0, 3] and ours["x.shapes"].tolist() == [[2, 3], [0, 1], [3, 2]]

    packs = [np.full((rows, 4), rows, "float16") for rows in (5, 0, 2)]
    ours = decoded(tmp_path, "npy", [saved(np.save, pack) for pack in packs], "(rows)")
    assert np.array_equal(ours["x"], np.concatenate(packs)) and ours["x.lengths"].tolist() == [5, 0, 2]


def test_an_empty_batch_has_the_types_and_axes_of_the_one_before(tmp_path):
    shard = shard_of(tmp_path, "npy", [saved(np.save, np.ones((2, 8), "float16")), b"damaged"])
    empty = list(Loader(shard, "npy(rows)", on_error="skip"))[1].tensors["npy"]
    assert (empty.dtype, empty.shape) == ("float16", (0, 8))


def test_integers_text_and_bytes(tmp_path):
    numbers = ["7", " -12\r\n", "+1_000", "007", str(2**63 - 1)]
    assert decoded(tmp_path, "cls", numbers)["x"].tolist() == [int(number) for number in numbers]
    assert decoded(tmp_path, "age", ["\ufeff3"], ":integer")["x"].tolist() == [3]
    text = decoded(tmp_path, "txt.gz", [gzip.compress("né".encode()), gzip.compress(b"")])
    assert text["x"].tolist() == [list("né".encode()), [0, 0, 0]] and text["x.lengths"].tolist() == [3, 0]
    assert decoded(tmp_path, "pyd", [pickle.dumps(1)])["x"].tobytes() == pickle.dumps(1)
    assert decoded(tmp_path, "bin", [np.int32([5, -6]).tobytes()], "(dtype=int32)")["x"].tolist() == [[5, -6]]


@pytest.mark.parametrize(
    ("field", "payloads", "column", "message"),
    [
        ("cls", ["1", "1__0"], "", 'bad_field: .*one.tar: offset 1024: member "001.cls": "1__0" is no whole'),
        ("txt", [b"a\xff"], "", "not UTF-8 at byte 1"),
        ("bin", [b"abc"], "(dtype=int16)", "3 bytes"),
        ("npy", [saved(np.save, np.array([{}]))], "", "pickled"),
        ("npy", [saved(np.save, [300])], "(dtype=uint8)", "300 does not fit in uint8"),
        ("npy", [saved(np.save, [1]), saved(np.save, [1.5])], "", '"001": .*float64 .*int64 .*dtype'),
        ("npy", [saved(np.save, [[1]]), saved(np.save, [[1, 2]])], "(rows)", "shapes fit"),
        ("npz", [saved(np.savez, a=[1], b=[2])], "", r'\["a", "b"\].*item'),
        ("npz", [saved(np.savez_compressed, np.zeros(20_000))], "", "limit: .*`max_decoded_size`"),
        ("txt.gz", [gzip.compress(bytes(200_000))], "", "limit: .*`max_decoded_size`"),
        ("bin", [bytes(60_000), b"", b""], "", 'limit: .*"000": padding'),
        ("jpg", [b""], "(sise=2)", 'usage: .*no setting "sise". Use one of .* size, '),
        ("npy", [saved(np.save, [1e6])], "(dtype=float16)", "1000000 does not fit"),
        ("txt", [b""], "(fill=-1)", "usage: .*-1 does not fit"),
        ("txt", [b""], ", x.lengths=txt", "describe a column"),
        ("jpg", [b""], "(size=1, size=2)", "set twice"),
        ("jpg", [b""], "(mean=128)", "from 0 to 1"),
        ("jpg", [b""], "(size=0)", '"0" is no value for size'),
        ("jpg", [b""], "(crop=random)", "needs a size"),
        ("jpg", [b""], "(mode=l8, mean=1)", "need floats"),
        ("jpg", [b""], "(size=2", "is no column"),
        ("jpg", [b""], ";cls", "different decoders"),
        ("jpg", [b""], ":picture", "no decoder"),
        ("jpg", [b""], ", x=cls", "two columns"),
        ("jpg", [b""], ":bytes, cls;cls2", r"missing_field: .*no field cls or cls2 to decode, only \[jpg\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(field, payloads, column, message, tmp_path):
    with pytest.raises(Failure, match=message):
        decoded(tmp_path, field, payloads, column, max_decoded_size=100_000)


def dataset(folder, bad=()):
    """150 samples in three shards, with a manifest."""
    noise = np.random.default_rng(0).integers(256, size=(150, 16 * 16 * 3), dtype="uint8")
    for shard in range(3):
        members = []
        for n in range(50 * shard, 50 * shard + 50):
            members += [(f"{n}.ppm", "x" if n in bad else b"P6 16 16 255 " + noise[n].tobytes()), (f"{n}.cls", str(n))]
        (folder / f"s-{shard}.tar").write_bytes(tar_bytes(members))
    wds("index", folder, "-o", folder / "m.json")
    return folder / "m.json"


def images(*loaders):
    batches = [batch for loader in loaders for batch in loader]
    return [(key, image.tobytes()) for b in batches for key, image in zip(b.keys, b.tensors["ppm"], strict=True)]


@pytest.mark.parametrize("source", ["m.json", "s-{0..2}.tar", "pipe:cat s-{0..2}.tar"])
def test_augmentation_depends_on_seed_epoch_and_sample_alone(source, tmp_path, monkeypatch):
    dataset(tmp_path)
    monkeypatch.chdir(tmp_path)

    def loader(**settings):
        return Loader(source, CROP, **({"shuffle": True, "batch_size": 8} | settings))

    expected = images(loader())
    assert all(images(loader(threads=threads)) == expected for threads in (1, 3, 8))
    assert images(loader().resume(loader().state(5))) == expected[40:]
    assert dict(images(*[loader(rank=rank, world_size=3, batch_size=5) for rank in range(3)])) == dict(expected)
    for other in loader(seed=1), loader(epoch=1):
        assert len(set(images(other)) & set(expected)) < 10


def test_repeats_and_columns_are_augmented_apart(tmp_path):
    manifest = dataset(tmp_path)
    settings = {"repeats": 3, "batch_size": 9, "shuffle": True}
    expected = images(Loader(manifest, CROP, **settings))
    assert len(set(expected)) > 430
    assert images(Loader(manifest, CROP, **settings).resume(Loader(manifest, "", **settings).state(7))) == expected[63:]
    views = next(Loader(manifest, f"a={CROP}, b={CROP}", batch_size=50)).tensors
    assert (views["a"] != views["b"]).any(axis=(1, 2, 3)).sum() > 45


@pytest.mark.parametrize("tail", ["exact", "drop", "pad"])
def test_an_undecodable_sample_is_a_hole_that_moves_no_other(tail, tmp_path):
    (tmp_path / "whole").mkdir()
    whole, bad = dict(images(Loader(dataset(tmp_path / "whole"), CROP))), {0, 3, 9, 145, *range(16, 23)}
    loader = Loader(dataset(tmp_path, bad), f"{CROP}, cls", batch_size=8, tail=tail, on_error="skip")
    batches = list(loader)
    assert len(batches) == (18 if tail == "drop" else 19) == loader.counter("batches")
    for step, batch in enumerate(batches):
        real = [n for n in range(8 * step, min(8 * step + 8, 150)) if n not in bad]
        expected = real if tail == "exact" else (real * 8)[:8]
        assert batch.tensors["cls"].tolist() == expected and batch.padding == len(expected) - len(real)
        assert images([batch]) == [(str(n), whole[str(n)]) for n in expected]
    assert loader.counter("skipped_samples") == loader.counter("skipped_errors") == len(bad) - (tail == "drop")
    assert 's-0.tar: offset 0: member "0.ppm"' in next(loader.warnings())


def test_an_error_comes_at_its_step_and_repeats_and_a_run_of_skips_is_one(tmp_path):
    manifest = dataset(tmp_path, range(20, 40))
    loader = Loader(manifest, CROP, batch_size=8)
    assert [next(loader).keys[0] for _ in range(2)] == ["0", "8"]
    for _ in range(2):
        with pytest.raises(Failure, match='"20.ppm"'):
            next(loader)
    assert next(loader.resume(loader.state(5))).keys[0] == "40"
    with pytest.raises(Failure, match="in a row .*only JPEG.*`max_skip_run`"):
        list(Loader(manifest, CROP, on_error="skip", max_skip_run=19))


def test_a_missing_field_follows_its_option(tmp_path):
    members = [("a.png", b"P5 1 1 255 \x09"), ("a.cls", "4"), ("b.txt", "text"), ("c.jpg", b"P5 1 1 255 \x07")]
    (tmp_path / "s.tar").write_bytes(tar_bytes(members))
    columns = "image=png;jpg(size=1, mode=l8)"
    (batch,) = Loader(tmp_path / "s.tar", columns, batch_size=3, on_missing="skip")
    assert batch.keys == ["a", "c"] and batch.tensors["image"].ravel().tolist() == [9, 7]
    (batch,) = Loader(tmp_path / "s.tar", f"{columns}, cls, txt", batch_size=3, on_missing="empty")
    found = {name: batch.tensors[name].ravel().tolist() for name in ("image", "cls", "txt.lengths")}
    assert found == {"image": [9, 0, 7], "cls": [4, -1, -1], "txt.lengths": [0, 4, 0]}


def test_the_commands_decode(tmp_path):
    manifest = dataset(tmp_path)
    order = ["--batch-size=149", "--world-size=2", "--rank=1", "--epoch-samples=299"]
    empty = wds_json("batches", manifest, *order, "--decode", f"{CROP}, cls")[-1]
    assert empty["tensors"] == {
        "ppm": {"dtype": "uint8", "shape": [0, 6, 6, 3]},
        "cls": {"dtype": "int64", "shape": [0]},
    }
    assert wds_json("bench", manifest, "--image=ppm", "--size=9", "--crop=random")[0]["samples"] == 150
    assert "only JPEG" in wds("bench", manifest, "--image=cls", status=1).errors
    assert "no setting" in wds("batches", manifest, "--decode=cls(size=1)", status=2).errors


def test_cpp_maps_allocators_and_encoders(build, tmp_path):
    assert valgrind(build("tests/hooks.cpp"), dataset(tmp_path), cwd=tmp_path).errors == ""
    halves, small = np.float16([[1, -2, 0.5]]), np.int8([-1, 2])
    with np.load(tmp_path / "npz") as archive:
        found = [[archive["halves"], archive["arr_1"]], tenbin.decode_buffer((tmp_path / "ten").read_bytes())]
    found += [[np.load(tmp_path / "npy"), np.load(io.BytesIO(gzip.decompress((tmp_path / "npy.gz").read_bytes())))]]
    for pair in found:
        for ours, theirs in zip(pair, [halves, small], strict=True):
            assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
