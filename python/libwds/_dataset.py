"""The iterable dataset: it finds out who is reading, and leaves the rest to the native loader."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Unpack

from . import _native, _states
from ._board import Board
from ._errors import Error, UsageError, warn
from ._frameworks import IterableDataset, Ranks, converter, get_worker_info
from ._options import DatasetOptions, Sample, Sources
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
        self._source, self._tensors = Resolved(sources, options), tensors
        self._is_batched = options.get("batch_size") is not None
        if options.get("decode") and not self._is_batched:
            raise UsageError("decode makes tensors of batches. Give `batch_size` too.")
        self._ranks = Ranks(self._source.settings, group)
        self._board = Board(options.get("epoch") or 0)
        self._latest: _native.Epoch | None = None
        # What torchdata has given this worker, which alone is to resume from it.
        self._own_state: Mapping[str, Any] | None = None
        self._is_over = False
        self.counters: dict[str, int] = {}
        """The totals of the last pass that ended in this process."""
        # Mistakes are raised here, and not in a worker.
        self._read(self._begin(None))

    @property
    def epoch(self) -> int:
        return self._board.epoch

    @property
    def classes(self) -> list[str]:
        """What the numbers in the field cls stand for, if the manifest says so."""
        return self._source.shards.classes()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass. It reaches persistent workers, and keeps a loaded state of that epoch."""
        is_unused = not self._board.passes(None) and not self._board.passes(0)
        self._board.post(epoch, self._board.state if epoch == self.epoch and is_unused else None)
        self._latest = None

    def __len__(self) -> int:
        """This rank's batches in the whole epoch, or without `batch_size` its samples."""
        epoch = self._begin(self._board.state, num_workers=self._board.workers or None)
        if epoch.steps is None:
            raise TypeError("the length is not known. Make a manifest with libwds.index, or give `steps_per_epoch`.")
        return epoch.steps if self._is_batched or epoch.samples is None else epoch.first_step + epoch.share()

    def __iter__(self) -> Iterator[Sample]:
        info = get_worker_info()
        if not info:
            return self._start_pass(None, 0)
        try:
            return self._start_pass(info.id, info.num_workers)
        except Error as error:
            # torchdata loses an error that comes before the first item.
            self._latest = None
            return _raising(error)

    def _start_pass(self, worker: int | None, workers: int) -> Iterator[Sample]:
        passes, own_state, self._own_state = self._board.passes(worker), self._own_state, None
        self._board.note_pass(worker, workers)
        state, changes = None if passes else self._board.state, {}
        if workers:
            share_of_cores = min(8, max(1, len(os.sched_getaffinity(0)) // workers))
            threads = int(self._source.settings.get("threads", share_of_cores))
            changes = {"worker": worker, "num_workers": workers, "threads": threads}
        if own_state is not None:
            # It begins with this worker's next batch, as a state does for worker 0.
            state, changes["worker"] = _states.for_worker(own_state, self._shape(self._begin(None), workers)), 0
        if self._is_on("resample"):
            changes["epoch"] = self.epoch + passes
        self._latest, self._is_over = self._begin(state, **changes), False
        if not worker:
            self._warn_if_uneven(self._latest)
        reader = self._read(self._latest)
        # A chain adds no Python to the items in between.
        return itertools.chain(self._first_item(reader, worker), reader, self._end_of_pass())

    def _first_item(self, reader: _native.Reader, worker: int | None) -> Iterator[Sample]:
        """Frameworks make iterators that they never use, so only an item shows that an epoch is read."""
        for item in itertools.islice(reader, 1):
            if not worker and self._board.note_item(worker) and self._is_on("shuffle") and not self._is_on("resample"):
                warn(f"epoch {self.epoch} is read again, in the same order. Call set_epoch before each pass.")
            yield item

    def _end_of_pass(self) -> Iterator[Sample]:
        self._is_over = True
        yield from ()

    def __call__(self) -> Iterator[Sample]:
        """Without torch, this is how webdataset's pipelines start their first stage."""
        return iter(self)

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """Where to resume. It is the same on every rank, and its "state" is that of C and the command line.

        By default it counts all that this process has yielded. If a `DataLoader` has workers, or anything
        else fetches ahead, say how many of this pass's items the trainer has `consumed`.
        """
        if info := get_worker_info():
            return _states.of_worker(self._latest, self._shape(self._latest, info.num_workers)) if self._latest else {}
        workers = self._board.workers
        if workers and consumed is None:
            raise UsageError(
                "only the trainer knows how far it is, since workers read ahead. "
                "Pass the number of items that it has consumed, or use torchdata's StatefulDataLoader."
            )
        if workers:
            earlier_passes = self._board.passes(0) - 1
            number = self.epoch + earlier_passes * self._is_on("resample")
            epoch = self._begin(None if earlier_passes else self._board.state, num_workers=workers, epoch=number)
        else:
            epoch = self._latest or self._begin(self._board.state)
        step = epoch.next_step if consumed is None else epoch.first_step + consumed
        return _states.of_rank(epoch, step) | {"is_over": self._is_over and epoch is self._latest and consumed is None}

    def load_state_dict(self, state: Mapping[str, Any] | bytes) -> None:
        """The next pass goes on from there, in that epoch. With a manifest, ranks, workers and batches may differ.

        It takes what `state_dict` gives, the bare state, or the state of a whole `StatefulDataLoader`.
        """
        if get_worker_info() and not isinstance(state, bytes):
            self._own_state = state
            return
        bare = _states.for_rank(state)
        number = _native.state_epoch(bare)
        if not isinstance(state, bytes) and state.get("is_over") and self.epoch == number + 1:
            # torchdata loads a state as late as it can, when the trainer may have set the next epoch.
            return
        # Without counts a state fits only its own number of workers, which is not known yet.
        if self._source.shards.has_counts() and not self._is_on("resample"):
            self._begin(bare)
        self._board.post(number, bare)
        self._latest = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_latest": None}

    def _begin(self, state: bytes | None, **changes: object) -> _native.Epoch:
        return self._source.epoch(state, **(self._ranks.settings() | {"epoch": self.epoch} | changes))

    def _read(self, epoch: _native.Epoch) -> _native.Reader:
        convert = converter(self._tensors) if self._source.settings.get("decode") else None
        return _native.Reader(epoch, self._is_batched, convert, self.counters)

    def _is_on(self, switch: str) -> bool:
        return self._source.settings.get(switch, "").lower() in ("true", "1")

    def _shape(self, epoch: _native.Epoch, workers: int) -> list[int]:
        return [epoch.world_size, workers, int(self._source.settings.get("batch_size", 1))]

    def _warn_if_uneven(self, epoch: _native.Epoch) -> None:
        """An empty batch keeps a rank in step, but there is no empty sample."""
        if not self._is_batched and epoch.samples is not None and epoch.share(0) != epoch.share(epoch.world_size - 1):
            warn(
                "some ranks get one sample more, and a rank that waits for the others could hang. "
                'Give `batch_size`, or set `tail` to "pad" or "drop".'
            )


def _raising(error: Error) -> Iterator[Sample]:
    yield from ()
    raise error
