"""Samples by number, and an order for them that keeps reads close together."""

import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _frameworks, _native
from ._board import Start
from ._errors import DataError, UsageError
from ._options import OrderOptions, ReadingOptions, Sample, Sources, checked
from ._passes import Passes
from ._sources import Resolved
from ._typing import Unpack


class IndexedDataset(_frameworks.Dataset[Any]):
    """A map-style dataset over manifests. It reads only the bytes of the samples that are asked for."""

    def __init__(
        self, sources: Sources, transform: Callable[[Sample], Any] | None = None, **options: Unpack[ReadingOptions]
    ) -> None:
        self._source, self.transform = Resolved(sources, checked(options, ReadingOptions)), transform
        samples = self._source.epoch().samples
        if samples is None:
            raise UsageError("samples have numbers only with a manifest. Make one with libwds.index.")
        self._length = samples
        self._own = threading.local()
        self._first_order_of_last_loader: object = None

    @property
    def classes(self) -> list[str]:
        """What the numbers in the field cls stand for, if the manifest says so."""
        return self._source.shards.classes()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        return self._fetch([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A `DataLoader` calls this for a batch, whose reads then overlap."""
        if type(self).__getitem__ is not IndexedDataset.__getitem__:
            return [self[index] for index in indices]
        return self._fetch(indices)

    def _fetch(self, indices: Sequence[int]) -> list[Any]:
        numbers = [range(self._length)[operator.index(index)] for index in indices]
        samples: list[Sample] = self._reader().fetch(numbers)
        check_all_came(len(samples), numbers)
        for sample, number in zip(samples, numbers, strict=True):
            sample["__index__"] = number
        return [self.transform(sample) for sample in samples] if self.transform else samples

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_own"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _own=threading.local())

    def _reader(self) -> _native.Reader:
        """One for each thread of each process."""
        if getattr(self._own, "process", None) != os.getpid():
            self._own.reader, self._own.process = self._source.read(), os.getpid()
        reader: _native.Reader = self._own.reader
        return reader


def check_all_came(count: int, numbers: Sequence[int]) -> None:
    if count < len(numbers):
        raise DataError(
            "a sample that was asked for by its number is skipped. Look at the warnings, and mend the data or iterate."
        )


class Sampler(_frameworks.Sampler[int]):
    """This rank's sample numbers, in the order in which a `Dataset` without `batch_size` would read them.

    By default it shuffles, and repeats a sample on some ranks so that all get equally many.
    """

    def __init__(self, dataset: IndexedDataset, *, group: Any = None, **options: Unpack[OrderOptions]) -> None:
        if not isinstance(dataset, IndexedDataset):
            raise UsageError("a Sampler needs a libwds.IndexedDataset itself. For a subset, use torch's samplers.")
        self._given = checked(options, OrderOptions)
        settings = dataset._source.settings | {"shuffle": "true", "tail": "pad"} | self._given
        self._passes = Passes(dataset._source, settings, group)

    @property
    def epoch(self) -> int:
        return self._passes.board.posted.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        self._passes.set_epoch(epoch)

    def __len__(self) -> int:
        self._passes.meet_lightning()
        return self._plan().share()

    def __iter__(self) -> Iterator[int]:
        epoch = self._plan()
        return itertools.chain(self._warn_of_pitfalls(epoch), epoch.numbers())

    def _warn_of_pitfalls(self, epoch: _native.Epoch) -> Iterator[int]:
        """It runs when the first number is wanted, since torch makes iterators that it never uses."""
        self._passes.warn_of_pitfalls(epoch, None)
        epoch.warn()
        yield from ()

    def _plan(self) -> _native.Epoch:
        self._passes.check_not_split_again()
        return self._passes.begin(Start(self.epoch, None))
