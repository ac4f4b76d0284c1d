"""Apache Beam transforms that write, read, index, measure and select shards. They need the extra `libwds[beam]`."""

import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from . import _native
from ._beam_views import IndexShards, MeasureShards, SelectShards
from ._encoding import Encoded, Encoder, encode
from ._errors import UsageError
from ._options import Path, ReadingOptions, Sample, Sources, WritingOptions, checked
from ._sources import Resolved
from ._typing import Unpack

__all__ = ["IndexShards", "MeasureShards", "ReadShards", "SelectShards", "WriteShards"]

# What a member's header and padding take on average.
_MEMBER_OVERHEAD = 768


class WriteShards(beam.PTransform):
    """Writes a PCollection of samples as shards with one manifest, whose address it then yields.

    A sample's key alone decides its shard and its place there. So a bundle that runs again writes the same bytes
    under the same name, and nothing is lost or repeated. Without `num_shards`, there are so many that the
    average one holds `samples_per_shard` or `bytes_per_shard`. A worker holds one shard in memory.
    """

    def __init__(
        self,
        pattern: Path,
        *,
        num_shards: int | None = None,
        samples_per_shard: int = 100_000,
        bytes_per_shard: float = 250e6,
        encoder: Encoder = True,
        post: Callable[[str], object] | None = None,
        classes: Sequence[str] = (),
        **options: Unpack[WritingOptions],
    ) -> None:
        super().__init__()
        self._pattern, self._settings = os.fspath(pattern), checked(options, WritingOptions)
        self._num_shards, self._per_shard = num_shards, (samples_per_shard, bytes_per_shard)
        self._encoder, self._post, self._classes = encoder, post, list(classes)
        first, manifest = _native.part_names(self._pattern, 0)
        if first == _native.part_names(self._pattern, 1)[0]:
            raise UsageError(f"{first} names a single shard. Add a number, as in train-%06d.tar.")
        if self._settings.keys() & {"max_count", "max_size", "first_shard", "listed_as"} or first.startswith("pipe:"):
            raise UsageError("Beam writes files or objects. Size them with `samples_per_shard` or `bytes_per_shard`.")
        if min(1 if num_shards is None else num_shards, *self._per_shard) <= 0:
            raise UsageError("no sample would fit in a shard. Give the counts and the size 1 or more.")
        self._settings.setdefault("manifest", manifest)
        # What is in the way is refused now. From here on, a retry must be able to replace its own shard.
        _native.Writer(self._pattern, self._settings, []).finish_part()
        self._settings["overwrite"] = "true"

    def expand(self, samples: beam.PCollection[Any]) -> beam.PCollection[str]:
        encoded = samples | "Encode" >> beam.Map(encode, self._encoder, False).with_output_types(Any)
        count: Any = self._num_shards
        if count is None:
            shares = encoded | "Measure" >> beam.Map(_share_of_a_shard, *self._per_shard)
            count = beam.pvalue.AsSingleton(shares | "Count shards" >> beam.CombineGlobally(sum))
        parts = (
            encoded
            | "Deal" >> beam.Map(_dealt, count).with_output_types(tuple[int, Any])
            | "Group" >> beam.GroupByKey()
            | "Write" >> beam.Map(_write_shard, self._pattern, self._settings, self._post)
        )
        return (
            parts
            | "Collect" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_write_manifest, self._pattern, self._settings, self._classes)
        )


def _share_of_a_shard(sample: Encoded, most_samples: int, most_bytes: float) -> float:
    return max(1 / most_samples, sum(len(data) + _MEMBER_OVERHEAD for _, data in sample[1]) / most_bytes)


def _digest(key: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(key, digest_size=16).digest(), "big")


def _dealt(sample: Encoded, shards: float) -> tuple[int, Encoded]:
    # A sum of floats can come out just above a whole number.
    return _digest(sample[0]) % max(1, math.ceil(shards - 1e-6)), sample


def _write_shard(
    group: tuple[int, Iterable[Any]], pattern: str, given: dict[str, str], post: Callable[[str], object] | None
) -> tuple[int, bytes]:
    number, samples = group
    name = _native.part_names(pattern, number)[0]
    writer = _native.Writer(name.replace("%", "%%"), given, [])
    for sample in sorted(samples, key=lambda sample: _digest(sample[0])):
        writer.write(*sample)
    part = writer.finish_part()
    if post:
        post(name)
    return number, part


def _write_manifest(
    parts: list[tuple[int, bytes]], pattern: str, given: dict[str, str], classes: list[str]
) -> Iterator[str]:
    writer = _native.Writer(pattern, given, classes)
    writer.join_parts([part for _, part in sorted(parts)])
    if manifest := writer.finish():
        yield manifest


class ReadShards(beam.PTransform):
    """Yields every sample once, as webdataset's dicts.

    Each shard is a piece of work. Manifests can be cut into any number of `splits` instead, even within a shard.
    """

    def __init__(self, sources: Sources, *, splits: int | None = None, **options: Unpack[ReadingOptions]) -> None:
        super().__init__()
        self._source = Resolved(sources, checked(options, ReadingOptions))
        if splits is not None and (splits < 1 or not self._source.shards.has_counts()):
            raise UsageError("splits must be 1 or more, and need a manifest. Make one with libwds.index.")
        self._splits = splits or len(self._source.shards)

    def expand(self, start: Any) -> beam.PCollection[Sample]:
        if not self._source.shards.has_counts():
            return start | beam.Create(self._source.shards.urls()) | beam.FlatMap(_read_shard, self._source.settings)
        return start | beam.Create(range(self._splits)) | beam.FlatMap(_read_split, self._source, self._splits)


def _read_shard(url: str, given: dict[str, str]) -> Iterator[Sample]:
    # The subset has been applied in choosing the shards.
    yield from Resolved(url, given | {"subset": ""}).read()


def _read_split(number: int, source: Resolved, splits: int) -> Iterator[Sample]:
    yield from source.read(rank=number, world_size=splits)
