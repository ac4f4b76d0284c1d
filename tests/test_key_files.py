"""The tables and key files that other programs write, in `wds select --keys` and `wds join`."""

import csv
import gzip
import io
import json

import duckdb
import numpy
import pyarrow
import pytest
import view_data
import webdataset
from pyarrow import parquet
from support import keys, tar_bytes, wds, wds_json, write_files
from view_data import meta, read


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return view_data.write(tmp_path)


def test_img2dataset_has_rows_for_failed_downloads_too(tmp_path):
    captions = {}
    for shard in range(2):
        rows = []
        with webdataset.TarWriter(str(tmp_path / f"{shard:05}.tar")) as writer:
            for number in [3, 0, 4, 1, 2]:
                key, failed = f"{shard:05}{number:04}", number == 4
                rows.append(
                    {"caption": f"a {key}", "key": key, "status": "failed_to_download" if failed else "success"}
                )
                rows[-1] |= {"width": None if failed else 10 + number, "punsafe": float("nan") if number == 1 else 0.1}
                if not failed:
                    writer.write(
                        {"__key__": key, "jpg": view_data.picture(8, 8), "json": json.dumps(rows[-1], indent=4)}
                    )
                    captions[key] = rows[-1]["caption"].encode()
        parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / f"{shard:05}.parquet", row_group_size=2)
        (tmp_path / f"{shard:05}_stats.json").write_text('{"count": 5}')
    [report] = wds_json(
        "join", ".", "*.parquet", "-o", "both.json", "--field=txt=caption", "--field=w.cls=width", cwd=tmp_path
    )
    assert (report["rows"], report["matched_rows"], report["samples"]) == (10, 8, 8)
    assert {key: fields["txt"] for key, fields in read(tmp_path, "both.json").items()} == captions
    wds("select", "both.json", "-o", "safe.json", "--where=json.punsafe < 0.5 AND w.cls < 13", cwd=tmp_path)
    assert keys(tmp_path / "safe.json") == ["000000000", "000000002", "000010000", "000010002"]


def test_datacomps_uids(samples):
    chosen = list(samples)[5::7]
    uids = [meta(samples[key])["uid"] for key in chosen]
    numpy.save("subset.npy", numpy.sort(numpy.array([(int(uid[:16], 16), int(uid[16:], 16)) for uid in uids], "u8,u8")))
    wds("select", "all.json", "-o", "subset.json", "--keys=subset.npy", "--match=json.uid")
    assert keys("subset.json") == chosen


def test_nemos_manifest_names_each_sample_by_its_file(tmp_path):
    names = [f"_data_speaker_{number}_take_1.wav" for number in range(6)]
    rows = [
        {"audio_filepath": name, "duration": 1.5 + n, "text": f"word {n}", "shard_id": n // 3}
        for n, name in enumerate(names)
    ]
    rows.append(rows[0] | {"audio_filepath": names[0].replace(".wav", "-sub1.wav"), "offset": 1.5})
    files = {f"audio_{shard}.tar": tar_bytes((name, "RIFF") for name in names[3 * shard :][:3]) for shard in (0, 1)}
    write_files(tmp_path, files | {"tarred_audio_manifest.json": "".join(json.dumps(row) + "\n" for row in rows)})
    flags = ["--key-column=audio_filepath", "--field=txt=text", "--field=json=*"]
    done = wds("join", "audio_{0..1}.tar", "tarred_audio_manifest.json", "-o", "speech.json", *flags, cwd=tmp_path)
    assert "further segments" in done.errors
    wds("measure", "speech.json", "-o", "sized.json", "--column=seconds=json.duration", cwd=tmp_path)
    wds("select", "sized.json", "-o", "short.json", "--where=seconds < 3", cwd=tmp_path)
    assert [fields["txt"] for fields in read(tmp_path, "short.json").values()] == [b"word 0", b"word 1"]


CAPTIONS = {"000000001": 'a "café", small', "000020003": "two\nlines; and more"}


def saved(delimiter=",", ending="\r\n", header=("key", "caption"), key=str):
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator=ending)
    writer.writerows([header, *([key(name), caption] for name, caption in CAPTIONS.items())])
    return file.getvalue()


SPREADSHEETS = {
    "bom.csv": saved().encode("utf-8-sig"),
    "semicolons.csv": saved(";").encode(),
    "hint.csv": ("sep=;\r\n" + saved(";")).encode(),
    "unicode.tsv": saved("\t").encode("utf-16"),
    "capitals.csv": saved(header=(" Key", "Caption ")).encode(),
    "empty rows.csv": (saved() + ",\r\n,\r\n").encode(),
    "lost zeros.csv": saved(key=int).encode(),
    "packed.csv.gz": gzip.compress(saved().encode()),
    "array.json": json.dumps([{"key": key, "caption": text} for key, text in CAPTIONS.items()], indent=2).encode(),
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_a_table_as_people_save_it(samples, tmp_path, name):
    (tmp_path / name).write_bytes(SPREADSHEETS[name])
    done = wds("join", "all.json", name, "-o", "both.json", "--field=recap.txt=caption", "--on-missing=skip")
    assert {key: fields["recap.txt"].decode() for key, fields in read(tmp_path, "both.json").items()} == CAPTIONS
    assert ("leading zeros" in done.errors) == (name == "lost zeros.csv")


def test_a_table_in_another_encoding_is_refused(samples, tmp_path):
    (tmp_path / "old.csv").write_bytes(saved().encode("cp1252"))
    assert "row 2 is not UTF-8" in wds("join", "all.json", "old.csv", "-o", "both.json", status=1).errors


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
def test_a_table_filtered_in_duckdb_comes_back(samples, ending):
    wds("table", "all.json", "-o", "all.parquet", "--column=score=json.score")
    duckdb.sql(f"COPY (FROM 'all.parquet' ORDER BY score DESC, key LIMIT 20) TO 'best.{ending}'")
    wds("select", "all.json", "-o", "best.json", f"--keys=best.{ending}")
    assert keys("best.json") == sorted(sorted(samples, key=lambda key: -meta(samples[key])["score"])[:20])


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_with_each_compression_and_lists_as_arrays(samples, tmp_path, codec):
    table = pyarrow.table(
        {"key": ["000000002"], "embedding": pyarrow.array([[0.5, 0.1]], pyarrow.list_(pyarrow.float32()))}
    )
    parquet.write_table(table, "a.parquet", compression=codec)
    wds("join", "all.json", "a.parquet", "-o", "both.json", "--field=npy=embedding", "--on-missing=skip")
    array = numpy.load(io.BytesIO(read(tmp_path, "both.json")["000000002"]["npy"]))
    assert (array.dtype, array.tolist()) == (numpy.float32, numpy.float32([0.5, 0.1]).tolist())


def test_text_stays_text_in_a_spreadsheet_and_comes_back_as_it_was(tmp_path):
    texts = ["=1+1", "+1", "-2 degrees", "@home", "\tx", "'=quoted", "plain"]
    (tmp_path / "a.tar").write_bytes(tar_bytes((f"={n}.txt", text) for n, text in enumerate(texts)))
    wds("table", "a.tar", "-o", "t.csv", "--column=txt", "--column=n=-number", cwd=tmp_path)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["txt"] for row in rows] == [*(f"'{text}" for text in texts[:-1]), "plain"]
    assert (rows[2]["key"], rows[2]["n"]) == ("'=2", "-2")
    wds("join", "a.tar", "t.csv", "-o", "both.json", "--field=back.txt=txt", cwd=tmp_path)
    assert [fields["back.txt"].decode() for fields in read(tmp_path, "both.json").values()] == texts


@pytest.mark.parametrize("captions", [['"Open', "b", '5" disk'], ['"Hello" she said', "b", "c"]])
def test_quotes_in_a_tsv_are_part_of_its_text(tmp_path, captions):
    (tmp_path / "a.tar").write_bytes(tar_bytes((f"{n}.cls", "1") for n in range(3)))
    (tmp_path / "a.tsv").write_text("key\ttxt\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(captions)))
    wds("join", "a.tar", "a.tsv", "-o", "both.json", cwd=tmp_path)
    assert [fields["txt"].decode() for fields in read(tmp_path, "both.json").values()] == captions


def test_a_folder_has_the_rows_of_its_partitions(samples):
    chosen = list(samples)[::9]
    parquet.write_to_dataset(pyarrow.table({"key": chosen, "part": [n % 3 for n in range(17)]}), "t", ["part"])
    wds("select", "all.json", "-o", "v.json", "--keys=t")
    assert keys("v.json") == chosen


def test_matching_by_number_is_warned_of_and_a_measure_is_never_rounded(samples):
    wds("table", "all.json", "-o", "t.csv")
    done = wds("select", "all.json", "-o", "v.json", "--keys=t.csv", "--key-column=number", "--match=number")
    assert "this very source" in done.errors
    assert "would round" in wds("measure", "all.json", "-o", "m.json", "--column=h=9007199254740993", status=2).errors


def test_a_space_after_each_comma_is_no_part_of_a_value(samples, tmp_path):
    (tmp_path / "a.csv").write_text("key, note.txt\n000000003, a kite\n")
    wds("join", "all.json", "a.csv", "-o", "both.json", "--on-missing=skip")
    assert wds("cat", "both.json", "000000003.note.txt").stdout == b"a kite"
