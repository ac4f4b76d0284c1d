"""What the call stack tells about whoever is reading a dataset.

Frameworks split, fetch ahead and set epochs without telling a dataset, and each of these can lose samples silently.
Their frames are the only sign of it. A forked worker still has those of the process that started it. If a framework
renames a class, only a safeguard is lost: `libwds.DataLoader` is right without any of them.
"""

import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

_LIGHTNING = ("lightning", "pytorch_lightning", "lightning_fabric")
_HUGGING_FACE = ("accelerate", "transformers")


def rank_splitter() -> str | None:
    """The name of whatever gives each rank only a part of what it is given."""
    for frame in _frames(_HUGGING_FACE, "DataLoaderDispatcher.", "IterableDatasetShard.", "BatchSamplerShard."):
        if getattr(frame.f_locals.get("self"), "num_processes", 2) > 1:
            return "Accelerate"
    if _is_running(_LIGHTNING, "DistributedSamplerWrapper.", "_DatasetSamplerWrapper."):
        return "Lightning"
    return "webdataset's split_by_node" if _is_running(("webdataset",), "split_by_node") else None


def is_split_by_worker() -> bool:
    return _is_running(("webdataset",), "split_by_worker")


def is_holding_items() -> bool:
    """Whether something keeps items that it has taken and not yet given to the trainer."""
    is_shuffling = _is_running(("webdataset",), "_shuffle", "detshuffle.")
    return is_shuffling or is_under_accelerate_loader() or is_under_xla_loader()


def is_under_xla_loader() -> bool:
    return _is_running(("torch_xla",), "ParallelLoader.")


def is_left_out_of_brains_checkpoints(loader: object) -> bool:
    """Whether SpeechBrain is training on this loader, and saves checkpoints without it."""
    checkpointer = getattr(_owner(("speechbrain",), "Brain._fit_train"), "checkpointer", None)
    return checkpointer is not None and all(saved is not loader for saved in checkpointer.recoverables.values())


def is_under_accelerate_loader() -> bool:
    return _is_running(("accelerate",), "DataLoaderDispatcher.", "DataLoaderShard.", "SkipDataLoader.")


def open_clips_batches_per_update() -> int:
    frame = next(_frames(("open_clip_train",), "train_one_epoch"), None)
    return int(frame.f_locals["args"].accum_freq) if frame else 1


def is_torchdata() -> bool:
    return _package(_caller()) == "torchdata"


def is_framework_setting_epoch() -> bool:
    """Frameworks number the passes that they have made, which is not the job's epoch after a resume."""
    setters = _frames(_HUGGING_FACE + _LIGHTNING, "")
    return _package(_caller()) in _HUGGING_FACE or any(
        frame.f_code.co_name in ("set_epoch", "_set_sampler_epoch") for frame in setters
    )


def is_lightning_fitting() -> bool:
    return _is_running(_LIGHTNING, "_FitLoop.")


def lightning_locals(method: str) -> dict[str, Any] | None:
    """The variables of a method of Lightning's training loop, if that is running."""
    return next((frame.f_locals for frame in _frames(_LIGHTNING, f"_FitLoop.{method}")), None)


def preparing_accelerator() -> tuple[Any, tuple[Any, ...]]:
    """The Accelerator that is preparing a loader, or None, and what it prepares along with it."""
    together = next(_frames(("accelerate",), "Accelerator.prepare", exactly=True), None)
    return _owner(("accelerate",), "Accelerator.prepare"), together.f_locals.get("args", ()) if together else ()


def measuring_loader() -> Any:
    """The DataLoader of torch that is asking for its dataset's length, or None."""
    frame = _caller()
    is_loader = _package(frame) == "torch" and _qualified_name(frame) == "DataLoader.__len__"
    return frame.f_locals["self"] if is_loader else None


def items_per_loader_batch() -> int:
    """How many items a DataLoader of torch is collating into one."""
    frame = next(_frames(("torch",), "_IterableDatasetFetcher.fetch"), None)
    is_collating = frame and frame.f_locals["self"].auto_collation
    return len(frame.f_locals["possibly_batched_index"]) if frame and is_collating else 1


def is_loader_out_of_order() -> bool:
    loader = _owner(("torch", "torchdata"), "DataLoader._get_iterator", "StatefulDataLoader._get_iterator")
    return not getattr(loader, "in_order", True)


def _frames(packages: tuple[str, ...], *names: str, exactly: bool = False) -> Iterator[FrameType]:
    """Those of the packages' functions whose qualified names begin so, from the innermost outward."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if _package(frame) in packages:
            name = _qualified_name(frame)
            if name in names if exactly else name.startswith(names):
                yield frame
        frame = frame.f_back


def _qualified_name(frame: FrameType) -> str:
    code = frame.f_code
    if sys.version_info >= (3, 11):
        return code.co_qualname
    # Before that, only a method's class knows that it is its own.
    for owner in type(frame.f_locals.get("self")).__mro__:
        if getattr(inspect.unwrap(vars(owner).get(code.co_name, object)), "__code__", None) is code:
            return f"{owner.__qualname__}.{code.co_name}"
    return code.co_name


def _is_running(packages: tuple[str, ...], *names: str) -> bool:
    return any(_frames(packages, *names))


def _owner(packages: tuple[str, ...], *names: str) -> Any:
    return next((frame.f_locals.get("self") for frame in _frames(packages, *names)), None)


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and _package(frame) == __package__:
        frame = frame.f_back
    return frame


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
