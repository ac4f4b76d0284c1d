"""The functions that make views, and datasets on them."""

import json

import pytest
import wids
from support import read_files, wds

import libwds

EVEN = [str(number) for number in range(0, 123, 2)]


@pytest.fixture
def both(manifest, tmp_path):
    (tmp_path / "rows.csv").write_text("id,caption\n" + "".join(f"{n},new {n}\n" for n in range(0, 123, 2)))
    even = libwds.select(manifest, tmp_path / "even.json", where="cls % 2 = 0")
    return libwds.join(even, tmp_path / "rows.csv", tmp_path / "both.json", {"recap.txt": "caption"}, key_column="id")


def test_the_functions_write_what_the_commands_do(both, manifest, tmp_path):
    assert (both.samples, both.rows, both.matched_rows) == (62, 62, 62)
    wds(
        "join", "even.json", "rows.csv", "-o", "same.json", "--key-column=id", "--field=recap.txt=caption", cwd=tmp_path
    )
    assert read_files(tmp_path / "same.view") == read_files(tmp_path / "both.view")
    sized = libwds.measure(both, tmp_path / "sized.json", {"letters": "length(recap.txt)"})
    libwds.table(sized, tmp_path / "t.jsonl", ["letters"])
    rows = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    assert [(row["key"], row["letters"]) for row in rows] == [(key, 4 + len(key)) for key in EVEN]


def test_a_view_is_iterated_by_workers_and_read_by_number(both):
    dataset = libwds.Dataset(both, shuffle=True, batch_size=8, decode="cls, pgm(size=4), recap.txt:text")
    batches = list(libwds.DataLoader(dataset, num_workers=2))
    assert sorted(label for batch in batches for label in batch["cls"].tolist()) == list(range(0, 123, 2))
    indexed = libwds.IndexedDataset(both)
    assert [(indexed[n]["__key__"], indexed[n]["recap.txt"]) for n in (61, 0, 35)] == [
        (EVEN[n], f"new {EVEN[n]}".encode()) for n in (61, 0, 35)
    ]


def test_mistakes_are_errors_and_doubts_are_warnings(manifest, tmp_path):
    with pytest.raises(libwds.Error, match="cls, pgm, txt"):
        libwds.select(manifest, tmp_path / "v.json", where="label = 1")
    (tmp_path / "keys.txt").write_text("5\nnone\n")
    with pytest.warns(match="1 of 2 rows match no sample"):
        assert libwds.select(manifest, tmp_path / "v.json", keys=tmp_path / "keys.txt").samples == 1


def test_wids_refuses_a_view(both):
    with pytest.raises((ValueError, KeyError, AssertionError)):
        wids.ShardListDataset(both.output)
