"""Batches by size, buckets, packed rows and virtual ranks, through the command and the C library."""

import collections
import io
import itertools

import group_data
import numpy
import pytest
from PIL import Image
from remote import environment
from support import as_flags, tar_bytes, wds, wds_json
from tensors import Failure, Loader
from view_data import npy

BUDGET = ["--batch-by=seconds", "--batch-budget=20", "--shuffle"]
PACKED = "ids=tokens.npy(dtype=int64), labels=labels.npy(fill=-100), cls"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_sounds_are_padded_to_their_batchs_longest_within_the_budget(tmp_path):
    frames = group_data.speech(tmp_path)
    batches = list(Loader("speech-sized.json", "wav", batch_by="seconds", batch_budget=20, shuffle=True))
    assert sorted(key for batch in batches for key in batch.keys) == sorted(frames)
    for batch in batches:
        lengths = [frames[key] for key in batch.keys]
        assert batch.tensors["wav.lengths"].tolist() == lengths
        assert batch.tensors["wav"].size == len(lengths) * max(lengths) <= 20_000
    [plan] = wds_json("plan", "speech-sized.json", *BUDGET)
    assert plan["steps"] == plan["groups"]["count"] == len(batches)
    padded = sum(batch.tensors["wav"].size for batch in batches)
    assert plan["groups"]["fill"] == pytest.approx(sum(frames.values()) / padded)
    assert f"{len(batches)} batches from pools" in wds("plan", "speech-sized.json", *BUDGET).stdout.decode()


@pytest.mark.parametrize("stored", ["plain", "tar.gz", "tar.zst", "served"])
def test_three_ranks_take_equal_steps_and_resume_on_two(tmp_path, server, stored):
    frames, source = group_data.speech(tmp_path), "speech-sized.json"
    if stored == "served":
        source = f"{server.url}/{source}"
    elif stored != "plain":
        assert "measures" in wds("repack", source, "-o", f"packed/%d.{stored}", "--max-count=20").errors
        wds("measure", "packed/manifest.json", "-o", source := "packed.json", "--column=seconds=seconds(wav)")
    job, seen = [source, *BUDGET, "--pool-samples=40", "--tail=spread"], []
    for ranks, flags in (3, ["--steps=4", "--save-state=s"]), (2, ["--resume=s"]):
        runs = [
            wds_json("batches", *job, f"--world-size={ranks}", f"--rank={rank}", *flags, env=environment())
            for rank in range(ranks)
        ]
        assert len({len(run) for run in runs}) == 1
        seen += [key for run in runs for batch in run for key in batch["keys"]]
    assert sorted(seen) == sorted(frames)
    assert wds_json("plan", *job, "--world-size=2", "--resume=s", env=environment())[0]["steps"] == len(runs[0])


def test_pictures_are_decoded_to_their_bucket(tmp_path):
    shapes, job = group_data.pictures(tmp_path), {"batch_by": "aspect", "batch_size": 4, "buckets": "8x8,6x12,12x6"}
    flags = as_flags(job)
    lines, counts = wds_json("batches", "pictures-sized.json", *flags), collections.Counter()
    for batch, line in zip(Loader("pictures-sized.json", "png(size=bucket)", **job), lines, strict=True):
        height, width = line["bucket"]
        assert batch.tensors["png"].shape == (4, height, width, 3)
        assert sum(shapes[key][1] * height == shapes[key][0] * width for key in batch.keys) >= 2
        counts[height, width] += 4
    stored = Image.open(io.BytesIO(wds("cat", "pictures.json", f"{batch.keys[-1]}.png").stdout))
    assert numpy.abs(batch.tensors["png"][-1] - numpy.int16(stored.resize((width, height), Image.BILINEAR))).max() <= 2
    [plan] = wds_json("plan", "pictures-sized.json", *flags)
    assert {tuple(each["bucket"]): each["samples"] for each in plan["groups"]["buckets"]} == counts
    assert b"far from" not in wds("plan", "pictures-sized.json", *flags).stderr
    wds("measure", "pictures.json", "-o", "widths.json", "--column", "aspect=width(png) + 10")
    assert b"far from" in wds("plan", "widths.json", *flags).stderr
    with pytest.raises(Failure, match="with `buckets`"):
        Loader("pictures.json", "png(size=bucket)")


def expected_tensors(rows, tokens, length):
    ids, segments, positions = numpy.zeros((3, len(rows), length), int)
    borders = {0}
    for number, row in enumerate(rows):
        end = 0
        for segment, piece in enumerate(row, 1):
            place, end = (number, slice(end, end + piece["length"])), end + piece["length"]
            ids[place] = tokens[piece["key"]][piece["start"] :][: piece["length"]]
            segments[place], positions[place] = segment, range(piece["length"])
            borders.add(number * length + end)
        borders.add((number + 1) * length)
    expected = {"ids": ids, "labels": numpy.where(segments > 0, -ids, -100)}
    expected["cls"] = numpy.array([int(piece["key"][1:]) for row in rows for piece in row])
    described = {"segments": segments, "positions": positions, "cu_seqlens": numpy.array(sorted(borders))}
    return expected | {f"{name}.{ending}": value for name in ("ids", "labels") for ending, value in described.items()}


def assert_packed(source, tokens, length, **job):
    """Returns the rows."""
    job |= {"pack_by": "tokens", "row_length": length, "batch_size": 3, "shuffle": True}
    flags = as_flags(job)
    lines = wds_json("batches", source, *flags, f"--decode={PACKED}")
    for batch, line in zip(Loader(source, PACKED, **job), lines, strict=True):
        expected = expected_tensors(line["rows"], tokens, length)
        assert {name: value.tolist() for name, value in batch.tensors.items()} == {
            name: value.tolist() for name, value in expected.items()
        }
        assert batch.tensors["ids.cu_seqlens"].dtype == numpy.int32
    return [row for line in lines for row in line["rows"]]


@pytest.mark.parametrize(("pack", "length"), [("fit", 64), ("cut", 64), ("cut", 7)])
def test_packed_columns_and_the_tensors_that_describe_them(tmp_path, pack, length):
    tokens = group_data.text(tmp_path)
    rows = assert_packed("text-sized.json", tokens, length, pack=pack, pool_samples=30, tail="pad")
    assert len(rows) % 3 == 0
    places = [(it["key"], it["start"] + n) for row in rows for it in row for n in range(it["length"])]
    assert sorted(places) == sorted((key, n) for key, own in tokens.items() for n in range(len(own)))


def test_a_payload_that_disagrees_with_its_measure_is_damaged(tmp_path):
    tokens = group_data.text(tmp_path, "tokens=length(tokens.npy) + CASE WHEN cls % 3 = 0 THEN 1 ELSE 0 END")
    with pytest.raises(Failure, match=r"bad_field.*tokens\.npy.*the measure of `pack_by` says"):
        list(Loader("text-sized.json", PACKED, pack_by="tokens", row_length=64))
    rows = assert_packed("text-sized.json", tokens, 64, on_error="skip", tail="drop")
    assert {int(piece["key"][1:]) % 3 for row in rows for piece in row} == {1, 2}
    assert [] in rows


def test_features_are_packed_along_their_first_axis_and_other_arrays_can_stay_whole(tmp_path):
    arrays = [numpy.full((n, 2), n, "f4") for n in (1, 2, 3)]
    members = [(f"{n}.{name}", npy(it)) for n in range(3) for name, it in (("x.npy", arrays[n]), ("y.npy", [n] * 9))]
    (tmp_path / "a.tar").write_bytes(tar_bytes(members))
    wds("measure", "a.tar", "-o", "a.json", "--column=n=length(x.npy)")
    [batch] = Loader("a.json", "x.npy, y.npy(packed=false)", pack_by="n", row_length=4, batch_size=2)
    assert batch.tensors["x.npy"].tolist() == [[[3, 3]] * 3 + [[1, 1]], [[2, 2]] * 2 + [[0, 0]] * 2]
    assert batch.tensors["y.npy"].tolist() == [[n] * 9 for n in (2, 0, 1)]


@pytest.mark.parametrize("more", [{}, {"repeats": 2}])
def test_virtual_ranks_give_the_same_pixels_on_any_number_of_ranks(tmp_path, more):
    group_data.pictures(tmp_path, None)

    def steps(ranks, state=None, count=None):
        job = {"virtual_ranks": 8, "world_size": ranks, "batch_size": 16 // ranks, "shuffle": True} | more
        loaders = [Loader("pictures.json", "png(size=6, crop=random, flip)", rank=n, **job) for n in range(ranks)]
        loaders = [loader.resume(state) if state else loader for loader in loaders]
        found = [
            [
                (key, pixels.tobytes())
                for batch in step
                for key, pixels in zip(batch.keys, batch.tensors["png"], strict=True)
            ]
            for step in itertools.islice(zip(*loaders, strict=True), count)
        ]
        return found, loaders[0].state(count or 999)

    whole, _ = steps(8)
    assert len({pixels for step in whole for _, pixels in step}) == 96 * more.get("repeats", 1)
    for before, after in (8, 4), (4, 1), (1, 2), (2, 8):
        first, state = steps(before, count=2)
        assert first + steps(after, state)[0] == whole


def test_a_saved_plan_gives_the_same_batches_and_fits_only_its_own_job(tmp_path):
    group_data.speech(tmp_path)
    job = ["speech-sized.json", *BUDGET, "--pool-samples=25"]
    wds("plan", *job, "--save=plan", "--world-size=5")
    assert wds_json("batches", *job, "--saved-plan=plan") == wds_json("batches", *job)
    later = wds("batches", *job, "--saved-plan=plan", "--epoch=1")
    assert "not that of epoch 1" in later.errors
    assert later.stdout == wds("batches", *job, "--epoch=1").stdout
    assert "other options" in wds("batches", *job, "--saved-plan=plan", "--seed=1", status=1).errors
    assert "missing" in wds("batches", *job, "--saved-plan=none", status=1).errors
    assert "no saved plan" in wds("plan", *job, "--save=speech.json", status=1).errors
    assert "no counts to save" in wds("plan", "speech.json", "--save=plan", status=2).errors


def test_a_damaged_measure_is_an_error_even_if_errors_are_skipped(tmp_path):
    group_data.speech(tmp_path)
    file = next(tmp_path.glob("speech-sized.view/*.numbers"))
    file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert file.name in wds("batches", "speech-sized.json", *BUDGET, "--on-error=skip", status=1).errors


def test_shards_without_a_manifest_are_refused(tmp_path):
    group_data.speech(tmp_path, None)
    assert "wds index" in wds("batches", "speech-0.tar", *BUDGET, status=2).errors
    assert "wds measure" in wds("batches", "speech.json", *BUDGET, status=2).errors
