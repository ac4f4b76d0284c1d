"""timm's transforms as a column for `decode`."""

import math
from collections.abc import Sequence

from . import _columns
from ._errors import UsageError

__all__ = ["transform"]

_CROPS = {"center": "center", "squash": "none", "border": "pad"}


def transform(
    input_size: int | Sequence[int] = 224,
    is_training: bool = False,
    *,
    scale: Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    hflip: float = 0.5,
    color_jitter: float | Sequence[float] | None = 0.4,
    color_jitter_prob: float | None = None,
    grayscale_prob: float = 0.0,
    auto_augment: str | None = None,
    interpolation: str = "bilinear",
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    crop_pct: float | None = None,
    crop_mode: str | None = None,
    dtype: str = "float32",
    name: str = "image",
    fields: str = _columns.IMAGE_FIELDS,
) -> str:
    """The column that does what `timm.data.create_transform` does with these arguments.

    It is called `name`, is made of the first of the `fields` that a sample has, and holds floats of `dtype`.
    """
    sides = [input_size] if isinstance(input_size, int) else input_size[-2:]
    is_grey = not isinstance(input_size, int) and len(input_size) == 3 and input_size[0] == 1
    settings: dict[str, object] = {"size": _columns.height_by_width(input_size), "filter": interpolation}
    settings |= {"mode": "l" if is_grey else "rgb", "mean": mean, "std": std, "dtype": dtype, "layout": "chw"}
    if is_training:
        if hflip not in (0, 0.5):
            raise UsageError(f"wds flips half of the images or none, and not {hflip}. Give hflip as 0.5 or 0.")
        settings |= {"crop": "random", "scale": scale, "ratio": ratio, "flip": hflip > 0, "augment": auto_augment}
        settings |= {"grey": grayscale_prob or None}
        if color_jitter and not auto_augment:
            settings |= {"jitter": color_jitter, "jitter_p": color_jitter_prob}
        if re_prob:
            settings |= {"erase": re_prob, "erase_mode": re_mode, "erase_count": re_count}
    else:
        share = crop_pct or 0.875
        if share > 1 or (share < 1 and len(set(sides)) > 1) or (crop_mode or "center") not in _CROPS:
            raise UsageError(
                f"wds has the crop modes {', '.join(_CROPS)}, and a crop_pct up to 1, which must be 1 unless the "
                "size is square. Use those, or run timm's own transform in a map."
            )
        settings |= {"crop": _CROPS[crop_mode or "center"], "fill": [round(255 * level) for level in mean]}
        settings |= {"resize": share != 1 and math.floor(sides[0] / share), "exact": True}
    return _columns.image_column(name, fields, settings)
