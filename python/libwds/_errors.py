"""What wds raises and warns of. Each message names the place and the remedy."""

import sys
import warnings
from typing import Any


class _Report:
    kind: str = "usage"
    """The exact cause as a stable name, such as "missing_end"."""
    shard: str | None = None
    offset: int | None = None
    member: str | None = None


class Error(_Report, Exception):
    """The base of what wds raises. By itself it is a defect in wds."""


class UsageError(Error, ValueError):
    """Fix the call, the options or the sources."""


class IoError(Error, OSError):
    """The bytes could not be had."""


class DataError(Error):
    """The bytes are damaged, or are not what was asked for."""

    kind = "bad_field"


class LimitError(Error):
    """Raise the limit that the message names."""


class UnsupportedError(Error):
    """wds cannot read the format or reach the source."""


class ShardWarning(_Report, UserWarning):
    """Something to know that does not stop the work. It can mean that samples are left out."""


_CLASSES = {"Usage": UsageError, "Io": IoError, "Data": DataError, "Limit": LimitError, "Unsupported": UnsupportedError}

for _class in Error, ShardWarning, *_CLASSES.values():
    _class.__module__ = "libwds"


def _describe(report: _Report, details: tuple[Any, ...]) -> None:
    report.kind, report.shard, report.offset, report.member = details


def error(class_name: str, message: str, *details: Any) -> Error:
    """For the native module."""
    made = _CLASSES.get(class_name, Error)(message)
    _describe(made, details)
    return made


def warn_of(_class_name: str, message: str, *details: Any) -> None:
    """For the native module."""
    warning = ShardWarning(message)
    _describe(warning, details)
    warn(warning)


def warn(warning: str | ShardWarning) -> None:
    """Names the first line outside this package."""
    level = 1
    while (frame := sys._getframe(level - 1)).f_back and frame.f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(warning, ShardWarning, stacklevel=level)
