"""The dataset that a `libwds.DataLoader` gives to torch: whole batches, each with its step."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch.utils.data

from . import _callers, _native
from ._board import Board, Start
from ._dataset import Dataset
from ._errors import UsageError
from ._indexed import IndexedDataset
from ._passes import Passes

Collate = Callable[[Any], Any]


class Steps(torch.utils.data.IterableDataset[tuple[int, Any]]):
    """Frameworks leave an iterable dataset's order alone. Otherwise this stands in for the user's dataset."""

    def __init__(self, dataset: Dataset | IndexedDataset, passes: Passes, collate: Collate | None) -> None:
        self.dataset, self.passes, self._collate = dataset, passes, collate
        # Only the loader posts here, so a set_epoch during a pass cannot reach a worker that starts late.
        self.board = Board(0, draws_anew=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __len__(self) -> int:
        """The samples in the shards, as the length of a map-style dataset is."""
        samples = self.passes.begin(Start(0, None)).samples
        if samples is None:
            raise TypeError("the length is not known. Make a manifest with libwds.index.")
        return samples

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        if _callers.is_under_accelerate_loader():
            raise UsageError(
                "a libwds.DataLoader resumes by itself after accelerator.load_state. Leave skip_first_batches out."
            )
        info = torch.utils.data.get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (None, 0)
        epoch = self.passes.begin(self.board.posted, **self.passes.settings_of_worker(worker, workers))
        if isinstance(self.dataset, Dataset):
            yield from self._read(self.dataset, epoch, worker, workers)
            return
        if not worker:
            epoch.warn()
        for step, numbers in epoch.batches():
            yield step, self._collated(self.dataset.__getitems__(numbers))

    def _read(
        self, dataset: Dataset, epoch: _native.Epoch, worker: int | None, workers: int
    ) -> Iterator[tuple[int, Any]]:
        counters: dict[str, int] = {}
        dataset._totals.note_start(worker)
        reader, stride = dataset._read(epoch, counters), max(workers, 1)
        if dataset._is_batched:
            own = (dataset._collated(batch) for batch in reader)
            batches = (self._collate(batch) for batch in own) if self._collate else own
        else:
            batches = (self._collated(samples) for samples in iter(reader.next_samples, None))
        for batch in batches:
            yield epoch.next_step - stride, batch
        dataset._totals.note_end(worker, workers, counters)

    def _collated(self, samples: Any) -> Any:
        if self._collate:
            return self._collate(samples)
        return torch.utils.data.default_collate(samples) if samples else defaultdict(list)
