"""Python values to the bytes of fields, by their suffixes. Libraries are imported when a value needs them."""

import gzip
import io
import json
import math
import operator
import pickle
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from . import _native
from ._errors import UsageError
from ._options import Sample

Encoder = bool | Mapping[str, Callable[[Any], bytes]] | Callable[[Sample], Sample] | None
Measures = list[tuple[str, float]]
Encoded = tuple[bytes, list[tuple[bytes, bytes]], Measures]

# What our readers add and would add again, and what is stored elsewhere.
_PLACES = ("__key__", "__url__", "__index_in_shard__", "__index__", "__padding__", "__measures__")


def encode(sample: Mapping[str, Any], encoder: Encoder, keep_meta: bool) -> Encoded:
    """The key, the fields in the order of their names, and the measures."""
    measures = _measures(sample)
    if callable(encoder):
        sample, encoder = encoder(dict(sample)), None
    key = sample.get("__key__")
    if not isinstance(key, str):
        raise UsageError(f'a sample has {key!r} as its "__key__". Give each a string.')
    by_suffix = _BY_SUFFIX if encoder is True else encoder or {}
    fields = []
    for name in sorted(name for name in sample if not name.startswith("_") or (keep_meta and name not in _PLACES)):
        try:
            fields.append((raw(name.lower()), _field(name.lower(), sample[name], by_suffix)))
        except (TypeError, ValueError, AttributeError, OSError) as error:
            reason = str(error) if isinstance(error, UsageError) else f"{error}. Pass its bytes."
            raise UsageError(f"the field {name!r} of {key!r} cannot be encoded: {reason}") from error
    return raw(key), fields, measures


def for_column(name: str, decoder: str, value: Any) -> bytes | None:
    """What a map has left in a field, as the bytes that the decoder of its column takes."""
    suffix = name.removesuffix(".gz").rpartition(".")[2]

    def encode(value: Any) -> bytes:
        if suffix in ("json", "jsn") or (decoder == "array" and suffix in ("npz", "ten", "tb", "tenbin")):
            return _BY_SUFFIX[suffix](value)
        if decoder == "array":
            return _BY_SUFFIX["npy"](value)
        if decoder == "image":
            # Pixels on their way to a tensor must lose nothing to JPEG.
            return _image("TIFF", value)
        if decoder in ("integer", "float"):
            return str(value.item() if hasattr(value, "item") else value).encode()
        raise TypeError(f"the {decoder} of {name} cannot be a {type(value).__name__}. For arrays, write {name}:array")

    return None if value is None else _field(name, value, {suffix: encode})


def _measures(sample: Mapping[str, Any]) -> Measures:
    given = sample.get("__measures__", {})
    try:
        return [(name, math.nan if value is None else float(value)) for name, value in given.items()]
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f'{given!r} are no "__measures__". Give numbers, as in {{"seconds": 4.2}}.') from error


def raw(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _field(name: str, value: Any, by_suffix: Mapping[str, Callable[[Any], bytes]]) -> bytes:
    suffix = name.removesuffix(".gz").rpartition(".")[2]
    if isinstance(value, bytes | bytearray | memoryview):
        data = bytes(value)
        # Bytes that were read from such a field are compressed already.
        if data.startswith(b"\x1f\x8b"):
            return data
    elif isinstance(value, str):
        data = value.encode()
    elif suffix in by_suffix:
        data = bytes(by_suffix[suffix](value))
    else:
        raise ValueError(f"no encoder makes {suffix!r} of a {type(value).__name__}")
    return gzip.compress(data, 6, mtime=0) if name.endswith(".gz") and by_suffix else data


def _saved(save: Callable[[io.BytesIO], object]) -> bytes:
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def _image(form: str, image: Any) -> bytes:
    if not hasattr(image, "save"):
        pixels = import_module("numpy").asarray(image)
        if pixels.dtype.kind == "f":
            if not -0.001 < pixels.min() <= pixels.max() < 1.001:
                raise ValueError("an image of floats must lie between 0 and 1")
            pixels = (pixels.clip(0, 1) * 255).astype("uint8")
        image = import_module("PIL.Image").fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    return _saved(lambda file: image.save(file, form, **({"quality": 100} if form == "JPEG" else {})))


def _ten(arrays: Any) -> bytes:
    listed = map(import_module("numpy").asarray, arrays if isinstance(arrays, list) else [arrays])
    little = (array.astype(array.dtype.newbyteorder("<"), copy=False) for array in listed)
    return _native.encode_arrays("ten", [(array.dtype.name, array.shape, array.tobytes()) for array in little])


_BY_SUFFIXES: dict[str, Callable[[Any], bytes]] = {
    "cls cls2 class count index inx id": lambda number: b"%d" % operator.index(number),
    "json jsn": lambda value: json.dumps(value).encode(),
    "pyd pickle pkl": pickle.dumps,
    "pth": lambda value: _saved(partial(import_module("torch").save, value)),
    "npy": lambda array: _saved(lambda file: import_module("numpy").save(file, array, allow_pickle=False)),
    "npz": lambda arrays: _saved(lambda file: import_module("numpy").savez_compressed(file, **arrays)),
    "ten tb tenbin": _ten,
    "mp msg msgpack": lambda value: import_module("msgpack").packb(value),
    "cbor": lambda value: import_module("cbor2").dumps(value),
    "jpg jpeg img image": partial(_image, "JPEG"),
    "png": partial(_image, "PNG"),
    "ppm pgm pbm": partial(_image, "PPM"),
    "tif tiff": partial(_image, "TIFF"),
}
_BY_SUFFIX = {suffix: function for suffixes, function in _BY_SUFFIXES.items() for suffix in suffixes.split()}
