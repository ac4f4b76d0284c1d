"""Memory that a dataset shares with its copies in worker processes, which may outlive an epoch."""

import ctypes
import multiprocessing.context
import multiprocessing.sharedctypes
from typing import Any

from ._errors import UsageError

# A state grows by about 10 bytes with each change of shape.
_STATE_ROOM = 4096
_SEATS = 512


class _Notes(ctypes.Structure):
    _fields_ = (
        ("epoch", ctypes.c_uint64),
        ("workers", ctypes.c_uint64),
        ("state_size", ctypes.c_uint64),
        ("state", ctypes.c_ubyte * _STATE_ROOM),
        ("has_given_item", ctypes.c_bool * 2),
        ("passes", ctypes.c_uint32 * _SEATS),
    )


class Board:
    """Where the next pass begins. The trainer posts it between passes, and each reader counts only its own."""

    def __init__(self, epoch: int) -> None:
        self._notes = multiprocessing.sharedctypes.RawValue(_Notes)
        self.post(epoch, None)

    def post(self, epoch: int, state: bytes | None) -> None:
        state = state or b""
        if len(state) > _STATE_ROOM or epoch < 0:
            raise UsageError("the epoch is negative, or the state is too long to be one. Check them.")
        self._notes.epoch, self._notes.state_size, self._notes.workers = epoch, len(state), 0
        self._notes.state[: len(state)] = state
        self._notes.passes[:], self._notes.has_given_item[:] = [0] * _SEATS, [False] * 2

    @property
    def epoch(self) -> int:
        return int(self._notes.epoch)

    @property
    def state(self) -> bytes | None:
        return bytes(self._notes.state[: self._notes.state_size]) or None

    @property
    def workers(self) -> int:
        """Of the last pass. 0 if it ran in the trainer's own process, or if there has been none."""
        return int(self._notes.workers)

    def passes(self, worker: int | None) -> int:
        return int(self._notes.passes[_seat(worker)])

    def note_pass(self, worker: int | None, workers: int) -> None:
        self._notes.passes[_seat(worker)] += 1
        self._notes.workers = workers

    def note_item(self, worker: int | None) -> bool:
        """For the trainer's own process, or worker 0. Returns whether it had given one before."""
        had_given = bool(self._notes.has_given_item[_seat(worker)])
        self._notes.has_given_item[_seat(worker)] = True
        return had_given

    def __getstate__(self) -> Any:
        # Only a process that is being started can share it. Any other copy is a dataset of its own.
        return self._notes if multiprocessing.context.get_spawning_popen() else bytes(self._notes)

    def __setstate__(self, notes: Any) -> None:
        self._notes = notes
        if isinstance(notes, bytes):
            self._notes = multiprocessing.sharedctypes.RawValue(_Notes)
            ctypes.memmove(ctypes.byref(self._notes), notes, len(notes))


def _seat(worker: int | None) -> int:
    return 0 if worker is None else 1 + worker % (_SEATS - 1)
