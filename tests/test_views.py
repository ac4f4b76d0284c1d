"""Making views with the command, and reading them in each way."""

import gzip
import io
import json
import shutil
import signal
import subprocess
import time
import wave

import numpy
import pytest
import view_data
from remote import contents, environment, s3_environment
from support import WDS, keys, oracle, read_files, tar_bytes, wds, wds_json
from tensors import Loader
from view_data import meta, read


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return view_data.write(tmp_path)


@pytest.fixture
def both(samples, tmp_path):
    return view_data.write_views(tmp_path, samples)


def test_a_selection_has_its_samples_and_leaves_the_shards_alone(samples, tmp_path):
    before = read_files(tmp_path)
    condition = "json.score > 5 AND width(jpg) >= 20 AND txt NOT LIKE '%logo%'"
    [report] = wds_json("select", "all.json", "-o", "good.json", "--where", condition)
    assert before.items() <= read_files(tmp_path).items()
    good = {
        key: fields
        for key, fields in samples.items()
        if meta(fields)["score"] > 5 and int(key[5:]) >= 12 and b"logo" not in fields["txt"]
    }
    assert read(tmp_path, "good.json") == good
    assert (report["samples"], report["matched_samples"], report["source_samples"]) == (len(good), len(good), 150)


def test_a_fraction_and_its_inverse_split_the_samples(samples):
    for name, flags in {"val": [], "train": ["--invert"], "other": ["--seed=2"]}.items():
        wds("select", "all.json", "-o", f"{name}.json", "--fraction=0.1", *flags)
    assert len(keys("val.json")) == 15
    assert sorted(keys("val.json") + keys("train.json")) == list(samples)
    assert keys("other.json") != keys("val.json")
    # Users store a split by storing its seed.
    assert keys("val.json")[:3] == ["000000004", "000000014", "000000020"]


def test_a_split_in_one_step_with_a_filter_gets_a_warning(samples):
    assert "filter it first" in wds("select", "all.json", "-o", "v.json", "--fraction=0.5", "--where=cls = 3").errors
    assert wds("select", "v.json", "-o", "w.json", "--fraction=0.5").errors == ""


def test_shards_without_a_manifest_are_indexed_on_the_way(samples):
    wds("select", "0000{0..3}.tar", "-o", "a.json", "--where=cls = 3")
    wds("select", "all.json", "-o", "b.json", "--where=cls = 3")
    order = ["--shuffle", "--batch-size=4"]
    assert wds_json("batches", "a.json", *order) == wds_json("batches", "b.json", *order)


def test_a_view_of_views_has_the_fields_of_all_and_needs_none_of_them(both, tmp_path):
    wds("measure", "both.json", "-o", "sized.json", "--column=w=width(jpg)")
    wds("select", "sized.json", "-o", "last.json", "--where", "w < 40 AND recap.txt LIKE '%0'")
    (tmp_path / "both.json").unlink()
    expected = {key: fields for key, fields in both.items() if int(key[5:]) < 32 and key.endswith("0")}
    assert read(tmp_path, "last.json") == expected
    wds("table", "last.json", "-o", "t.jsonl", "--column=w")
    rows = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    assert [(row["number"], row["key"], row["w"]) for row in rows] == [
        (number, key, 8 + int(key[5:])) for number, key in enumerate(expected)
    ]


def test_ranks_get_each_sample_once_and_resume_on_another_number(both):
    order, seen = ["--shuffle", "--batch-size=4", "--tail=pad"], []
    for rank in range(3):
        first = wds_json(
            "batches", "both.json", *order, "--world-size=3", f"--rank={rank}", "--steps=2", "--save-state=s"
        )
        seen += [key for batch in first for key in batch["keys"]]
    rest = [
        wds_json("batches", "both.json", *order, "--world-size=2", f"--rank={rank}", "--resume=s") for rank in (0, 1)
    ]
    [plan] = wds_json("plan", "both.json", *order, "--world-size=2", "--resume=s")
    assert len(rest[0]) == len(rest[1]) == plan["steps"]
    seen += [key for batch in rest[0] + rest[1] for key in batch["keys"][: len(batch["keys"]) - batch["padding"]]]
    assert sorted(seen) == list(both)


def test_a_state_does_not_fit_another_selection_of_the_same_size(samples):
    for seed in 1, 2:
        wds("select", "all.json", "-o", f"{seed}.json", "--fraction=0.5", f"--seed={seed}")
    wds("batches", "1.json", "--steps=3", "--save-state=s")
    assert "state" in wds("batches", "2.json", "--resume=s", status=1).errors


def test_views_are_mixed_by_weights(samples):
    for label in 0, 1:
        wds("select", "all.json", "-o", f"{label}.json", f"--where=cls = {label}")
    batches = wds_json("batches", "0.json", "1.json", "--weights=3,1", "--epoch-samples=400", "--batch-size=400")
    labels = [samples[key]["cls"] for key in batches[0]["keys"]]
    assert (labels.count(b"0"), labels.count(b"1")) == (300, 100)


def test_the_c_library_decodes_a_companions_field(both, tmp_path):
    batches = list(Loader(tmp_path / "both.json", "jpg(size=8), cls, label=new.cls", batch_size=200))
    assert batches[0].tensors["label"].tolist() == [int(fields["new.cls"]) for fields in both.values()]
    assert batches[0].tensors["cls"].tolist() == [int(fields["cls"]) for fields in both.values()]


def test_info_check_cat_and_repack(both, tmp_path):
    for flags in [], ["--scan"]:
        [info] = wds_json("info", "both.json", *flags)
        assert (info["samples"], info["stored_samples"]) == (len(both), 150)
        assert {name: field["count"] for name, field in info["fields"].items()} == dict.fromkeys(
            ["cls", "jpg", "json", "new.cls", "recap.txt", "txt"], len(both)
        )
    assert wds_json("check", "both.json") == [{"shards": 3, "samples": len(both), "errors": 0, "warnings": 0}]
    key = list(both)[-1]
    assert wds("cat", "both.json", f"{key}.recap.txt").stdout == both[key]["recap.txt"]
    for flags in [], ["--shuffle"]:
        wds("repack", "both.json", "-o", f"plain{len(flags)}/%d.tar", *flags)
        assert dict(oracle(tmp_path / f"plain{len(flags)}/0.tar")) == both


@pytest.mark.parametrize("ending", ["tar.gz", "tar.zst"])
def test_compressed_shards(samples, tmp_path, ending):
    wds("repack", "all.json", "-o", f"packed/%d.{ending}", "--max-count=40")
    expected = view_data.write_views(tmp_path, samples, "packed/manifest.json")
    assert read(tmp_path, "both.json") == expected
    shuffled = wds_json("batches", "both.json", "--shuffle", "--batch-size=500")
    assert sorted(shuffled[0]["keys"]) == list(expected)


@pytest.mark.parametrize("order", ["parallel", "shuffled"])
def test_other_shards_are_used_as_they_are_if_they_are_parallel(samples, tmp_path, order):
    latents = {key: view_data.npy(numpy.full(3, int(key))) for key in samples}
    for shard in "023":
        members = [(f"{key}.npy", data) for key, data in latents.items() if key[4] == shard and key[-1] != "7"]
        (tmp_path / f"latents-{shard}.tar").write_bytes(tar_bytes(members if order == "parallel" else members[::-1]))
    wds("index", "latents-*.tar", "-o", "latents.json")
    assert "15 of 150 samples" in wds("join", "all.json", "latents.json", "-o", "both.json", status=1).errors
    wds("join", "all.json", "latents.json", "-o", "both.json", "--on-missing=skip")
    expected = {key: fields | {"npy": latents[key]} for key, fields in samples.items() if key[-1] != "7"}
    assert read(tmp_path, "both.json") == expected
    assert any(tmp_path.glob("both.view/*.companion")) == (order == "shuffled")


def test_a_sample_without_a_row_can_get_an_empty_field(samples, tmp_path):
    (tmp_path / "a.csv").write_text("key,note.txt\n000000003,hello\n")
    wds("join", "all.json", "a.csv", "-o", "both.json", "--on-missing=empty")
    notes = {key: fields["note.txt"] for key, fields in read(tmp_path, "both.json").items()}
    assert notes == dict.fromkeys(samples, b"") | {"000000003": b"hello"}


def test_seconds_and_lengths_come_from_headers(tmp_path):
    members = []
    for number in range(1, 6):
        with wave.open(sound := io.BytesIO(), "wb") as writer:
            writer.setparams((1, 2, 8000, 0, "NONE", ""))
            writer.writeframes(bytes(2 * 2000 * number))
        members += [(f"{number}.wav", sound.getvalue()), (f"{number}.npy", view_data.npy(numpy.ones((number * 7, 2))))]
    (tmp_path / "a.tar").write_bytes(tar_bytes(members))
    wds("measure", "a.tar", "-o", "m.json", "--column=seconds=seconds(wav)", "--column=n=length(npy)", cwd=tmp_path)
    wds("table", "m.json", "-o", "t.jsonl", "--column=seconds", "--column=n", cwd=tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    assert [(row["seconds"], row["n"]) for row in rows] == [(number / 4, number * 7) for number in range(1, 6)]


def test_a_view_is_read_and_made_over_http(both, server, tmp_path):
    assert contents(f"{server.url}/both.json") == contents("both.json")
    wds("select", f"{server.url}/both.json", "-o", "far/one.json", "--where=new.cls = 1", env=environment())
    wds("select", "both.json", "-o", "near.json", "--where=new.cls = 1")
    assert contents("far/one.json") == contents("near.json") != []


def test_a_view_is_made_in_an_object_store(samples, s3, tmp_path):
    env = s3_environment(s3.url)
    wds("repack", "all.json", "-o", "s3://data/views/%d.tar", "--max-count=60", env=env)
    view_data.write_views(tmp_path, samples)
    wds("select", "s3://data/views/manifest.json", "-o", "s3://data/views/good.json", "--where=json.score > 3", env=env)
    wds("join", "s3://data/views/good.json", "captions.jsonl", "-o", "s3://data/views/both.json", env=env)
    assert contents("s3://data/views/both.json", env=env) == contents("both.json")


def test_a_sparse_view_fetches_little_more_than_it_delivers(server, tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_bytes((f"{n}.bin", bytes(100_000)) for n in range(300)))
    wds("select", "a.tar", "-o", "few.json", "--fraction=0.1", cwd=tmp_path)
    for flags in [], ["--shuffle"]:
        server.bytes_sent = 0
        [done] = wds_json("bench", f"{server.url}/few.json", *flags, env=environment())
        assert 3_000_000 == done["bytes"] < server.bytes_sent < 1.2 * done["bytes"]


def test_a_folder_with_its_views_can_be_moved(both, tmp_path, tmp_path_factory):
    moved = shutil.move(tmp_path, tmp_path_factory.mktemp("elsewhere") / "data")
    assert read(moved, "both.json") == both


@pytest.mark.parametrize(
    "pattern", ["00002.tar", "both.view/*.companion", "both.view/*.numbers", "both.view/*.offsets"]
)
@pytest.mark.parametrize("change", ["removed", "cut", "replaced"])
def test_a_changed_file_is_an_error(both, tmp_path, pattern, change):
    file, *others = sorted(tmp_path.glob(pattern))
    if change == "removed":
        file.unlink()
    else:
        other = others[-1] if others else tmp_path / "00000.tar"
        file.write_bytes(file.read_bytes()[:40] if change == "cut" else other.read_bytes())
    assert wds("batches", "both.json", "--shuffle", status=1).errors
    assert wds_json("check", "both.json", status=1)[-1]["errors"] > 0


@pytest.mark.parametrize(
    ("rows", "flags", "says"),
    [
        ("key,a\nnope,1\n", [], "none of the 1 rows"),
        ("key,a\n", ["--field=a"], "no row to match"),
        ("id,a\n1,1\n", [], "Its columns are id, a"),
        ("key,a\n000000001,1\n000000001,2\n", ["--on-missing=skip"], "two different rows: row 2 of rows.csv and row 3"),
        ("key,a\n3,1\n", ["--match=cls"], "two different samples"),
        ("key,txt\n000000001,1\n", [], "--field"),
        ("key,a\n000000001,x\n", ["--field=new.cls=a"], "row 2"),
        ("key,a\n000000001,1\n", [], "149 of 150 samples have no partner"),
    ],
)
def test_a_join_that_fails_says_why_and_leaves_nothing(samples, tmp_path, rows, flags, says):
    (tmp_path / "rows.csv").write_text(rows)
    assert says in wds("join", "all.json", "rows.csv", "-o", "bad.json", *flags, status=1).errors
    assert list(tmp_path.glob("bad*")) == []


def test_nothing_is_overwritten(both, tmp_path):
    before = read_files(tmp_path)
    for command in ["select", "--fraction=0.5"], ["measure", "--column=n=cls"], ["join", "captions.jsonl"]:
        for output in "both.json", "all.json":
            assert "exists" in wds(command[0], "all.json", command[1], "-o", output, status=1).errors
    assert "exists" in wds("table", "all.json", "-o", "captions.jsonl", status=1).errors
    assert "both.json" in wds("index", "00000.tar", "-o", "both.json", status=1).errors
    assert read_files(tmp_path) == before


def test_a_killed_command_goes_on_where_it_was(tmp_path):
    """Each shard comes from a command, which notes that it ran. The last one waits while a file is there."""
    for shard in range(4):
        (tmp_path / f"{shard}.gz").write_bytes(gzip.compress(tar_bytes((f"{shard}{n}.cls", str(n)) for n in range(9))))
    script = "echo $1 >>log; while [ $1 = 3 -a -e hold ]; do sleep 0.05; done; cat $1.gz"
    (tmp_path / "fetch.sh").write_text(script)
    wds("index", "pipe:sh fetch.sh {0..3}", "-o", "all.json", cwd=tmp_path)
    log, hold = tmp_path / "log", tmp_path / "hold"
    log.write_text(""), hold.touch()
    command = ["select", "all.json", "-o", "v.json", "--where=cls > 6", "--threads=1", "--allow-listed-pipes"]
    with subprocess.Popen([WDS, *command], cwd=tmp_path) as process:
        while "3" not in log.read_text():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "v.json").exists()
    hold.unlink(), log.write_text("")
    wds(*command, cwd=tmp_path)
    assert log.read_text() == "3\n"
    assert keys("v.json", "--allow-listed-pipes", cwd=tmp_path) == [f"{shard}{n}" for shard in range(4) for n in (7, 8)]
    assert not (tmp_path / "v.json.partial").exists()


def test_a_join_that_spills_gives_the_same_view(tmp_path):
    count = 20_000
    (tmp_path / "a.tar").write_bytes(tar_bytes((f"{n}.cls", "1") for n in range(count)))
    (tmp_path / "rows.csv").write_text("key,txt\n" + "".join(f"{n},{n:0400}\n" for n in reversed(range(count))))
    for name, budget in ("small", 3_000_000), ("large", 256_000_000):
        wds("join", "a.tar", "rows.csv", "-o", f"{name}.json", f"--memory-budget={budget}", cwd=tmp_path)
    assert read_files(tmp_path / "small.view") == read_files(tmp_path / "large.view")
    assert wds("cat", "small.json", "19999.txt", cwd=tmp_path).stdout == b"%0400d" % 19999
