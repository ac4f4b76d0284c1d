"""What Hugging Face Accelerate expects of a loader that it has prepared."""

import contextlib
import importlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch.optim.lr_scheduler

from . import _callers
from ._board import Start
from ._errors import UsageError, warn
from ._passes import Passes


class Prepared:
    """`accelerator.prepare` returns a loader unchanged if it says that it is prepared, and so does not split it again.

    The loader then does what Accelerate's own would: it moves batches to the device, ends gradient accumulation
    with its last batch, and has its state saved by `save_state`.
    """

    use_stateful_dataloader = True
    end_of_dataloader = False
    _accelerator: Any = None
    _passes: Passes

    @property
    def _is_accelerate_prepared(self) -> bool:
        accelerator, together = _callers.preparing_accelerator()
        if accelerator is not None and accelerator is not self._accelerator:
            self._check(accelerator, together)
            self._accelerator = accelerator
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

    @property
    def remainder(self) -> int:
        """`gather_for_metrics` cuts the last step to so many samples, which is right only for Accelerate's padding."""
        epoch = self._passes.begin(Start(0, None))
        is_padded = self._passes.settings["tail"] == "pad"
        if self._passes.is_grouped:
            is_padded = is_padded or epoch.has_repeats()
        elif epoch.samples is not None:
            is_padded = sum(map(epoch.share, range(epoch.world_size))) > epoch.samples
        if is_padded:
            warn("gather_for_metrics keeps the repeats that pad the last batches. Leave out those with __padding__.")
        return 0

    def _check(self, accelerator: Any, together: tuple[Any, ...]) -> None:
        if accelerator.num_processes == 1:
            return
        if accelerator.split_batches:
            raise UsageError("a libwds.DataLoader's batch_size is that of one rank. Leave split_batches off.")
        shares_batches = getattr(getattr(accelerator, "parallelism_config", None), "non_data_parallel_size", 1) > 1
        if shares_batches and not self._passes.ranks.is_given:
            raise UsageError("some of these processes must get the same batches. Give the data-parallel `group`.")
        has_scheduler = any(isinstance(other, torch.optim.lr_scheduler.LRScheduler) for other in together)
        if has_scheduler and accelerator.step_scheduler_with_optimizer:
            warn(
                f"Accelerate advances a scheduler {accelerator.num_processes} times in each step, but the length of a "
                "libwds.DataLoader counts each step once. Multiply the schedule's lengths by accelerator.num_processes."
            )

    @contextlib.contextmanager
    def _in_accelerator(self) -> Iterator[None]:
        self.end_of_dataloader = False
        if self._accelerator is None:
            yield
            return
        gradient_state = self._accelerator.gradient_state
        gradient_state._add_dataloader(self)
        try:
            yield
        finally:
            gradient_state._remove_dataloader(self)

    def _for_accelerator(self, batch: Any, is_last: bool) -> Any:
        self.end_of_dataloader, accelerator = is_last, self._accelerator
        if accelerator is None or not accelerator.device_placement or accelerator.device.type == "cpu":
            return batch
        # Accelerate cannot copy the defaultdict of an empty batch.
        movable = dict(batch) if isinstance(batch, defaultdict) else batch
        send_to_device = importlib.import_module("accelerate.utils").send_to_device
        return send_to_device(movable, accelerator.device, non_blocking=accelerator.non_blocking)
