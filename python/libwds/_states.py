"""State dicts. Each holds the loader's own state, which has its version and checksum inside."""

from collections.abc import Iterator, Mapping
from typing import Any

from ._errors import UsageError
from ._native import Epoch


def of_rank(epoch: Epoch, step: int) -> dict[str, Any]:
    return {"state": epoch.state(step), "epoch": epoch.epoch, "step": min(step, epoch.steps or step)}


def of_worker(epoch: Epoch, shape: list[int]) -> dict[str, Any]:
    """The state at that worker's next step. The shape is the ranks, the workers and the batch size."""
    return of_rank(epoch, epoch.next_step) | {"shape": shape, "steps": epoch.steps}


def for_worker(state: Mapping[str, Any], shape: list[int]) -> bytes:
    if list(state.get("shape", ())) != shape:
        raise UsageError(
            "the ranks, the workers or the batch size have changed. "
            "Give this state to the dataset's load_state_dict, and none to the StatefulDataLoader."
        )
    return bytes(state["state"])


def for_rank(state: Mapping[str, Any] | bytes) -> bytes:
    """Among the states of all workers, the earliest is where the trainer stands."""
    if isinstance(state, bytes):
        return state
    found = sorted(_within(state), key=lambda one: one["step"]) if isinstance(state, Mapping) else []
    if not found:
        raise UsageError("this holds no state of a libwds.Dataset. Pass what state_dict gave.")
    first, workers = found[0], found[0].get("shape", [1, 1])[1]
    in_turn = [min(step, first.get("steps") or step) for step in range(first["step"], first["step"] + workers)]
    if state.get("_steps_since_snapshot"):
        raise UsageError("the loader had gone on since its snapshot. Leave snapshot_every_n_steps at 1.")
    if [one["step"] for one in found] != in_turn:
        raise UsageError(
            "the workers had not taken their steps in turn, so only a StatefulDataLoader of the same shape can resume. "
            "To resume on any shape, give the dataset `batch_size`, and the loader batch_size=None."
        )
    return bytes(first["state"])


def _within(state: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if isinstance(state.get("state"), bytes) and "step" in state:
        yield state
    for value in state.values():
        if isinstance(value, Mapping):
            yield from _within(value)
