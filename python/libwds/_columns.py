"""What the adapters share: writing a column for `decode`, and reading its text."""

from collections.abc import Mapping, Sequence
from typing import Any

IMAGE_FIELDS = "jpg;jpeg;png;webp"


def image_column(name: str, fields: str, settings: Mapping[str, Any]) -> str:
    """A setting that is None or False is left out."""
    given = {setting: value for setting, value in settings.items() if value is not None and value is not False}
    return f"{name}={fields}:image({', '.join(f'{setting}={_text(value)}' for setting, value in given.items())})"


def _text(value: Any) -> str:
    return ";".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def height_by_width(size: int | Sequence[int]) -> str:
    return str(size) if isinstance(size, int) else "x".join(map(str, size[-2:]))


def texts(batch: Mapping[str, Any], name: str) -> list[str]:
    """The strings of a field, or of a column of text."""
    if f"{name}.lengths" not in batch:
        return [text if isinstance(text, str) else (text or b"").decode() for text in batch[name]]
    rows = zip(batch[name].tolist(), batch[f"{name}.lengths"].tolist(), strict=True)
    return [bytes(row[:length]).decode() for row, length in rows]
