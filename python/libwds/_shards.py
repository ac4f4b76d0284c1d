"""Work on shards that needs no dataset: indexing, and the stage for webdataset's pipelines."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import Error, UsageError
from ._options import Path, ReadingOptions, Sample, Sources, checked
from ._sources import Resolved
from ._typing import Unpack


def index(
    sources: Sources,
    output: Path,
    *,
    overwrite: bool = False,
    seekable: bool = False,
    **options: Unpack[ReadingOptions],
) -> int:
    """Writes the manifest of some shards, as `wds index` does, and returns their number of samples."""
    given = checked(options, ReadingOptions) | {"overwrite": str(overwrite), "seekable": str(seekable)}
    return Resolved(sources, given).shards.index(os.fspath(output), given)


def tarfile_to_samples(
    handler: Callable[[Exception], bool] | None = None,
    select_files: Callable[[str], bool] | None = None,
    rename_files: None = None,
    **options: Unpack[ReadingOptions],
) -> Callable[[Iterable[Mapping[str, Any]]], Iterator[Sample]]:
    """The stage that turns dicts with a "url" into those shards' samples.

    After an error, a `handler` that returns True goes on with the next shard. `on_error="skip"` loses less.
    """
    if handler is not None and not callable(handler):
        raise UsageError("this makes a stage, and is none. Write libwds.tarfile_to_samples() with its brackets.")
    if rename_files is not None:
        raise UsageError('rename_files is not supported. Rename fields with `fields`, as in "image=jpg;png,*".')
    return _Stage(handler, select_files, checked(options, ReadingOptions))


@dataclass(frozen=True)
class _Stage:
    """A class, since spawned workers get it by pickle."""

    handler: Callable[[Exception], bool] | None
    select_files: Callable[[str], bool] | None
    settings: dict[str, str]

    def __call__(self, shards: Iterable[Mapping[str, Any]]) -> Iterator[Sample]:
        for shard in shards:
            if "url" not in shard:
                raise UsageError('this stage takes dicts with a "url". After a libwds.Dataset, leave it out.')
            try:
                samples = Resolved(shard["url"], self.settings).read()
                yield from _selected(samples, self.select_files) if self.select_files else samples
            except Error as error:
                if self.handler is None:
                    raise
                if not self.handler(error):
                    return


def _selected(samples: Iterable[Sample], keeps: Callable[[str], bool]) -> Iterator[Sample]:
    for sample in samples:
        fields = [name for name in sample if not name.startswith("__")]
        refused = [name for name in fields if not keeps(f"{sample['__key__']}.{name}")]
        if len(refused) < len(fields):
            yield {name: value for name, value in sample.items() if name not in refused}
