"""WebDataset shards, read and written natively.

The modules `transformers`, `timm`, `open_clip`, `speechbrain` and `beam` of this package adapt them to those programs.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from ._errors import DataError, Error, IoError, LimitError, ShardWarning, UnsupportedError, UsageError
from ._native import VERSION, Tensor
from ._shards import index, tarfile_to_samples
from ._views import Report, join, measure, select, table
from ._writers import ShardWriter, TarWriter

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._indexed import IndexedDataset, Sampler
    from ._loader import DataLoader

__version__ = VERSION
__all__ = [
    "DataError",
    "DataLoader",
    "Dataset",
    "Error",
    "IndexedDataset",
    "IoError",
    "LimitError",
    "Report",
    "Sampler",
    "ShardWarning",
    "ShardWriter",
    "TarWriter",
    "Tensor",
    "UnsupportedError",
    "UsageError",
    "index",
    "join",
    "measure",
    "select",
    "table",
    "tarfile_to_samples",
]

# These import torch if it is there, which takes seconds that a program that only writes should not pay.
_LAZY = {"DataLoader": "._loader", "Dataset": "._dataset", "IndexedDataset": "._indexed", "Sampler": "._indexed"}

if not TYPE_CHECKING:
    # `from libwds import *` must work without torch.
    if importlib.util.find_spec("torch") is None:
        __all__.remove("DataLoader")

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'libwds' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
