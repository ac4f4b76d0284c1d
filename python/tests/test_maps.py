"""Python's maps and filters on the loader's threads."""

import io
import os
import random
import subprocess
import sys
import threading

import numpy
import pytest
import torch
from PIL import Image

import libwds


def noted(sample):
    return sample | {"draw": random.Random(sample["__seed__"]).random(), "array": numpy.full(3, int(sample["cls"]))}


def is_odd(sample):
    return int(sample["cls"]) % 2


def test_order_and_seeds_do_not_depend_on_threads_workers_or_ranks(manifest):
    def draws(workers=0, context=None, **options):
        dataset = libwds.Dataset(manifest, shuffle=True, batch_size=10, **options).map(noted)
        loader = libwds.DataLoader(dataset, num_workers=workers, multiprocessing_context=context)
        return [pair for batch in loader for pair in zip(batch["__key__"], batch["draw"], strict=True)]

    expected = draws(threads=1)
    assert [key for key, _ in expected] == [sample["__key__"] for sample in libwds.Dataset(manifest, shuffle=True)]
    assert draws(threads=8) == expected and len({draw for _, draw in expected}) == 123
    assert dict(draws(2)) == dict(draws(1, "spawn")) == dict(expected)
    assert dict(draws(rank=0, world_size=2) + draws(rank=1, world_size=2)) == dict(expected)
    assert not set(draws(epoch=1)) & set(expected)


def test_maps_run_side_by_side_and_ahead(manifest):
    meeting = threading.Barrier(4, timeout=60)

    def wait_for_others(sample):
        if 10 <= int(sample["cls"]) < 14:
            meeting.wait()
        return sample

    assert len(list(libwds.Dataset(manifest, threads=4).map(wait_for_others))) == 123


def test_values_reach_the_batch_and_its_columns(manifest):
    def change(sample):
        number = int(sample["cls"])
        image = Image.open(io.BytesIO(sample["pgm"])).rotate(90)
        made = {"pgm": image, "tokens": torch.arange(number), "half": number / 2, "cls": numpy.int8(-number)}
        return made | {"txt": sample["txt"].decode()} | ({"rare": object} if number == 1 else {})

    plain = libwds.Dataset(
        manifest, batch_size=3, decode="pgm(mode=l8), cls, tokens:array, half:float", on_missing="empty"
    )
    batch, before = next(iter(plain.map(change))), next(iter(plain))
    assert batch["__key__"] == ["0", "1", "2"] and batch["txt"] == ["text 0", "text 1", "text 2"]
    assert batch["rare"] == [None, object, None] and "__seed__" not in batch and before["txt"][0] == b"text 0"
    assert torch.equal(batch["pgm"], before["pgm"].rot90(1, (1, 2)))
    assert (batch["cls"].tolist(), batch["half"].tolist()) == ([0, -1, -2], [0, 0.5, 1])
    assert (batch["tokens"].tolist(), batch["tokens.lengths"].tolist()) == ([[0, 0], [0, 0], [0, 1]], [0, 1, 2])
    [samples, *_] = libwds.DataLoader(libwds.Dataset(manifest).map(noted), 4)
    assert samples["array"].shape == (4, 3)


def test_stages_run_in_order_and_each_has_its_seed(manifest):
    def remember(sample):
        return sample | {"seeds": [*sample.get("seeds", []), sample["__seed__"]]}

    samples = list(libwds.Dataset(manifest).map(remember).filter(lambda it: it["seeds"] and is_odd(it)).map(remember))
    assert [int(sample["cls"]) for sample in samples] == list(range(1, 123, 2))
    assert len({seed for sample in samples for seed in sample["seeds"]}) == 2 * len(samples)


@pytest.mark.parametrize("tail", ["exact", "pad"])
@pytest.mark.filterwarnings("ignore::libwds.ShardWarning")
def test_a_filter_leaves_holes_and_a_state_resumes_exactly(manifest, tail):
    def dataset():
        return libwds.Dataset(manifest, shuffle=True, batch_size=20, tail=tail).filter(is_odd).map(noted)

    whole, stopped, resumed = dataset(), dataset(), dataset()
    expected = [batch["draw"] for batch in whole]
    assert len(expected) == len(whole) == 7 and whole.counters["filtered_samples"] == 62
    assert len({draw for draws in expected for draw in draws}) == 61
    assert all((len(draws) == 20) == (tail == "pad") for draws in expected[:6])
    seen = [batch["draw"] for _, batch in zip(range(3), stopped, strict=False)]
    resumed.load_state_dict(stopped.state_dict())
    assert seen + [batch["draw"] for batch in resumed] == expected


def test_an_exception_comes_at_its_step_with_its_traceback_or_is_skipped(manifest):
    def divide(sample):
        return sample | {"inverse": 1 / (int(sample["cls"]) - 25)}

    batches = iter(libwds.Dataset(manifest, batch_size=10).map(divide))
    assert len([next(batches), next(batches)]) == 2
    with pytest.raises(libwds.DataError, match='"25".*ZeroDivisionError') as raised:
        next(batches)
    assert raised.value.kind == "map_failed" and raised.value.__cause__.__traceback__.tb_next
    with pytest.warns(libwds.ShardWarning, match="ZeroDivisionError"):
        assert len(list(libwds.Dataset(manifest, on_error="skip").map(divide))) == 122
    with pytest.raises(libwds.DataError, match="must return a dict"):
        list(libwds.Dataset(manifest).map(lambda sample: (sample["cls"], sample["txt"])))


def test_common_slips_do_not_pass_unnoticed(manifest):
    with pytest.warns(libwds.ShardWarning, match="every sample was left out"):
        assert list(libwds.Dataset(manifest).map(lambda sample: sample.update(cls=1))) == []
    with pytest.raises(libwds.DataError, match="write array:array"):
        list(libwds.Dataset(manifest, batch_size=1, decode="array(dtype=int64)").map(noted))


def test_collate_gets_each_batch_once(manifest):
    dataset = libwds.Dataset(manifest, batch_size=50, decode="cls", collate=lambda batch: (batch["cls"].sum().item(),))
    assert list(dataset) == list(libwds.DataLoader(dataset)) == [(1225,), (3725,), (2553,)]
    with pytest.raises(libwds.UsageError, match="batch_size"):
        libwds.Dataset(manifest, collate=len)


ENDINGS = {
    "exit": "batches = iter(dataset); next(batches)",
    "drop": "for _ in range(20): next(iter(dataset))",
    "cycle": "for _ in range(20): it = [iter(dataset)]; next(it[0]); it.append(it)",
    "fork": "batches = iter(dataset); next(batches); os.fork() and os.wait()",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_program_ends_cleanly_while_maps_run(manifest, ending):
    program = f"""
import gc, os, sys, time
sys.modules["torch"] = None
import libwds
def slow(sample):
    time.sleep(0.002), gc.collect(1), sum(range(10_000))
    return sample
dataset = libwds.Dataset({str(manifest)!r}, threads=4).map(slow)
{ENDINGS[ending]}
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120, env=os.environ)
    assert (done.returncode, done.stderr) == (0, b"")
