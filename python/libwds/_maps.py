"""The user's maps and filters, as one function for the loader's threads."""

import atexit
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._encoding import for_column, raw
from ._options import Sample

atexit.register(_native.end_callbacks)
os.register_at_fork(after_in_child=_native.forget_callbacks)

_PLACES = ("__key__", "__url__", "__index_in_shard__")
_Changes = list[tuple[bytes, bytes | None]]


class Stage(NamedTuple):
    function: Callable[[Sample], Any]
    is_filter: bool


def run(
    stages: Sequence[Stage], decoded_fields: Mapping[str, str], stored: Sample, seed: int
) -> tuple[Sample, int, _Changes] | None:
    """The values for the batch, their size, and the changes that leave the sample with only its columns' fields."""
    sample = stored
    for number, (function, is_filter) in enumerate(stages):
        # NumPy's older generators take only 32 bits.
        result = function(sample | {"__seed__": (seed + number * 0x9E3779B9) % 2**32})
        if is_filter:
            if not result:
                return None
        elif result is None:
            return None
        elif isinstance(result, Mapping):
            sample = dict(result)
        else:
            raise TypeError(f"a map must return a dict or None, and not a {type(result).__name__}")

    changes: _Changes = [
        (raw(name), None) for name in stored if name not in _PLACES and not (name in decoded_fields and name in sample)
    ]
    changes += [
        (raw(name), for_column(name, decoder, sample[name]))
        for name, decoder in decoded_fields.items()
        if name in sample and (name not in stored or sample[name] is not stored[name])
    ]
    values = {name: value for name, value in sample.items() if name != "__seed__" and name not in decoded_fields}
    return values, sum(map(_size, values.values())), changes


def _size(value: Any) -> int:
    if hasattr(value, "getbands"):
        # Pillow keeps four bytes for a pixel in colour.
        return int(4 * value.width * value.height)
    return int(getattr(value, "nbytes", 0)) or sys.getsizeof(value)
