"""The options' types, and their way to the native module, which checks them."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._errors import UsageError

Path = str | os.PathLike[str]
Sources = Path | Iterable[Path]
Size = int | float | str
Sample = dict[str, Any]


class CommonOptions(TypedDict, total=False):
    key_cut: Literal["first", "last"]
    retries: int
    retry_timeout: float
    stall_timeout: float
    anonymous: bool
    threads: int


class ReadingOptions(CommonOptions, total=False):
    fields: str | Sequence[str]
    on_missing: Literal["fail", "skip", "empty"]
    on_duplicate: Literal["fail", "split", "first", "last"]
    on_error: Literal["fail", "skip"]
    allow_missing_end: bool
    refuse_zero_tail: bool
    verify_checksums: bool
    allow_listed_pipes: bool
    subset: str
    members: bool
    follow_hard_links: bool
    connections: int
    headers: str | Mapping[str, str]
    cache_dir: Path | None
    cache_size: Size
    memory_budget: Size
    max_member_size: Size
    max_fields: int
    max_header_size: Size
    max_name_length: Size
    max_shards: int
    max_skip_run: int


class OrderOptions(TypedDict, total=False):
    rank: int
    world_size: int
    rank_from_environment: bool
    seed: int
    epoch: int
    shuffle: bool
    shuffle_bytes: Size
    tail: Literal["exact", "drop", "pad", "spread"]
    block_samples: int
    window_samples: int
    epoch_samples: int
    repeats: int
    weights: str | Sequence[int]
    in_turn: bool


class DatasetOptions(ReadingOptions, OrderOptions, total=False):
    batch_size: int | None
    worker: int
    num_workers: int
    shuffle_buffer: int
    resample: bool
    steps_per_epoch: int
    split: Literal["shard", "sample"]
    batch_by: str
    batch_budget: float
    buckets: str | Sequence[str | tuple[int, int]]
    pack_by: str
    row_length: int
    pack: Literal["fit", "cut"]
    pool_samples: int
    saved_plan: Path
    virtual_ranks: int
    decode: str | Sequence[str]
    max_decoded_size: Size
    prefetch_batches: int
    servers: str | Sequence[str]


class WritingOptions(CommonOptions, total=False):
    max_count: int
    max_size: Size
    first_shard: int
    compression: Literal["auto", "none", "gzip", "zstd"]
    compression_level: int
    seekable: bool
    overwrite: bool
    manifest: Path
    listed_as: str


def checked(options: Mapping[str, object], offered: type) -> dict[str, str]:
    """The native module takes any of its options, and one that does not belong here could lose samples."""
    known = list(offered.__annotations__)
    for name in options:
        if name not in known:
            likely = difflib.get_close_matches(name, known, 1, 0.7)
            remedy = f"Use `{likely[0]}`, if that is meant" if likely else f"Use one of {', '.join(known)}"
            raise UsageError(f"there is no option {name!r} here. {remedy}.")
    return settings(options)


def check_together(given: Mapping[str, str], number: str, count: str) -> None:
    """Either alone would quietly read only a part of the data."""
    if (number in given) != (count in given) and given.get(count) != "1":
        raise UsageError(f"only one of `{number}` and `{count}` is given. Give both, or neither to have them found.")


def settings(options: Mapping[str, object]) -> dict[str, str]:
    """An option that is None keeps its default."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(buckets := given.get("buckets"), list | tuple):
        given["buckets"] = [_text(shape).replace(",", "x") for shape in buckets]
    return {name: _text(value) for name, value in given.items()}


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {content}" for name, content in value.items())
    if isinstance(value, set | frozenset):
        return _text(sorted(value))
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:f}"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def source_list(sources: Sources) -> list[str]:
    return [os.fspath(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
