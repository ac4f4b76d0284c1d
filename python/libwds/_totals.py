"""A dataset's counters, in memory that it shares with its copies in worker processes."""

import ctypes
from collections.abc import Mapping

from . import _native
from ._errors import warn
from ._shared import SEATS, Shared, seat

_NAMES = _native.counter_names()
_Row = ctypes.c_uint64 * len(_NAMES)


class _Table(ctypes.Structure):
    _fields_ = (("has_ended", ctypes.c_bool), ("workers", ctypes.c_uint64), ("rows", _Row * SEATS))


class Totals:
    """Each worker writes its own row as its pass ends, so no lock is needed."""

    def __init__(self) -> None:
        self._shared = Shared(_Table)

    def note_start(self, worker: int | None) -> None:
        # A worker that is stopped early must not leave the last pass's row among those of this one.
        if worker is not None:
            self._shared.for_writing().rows[seat(worker)] = _Row()

    def note_end(self, worker: int | None, workers: int, counters: Mapping[str, int]) -> None:
        if counters["filtered_samples"] and not counters["samples"]:
            warn("every sample was left out. Have each map return its sample, and mind that filters see bytes.")
        table = self._shared.for_writing()
        table.rows[seat(worker)] = _Row(*(counters[name] for name in _NAMES))
        table.workers, table.has_ended = workers, True

    def summed(self) -> dict[str, int]:
        table = self._shared.value
        rows = [table.rows[seat(worker)] for worker in range(table.workers)] or [table.rows[seat(None)]]
        totals = {name: sum(row[column] for row in rows) for column, name in enumerate(_NAMES)}
        return totals if table.has_ended else {}
