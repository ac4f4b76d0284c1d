"""The iterable dataset: it finds out who is reading, and leaves the rest to the native loader."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal

from . import _callers, _consumed, _lightning, _maps, _native, _states
from ._board import Start
from ._devices import Destination
from ._errors import Error, UsageError, warn
from ._frameworks import IterableDataset, converter, get_worker_info
from ._options import DatasetOptions, Sample, Sources, check_together, checked
from ._passes import Passes
from ._shared import is_starting_process
from ._sources import Resolved
from ._totals import Totals
from ._typing import Self, Unpack


class Dataset(IterableDataset[Sample]):
    """This rank's and this worker's share of some shards, read ahead on native threads.

    It yields webdataset's dicts. With `batch_size` it yields dicts of lists, and with `decode` of tensors, whose
    framework `tensors` names. The rank is that in `group`, or in torch's default group, unless it is given.

    `collate` turns each batch into what the trainer takes. `pin_memory` decodes into pinned memory, and `device`
    also copies each batch there ahead of the trainer.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        group: Any = None,
        tensors: Literal["torch", "numpy", "dlpack"] | None = None,
        collate: Callable[[Sample], Any] | None = None,
        pin_memory: bool = False,
        device: Any = None,
        **options: Unpack[DatasetOptions],
    ) -> None:
        given = checked(options, DatasetOptions)
        check_together(given, "worker", "num_workers")
        self._tensors, self._is_batched = tensors, bool(given.keys() & {"batch_size", "batch_by", "pack_by"})
        if (given.get("decode") or tensors) and not (self._is_batched and given.get("decode")):
            raise UsageError("tensors are made of batches. Give both `decode` and `batch_size`.")
        self._batch_function, self._destination = collate, Destination.of(device, pin_memory)
        if (collate or pin_memory or device is not None) and not self._is_batched:
            raise UsageError("`collate`, `pin_memory` and `device` work on batches. Give `batch_size`.")
        if any(self._destination) and tensors not in (None, "torch"):
            raise UsageError("`pin_memory` and `device` give the tensors of torch. Leave `tensors` out.")
        self._stages: tuple[_maps.Stage, ...] = ()
        self._begin_with(Passes(Resolved(sources, given), given, group))
        # Mistakes are raised here, and not in a worker.
        self._read(self._passes.begin(self._passes.board.posted), {})

    def _begin_with(self, passes: Passes) -> None:
        self._passes, self._totals = passes, Totals()
        self._latest: _native.Epoch | None = None
        self._consumer = _consumed.Consumer()
        # What torchdata has given this worker, which alone is to resume from it.
        self._own_state: Mapping[str, Any] | None = None
        # Lightning loads the state of an epoch that it has left, and would take the empty rest for the next one.
        self._has_left_saved_epoch = False

    def map(self, function: Callable[[Sample], Mapping[str, Any] | None]) -> Self:
        """A dataset whose samples have passed through `function`, on the loader's threads and before `decode`.

        It returns the sample's new values, or None to leave it out. `sample["__seed__"]` seeds its random choices.
        """
        return self._with_stage(_maps.Stage(function, is_filter=False))

    def filter(self, keeps: Callable[[Sample], object]) -> Self:
        """A dataset without the samples that `keeps` refuses. Their batches are shorter, and the steps stay."""
        return self._with_stage(_maps.Stage(keeps, is_filter=True))

    def _with_stage(self, stage: _maps.Stage) -> Self:
        if not callable(stage.function):
            raise UsageError(f"{stage.function!r} is no function. Give one that takes a sample.")
        other = copy.copy(self)
        other._stages = (*self._stages, stage)
        other._begin_with(self._passes.apart())
        return other

    @property
    def epoch(self) -> int:
        """The one that was last set or loaded."""
        return self._passes.board.posted.epoch

    @property
    def classes(self) -> list[str]:
        """What the numbers in the field cls stand for, if the manifest says so."""
        return self._passes.source.shards.classes()

    @property
    def counters(self) -> dict[str, int]:
        """The totals of the last pass that ended, over all workers of this rank."""
        return self._totals.summed()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass. It reaches persistent workers, and keeps a loaded state of that epoch."""
        self._passes.set_epoch(epoch)
        self._latest = None

    def __len__(self) -> int:
        """This rank's batches in the whole epoch, or without `batch_size` its samples."""
        board, fit = self._passes.board, self._passes.meet_lightning()
        # Lightning keeps one length for all epochs, so it must not get that of a resumed one.
        start = Start(0, None) if self._passes.has_seen_lightning else board.posted
        epoch = self._passes.begin(start, num_workers=board.workers or None)
        if fit:
            self._follow_lightning(fit, epoch)
        self._passes.check_length_holds()
        if epoch.steps is None:
            raise TypeError("the length is not known. Make a manifest with libwds.index, or give `steps_per_epoch`.")
        items = epoch.steps if self._is_batched or epoch.samples is None else epoch.first_step + epoch.share()
        return _length_for(_callers.measuring_loader(), items)

    def _follow_lightning(self, fit: _lightning.Fit, epoch: _native.Epoch) -> None:
        self._passes.board.draws_anew = True
        self._has_left_saved_epoch = fit.epoch > 0 and not fit.is_mid_epoch
        has_no_length = epoch.steps is None or self._passes.has_varying_length
        if has_no_length and fit.loader is not self and hasattr(fit.loader, "state_dict"):
            warn(
                "without a length, Lightning fetches one batch ahead, so a resume from this loader's state would miss "
                "it. Use libwds.DataLoader, or make a manifest with libwds.index."
            )

    def __iter__(self) -> Iterator[Sample]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (None, 0)
        try:
            epoch = self._begin_pass(worker, workers)
        except Error as error:
            if not info:
                raise
            # torchdata loses a worker's error that comes before its first item.
            self._latest = None
            return _raising(error)
        # A chain adds no Python to each item.
        return itertools.chain.from_iterable(self._pass(epoch, worker, workers))

    def __call__(self) -> Iterator[Sample]:
        """Without torch, this is how webdataset's pipelines start their first stage."""
        return iter(self)

    def _begin_pass(self, worker: int | None, workers: int) -> _native.Epoch:
        passes = self._passes
        if workers and any(self._destination):
            raise UsageError("a worker process cannot use the GPU. Read this dataset with a libwds.DataLoader.")
        start, changes = passes.board.begin_pass(worker, workers), passes.settings_of_worker(worker, workers)
        if (own_state := self._own_state) is not None:
            # It begins with this worker's next batch, as a state does for worker 0.
            self._own_state, changes["worker"] = None, 0
            start = Start(0, _states.for_worker(own_state, self._shape(passes.begin(Start(0, None)), workers)))
        self._latest, self._consumer = passes.begin(start, **changes), _consumed.Consumer()
        if start.state:
            passes.board.note_resume(self._latest.epoch)
        return self._latest

    def _pass(self, epoch: _native.Epoch, worker: int | None, workers: int) -> Iterator[Iterable[Sample]]:
        """It runs when the first item is wanted. Frameworks make iterators early, and some that they never use."""
        if self._latest is None:
            # Another start has been posted since.
            epoch = self._begin_pass(None, 0)
        self._meet_consumer(workers)
        self._totals.note_start(worker)
        counters: dict[str, int] = {}
        reader = self._delivered(self._read(epoch, counters), epoch)
        first = list(itertools.islice(reader, 1))
        if first and not worker:
            self._passes.warn_of_pitfalls(epoch, worker)
            self._warn_of_uneven_ranks(epoch)
        yield first
        del first
        yield reader
        self._passes.board.note_end(worker, epoch.next_step)
        self._totals.note_end(worker, workers, counters)
        # XLA's loader reads on a thread of its own, and so reaches the end long before the trainer does.
        self._consumer = self._consumer._replace(has_taken_all=not _callers.is_under_xla_loader())

    def _meet_consumer(self, workers: int) -> None:
        self._passes.check_not_split_again()
        if workers > 1 and _callers.is_split_by_worker():
            raise UsageError("wds gives each worker its share, so split_by_worker would drop samples. Leave it out.")
        self._consumer = _consumed.Consumer(_callers.items_per_loader_batch(), _callers.is_holding_items())
        if workers and (self._consumer.batch_size > 1 or _callers.is_loader_out_of_order()):
            self._passes.board.note_out_of_turn()

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """Where to resume. It is the same on every rank, and its "state" is that of C and the command line.

        By default it counts all that this process has yielded. If a `DataLoader` has workers, or anything
        else fetches ahead, say how many of this pass's items the trainer has `consumed`.
        """
        if info := get_worker_info():
            return _states.of_worker(self._latest, self._shape(self._latest, info.num_workers)) if self._latest else {}
        passes, board = self._passes, self._passes.board
        if board.workers:
            epoch = passes.begin(board.start_of_workers, num_workers=board.workers)
            return _states.of_rank(epoch, _consumed.step_of_workers(epoch, board, consumed, self._is_batched))
        if self._latest is None:
            if board.is_read:
                raise UsageError("a libwds.DataLoader is reading this dataset. Take the loader's state_dict.")
            epoch = passes.begin(board.posted)
            return _states.of_rank(epoch, epoch.first_step + (consumed or 0))
        step = self._consumer.step(self._latest, consumed, int(passes.settings.get("worker", 0)))
        return _states.of_rank(self._latest, step)

    def load_state_dict(self, state: Mapping[str, Any] | bytes) -> None:
        """The next pass goes on from there, in that epoch. With a manifest, ranks, workers and batches may differ.

        It takes what `state_dict` gives, the bare state, or the state of a whole `StatefulDataLoader`.
        """
        if self._has_left_saved_epoch and (get_worker_info() or _lightning.setup()):
            return
        if get_worker_info() and not isinstance(state, bytes):
            self._own_state = state
            return
        self._passes.load(state)
        self._latest = None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot see who has started it.
        if is_starting_process():
            self._passes.check_not_split_again()
            if _callers.is_loader_out_of_order():
                self._passes.board.note_out_of_turn()
        return self.__dict__ | {"_latest": None}

    def _read(self, epoch: _native.Epoch, counters: dict[str, int]) -> _native.Reader:
        convert = converter(self._tensors) if self._passes.settings.get("decode") else None
        reader = _native.Reader(epoch, self._is_batched, convert, counters)
        if self._stages:
            reader.set_map(partial(_maps.run, self._stages, dict(reader.decoded_fields())))
        if self._destination.is_pinned and not get_worker_info():
            reader.set_memory(self._destination.pinned_memory())
        return reader

    def _collated(self, batch: Sample) -> Any:
        return self._batch_function(batch) if self._batch_function else batch

    def _delivered(self, reader: _native.Reader, epoch: _native.Epoch) -> Iterator[Any]:
        if self._batch_function is None and self._destination.device is None:
            return reader
        steps = self._destination.moved((epoch.next_step, self._collated(batch)) for batch in reader)
        return _counted(steps, epoch)

    def _shape(self, epoch: _native.Epoch, workers: int) -> list[int]:
        return [epoch.world_size, workers, int(self._passes.settings.get("batch_size", 1))]

    def _warn_of_uneven_ranks(self, epoch: _native.Epoch) -> None:
        # An empty batch keeps a rank in step, but there is no empty sample.
        if not self._is_batched and epoch.samples is not None and epoch.share(0) != epoch.share(epoch.world_size - 1):
            warn(
                "some ranks get one sample more, and a rank that waits for the others could hang. "
                'Batch with libwds.DataLoader or `batch_size`, or set `tail` to "pad" or "drop".'
            )


def _counted(steps: Iterator[tuple[int, Any]], epoch: _native.Epoch) -> Iterator[Any]:
    """A state must not count the batch that is being copied ahead."""
    for next_step, batch in steps:
        epoch.next_step = next_step
        yield batch


def _length_for(loader: Any, items: int) -> int:
    """Each worker of a DataLoader ends with a short batch of its own, which torch leaves out of its length.

    A trainer that stops at that length would miss those batches, so the items are counted as if they were full.
    """
    if loader is None or not loader.batch_size or loader.num_workers < 2:
        return items
    shares = (len(range(worker, items, loader.num_workers)) for worker in range(loader.num_workers))
    rounding = 0 if loader.drop_last else loader.batch_size - 1
    return int(sum((share + rounding) // loader.batch_size for share in shares) * loader.batch_size)


def _raising(error: Error) -> Iterator[Sample]:
    yield from ()
    raise error
