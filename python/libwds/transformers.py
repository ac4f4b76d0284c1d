"""The `Trainer` of Hugging Face transformers, for datasets of wds. It needs the package `transformers`."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch.utils.data
import transformers

from . import _native
from ._board import Start
from ._dataset import Dataset
from ._errors import UsageError
from ._indexed import IndexedDataset, Sampler, check_all_came
from ._loader import DataLoader
from ._steps import Collate

__all__ = ["Trainer", "causal_lm_inputs"]

# The loader's entry among the states of callbacks, which are written with the step that they belong to.
_ENTRY = "libwds"
_USUAL_COLLATORS = (transformers.default_data_collator, transformers.DataCollatorWithPadding)


def causal_lm_inputs(batch: Mapping[str, Any], dtype: Any = torch.float32) -> dict[str, Any]:
    """A collator for packed rows with the column "input_ids", and perhaps "labels". `dtype` is the model's.

    No token sees another document, or is predicted from one.
    """
    ids, segments, positions = (batch[f"input_ids{ending}"] for ending in ("", ".segments", ".positions"))
    is_visible = (segments[:, :, None] == segments[:, None, :]).tril()[:, None]
    return {
        "input_ids": ids.long(),
        # Eager attention adds the mask to its scores, so booleans would hide nothing.
        "attention_mask": torch.where(is_visible, 0.0, -torch.inf).to(dtype),
        "position_ids": positions.long(),
        "labels": batch.get("labels", ids).long().masked_fill(positions == 0, -100),
    }


class Trainer(transformers.Trainer):
    """Takes a `libwds.Dataset` or `IndexedDataset` as its datasets, and is otherwise the Trainer that it derives from.

    Each sample comes once in an epoch over all ranks, and a checkpoint holds the position in the data.
    """

    def _get_dataloader(
        self,
        dataset: Any,
        description: str,
        batch_size: int,
        sampler_fn: Any = None,
        is_training: bool = False,
        **rest: Any,
    ) -> Any:
        strategy = getattr(self.args, "train_sampling_strategy", "random")
        if is_training and isinstance(dataset, IndexedDataset) and strategy in ("random", "sequential"):
            seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
            sampler = Sampler(dataset, seed=seed, tail=self._tail()) if strategy == "random" else None
            collate = self._get_collator_with_removed_columns(self.data_collator, description=description)
            return self._training_loader(dataset, batch_size, sampler, collate)
        if not isinstance(dataset, Dataset):
            return super()._get_dataloader(dataset, description, batch_size, sampler_fn, is_training, **rest)
        if is_training:
            return self._training_loader(dataset, batch_size, None, self._collator_for(dataset))
        # Read by number, the predictions come in the dataset's order, and Accelerate knows which are padding.
        options = self._loader_options() | {"collate_fn": self._collator_for(dataset), "persistent_workers": False}
        return self.accelerator.prepare(torch.utils.data.DataLoader(_ByNumber(dataset), batch_size, **options))

    def _tail(self) -> Any:
        return "drop" if self.args.dataloader_drop_last else "spread"

    def _training_loader(self, dataset: Any, batch_size: int, sampler: Sampler | None, collate: Collate) -> DataLoader:
        if isinstance(dataset, Dataset) and int(dataset._passes.settings.get("batch_size", batch_size)) != batch_size:
            raise UsageError(
                f"the dataset's `batch_size` is not the Trainer's, which is {batch_size}. "
                "Give per_device_train_batch_size the same."
            )
        if isinstance(self.eval_dataset, Dataset):
            _check_unfiltered(self.eval_dataset)
        options = self._loader_options()
        options.update(collate_fn=collate, drop_last=self.args.dataloader_drop_last)
        # A Trainer shuffles what it can, unless it is told not to.
        if isinstance(dataset, Dataset) and "shuffle" not in dataset._passes.settings:
            options["shuffle"] = getattr(self.args, "train_sampling_strategy", "random") != "sequential"
        # The Trainer's batch size would limit the count in a batch that is cut by a budget.
        has_budget = isinstance(dataset, Dataset) and "batch_budget" in dataset._passes.settings
        loader = DataLoader(dataset, None if has_budget else batch_size, sampler=sampler, **options)
        if loader._passes.has_varying_length and self._passes_first_epoch(len(loader)):
            raise UsageError(
                "with a budget or packing, each epoch has its own length, and Trainer takes only one. "
                "Give the dataset `steps_per_epoch`, or train for one epoch."
            )
        self.accelerator.prepare(loader)
        return loader

    def _passes_first_epoch(self, steps: int) -> bool:
        if self.args.max_steps > 0:
            return bool(self.args.max_steps > math.ceil(steps / self.args.gradient_accumulation_steps))
        return bool(self.args.num_train_epochs > 1)

    def _loader_options(self) -> dict[str, Any]:
        names = ("num_workers", "pin_memory", "persistent_workers", "prefetch_factor")
        return {name: getattr(self.args, f"dataloader_{name}") for name in names}

    def _collator_for(self, dataset: Dataset) -> Collate:
        """The user's collator gets all fields, since it is what turns their bytes into the model's arguments."""
        collator: Collate = self.data_collator
        is_usual = collator is _USUAL_COLLATORS[0] or isinstance(collator, _USUAL_COLLATORS[1])
        if is_usual and dataset._batch_function:
            return dict
        if is_usual and dataset._passes.settings.get("pack_by"):
            raise UsageError(
                "the documents of a packed row would see each other. Give libwds.transformers.causal_lm_inputs as the "
                "data_collator, or one that makes the model's mask and positions from the column's segments."
            )
        return _tensors_of if is_usual and dataset._is_batched else collator

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        """Accelerate fills the last step with repeats. It cuts off their predictions, but not their part in a loss."""
        loss, *rest = super().prediction_step(model, inputs, *arguments, **keywords)
        loop, size = self.accelerator.gradient_state, self.args.eval_batch_size
        is_padded = loop.end_of_dataloader and loop.remainder > 0 and self.accelerator.num_processes > 1
        if loss is not None and is_padded and isinstance(loop.active_dataloader.dataset, _ByNumber | IndexedDataset):
            # A rank with only repeats takes part too, since the model may communicate. Its loss is cut off.
            real = slice(max(1, loop.remainder - self.accelerator.process_index * size))
            own = {name: value[real] if _has_rows(value, size) else value for name, value in inputs.items()}
            loss, *_ = super().prediction_step(model, own, *arguments, **keywords)
        return loss, *rest

    def _save_checkpoint(self, *arguments: Any, **keywords: Any) -> None:
        if isinstance(loader := self.callback_handler.train_dataloader, DataLoader):
            state = loader.state_dict()
            self.state.stateful_callbacks[_ENTRY] = state | {"state": state["state"].hex()}
        super()._save_checkpoint(*arguments, **keywords)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        """Seeks to the checkpoint's position, where the base class would read and drop the batches before it."""
        if not isinstance(dataloader, DataLoader):
            return super().get_resumed_dataloader(dataloader, num_batches)
        saved = self.state.stateful_callbacks.get(_ENTRY)
        remedy = "or set ignore_data_skip to begin the epoch again"
        if saved is None:
            raise UsageError(f"this checkpoint holds no position of wds. Use one from this Trainer, {remedy}.")
        state = bytes.fromhex(saved["state"])
        whole, resumed = dataloader._begin(Start(0, None)), dataloader._begin(Start(0, state))
        if whole.steps and resumed.steps and resumed.steps - resumed.first_step != whole.steps - num_batches:
            raise UsageError(
                "Trainer works out the epoch from its count of updates, so an update must have as many samples as "
                f"before. Keep the product of ranks, batch size and gradient_accumulation_steps, {remedy}."
            )
        dataloader.load_state_dict(saved | {"state": state})
        return dataloader


class _ByNumber(torch.utils.data.Dataset[Any]):
    """All samples of a `Dataset` in stored order, as lists or as its own batches."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._reader_of = dataset, dict[int, _native.Reader]()
        passes = dataset._passes
        _check_unfiltered(dataset)
        changes_samples = passes.settings.keys() & {"steps_per_epoch", "epoch_samples", "repeats", "weights", "in_turn"}
        if not passes.is_planned or changes_samples or type(dataset).__iter__ is not Dataset.__iter__:
            raise UsageError(
                "Trainer evaluates each sample once, by its number. Give it a plain libwds.Dataset over a manifest "
                "from libwds.index, without options that mix, repeat or cut the epoch."
            )

    def _begin(self) -> _native.Epoch:
        return self._dataset._passes.begin(Start(0, None), rank=0, world_size=1, rank_from_environment=False)

    def __len__(self) -> int:
        return self._begin().samples or 0

    def __getitems__(self, numbers: Sequence[int]) -> Any:
        if os.getpid() not in self._reader_of:
            self._reader_of[os.getpid()] = self._dataset._read(self._begin(), {})
        batch = self._reader_of[os.getpid()].fetch(numbers)
        check_all_came(len(batch["__key__"] if self._dataset._is_batched else batch), numbers)
        return self._dataset._collated(batch)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_reader_of": {}}


def _check_unfiltered(dataset: Dataset) -> None:
    if any(stage.is_filter for stage in dataset._stages):
        raise UsageError("Trainer evaluates whole batches, in which a filter would leave holes. Use libwds.select.")


def _has_rows(value: Any, count: int) -> bool:
    return (isinstance(value, list) or getattr(value, "ndim", 0) > 0) and len(value) == count


def _tensors_of(batch: dict[str, Any]) -> dict[str, Any]:
    """The decoded columns, which `decode` has named after the model's arguments."""
    return {name: value for name, value in batch.items() if not isinstance(value, list | tuple) and "." not in name}
