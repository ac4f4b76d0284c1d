"""Pinned memory and the copy to a GPU. Without one, a stand-in for CUDA delays each copy as long as it may."""

import contextlib
from types import SimpleNamespace

import pytest
import torch

import libwds
from libwds import _devices

JOB = {"batch_size": 10, "shuffle": True, "decode": "pgm(size=64, crop=random, mode=rgb), cls"}


class LazyStream:
    def __init__(self, device):
        self.device, self.copies = device, []

    def record_event(self):
        count = len(self.copies)
        return SimpleNamespace(synchronize=lambda: self.synchronize(count))

    def synchronize(self, count=None):
        for number, copy in enumerate(self.copies[:count]):
            self.copies[number] = copy and copy() and None


@pytest.fixture
def lazy_cuda(monkeypatch):
    """Its memory is used again as soon as wds lets go, and a copy knows only the address that it reads."""
    streams, blocks, free, convert = [], [], [], torch.Tensor.to

    class Owner:
        def __init__(self, size):
            fitting = [block for block in free if len(block) == size]
            self.block = fitting[0] if fitting else torch.empty(size, dtype=torch.uint8)
            free[:] = [block for block in free if block is not self.block]
            blocks.append(self.block)

        def __del__(self):
            free.append(self.block.fill_(0xEE))

    def to(tensor, device, non_blocking=False):
        if not non_blocking:
            return convert(tensor, device)
        block = next(block for block in blocks if block.data_ptr() == tensor.data_ptr())
        source, moved = block[: tensor.nbytes].view(tensor.dtype).view(tensor.shape), torch.zeros_like(tensor)
        streams[-1].copies.append(lambda: moved.copy_(source) is None)
        return moved

    cuda = {"is_available": lambda: True, "current_device": lambda: 0, "current_stream": lambda _: None}
    cuda |= {
        "Stream": lambda device: streams.append(LazyStream(device)) or streams[-1],
        "stream": contextlib.nullcontext,
    }
    for name, function in cuda.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(_devices, "_pinned", lambda _, size: (owner := Owner(size), owner.block.data_ptr()))
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
    return streams


def assert_arrives_whole_and_resumes(manifest, wrap, check):
    expected = list(libwds.Dataset(manifest, **JOB))
    source, resumed = (wrap(libwds.Dataset(manifest, device="cuda", **JOB)) for _ in range(2))
    for step, (batch, theirs) in enumerate(zip(source, expected, strict=True), 1):
        check(batch, step)
        assert torch.equal(batch["pgm"].cpu(), theirs["pgm"]) and batch["__key__"] == theirs["__key__"]
        assert source.state_dict()["step"] == step
        if step == 5:
            resumed.load_state_dict(source.state_dict())
    assert [batch["cls"].tolist() for batch in resumed] == [batch["cls"].tolist() for batch in expected[5:]]


@pytest.mark.parametrize("wrap", [lambda dataset: dataset, libwds.DataLoader])
def test_no_buffer_is_reused_before_its_copy_ends_and_no_state_counts_the_batch_ahead(manifest, lazy_cuda, wrap):
    def is_copying_ahead(_, step):
        assert any(lazy_cuda[0].copies) == (step < 13)

    assert_arrives_whole_and_resumes(manifest, wrap, is_copying_ahead)


def test_an_error_comes_after_the_batch_before_it(manifest, lazy_cuda):
    dataset = libwds.Dataset(manifest, batch_size=10, decode="cls", device="cuda")
    batches = iter(dataset.filter(lambda sample: 1 / (int(sample["cls"]) - 25)))
    assert [next(batches)["cls"][0] for _ in range(2)] == [0, 10]
    with pytest.raises(libwds.DataError):
        next(batches)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_on_a_gpu(manifest):
    def is_there(batch, _):
        assert batch["pgm"].is_cuda

    assert next(iter(libwds.Dataset(manifest, pin_memory=True, **JOB)))["pgm"].is_pinned()
    for wrap in lambda dataset: dataset, lambda dataset: libwds.DataLoader(dataset, num_workers=0):
        assert_arrives_whole_and_resumes(manifest, wrap, is_there)


def test_without_a_gpu_the_error_says_so_and_other_devices_work(manifest, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for options in {"pin_memory": True}, {"device": "cuda:0"}:
        with pytest.raises(libwds.UsageError, match="needs a GPU"):
            libwds.Dataset(manifest, **options, **JOB)
    for device in "cpu", "meta":
        loader = libwds.DataLoader(libwds.Dataset(manifest, **JOB), device=device, num_workers=1)
        assert {batch["pgm"].device.type for batch in loader} == {device}
    with pytest.raises(libwds.UsageError, match="libwds.DataLoader"):
        list(torch.utils.data.DataLoader(libwds.Dataset(manifest, device="meta", **JOB), None, num_workers=1))
