"""What earlier releases stored still opens, and gives the batches and tensors that it gave then."""

import json
import shutil

import numpy as np
import pytest
from support import RELEASES, keys, read_files, wds, wds_json
from tensors import Loader


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    return json.loads((request.param / "expected.json").read_text())


def test_orders_and_states_are_the_same(expected, tmp_path):
    assert len(expected["runs"]) > 20
    for run in expected["runs"]:
        assert wds_json("batches", *run["arguments"]) == run["batches"], run["arguments"]
        wds("batches", *run["arguments"], "--steps=2", "--save-state", tmp_path / "state")
        assert (tmp_path / "state").read_bytes() == (tmp_path / "release" / run["state"]).read_bytes()


def test_random_crops_and_flips_are_the_same(expected):
    batch = next(Loader("plain.manifest.json", **expected["tensors"]))
    with np.load("tensors.npz") as stored:
        assert set(batch.tensors) == set(stored)
        for name, tensor in batch.tensors.items():
            np.testing.assert_allclose(tensor, stored[name], atol=1e-6, rtol=0, err_msg=name, strict=True)


def test_manifests_and_offsets_are_sound_and_are_written_as_before(expected, tmp_path):
    before = read_files(tmp_path / "release")
    for manifest in "plain.manifest.json", "packed.manifest.json":
        assert [(totals["errors"], totals["warnings"]) for totals in wds_json("check", manifest)] == [(0, 0)]
        wds("index", manifest, "-o", manifest, "--rescan")
    assert read_files(tmp_path / "release") == before


def test_views_and_seek_points_are_sound(expected):
    sources = {run["arguments"][0] for run in expected["runs"]}
    for source in sources:
        assert [(totals["errors"], totals["warnings"]) for totals in wds_json("check", source)] == [(0, 0)], source
    if "drawn.json" in sources:
        wds("select", "plain.manifest.json", "-o", "again.json", "--fraction=0.6", "--seed=7")
        assert keys("again.json") == keys("drawn.json")
