"""A loader for the `Brain` of SpeechBrain. It needs the package `speechbrain`."""

from collections.abc import Mapping
from typing import Any

import torch
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.utils import checkpoints

from . import _columns, _loader
from ._dataset import Dataset
from ._errors import UsageError

__all__ = ["BrainLoader", "padded_batch"]


def padded_batch(batch: Mapping[str, Any]) -> PaddedBatch:
    """The batch as SpeechBrain has it: `batch.id` has the keys, and a padded column its data and relative lengths."""
    if not batch["__key__"]:
        raise UsageError("every sample of a batch was left out, and a PaddedBatch cannot be empty. Filter with a view.")
    padded = [name for name in batch if f"{name}.lengths" in batch and batch[name].dtype != torch.uint8]
    columns: dict[str, Any] = {"id": batch["__key__"]}
    for name, values in batch.items():
        if name == "txt" or (f"{name}.lengths" in batch and name not in padded):
            columns[name] = _columns.texts(batch, name)
        elif isinstance(values, list | torch.Tensor) and name.rpartition(".")[0] not in batch:
            columns[name] = values

    def as_padded(_: object, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return batch[name], batch[f"{name}.lengths"] / max(batch[name].shape[1], 1)

    examples = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    names = {name: {"name": name} for name in padded}
    return PaddedBatch(examples, padded, padding_func=as_padded, per_key_padding_kwargs=names)


@checkpoints.register_checkpoint_hooks
class BrainLoader(_loader.DataLoader):
    """A `libwds.DataLoader` of `PaddedBatch`es. Add it to the checkpointer, and a job resumes within its epoch."""

    def __init__(self, dataset: Dataset, **options: Any) -> None:
        if not dataset._is_batched:
            raise UsageError("a PaddedBatch is made of a decoded batch. Give the dataset `batch_by` or `batch_size`.")
        options.setdefault("collate_fn", padded_batch)
        super().__init__(dataset, **options)

    @checkpoints.mark_as_saver  # type: ignore[untyped-decorator]
    def _save(self, path: str) -> None:
        torch.save(self.state_dict() | {"is_in_pass": bool(self._position and self._position.is_open)}, path)

    @checkpoints.mark_as_loader  # type: ignore[untyped-decorator]
    def _recover(self, path: str, end_of_epoch: bool) -> None:
        self.load_state_dict(state := torch.load(path))
        if state["is_in_pass"] and not end_of_epoch:
            # SpeechBrain goes through that epoch again, even if none of its steps is left.
            self.set_epoch(state["epoch"])
