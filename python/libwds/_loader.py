"""A DataLoader that keeps its own position, and that frameworks take as it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch.utils.data

from . import _callers, _lightning, _native, _states
from ._accelerate import Prepared
from ._board import Start
from ._dataset import Dataset
from ._devices import Destination
from ._errors import UsageError, warn
from ._indexed import IndexedDataset, Sampler
from ._options import settings
from ._passes import Passes
from ._steps import Collate, Steps


@dataclass
class _Position:
    """How far the trainer has come in the latest pass."""

    epoch: _native.Epoch
    step: int
    posting: int
    may_be_a_peek: bool
    is_open: bool = True
    is_finished: bool = False


class DataLoader(Prepared, torch.utils.data.DataLoader[Any]):
    """This rank's batches of a `Dataset` or an `IndexedDataset`, for plain PyTorch, Accelerate and Lightning.

    Each pass is the next epoch. With a manifest, each sample comes once over the ranks, all ranks take the same
    number of steps, and no batch is empty. `state_dict` is exact with any number of workers.

    The arguments are those of torch's DataLoader. A `sampler` must be a `libwds.Sampler`, and gives the order of an
    `IndexedDataset`. If the dataset has a `batch_size` of its own, `collate_fn` gets its batches and not lists.
    `device` copies each batch there ahead of the trainer.
    """

    def __init__(
        self,
        dataset: Dataset | IndexedDataset,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        sampler: Sampler | None = None,
        *,
        collate_fn: Collate | None = None,
        drop_last: bool = False,
        device: Any = None,
        **torch_options: Any,
    ) -> None:
        if torch_options.get("batch_sampler") is not None or not torch_options.get("in_order", True):
            raise UsageError(
                "a libwds.DataLoader makes its own batches, in order. Leave out batch_sampler and in_order."
            )
        # Lightning makes a copy of a loader from its attributes in order to predict.
        if isinstance(dataset, Steps):
            steps: Steps = dataset
        else:
            steps = Steps(dataset, _passes_of(dataset, sampler, batch_size, shuffle, drop_last), collate_fn)
            if torch_options.get("generator") is not None and steps.passes.is_on("shuffle"):
                warn("`generator` has no effect on the order. Give the dataset or its libwds.Sampler a `seed`.")
        own = steps.dataset._destination if isinstance(steps.dataset, Dataset) else Destination(None, False)
        self._destination = own if device is None else Destination.of(device, False)
        # Only a dataset that is read in this process can decode into pinned memory.
        if self._destination.is_pinned and (torch_options.get("num_workers") or not own.is_pinned):
            torch_options["pin_memory"] = True
        self._is_read_ahead = False
        super().__init__(steps, batch_size=None, collate_fn=_unchanged, **torch_options)
        self._steps, self._passes = steps, steps.passes
        self._position: _Position | None = None
        # A state that was loaded from the very end of its epoch, with the posting that took its place.
        self._loaded_end: tuple[int, Mapping[str, Any] | bytes] | None = None
        # Frameworks read the first, which torch allows no assignment to, and Lightning calls the second.
        self.__dict__["batch_size"] = int(self._passes.settings["batch_size"])
        self.sampler.__dict__["set_epoch"] = self._passes.set_epoch
        # Mistakes are raised here, and not in a worker.
        self._begin(Start(0, None))

    @property
    def epoch(self) -> int:
        """That of the pass which is under way, or else of the next one."""
        position = self._position
        return position.epoch.epoch if position and position.is_open else self._next_start().epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch, and keeps a loaded state of that epoch. The epochs count on without it."""
        board = self._passes.board
        is_back_at_end = self._loaded_end and self._loaded_end[0] == board.posting and epoch == board.posted.epoch - 1
        if self._loaded_end and is_back_at_end and not _callers.is_framework_setting_epoch():
            self._passes.load(self._loaded_end[1])
        self._passes.set_epoch(epoch)

    def __len__(self) -> int:
        """The steps in the whole of the current or next epoch, which are the same on every rank."""
        self._passes.meet_lightning()
        self._passes.check_length_holds()
        steps = self._begin(Start(self.epoch, None)).steps
        if steps is None:
            raise TypeError("the length is not known. Make a manifest with libwds.index, or give `steps_per_epoch`.")
        return steps

    def __iter__(self) -> Iterator[Any]:
        # As a generator this waits for the first request, since Lightning makes its iterator before it sets the epoch.
        start, board = self._next_start(), self._passes.board
        epoch = self._begin(start)
        self._passes.check_not_split_again()
        self._passes.ranks.warn_if_not_found()
        self._warn_of_repeated_order(start)
        self._is_read_ahead = _callers.is_under_xla_loader()
        if _callers.is_left_out_of_brains_checkpoints(self):
            warn(
                "the Brain's checkpoints will not hold this loader's position. "
                "Add it to the checkpointer, as a libwds.speechbrain.BrainLoader."
            )
        board.post(start)
        board.note_item(None, start.epoch)
        self._steps.board.post(start)
        position = self._position = _Position(epoch, epoch.first_step, board.posting, may_be_a_peek=not self._position)
        try:
            with self._in_accelerator():
                for step, batch, is_last in _with_ends(self._destination.moved(super().__iter__()), epoch.steps):
                    position.step, position.is_finished = step + 1, is_last
                    yield self._for_accelerator(batch, is_last)
            position.is_finished = True
        finally:
            position.is_open = False

    def state_dict(self) -> dict[str, Any]:
        """Where to resume: after the last batch that the trainer has had. It is the same on every rank."""
        position = self._position
        if self._is_read_ahead:
            raise UsageError(
                "MpDeviceLoader holds batches that the trainer has not had. Give this loader `device` instead."
            )
        if position is None or not (position.is_open or position.posting == self._passes.board.posting):
            epoch = self._begin(self._passes.board.posted)
            return _states.of_rank(epoch, epoch.first_step) | {"finished": False}
        held = _lightning.untrained_batches()
        return _states.of_rank(position.epoch, position.step - held) | {"finished": position.is_finished and not held}

    def load_state_dict(self, state: Mapping[str, Any] | bytes) -> None:
        """The next pass goes on from there. With a manifest, the ranks, workers and batch size may have changed."""
        bare, board = _states.for_rank(state), self._passes.board
        epoch = self._begin(Start(0, bare))
        self._position = None
        if epoch.first_step == epoch.steps or (isinstance(state, Mapping) and state.get("finished")):
            self._passes.resume_at(Start(epoch.epoch + 1, None))
            self._loaded_end = board.posting, bare
        else:
            self._passes.resume_at(Start(epoch.epoch, bare))

    def _warn_of_repeated_order(self, start: Start) -> None:
        """An IndexedDataset keeps no epoch, so each new loader of it begins with the same one."""
        dataset = self._steps.dataset
        if (
            isinstance(dataset, IndexedDataset)
            and self._passes.is_on("shuffle")
            and not (self._position or start.state)
        ):
            order = start.epoch, self._passes.settings.get("seed")
            if dataset._first_order_of_last_loader == order:
                warn(f"another loader has read epoch {start.epoch} in this order. Keep one loader, or call set_epoch.")
            dataset._first_order_of_last_loader = order

    def _next_start(self) -> Start:
        board, position = self._passes.board, self._position
        # People look at one batch before they train, which must not cost them an epoch or a loaded state.
        was_a_peek = position and position.may_be_a_peek and position.step <= position.epoch.first_step + 1
        if not board.is_read or (position and was_a_peek and not position.is_finished):
            return board.posted
        return Start(board.posted.epoch + 1, None)

    def _begin(self, start: Start) -> _native.Epoch:
        return self._passes.begin(start, num_workers=self.num_workers or None)


def _passes_of(
    dataset: object, sampler: object, batch_size: int | None, shuffle: bool | None, drop_last: bool
) -> Passes:
    if isinstance(dataset, Dataset) and sampler is None:
        if type(dataset).__iter__ is not Dataset.__iter__:
            raise UsageError("a libwds.DataLoader would not call this dataset's __iter__. Do that work in collate_fn.")
        passes = dataset._passes
        given = passes.settings
    elif isinstance(dataset, IndexedDataset) and sampler is None:
        passes = Passes(dataset._source, dataset._source.settings, None)
        given = passes.settings
    elif isinstance(dataset, IndexedDataset) and isinstance(sampler, Sampler):
        passes, given = sampler._passes, sampler._given
    else:
        raise UsageError(
            "a libwds.DataLoader takes a libwds.Dataset, or a libwds.IndexedDataset with a libwds.Sampler or none. "
            "For other datasets and samplers, use torch's DataLoader."
        )
    wanted = settings({"batch_size": batch_size, "shuffle": shuffle, "tail": "drop" if drop_last else None})
    for name, value in wanted.items():
        if given.get(name, value).lower() != value.lower():
            raise UsageError(f"the loader asks for `{name}` {value}, and its dataset for {given[name]}. Give only one.")
    if "worker" in given:
        raise UsageError("a libwds.DataLoader numbers its workers itself. Leave `worker` out of the dataset.")
    usual = {"batch_size": given.get("batch_size", "1"), "tail": given.get("tail", "spread")}
    return passes.changed(usual | wanted)


def _with_ends(steps: Iterator[Any], count: int | None) -> Iterator[tuple[int, Any, bool]]:
    """Adds to each step and batch whether it is the last. It fetches ahead only where the count does not tell."""
    ahead = next(steps, None)
    while ahead is not None:
        (step, batch), ahead = ahead, None
        may_be_last = count is None or step + 1 >= count
        if may_be_last:
            ahead = next(steps, None)
        yield step, batch, may_be_last and ahead is None
        if not may_be_last:
            ahead = next(steps, None)


def _unchanged(step: Any) -> Any:
    return step
