"""What the datasets take from torch and NumPy, where those are installed."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._errors import UsageError, warn
from ._native import Tensor, is_launched_among_others
from ._options import check_together

HAS_TORCH = importlib.util.find_spec("torch") is not None

if TYPE_CHECKING or HAS_TORCH:
    import torch.distributed
    from torch.utils.data import Dataset, IterableDataset, Sampler, get_worker_info
else:
    Dataset = IterableDataset = Sampler = type("Base", (), {"__class_getitem__": classmethod(lambda cls, _: cls)})

    def get_worker_info() -> None:
        return None


__all__ = ["Dataset", "IterableDataset", "Ranks", "Sampler", "converter", "get_worker_info"]


def converter(framework: str | None) -> Callable[[Tensor], Any] | None:
    """What makes a framework's tensor of ours. By default it is the first that is installed."""
    if framework is None:
        framework = next((name for name in ("torch", "numpy") if importlib.util.find_spec(name)), "dlpack")
    if framework not in ("torch", "numpy", "dlpack"):
        raise UsageError(f'"{framework}" is no value for tensors. Give it torch, numpy or dlpack.')
    if framework == "numpy":
        return _to_numpy
    return None if framework == "dlpack" else importlib.import_module(framework).from_dlpack


def _to_numpy(tensor: Tensor) -> Any:
    if tensor.dtype == "bfloat16":
        raise UsageError('NumPy has no bfloat16. Give the column dtype=float32, or the dataset tensors="torch".')
    return importlib.import_module("numpy").from_dlpack(tensor)


class Ranks:
    """Finds this process's rank when it is needed, since a dataset is often made before its job is joined."""

    def __init__(self, options: Mapping[str, str], group: Any) -> None:
        self.is_given = group is not None or any(name in options for name in ("world_size", "rank_from_environment"))
        check_together(options, "rank", "world_size")
        self._found = _of_group(group) if group is not None else {}
        # One process of XLA can run several ranks, and only a rank's own thread knows which it is.
        if not self.is_given and (of_xla := _of_xla()):
            self._found, self.is_given = of_xla, True

    def settings(self) -> dict[str, str]:
        if self.is_given:
            return self._found
        if HAS_TORCH and torch.distributed.is_available() and torch.distributed.is_initialized():
            self._found = _of_group(None)
        elif not self._found and "RANK" not in os.environ and _of_xla():
            raise UsageError("this dataset was made before XLA's ranks began. Make it in the function that each runs.")
        # Slurm's variables are not taken unasked: a lone process in a large allocation has them too.
        return self._found or {"rank_from_environment": str("RANK" in os.environ and "WORLD_SIZE" in os.environ)}

    def warn_if_not_found(self) -> None:
        if self.settings().get("rank_from_environment") == "False" and is_launched_among_others():
            warn(
                "a launcher has started several processes, but this one is in no process group, so it reads all the "
                "data. Give `rank_from_environment=True` to share the data, or `world_size=1` if each is to read all."
            )

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group.
        self.settings()
        return self.__dict__


def _of_group(group: Any) -> dict[str, str]:
    return {"rank": str(torch.distributed.get_rank(group)), "world_size": str(torch.distributed.get_world_size(group))}


def _of_xla() -> dict[str, str]:
    """Asking XLA would start it, after which it cannot launch its ranks."""
    runtime = sys.modules.get("torch_xla.runtime")
    if runtime is None or not sys.modules["torch_xla"]._XLAC._xla_runtime_is_initialized() or runtime.world_size() < 2:
        return {}
    return {"rank": str(runtime.global_ordinal()), "world_size": str(runtime.world_size())}
