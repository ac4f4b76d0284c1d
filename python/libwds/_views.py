"""Views and tables: `wds table`, `wds select`, `wds join` and `wds measure` as functions."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import UsageError
from ._options import Path, ReadingOptions, Sources, checked, source_list
from ._sources import Resolved
from ._typing import Unpack

Columns = Mapping[str, str] | Iterable[str]


@dataclass(frozen=True)
class Report:
    """What a function did. It can stand for the path of its output, as in `libwds.Dataset(report)`."""

    output: str
    samples: int
    shards: int
    source_samples: int
    matched_samples: int
    rows: int | None
    """The rows of the key files or of the joined table, if there were any."""
    matched_rows: int | None

    def __fspath__(self) -> str:
        return self.output


def table(
    sources: Sources,
    output: Path,
    columns: Columns = (),
    *,
    temp_dir: Path | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Writes a row for each sample. `columns` gives each further column's SQL, as in {"w": "width(jpg)"}."""
    return Report(*task(sources, output, checked(options, ReadingOptions), temp_dir).table(named(columns)))


def select(
    sources: Sources,
    output: Path,
    *,
    where: str | None = None,
    keys: Sources = (),
    key_column: str | None = None,
    match: str | None = None,
    fraction: float | None = None,
    seed: int | None = None,
    invert: bool = False,
    temp_dir: Path | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Makes a view of the samples that meet a condition in SQL, are named in key files, or are drawn at random."""
    chosen = choice(where, fraction, seed, invert) | {"keys": source_list(keys), "matching": (key_column, match)}
    return Report(*task(sources, output, checked(options, ReadingOptions), temp_dir).select(chosen))


def join(
    sources: Sources,
    others: Sources,
    output: Path,
    new_fields: Columns = (),
    *,
    key_column: str | None = None,
    match: str | None = None,
    temp_dir: Path | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Makes a view with further fields, from a table or from other shards.

    `new_fields` gives each new field's column, as in {"recap.txt": "caption"}. By default all are added.
    """
    fields = [name if name == column else f"{name}={column}" for name, column in named(new_fields)]
    work = task(sources, output, checked(options, ReadingOptions), temp_dir)
    return Report(*work.join(source_list(others), fields, (key_column, match)))


def measure(
    sources: Sources,
    output: Path,
    columns: Columns,
    *,
    temp_dir: Path | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Makes a view that stores numbers for each sample, as in {"seconds": "seconds(flac)"}."""
    return Report(*task(sources, output, checked(options, ReadingOptions), temp_dir).measure(named(columns)))


def task(sources: Sources, output: Path, given: dict[str, str], temp_dir: Path | None = None) -> _native.Task:
    folder = None if temp_dir is None else os.fspath(temp_dir)
    return _native.Task(Resolved(sources, given).shards, os.fspath(output), given, folder)


def choice(where: str | None, fraction: float | None, seed: int | None, invert: bool) -> dict[str, Any]:
    if not isinstance(where, str | None):
        raise UsageError('`where` is a condition in SQL. Give it as text, as in "json.score > 5".')
    return dict(condition=where, keys=[], matching=(None, None), fraction=fraction, seed=seed, invert=bool(invert))


def named(columns: Columns) -> list[tuple[str, str]]:
    """An expression without a name is its own."""
    if isinstance(columns, Mapping):
        return list(columns.items())
    return [(column, column) for column in ([columns] if isinstance(columns, str) else columns)]
