"""Masks and depth maps keep their values, and stay in line with their images."""

import numpy as np
import pytest
from pictures import by_tifffile, saved, turned
from PIL import Image
from tensors import Failure, decoded, decoded_with_warnings

GENERATOR = np.random.default_rng(0)


def with_palette(labels):
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(np.random.default_rng(1).bytes(3 * (int(labels.max()) + 1)))
    return image


def test_index_gives_the_stored_values_of_every_format_and_depth(tmp_path):
    def labels(count):
        return GENERATOR.integers(count, size=(13, 19))

    cases = [(it := labels(2**bits), saved(with_palette(it), "PNG", bits=bits)) for bits in (1, 2, 4, 8)]
    cases += [(it := labels(200), saved(with_palette(it), kind, optimize=False)) for kind in ("GIF", "BMP", "TIFF")]
    for dtype, kinds in (
        (np.uint8, ["PNG", "BMP", "TIFF", "PPM"]),
        (np.uint16, ["PNG", "TIFF", "PPM"]),
        (np.int32, ["TIFF"]),
    ):
        values = GENERATOR.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (13, 19), dtype)
        cases += [(values, saved(Image.fromarray(values), kind)) for kind in kinds]
    cases += [(it := labels(2), saved(Image.fromarray(it.astype(bool)), kind)) for kind in ("PNG", "TIFF", "PPM")]
    cases += [(it := labels(99), saved(Image.fromarray(np.uint8(it)).convert("RGB"), "WEBP", lossless=True))]
    cases += [(it := labels(999), by_tifffile(np.uint16(it), photometric="miniswhite"))]
    cases += [(it := labels(21), b"P2 19 13 20 " + " ".join(map(str, it.flat)).encode())]
    ours = decoded(tmp_path, "png", [file for _, file in cases], "(mode=index)")["x"]
    assert ours.dtype == np.int32
    assert [np.array_equal(got, values) for got, (values, _) in zip(ours, cases, strict=True)] == [True] * len(cases)


def test_l16_keeps_every_bit(tmp_path):
    depths = GENERATOR.integers(65536, size=(9, 14), dtype=np.uint16)
    files = [saved(Image.fromarray(depths), kind) for kind in ("PNG", "TIFF", "PPM")]
    ours = decoded(tmp_path, "png", files, "(mode=l16, layout=chw)")["x"]
    assert ours.dtype == np.uint16 and np.array_equal(ours, [depths[None]] * 3)


def test_what_has_no_exact_values_is_refused(tmp_path):
    grey, colours = Image.new("L", (8, 8)), Image.new("RGB", (8, 8), "teal")
    wide = saved(Image.fromarray(np.int32([[70_000]])), "TIFF")
    for file, words in (
        (saved(grey, "JPEG"), "JPEG"),
        (saved(grey, "WEBP"), "lossy"),
        (saved(colours, "PNG"), "in colour"),
        (wide, "70000"),
    ):
        with pytest.raises(Failure, match=words):
            decoded(tmp_path, "png", [file], "(mode=l16)")


def test_resizing_takes_the_nearest_label_and_padding_is_no_label(tmp_path):
    labels = GENERATOR.choice(np.int32([0, 3, 20, 255]), (12, 18))
    file = saved(with_palette(labels), "PNG")
    for height, width in (4, 6), (24, 36), (7, 29):
        ours = decoded(tmp_path, "png", [file], f"(mode=index, size={height}x{width}, crop=none)")["x"][0]
        assert np.array_equal(ours, Image.fromarray(labels).resize((width, height), Image.NEAREST))
    padded = decoded(tmp_path, "png", [file, b""], "(mode=index, size=18, crop=pad, fill=99)", on_missing="empty")["x"]
    assert np.array_equal(padded, [np.pad(labels, [(3, 3), (0, 0)], constant_values=99), np.full((18, 18), 99)])
    unequal = decoded(tmp_path, "png", [file, saved(with_palette(labels[:5]), "PNG")], "(mode=index)")
    assert (unequal["x"][1, 5:] == -1).all() and unequal["x.shapes"].tolist() == [[12, 18], [5, 18]]


def pair(mask_size, orientation=1):
    """Red and green tell where a pixel lies in the upright image, and the mask numbers the cells of a 4 by 4 grid."""
    y, x = (np.mgrid[:96, :128] + 0.5) / [[[96]], [[128]]]
    image = Image.fromarray(np.stack([255 * x, 255 * y, 0 * x + 255], axis=-1).round().astype(np.uint8))
    stored = image.transpose(Image.ROTATE_90) if orientation == 6 else image
    mask = Image.fromarray(np.arange(16, dtype=np.uint8).reshape(4, 4)).resize(mask_size, Image.NEAREST)
    return {"png": turned(stored, "PNG", orientation), "seg.png": saved(mask, "PNG")}


CROPS = [
    "size=32, crop=random, flip",
    "size=20x30, crop=random, resize=50",
    "size=40, crop=pad, flip",
    "shrink=48",
    "flip",
]


@pytest.mark.parametrize("crop", CROPS)
def test_a_mask_follows_its_image_at_any_resolution(crop, tmp_path):
    samples = [pair(size, turn) for size in ((128, 96), (64, 48), (192, 144), (80, 64)) for turn in (1, 6)] * 3
    image = f"image=png({crop}, orient, report)"
    ours, warnings = decoded_with_warnings(tmp_path, samples, f"{image}, mask=seg.png(mode=index, like=image)")
    assert np.array_equal(ours["image"], decoded_with_warnings(tmp_path, samples, image)[0]["image"]) and not warnings
    place, is_padding = ours["image"][..., :2] / 255 * 4, ours["image"][..., 2] == 0
    expected = np.where(is_padding, -1, place[..., 1].astype(int) * 4 + place[..., 0].astype(int))
    is_clear = is_padding | (np.abs(place - place.round()) > 0.1).all(axis=-1)
    assert is_clear.mean() > 0.5 and np.array_equal(ours["mask"][is_clear], expected[is_clear])

    assert ours["image.source"].tolist() == [[96, 128]] * len(samples)
    for image, (top, left, height, width), is_flipped in zip(
        ours["image"], ours["image.crop"], ours["image.flipped"], strict=True
    ):
        row, column = len(image) // 2, image.shape[1] // 4
        across = (column + 0.5) / image.shape[1]
        expected = [left + (1 - across if is_flipped else across) * width, top + (row + 0.5) / len(image) * height]
        assert image[row, column, :2] / 255 * [128, 96] == pytest.approx(expected, abs=0.6)


def test_settings_that_lose_labels_are_warned_of_once(tmp_path):
    labels, crop = GENERATOR.integers(20, size=(16, 16)), "size=8, crop=random, seed=1"
    sample = pair((64, 64)) | {
        "a.png": saved(with_palette(labels), "PNG"),
        "b.png": saved(Image.fromarray(np.uint16(labels)), "PNG"),
    }
    cases = {
        "a.png(mode=l8)": "mode=index",
        "mask=a.png": "mode=index",
        "b.png": "mode=l16",
        "png(size=8, crop=random), seg.png(size=8, mode=index)": "like=",
        "seg.png(size=8)": "blends",
        f"png({crop}), seg.png({crop}, mode=index)": "like=",
    }
    for columns, words in cases.items():
        [warning] = decoded_with_warnings(tmp_path, [sample] * 9, columns)[1]
        assert words in warning and "one.tar" in warning
    harmless = f"a.png, seg.png(mode=l8), x=seg.png(size=8, filter=bilinear), png({crop}), y=png({crop}, mode=l8)"
    assert decoded_with_warnings(tmp_path, [sample] * 9, harmless)[1] == []
    assert (
        "right angle"
        in decoded_with_warnings(tmp_path, [pair((128, 96), 6)], "png, seg.png(mode=index, like=png)")[1][0]
    )
    sideways = pair((96, 128), 6)
    assert (
        "right angle" in decoded_with_warnings(tmp_path, [sideways], "png(orient), seg.png(mode=index, like=png)")[1][0]
    )


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("m=png(like=x), x=png", "before it"),
        ("x=png(size=8), m=png(like=x, flip)", "like gives"),
        ("x=png(augment=rand-m9), m=png(like=x)", "cannot follow"),
        ("png(augment=rand-m9, report)", "cannot follow"),
        ("png(mode=index, filter=bilinear)", "never blends"),
        ("png(mode=index, jitter=0.4)", "only colours"),
        ("png(ops=Rotate)", "needs augment"),
        ("png(erase=0.5)", "needs floats"),
        ("x=png(report), x.crop=png", "describe a column"),
    ],
)
def test_settings_that_cannot_hold_together_are_refused(columns, words, tmp_path):
    with pytest.raises(Failure, match=f"usage: .*{words}"):
        decoded_with_warnings(tmp_path, [pair((8, 8))], columns)
