"""Inside webdataset's own pipelines, whose results are the oracle."""

import pickle
import random

import numpy as np
import pytest
import webdataset as wds

import libwds

FIRST_STAGES = {
    "dataset": lambda shards: wds.DataPipeline(libwds.Dataset(shards)),
    "fluid": lambda shards: wds.FluidWrapper(libwds.Dataset(shards)),
    "stage": lambda shards: wds.DataPipeline(wds.SimpleShardList(shards), libwds.tarfile_to_samples()),
}


def theirs(shards, **settings):
    return wds.DataPipeline(wds.SimpleShardList(shards), wds.tarfile_to_samples(**settings))


def doubled(sample):
    return sample | {"cls": 2 * sample["cls"]}


def later_stages():
    """`unbatched` is tried on webdataset's batches here, and on ours below."""
    decoding = [wds.decode("l8"), wds.map(doubled), wds.to_tuple("pgm", "cls", "txt", "__key__")]
    return [*decoding, wds.batched(7), wds.unbatched(), wds.shuffle(20, 10, rng=random.Random(0)), wds.batched(10)]


def plain(batches):
    return [[np.asarray(column).tolist() for column in batch] for batch in batches]


@pytest.mark.parametrize("first", FIRST_STAGES)
def test_the_rest_of_a_pipeline_stays(shards, first):
    ours, expected = (start(shards).compose(*later_stages()).with_epoch(30) for start in (FIRST_STAGES[first], theirs))
    assert plain(ours) == plain(expected) and len(plain(ours)) == 30


def test_the_fluid_methods(shards):
    def chained(start):
        decoded = wds.FluidWrapper(start).decode("l8").map(doubled).to_tuple("pgm", "cls")
        return decoded.batched(7).unbatched().shuffle(20, rng=random.Random(0)).batched(10).with_epoch(30)

    assert plain(chained(libwds.Dataset(shards))) == plain(chained(theirs(shards)))


def test_our_batches_can_be_unbatched(manifest):
    batches = libwds.Dataset(manifest, batch_size=10, decode="cls", tail="drop")
    samples = list(wds.FluidWrapper(batches).unbatched().to_tuple("cls", "txt"))
    assert [(int(number), text) for number, text in samples] == [(n, b"text %d" % n) for n in range(120)]


def test_under_a_web_loader(shards):
    stage = pickle.loads(pickle.dumps(libwds.tarfile_to_samples(fields="cls")))
    for pipeline in [libwds.Dataset(shards)], [wds.SimpleShardList(shards), wds.split_by_worker, stage]:
        loader = wds.WebLoader(wds.DataPipeline(*pipeline, wds.decode()), batch_size=None, num_workers=2)
        assert sorted(sample["cls"] for sample in loader) == list(range(123))


def test_the_stages_handler_and_selection(shards, tmp_path):
    def count(**settings):
        return len(list(wds.DataPipeline(wds.SimpleShardList(shards), libwds.tarfile_to_samples(**settings))))

    def is_wanted(name):
        return name.endswith("7.txt")

    selected = libwds.tarfile_to_samples(select_files=is_wanted)(wds.SimpleShardList(shards))
    for ours, expected in zip(selected, theirs(shards, select_files=is_wanted), strict=True):
        assert ours.pop("__index_in_shard__") >= 0 and ours == expected
    (tmp_path / "s-1.tar").unlink()
    assert count(handler=wds.ignore_and_continue) == 112 and count(handler=wds.ignore_and_stop) == 70
    for settings in {}, {"handler": wds.reraise_exception}:
        with pytest.raises(libwds.IoError, match="s-1.tar"):
            count(**settings)
