"""The Beam transforms that index, measure and select. Each shard is a piece of work."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Protocol

import apache_beam as beam

from . import _native, _views
from ._options import Path, ReadingOptions, Sources, checked, source_list
from ._sources import Resolved
from ._typing import Unpack


class _Job(Protocol):
    def part_count(self) -> int: ...
    def part(self, number: int) -> bytes: ...
    def finish(self, parts: Sequence[bytes]) -> object: ...


class _Work:
    """Begins its job on each worker, since the sources may not exist before the pipeline runs."""

    def __init__(self, begin: Callable[[], _Job], output: str) -> None:
        self._begin, self._output = begin, output

    @cached_property
    def _job(self) -> _Job:
        return self._begin()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_job"}

    def numbers(self, _start: object) -> Iterable[int]:
        return range(self._job.part_count())

    def part(self, number: int) -> tuple[int, bytes]:
        return number, self._job.part(number)

    def finish(self, parts: list[tuple[int, bytes]]) -> str:
        self._job.finish([part for _, part in sorted(parts)])
        return self._output


class _ByShard(beam.PTransform):
    """It yields the address of its output. Applied to a PCollection, it waits until that is complete."""

    def __init__(self, begin: Callable[[], _Job], output: Path) -> None:
        super().__init__()
        self._work = _Work(begin, os.fspath(output))

    def expand(self, start: Any) -> beam.PCollection[str]:
        is_first = not isinstance(start, beam.PCollection)
        return (
            start
            | "Start" >> (beam.Create([0]) if is_first else beam.combiners.Count.Globally())
            | "Number" >> beam.FlatMap(self._work.numbers)
            | "Spread" >> beam.Reshuffle()
            | "Read" >> beam.Map(self._work.part)
            | "Collect" >> beam.combiners.ToList()
            | "Write" >> beam.Map(self._work.finish)
        )


class IndexShards(_ByShard):
    """Writes the manifest that `libwds.index` would, and yields its address."""

    def __init__(
        self, sources: Sources, output: Path, *, overwrite: bool = False, **options: Unpack[ReadingOptions]
    ) -> None:
        given = checked(options, ReadingOptions) | {"overwrite": str(overwrite)}
        super().__init__(partial(_Indexing, Resolved(sources, given), os.fspath(output)), output)


class MeasureShards(_ByShard):
    """Writes the view that `libwds.measure` would, and yields its address. The shards need a manifest."""

    def __init__(
        self, sources: Sources, output: Path, columns: _views.Columns, **options: Unpack[ReadingOptions]
    ) -> None:
        task = partial(_views.task, source_list(sources), os.fspath(output), checked(options, ReadingOptions))
        super().__init__(partial(_measuring, task, _views.named(columns)), output)


class SelectShards(_ByShard):
    """Writes the view that `libwds.select` would, and yields its address. The shards need a manifest."""

    def __init__(
        self,
        sources: Sources,
        output: Path,
        *,
        where: str | None = None,
        fraction: float | None = None,
        seed: int | None = None,
        invert: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> None:
        task = partial(_views.task, source_list(sources), os.fspath(output), checked(options, ReadingOptions))
        super().__init__(partial(_selecting, task, _views.choice(where, fraction, seed, invert)), output)


def _measuring(task: Callable[[], _native.Task], columns: list[tuple[str, str]]) -> _Job:
    return task().measure_by_shard(columns)


def _selecting(task: Callable[[], _native.Task], choice: dict[str, Any]) -> _Job:
    return task().select_by_shard(choice)


class _Indexing:
    def __init__(self, source: Resolved, output: str) -> None:
        self._shards, self._arguments = source.shards, (output, source.settings)

    def part_count(self) -> int:
        # Without parts, it only refuses what is in the way.
        self.finish([])
        return len(self._shards)

    def part(self, number: int) -> bytes:
        return self._shards.index_part(number, *self._arguments)

    def finish(self, parts: Sequence[bytes]) -> None:
        self._shards.join_indexed(parts, *self._arguments)
