"""Real photographs, and Pillow as their oracle."""

import io
from pathlib import Path

import numpy as np
import skimage
import tifffile
from PIL import Image

PHOTOS = Path(skimage.__file__).parent / "data"
MODES = {"rgb8": "RGB", "l8": "L", "rgba8": "RGBA"}


def photo(name):
    return Image.open(PHOTOS / name)


def saved(image, kind, **settings):
    buffer = io.BytesIO()
    image.save(buffer, kind, **settings)
    return buffer.getvalue()


def by_tifffile(array, **settings):
    tifffile.imwrite(file := io.BytesIO(), array, **settings)
    return file.getvalue()


def turned(image, kind, orientation, **settings):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(image, kind, exif=exif, **settings)


def pillow(payload, mode="rgb8"):
    return Image.open(io.BytesIO(payload)).convert(MODES[mode])


def differences(ours, image):
    theirs = np.atleast_3d(np.asarray(image))
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(int) - theirs)
