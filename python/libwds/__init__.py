"""WebDataset shards, read and written natively. `libwds.beam` has the transforms for Apache Beam."""

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import DataError, Error, IoError, LimitError, ShardWarning, UnsupportedError, UsageError
from ._native import VERSION, Tensor
from ._shards import index, tarfile_to_samples
from ._writers import ShardWriter, TarWriter

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._indexed import IndexedDataset, Sampler

__version__ = VERSION
__all__ = [
    "DataError",
    "Dataset",
    "Error",
    "IndexedDataset",
    "IoError",
    "LimitError",
    "Sampler",
    "ShardWarning",
    "ShardWriter",
    "TarWriter",
    "Tensor",
    "UnsupportedError",
    "UsageError",
    "index",
    "tarfile_to_samples",
]

# These import torch if it is there, which takes seconds that a program that only writes should not pay.
_LAZY = {"Dataset": "._dataset", "IndexedDataset": "._indexed", "Sampler": "._indexed"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'libwds' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
