"""The iterable dataset: it finds out who is reading, and leaves the rest to the native loader."""

import itertools
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Unpack

from . import _native, _states
from ._board import Board, Start
from ._errors import Error, UsageError, warn
from ._frameworks import IterableDataset, Ranks, converter, get_worker_info
from ._options import DatasetOptions, Sample, Sources, check_together, checked
from ._sources import Resolved


class Dataset(IterableDataset[Sample]):
    """This rank's and this worker's share of some shards, read ahead on native threads.

    It yields webdataset's dicts. With `batch_size` it yields dicts of lists, and with `decode` of tensors, whose
    framework `tensors` names. The rank is that in `group`, or in torch's default group, unless it is given.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        group: Any = None,
        tensors: Literal["torch", "numpy", "dlpack"] | None = None,
        **options: Unpack[DatasetOptions],
    ) -> None:
        given = checked(options, DatasetOptions)
        check_together(given, "worker", "num_workers")
        self._source, self._tensors, self._ranks = Resolved(sources, given), tensors, Ranks(given, group)
        self._is_batched = "batch_size" in given
        if (given.get("decode") or tensors) and not (self._is_batched and given.get("decode")):
            raise UsageError("tensors are made of batches. Give both `decode` and `batch_size`.")
        self.counters: dict[str, int] = {}
        """The totals of the last pass that ended in this process."""
        # Mistakes are raised here, and not in a worker.
        first = self._source.epoch(None, **self._ranks.settings())
        self._read(first)
        self._board = Board(first.epoch, self._is_on("resample"))
        self._latest: _native.Epoch | None = None
        # What torchdata has given this worker, which alone is to resume from it.
        self._own_state: Mapping[str, Any] | None = None

    @property
    def epoch(self) -> int:
        """The one that was last set or loaded."""
        return self._board.posted.epoch

    @property
    def classes(self) -> list[str]:
        """What the numbers in the field cls stand for, if the manifest says so."""
        return self._source.shards.classes()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass. It reaches persistent workers, and keeps a loaded state of that epoch."""
        keeps_state = epoch == self.epoch and not self._board.is_read
        self._post(Start(operator.index(epoch), self._board.posted.state if keeps_state else None))

    def __len__(self) -> int:
        """This rank's batches in the whole epoch, or without `batch_size` its samples."""
        epoch = self._begin(self._board.posted, num_workers=self._board.workers or None)
        if epoch.steps is None:
            raise TypeError("the length is not known. Make a manifest with libwds.index, or give `steps_per_epoch`.")
        return epoch.steps if self._is_batched or epoch.samples is None else epoch.first_step + epoch.share()

    def __iter__(self) -> Iterator[Sample]:
        info = get_worker_info()
        try:
            epoch = self._begin_pass(info.id, info.num_workers) if info else self._begin_pass(None, 0)
        except Error as error:
            if not info:
                raise
            # torchdata loses a worker's error that comes before its first item.
            self._latest = None
            return _raising(error)
        # A chain adds no Python to each item.
        return itertools.chain.from_iterable(self._pass(epoch, info.id if info else None))

    def __call__(self) -> Iterator[Sample]:
        """Without torch, this is how webdataset's pipelines start their first stage."""
        return iter(self)

    def _begin_pass(self, worker: int | None, workers: int) -> _native.Epoch:
        start, changes = self._board.begin_pass(worker, workers), {}
        if workers:
            share_of_cores = min(8, max(1, len(os.sched_getaffinity(0)) // workers))
            threads = int(self._source.settings.get("threads", share_of_cores))
            changes = {"worker": worker, "num_workers": workers, "threads": threads}
        if (own_state := self._own_state) is not None:
            # It begins with this worker's next batch, as a state does for worker 0.
            self._own_state, changes["worker"] = None, 0
            start = Start(0, _states.for_worker(own_state, self._shape(self._begin(Start(0, None)), workers)))
        self._latest = self._begin(start, **changes)
        if start.state:
            self._board.note_resume(self._latest.epoch)
        return self._latest

    def _pass(self, epoch: _native.Epoch, worker: int | None) -> Iterator[Iterable[Sample]]:
        """It runs when the first item is wanted. Frameworks make iterators early, and some that they never use."""
        if self._latest is None:
            # Another start has been posted since.
            epoch = self._begin_pass(None, 0)
        reader = self._read(epoch)
        first = list(itertools.islice(reader, 1))
        if first and not worker:
            self._warn_of_pitfalls(epoch, self._board.note_item(worker, epoch.epoch))
        yield first
        del first
        yield reader

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """Where to resume. It is the same on every rank, and its "state" is that of C and the command line.

        By default it counts all that this process has yielded. If a `DataLoader` has workers, or anything
        else fetches ahead, say how many of this pass's items the trainer has `consumed`.
        """
        if info := get_worker_info():
            return _states.of_worker(self._latest, self._shape(self._latest, info.num_workers)) if self._latest else {}
        board = self._board
        if not board.workers:
            epoch = self._latest or self._begin(board.posted)
        elif consumed is None or not self._is_batched:
            raise UsageError(
                "only the trainer knows how far it is, since workers read ahead. Give the dataset `batch_size` and "
                "pass the number of batches that were `consumed`, or use torchdata's StatefulDataLoader."
            )
        else:
            epoch = self._begin(board.start_of_workers, num_workers=board.workers)
        return _states.of_rank(epoch, epoch.next_step if consumed is None else epoch.first_step + consumed)

    def load_state_dict(self, state: Mapping[str, Any] | bytes) -> None:
        """The next pass goes on from there, in that epoch. With a manifest, ranks, workers and batches may differ.

        It takes what `state_dict` gives, the bare state, or the state of a whole `StatefulDataLoader`.
        """
        if get_worker_info() and not isinstance(state, bytes):
            self._own_state = state
            return
        bare = _states.for_rank(state)
        start = Start(_native.state_epoch(bare), bare)
        # Without counts a state fits only its own number of workers, which is not known yet.
        if self._source.shards.has_counts() and not self._is_on("resample"):
            self._begin(start)
        self._post(start)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_latest": None}

    def _post(self, start: Start) -> None:
        self._board.post(start)
        self._latest = None

    def _begin(self, start: Start, **changes: object) -> _native.Epoch:
        return self._source.epoch(start.state, **(self._ranks.settings() | {"epoch": start.epoch} | changes))

    def _read(self, epoch: _native.Epoch) -> _native.Reader:
        convert = converter(self._tensors) if self._source.settings.get("decode") else None
        return _native.Reader(epoch, self._is_batched, convert, self.counters)

    def _is_on(self, switch: str) -> bool:
        return self._source.settings.get(switch, "").lower() in ("true", "1")

    def _shape(self, epoch: _native.Epoch, workers: int) -> list[int]:
        return [epoch.world_size, workers, int(self._source.settings.get("batch_size", 1))]

    def _warn_of_pitfalls(self, epoch: _native.Epoch, was_read: bool) -> None:
        if was_read and self._is_on("shuffle"):
            warn(f"epoch {epoch.epoch} is read again, in the same order. Call set_epoch before each pass.")
        # An empty batch keeps a rank in step, but there is no empty sample.
        if not self._is_batched and epoch.samples is not None and epoch.share(0) != epoch.share(epoch.world_size - 1):
            warn(
                "some ranks get one sample more, and a rank that waits for the others could hang. "
                'Give `batch_size`, or set `tail` to "pad" or "drop".'
            )


def _raising(error: Error) -> Iterator[Sample]:
    yield from ()
    raise error
