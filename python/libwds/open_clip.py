"""Data for the training loop of open_clip 3."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from . import _callers, _columns
from ._board import Start
from ._dataset import Dataset
from ._errors import UsageError
from ._loader import DataLoader
from ._options import Sample
from ._typing import Self

__all__ = ["TrainingData", "clip_transform"]

_CROPS = {"shortest": "center", "longest": "pad", "squash": "none"}


def clip_transform(
    model: Any, is_training: bool = False, *, scale: Sequence[float] = (0.9, 1.0), fields: str = _columns.IMAGE_FIELDS
) -> str:
    """The column "image", which holds what open_clip's own transform for this model gives."""
    config = model.visual.preprocess_cfg
    settings = {"size": _columns.height_by_width(config["size"]), "mean": config["mean"], "std": config["std"]}
    if is_training:
        settings |= {"crop": "random", "scale": scale, "filter": "bicubic"}
    else:
        settings |= {"crop": _CROPS[config["resize_mode"]], "fill": config["fill_color"], "exact": True}
        settings |= {"filter": "bilinear" if config["interpolation"] == "bilinear" else "bicubic"}
    return _columns.image_column("image", fields, settings | {"layout": "chw"})


class TrainingData:
    """What `train_one_epoch` takes as `data["train"]`, for a dataset with a `batch_size` and the column "image".

    `text` names the captions' field or column. `after_step` is called with the last batch of each update once that
    is made, which is the time to save `loader.state_dict()`. Further keywords are those of `libwds.DataLoader`.
    """

    def __init__(
        self,
        dataset: Dataset,
        tokenizer: Callable[[list[str]], Any],
        text: str = "txt",
        after_step: Callable[[Sample], object] | None = None,
        **loader_options: Any,
    ) -> None:
        tail = dataset._passes.settings.get("tail", "drop")
        if not dataset._is_batched or tail not in ("drop", "pad"):
            raise UsageError('the ranks must gather equal batches. Give `batch_size`, and `tail` as "drop" or "pad".')
        collate = partial(_tokenized, tokenizer, text)
        self.loader = DataLoader(dataset, collate_fn=collate, drop_last=tail == "drop", **loader_options)
        self._after_step, self._first_update = after_step, 0

    @property
    def dataloader(self) -> Self:
        return self

    @property
    def num_batches(self) -> int:
        return len(self.loader)

    @property
    def num_samples(self) -> int:
        return int(self.num_batches * self.loader.batch_size * self.loader._begin(Start(0, None)).world_size)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def scheduled(self, scheduler: Callable[[int], Any]) -> Callable[[int], Any]:
        """open_clip counts an epoch's steps from 0, also in one that is resumed. This adds those before the resume."""
        return lambda step: scheduler(step + self._first_update)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        accumulated = _callers.open_clips_batches_per_update()
        first = self.loader._begin(self.loader._next_start()).first_step
        if first % accumulated and first < self.num_batches:
            raise UsageError(f"this state is from within an update of {accumulated} batches. Save it in `after_step`.")
        self._first_update = first // accumulated
        for count, batch in enumerate(self.loader, 1):
            if not batch["__key__"]:
                raise UsageError(
                    "every sample of a batch was left out, and CLIP's loss needs some. Filter with a view."
                )
            yield batch["image"], batch["tokens"]
            if self._after_step and count % accumulated == 0:
                self._after_step(batch)


def _tokenized(tokenizer: Callable[[list[str]], Any], text: str, batch: Mapping[str, Any]) -> Sample:
    return {**batch, "tokens": tokenizer(_columns.texts(batch, text))}
