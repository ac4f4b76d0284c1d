"""Batches on their way to an accelerator: pinned memory, and a copy that runs ahead of the trainer."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from ._errors import UsageError
from ._frameworks import HAS_TORCH


class Destination(NamedTuple):
    """`device` is one of torch's, or None if the batches stay on the host."""

    device: Any
    is_pinned: bool

    @classmethod
    def of(cls, device: Any, pin_memory: bool) -> "Destination":
        if device is None and not pin_memory:
            return cls(None, False)
        if not HAS_TORCH:
            raise UsageError("`device` and `pin_memory` need torch. Install it, or leave them out.")
        torch = import_module("torch")
        device = None if device is None else torch.device(device)
        is_cuda = device is not None and device.type == "cuda"
        if (is_cuda or pin_memory) and not torch.cuda.is_available():
            option = "device" if is_cuda else "pin_memory"
            raise UsageError(f"`{option}` needs a GPU, and torch finds none. Leave it out on this machine.")
        if is_cuda and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        return cls(None if device is None or device.type == "cpu" else device, pin_memory or is_cuda)

    @property
    def is_cuda(self) -> bool:
        return self.device is not None and self.device.type == "cuda"

    def pinned_memory(self) -> "partial[tuple[Any, int]]":
        """For the loader's threads, whose own current GPU would be the first of the machine."""
        return partial(_pinned, self.device if self.is_cuda else import_module("torch").cuda.current_device())

    def moved(self, steps: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """Each step with its batch on the device."""
        if self.device is None:
            return steps
        if self.is_cuda:
            return _copied_ahead(steps, self.device)
        return ((step, _each_tensor(batch, lambda tensor: tensor.to(self.device))) for step, batch in steps)


def _pinned(gpu: Any, size: int) -> tuple[Any, int]:
    torch = import_module("torch")
    with torch.cuda.device(gpu):
        memory = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
    return memory, memory.data_ptr()


class _Copy:
    """It holds the host's batch, whose memory would otherwise be decoded into while it is being read."""

    def __init__(self, step: int, batch: Any, stream: Any) -> None:
        self._step, self._host = step, batch
        with import_module("torch").cuda.stream(stream):
            self._moved = _each_tensor(batch, lambda tensor: tensor.to(stream.device, non_blocking=True))
        self.event = stream.record_event()

    def finish(self, device: Any) -> tuple[int, Any]:
        self.event.synchronize()
        self._host, trainers_stream = None, import_module("torch").cuda.current_stream(device)
        # Their memory belongs to the copying stream, which must not reuse it while the trainer's still reads it.
        _each_tensor(self._moved, lambda tensor: tensor.record_stream(trainers_stream))
        return self._step, self._moved


def _copied_ahead(steps: Iterator[tuple[int, Any]], device: Any) -> Iterator[tuple[int, Any]]:
    stream, copies = import_module("torch").cuda.Stream(device), list[_Copy]()
    try:
        try:
            for step, batch in steps:
                copies.append(_Copy(step, batch, stream))
                del batch
                if len(copies) > 1:
                    yield copies.pop(0).finish(device)
        except Exception:
            # An error comes at its own step, after the batch before it.
            yield from (copy.finish(device) for copy in copies)
            raise
        yield from (copy.finish(device) for copy in copies)
    finally:
        stream.synchronize()


def _each_tensor(batch: Any, function: Any) -> Any:
    return import_module("torch.utils._pytree").tree_map_only(import_module("torch").Tensor, function, batch)
