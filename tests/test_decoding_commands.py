"""`wds check --decode`, and `wds repack --images`."""

import io
import json

import numpy as np
import pytest
import soundfile
from pictures import differences, photo, pillow, saved, turned
from PIL import Image
from support import keys, oracle, tar_bytes, wds, wds_json
from tensors import shard_of, shard_of_samples

COLUMNS = "--decode=jpg(size=16, crop=random, scale=0.08;0.1), flac(length=100), json:integer(path=label)"
BAD = ["a03", "a04", "b01", "b05", "b06"]


@pytest.fixture
def folder(tmp_path):
    """Some damage lies where hardly any crop reaches it."""
    jpeg, file = saved(photo("chelsea.png"), "JPEG"), io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).uniform(-1, 1, 30_000), 8000, format="FLAC")
    good = {"jpg": jpeg, "flac": file.getvalue(), "json": '{"label": 1}'}
    faults = [{"jpg": jpeg[:-300] + jpeg[-2:]}, {"jpg": b"<html>"}, {"flac": good["flac"][:-100]}, {"json": "{}"}]
    changes = dict(zip(BAD, [*faults, {"json": '{"label": 0.5}'}], strict=True))
    for shard in "ab":
        samples = {f"{shard}{n:02}": good | changes.get(f"{shard}{n:02}", {}) for n in range(8)}
        members = [(f"{key}.{name}", data) for key, sample in samples.items() for name, data in sample.items()]
        (tmp_path / f"{shard}.tar").write_bytes(tar_bytes(members))
    return tmp_path


def test_check_names_every_sample_that_would_fail(folder):
    *findings, totals = wds_json("check", "{a,b}.tar", COLUMNS, cwd=folder, status=1)
    assert [finding["member"][:3] for finding in findings] == BAD and totals["undecodable"] == totals["errors"] == 5
    *findings, totals = wds_json("check", "{a,b}.tar", COLUMNS, "--max-findings=1", cwd=folder, status=1)
    assert [finding["count"] for finding in findings] == [1, 1, 1, 2]
    assert wds_json("check", "{a,b}.tar", COLUMNS, "--on-missing=skip", cwd=folder, status=1)[-1]["errors"] == 4
    assert wds("check", "a.tar", "--decode=cls", "--on-missing=skip", "-o", "v.json", cwd=folder).errors == ""
    assert "no setting" in wds("check", "a.tar", "--decode=jpg(sise=1)", cwd=folder, status=2).errors


@pytest.mark.parametrize("source", ["{a,b}.tar", "m.json", "half.json"])
def test_check_writes_a_view_of_the_others(folder, source):
    wds("index", "{a,b}.tar", "-o", "m.json", cwd=folder)
    wds("select", "m.json", "--where", "number % 2 = 1", "-o", "half.json", cwd=folder)
    expected = [key for key in keys(source, cwd=folder) if key not in BAD]
    assert wds_json("check", source, COLUMNS, "-o", "good.json", cwd=folder)[-1]["output_samples"] == len(expected)
    assert keys("good.json", cwd=folder) == expected
    assert wds_json("check", "good.json", COLUMNS, cwd=folder)[-1]["undecodable"] == 0


def test_check_finds_arrays_that_cannot_share_a_batch(tmp_path):
    files = [io.BytesIO() for _ in range(3)]
    for file, dtype in zip(files, ["int32", "int64", "int64"], strict=True):
        np.save(file, np.ones(2, dtype))
    shard = shard_of(tmp_path, "npy", [file.getvalue() for file in files])
    [finding, _] = wds_json("check", shard, "--decode=npy", status=1)
    assert (finding["kind"], finding["member"]) == ("fields_differ", "001")
    wds("check", shard, "--decode=npy(dtype=int64)")


def test_repack_shrinks_the_named_images_and_nothing_else(tmp_path):
    cat, mask = photo("chelsea.png"), saved(Image.new("L", (451, 300)), "PNG")
    small = saved(cat.resize((60, 40)), "JPEG")
    samples = [{"png": saved(cat, "PNG")}, {"jpg": turned(cat, "JPEG", 6)}, {"jpg": small}, {"txt": "none"}]
    shard = shard_of_samples(tmp_path, [sample | {"seg.png": mask} for sample in samples])
    for name, flags in {"a": [], "b": ["--shuffle"]}.items():
        wds("repack", shard, "-o", tmp_path / f"{name}-%d.tar", "--images=jpg,png", "--shrink=100", *flags)
    new = [fields for _, fields in oracle(tmp_path / "a-0.tar")]
    assert new == [fields for _, fields in sorted(oracle(tmp_path / "b-0.tar"))]
    assert [sorted(fields) for fields in new] == [["jpg", "seg.png"]] * 3 + [["seg.png", "txt"]]
    assert {fields["seg.png"] for fields in new} == {mask} and new[2]["jpg"] == small
    for fields in new[:2]:
        assert differences(np.asarray(pillow(fields["jpg"])), cat.resize((150, 100), Image.BICUBIC)).mean() <= 3
    assert Image.open(io.BytesIO(new[1]["jpg"])).getexif()[0x0112] == 6
    wds("repack", shard, "-o", tmp_path / "c-%d.tar", "--images=jpg", "--quality=10")
    assert len(oracle(tmp_path / "c-0.tar")[2][1]["jpg"]) < len(small)
    assert json.loads((tmp_path / "a.manifest.json").read_text())["fields"] == {"jpg": 3, "seg.png": 4, "txt": 1}


def test_repack_loses_no_image_unnoticed(folder):
    job = ["repack", "a.tar", "-o", "new-%d.tar", "--overwrite"]
    assert "a03.jpg" in wds(*job, "--images=jpg", cwd=folder, status=1).errors
    assert "no sample has an image in jpeg" in wds(*job, "--images=jpeg", cwd=folder, status=1).errors
    wds(*job, "--images=jpg", "--on-error=skip", cwd=folder)
    assert len(oracle(folder / "new-0.tar")) == 6
    both = shard_of_samples(folder, [dict.fromkeys(["jpg", "png"], saved(Image.new("L", (4, 4)), "PNG"))])
    assert "would replace" in wds("repack", both, "-o", folder / "both-%d.tar", "--images=png", status=2).errors
