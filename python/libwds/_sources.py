"""A dataset's shards, resolved once in each process that did not inherit them."""

from functools import cached_property
from typing import Any

from . import _native
from ._options import Sources, settings, source_list


class Resolved:
    def __init__(self, sources: Sources, given: dict[str, str]) -> None:
        self._sources, self.settings = source_list(sources), given

    @cached_property
    def shards(self) -> _native.Shards:
        return _native.Shards(self._sources, self.settings)

    def epoch(self, state: bytes | None = None, **changes: object) -> _native.Epoch:
        return _native.Epoch(self.shards, self.settings | settings(changes), state)

    def read(self, **changes: object) -> _native.Reader:
        """Single samples, from the epoch's start."""
        return _native.Reader(self.epoch(None, **changes), False, None, {})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "shards"}
