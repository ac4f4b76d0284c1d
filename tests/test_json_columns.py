"""Members of JSON, class names and safetensors as columns."""

import json

import numpy as np
import pytest
import safetensors.numpy
from support import wds, write_files
from tensors import Failure, Loader, decoded, decoded_with_warnings

RECORDS = [
    {"meta": {"caption": "no", "label": 7}, "caption": 'a "red" kite', "score": 0.25, "boxes": [], "a.b": [1, 2]},
    {"caption": "café\n\U0001f319", "meta": {"label": 3.0}, "score": 3, "boxes": [[1, 2, 30.5, 40]], "a.b": [True]},
    {"caption": "", "meta": {"label": 2**62 + 1}, "score": float("nan"), "boxes": [[0] * 4, [2] * 4], "a.b": ["5"]},
]


def of_records(folder, columns, records=RECORDS, **settings):
    samples = [{"json": record if isinstance(record, bytes) else json.dumps(record)} for record in records]
    return decoded_with_warnings(folder, samples, columns, **settings)[0]


def test_members_are_what_python_reads(tmp_path):
    columns = "t=json(path=caption), n=json:integer(path=meta.label), f=json:float(path=score, dtype=float64)"
    ours = of_records(tmp_path, columns + ', b=json:array(path=boxes), last=json:integer(path="a.b"[-1])')
    texts = [bytes(text[:length]).decode() for text, length in zip(ours["t"], ours["t.lengths"], strict=True)]
    assert texts == [record["caption"] for record in RECORDS]
    assert ours["n"].tolist() == [7, 3, 2**62 + 1] and ours["last"].tolist() == [2, 1, 5]
    assert np.array_equal(ours["f"], [0.25, 3, np.nan], equal_nan=True)
    assert ours["b"].dtype == np.float32 and ours["b.lengths"].tolist() == [0, 1, 2]
    assert ours["b"].tolist() == [(record["boxes"] + [[0] * 4] * 2)[:2] for record in RECORDS]


def test_empty_lists_rows_and_files_as_people_save_them(tmp_path):
    assert of_records(tmp_path, "b=json:array(path=boxes, inner=4)", RECORDS[:1])["b"].shape == (1, 0, 4)
    assert of_records(tmp_path, "b=json:array(path=boxes, rows)")["b"].shape == (3, 4)
    assert of_records(tmp_path, "json:array(dtype=int16)", [b"\xef\xbb\xbf[1,\r\n 2e1]\n"])["json"].tolist() == [
        [1, 20]
    ]
    assert (
        decoded(tmp_path, "cls", ["0.25", "-1.5e-3", "\ufeff7\r\n"], ":float")["x"].tolist()
        == np.float32([0.25, -1.5e-3, 7]).tolist()
    )


@pytest.mark.parametrize(
    ("column", "member", "words"),
    [
        ("integer(path=a)", "0.5", "0.5 does not fit in int64"),
        ("integer(path=a)", str(2**63), "does not fit"),
        ("integer(path=a)", "9007199254740993.0", "does not fit"),
        ("integer(path=a)", '"cat"', "none of the 0 classes"),
        ("float(path=a)", "16777217", "16777217 does not fit in float32"),
        ("float(path=a)", "1e60", "does not fit"),
        ("float(path=a)", "[1]", "no number"),
        ("text(path=a)", "1", "no text"),
        ("array(path=a, dtype=uint8)", "[1, 256]", "256 does not fit"),
        ("array(path=a)", "[[1, 2], [3]]", "unequal"),
        ("array(path=a)", "[1, [2]]", "unequal"),
        ("array(path=a)", "[[], 2]", "unequal"),
        ("array(path=a)", "[1, null]", "no number"),
        ("array(path=a)", "[" * 150 + "]" * 150, "unequal"),
        ("array(path=a, inner=3)", "[[1, 2]]", "inner"),
        ("text(path=a)", '"open', "no JSON"),
        ("text(path=b)", "1", r"no member b, only \[a\]"),
        ("text(path=a)", "null", "is null"),
    ],
)
def test_nothing_is_rounded_or_guessed(column, member, words, tmp_path):
    with pytest.raises(Failure, match=f'member "000.json": .*{words}'):
        of_records(tmp_path, f"json:{column}", [f'{{"a": {member}}}'.encode()])


def test_a_missing_member_follows_on_missing(tmp_path):
    records, columns = [{"a": 1}, {"a": None}, {}], "n=json:integer(path=a), f=json:float(path=a)"
    ours = of_records(tmp_path, columns, records, on_missing="empty")
    assert ours["n"].tolist() == [1, -1, -1] and np.isnan(ours["f"]).tolist() == [False, True, True]
    assert of_records(tmp_path, columns, records, on_missing="skip")["n"].tolist() == [1]
    with pytest.raises(Failure, match="count from 1"):
        of_records(tmp_path, "json(path=a[0])")


def test_names_become_class_numbers(tmp_path):
    assert decoded(tmp_path, "txt", ["dog\n", "7", "cat"], ":integer(classes=cat;dog;7)")["x"].tolist() == [1, 2, 0]
    assert decoded(tmp_path, "cls", ["tench, (Tinca)"], '(classes=cat;"tench, (Tinca)")')["x"].tolist() == [1]
    with pytest.raises(Failure, match='"eel" is none of the 2 classes'):
        decoded(tmp_path, "cls", ["eel"], "(classes=cat;dog)")
    with pytest.raises(Failure, match="no manifest names any"):
        decoded(tmp_path, "cls", ["eel"], "(classes)")
    files = {f"in/{name}/a.json": json.dumps({"name": name}) for name in ("10", "2", "cat")}
    wds("create", "in", "--classes", "-o", "out/%d.tar", cwd=write_files(tmp_path, files))
    [batch] = Loader(
        tmp_path / "out/manifest.json",
        "cls, a=json:integer(path=name), b=json:integer(path=name, classes)",
        batch_size=3,
    )
    assert batch.tensors["cls"].tolist() == batch.tensors["a"].tolist() == batch.tensors["b"].tolist()
    assert sorted(batch.tensors["a"]) == [0, 1, 2]


def test_safetensors_are_arrays(tmp_path):
    arrays = {
        name: np.arange(6).reshape(2, 3).astype(name)
        for name in ("bool", "int8", "uint16", "int64", "float16", "float64")
    }
    file = safetensors.numpy.save(arrays)
    assert decoded(tmp_path, "safetensors", [file])["x"].tobytes() == file
    for name, array in arrays.items():
        ours = decoded(tmp_path, "safetensors", [file], f"(item={name})")["x"][0]
        assert ours.dtype == array.dtype and np.array_equal(ours, array)
    huge = b"\xff\xff\xff\x7f" + file[4:]
    for payload, words in (file, "6 arrays"), (file[:-1], "cannot be read"), (huge, "cannot be read"):
        with pytest.raises(Failure, match=words):
            decoded(tmp_path, "safetensors", [payload], ":array")
    with pytest.raises(Failure, match="max_decoded_size"):
        decoded(tmp_path, "safetensors", [file], "(item=int64)", max_decoded_size=40)
