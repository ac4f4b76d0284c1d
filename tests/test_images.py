"""Images against Pillow, on scikit-image's photographs. docs/images.md states the tolerances."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from pictures import MODES, PHOTOS, by_tifffile, differences, photo, pillow, saved, turned
from PIL import Image, ImageOps
from support import cap_memory, json_lines, wds
from tensors import Failure, Loader, decoded, shard_of


def each_whole(tmp_path, payloads, mode):
    """The suffix is always jpg: the content decides."""
    batches = Loader(shard_of(tmp_path, "jpg", payloads), f"jpg(mode={mode})")
    return [differences(b.tensors["jpg"][0], pillow(p, mode)) for b, p in zip(batches, payloads, strict=True)]


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("mode", MODES)
def test_lossless_formats_are_exact(mode, tmp_path):
    cat = photo("chelsea.png")
    veiled = cat.convert("RGBA")
    veiled.putalpha(photo("camera.png").resize(cat.size))
    files = [(PHOTOS / name).read_bytes() for name in ("astronaut.png", "camera.png", "logo.png", "horse.png")]
    files += [saved(cat.convert(other), "PNG") for other in ("1", "P")] + [saved(veiled.convert("LA"), "PNG")]
    files += [saved(veiled, "PNG"), saved(cat.quantize(13), "PNG", bits=4, transparency=2)]
    files += [saved(image, "WEBP", lossless=True, method=0, exact=True) for image in (cat, veiled)]
    files += [saved(cat.convert(other), "PPM") for other in ("RGB", "L", "1")]
    files += [b"P1\n# remark\n3 2\n101\n0 1 0\n", b"P2 2 2 15 0 3 7 15\n", b"P3\r\n1 2\r\n255\r\n1 2 3 4 5 6"]
    files += [b"P5 2 1 100\n\x21\x64", b"P6 1 1 65535\n\x12\x34\x80\x00\xff\xff"]
    assert [apart.max() for apart in each_whole(tmp_path, files, mode)] == [0] * len(files)


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("mode", MODES)
def test_gif_bmp_and_tiff_are_exact(mode, tmp_path):
    cat = photo("chelsea.png").crop((0, 0, 203, 151))
    files = [saved(cat, "GIF"), saved(cat.quantize(5), "GIF", transparency=2, interlace=False)]
    files += [saved(cat, "GIF", save_all=True, append_images=[ImageOps.mirror(cat)])]
    files += [files[1][:6] + struct.pack("<HH", 210, 160) + files[1][10:]]
    files += [saved(cat.convert(other), "BMP") for other in ("RGB", "L", "1", "P")]
    files += [saved(cat.convert(other), "TIFF") for other in ("RGBA", "L", "LA", "1", "P", "CMYK")]
    files += [saved(cat, "TIFF", compression=kind) for kind in ("tiff_lzw", "tiff_adobe_deflate", "packbits")]
    files += [saved(cat.convert("1"), "TIFF", compression="group4"), turned(cat, "TIFF", 3)]
    files += [by_tifffile(np.asarray(cat), tile=(32, 48), byteorder=">", compression="zlib", predictor=True)]
    files += [by_tifffile(np.asarray(cat).transpose(2, 0, 1), photometric="rgb", planarconfig="separate")]
    veiled = cat.convert("RGBA")
    veiled.putalpha(cat.convert("L"))
    files += [by_tifffile(np.asarray(veiled.convert("RGBa")), photometric="rgb", extrasamples=["assocalpha"])]
    files += [by_tifffile(np.asarray(cat), bigtiff=True), by_tifffile(np.uint16(cat) * 257)]
    assert [apart.max() for apart in each_whole(tmp_path, files, mode)] == [0] * len(files)


def test_a_new_suffix_gives_bytes_unless_more_is_asked_for(tmp_path):
    gif = saved(photo("chelsea.png"), "GIF")
    assert decoded(tmp_path, "gif", [gif], "(fill=1)")["x"].tobytes() == gif
    for column, shape in (":image", (300, 451, 3)), ("(size=8)", (8, 8, 3)), (";jpg", (300, 451, 3)):
        assert decoded(tmp_path, "gif", [gif], column)["x"].shape == (1, *shape)


def test_what_is_refused_is_named(tmp_path):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100)
    floats = saved(Image.new("F", (4, 4)), "TIFF")
    files = {"is HEIC": heic, "is AVIF": saved(photo("chelsea.png"), "AVIF", speed=10), "holds floats": floats}
    bands = {"photometric": "rgb", "extrasamples": ["unspecified"], "compression": "zlib", "predictor": True}
    files["further bands"] = by_tifffile(np.ones((4, 4, 4), np.uint8), **bands)
    files["reverse order"] = saved(Image.new("L", (4, 4)), "TIFF", tiffinfo={266: 2})
    for name, file in (files | {"is HTML": b"<html>404</html>", "is empty": b""}).items():
        with pytest.raises(Failure, match=name):
            decoded(tmp_path, "jpg", [file])


@pytest.mark.parametrize("settings", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_and_nothing_else(settings, tmp_path):
    whole = saved(photo("chelsea.png").resize((48, 40)), "JPEG", **settings)
    ours = decoded(tmp_path, "jpg", [whole, whole[:-1], whole[:-2]])["x"]
    assert (ours == ours[0]).all()
    cuts = [whole[:end] for end in range(2, len(whole) - 3)]
    loader = Loader(shard_of(tmp_path, "jpg", cuts), "jpg(size=8, crop=random)", on_error="skip", batch_size=len(cuts))
    assert [batch.keys for batch in loader] == [[]]


@pytest.mark.parametrize(("kind", "settings"), [("JPEG", {"quality": 95}), ("PNG", {}), ("WEBP", {"lossless": True})])
def test_orient_turns_an_image_upright_before_its_crop(kind, settings, tmp_path):
    files = [turned(photo("chelsea.png").resize((90, 60)), kind, number, **settings) for number in range(1, 9)]
    upright = [saved(ImageOps.exif_transpose(Image.open(io.BytesIO(file))), "PNG") for file in files]
    for crop in "", "size=40x50, crop=random, flip, scale=0.4;1,", "size=70, crop=pad,", "size=20x50, resize=60,":
        ours, theirs = (decoded(tmp_path, "jpg", each, f"({crop} orient)")["x"] for each in (files, upright))
        assert differences(ours, theirs).max() <= 2, crop
    assert decoded(tmp_path, "jpg", files)["x"].shape == (8, 60, 90, 3)


def test_shrink_never_enlarges(tmp_path):
    files = [saved(photo("chelsea.png").resize(size), "PNG") for size in ((90, 60), (20, 50))]
    assert decoded(tmp_path, "png", files, "(shrink=30)")["x.shapes"].tolist() == [[30, 45, 3], [50, 20, 3]]


@pytest.mark.parametrize("mode", MODES)
def test_lossy_formats_are_within_the_tolerance(mode, tmp_path):
    coffee = photo("coffee.png").crop((0, 0, 333, 217))
    files = [(PHOTOS / name).read_bytes() for name in ("rocket.jpg", "hubble_deep_field.jpg")]
    files += [saved(coffee, "JPEG", subsampling=kind, progressive=kind == 1) for kind in (0, 1, 2)]
    files += [saved(coffee.convert(other), "JPEG") for other in ("L", "CMYK")]
    files += [saved(coffee, "JPEG", keep_rgb=True), saved(coffee, "JPEG", restart_marker_rows=1) + b"trailer"]
    files += [saved(coffee, "WEBP"), saved(coffee.resize((1, 1)), "JPEG")]
    for number, apart in enumerate(each_whole(tmp_path, files, mode)):
        assert apart.mean() <= 0.2 and (mode == "l8" or apart.max() <= 2), number


@pytest.mark.parametrize("column", ["jpg(mode=rgb8)", "jpg(size=100, crop=random, seed=1)"])
def test_a_large_progressive_jpeg_has_the_pixels_of_its_baseline_twin(column, tmp_path):
    large = photo("coffee.png").resize((1203, 905))
    for kind in range(3):
        twins = [saved(large, "JPEG", subsampling=kind, progressive=progressive) for progressive in (False, True)]
        baseline, progressive = (next(iter(Loader(shard_of(tmp_path, "jpg", [it]), column))) for it in twins)
        assert np.array_equal(baseline.tensors["jpg"], progressive.tensors["jpg"])


FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "lanczos": Image.LANCZOS}


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_resizing_and_centre_crops_are_within_the_tolerance(kind, method, tmp_path):
    images = [photo("chelsea.png"), photo("coffee.png").rotate(90, expand=True), photo("hubble_deep_field.jpg")]
    files = [saved(image, kind, compress_level=1, quality=90) for image in images]

    def centre(image, shorter, height, width):
        size = [shorter * side // min(image.size) for side in image.size]
        left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
        return image.resize(size, FILTERS[method]).crop((left, top, left + width, top + height))

    cases = {
        "size=224, resize=256": lambda image: centre(image, 256, 224, 224),
        "size=50x70, resize=99": lambda image: centre(image, 99, 50, 70),
        "size=64": lambda image: centre(image, 64, 64, 64),
        "size=120x700, crop=none": lambda image: image.resize((700, 120), FILTERS[method]),
    }
    for settings, expected in cases.items():
        ours = decoded(tmp_path, "png", files, f"({settings}, filter={method})")["x"]
        for image, file in zip(ours, files, strict=True):
            apart = differences(image, expected(pillow(file)))
            assert apart.mean() <= (0.3 if kind == "PNG" else 2.5), settings
            assert kind == "JPEG" or method != "bilinear" or apart.max() <= 2, settings
        if "crop=none" in settings:
            # Where it squeezes, Pillow may begin with the other axis.
            continue
        exact = decoded(tmp_path, "png", files, f"({settings}, filter={method}, exact)")["x"]
        assert differences(exact, np.stack([expected(pillow(file)) for file in files])).mean() <= 0.03, settings


def test_a_region_of_a_jpeg_is_that_region_of_the_whole(tmp_path):
    """Columns with one seed get one crop, and the PNG is decoded whole."""
    for settings in {"subsampling": 2}, {"subsampling": 1}, {"subsampling": 0, "progressive": True}:
        jpeg = saved(photo("chelsea.png"), "JPEG", **settings)
        crop = "(size=230, crop=random, flip, seed=1)"
        ours = decoded(tmp_path, "jpg", [jpeg] * 40, crop)["x"]
        whole = decoded(tmp_path, "png", [saved(pillow(jpeg), "PNG", compress_level=1)] * 40, crop)["x"]
        assert differences(ours, whole).max() <= 2 and len({image.tobytes() for image in ours}) == 40


def test_random_crops_follow_torchvisions_rule(tmp_path):
    """Red is a pixel's column and green its row, so a crop shows where it came from."""
    grid = np.stack([*np.meshgrid(np.arange(240), np.arange(180)), np.zeros((180, 240))], 2).astype(np.uint8)
    crops = decoded(tmp_path, "png", [saved(Image.fromarray(grid), "PNG")] * 600, "(size=256, crop=random, flip)")["x"]
    first, last = crops[:, 0, 0, :2].astype(int), crops[:, -1, -1, :2].astype(int)
    widths, heights = (np.abs(last - first) + 1).T
    areas, ratios = widths * heights / (240 * 180), widths / heights
    assert 0.07 < areas.min() < 0.1 and 0.85 < areas.max() <= 1 and 0.39 < areas.mean() < 0.47
    assert 0.73 < ratios.min() < 0.78 and 1.3 < ratios.max() < 1.37
    assert 250 < (first[:, 0] > last[:, 0]).sum() < 350
    assert first[:, 1].min() == 0 and last[:, 1].max() == 179


def test_floats_layouts_and_unequal_sizes(tmp_path):
    images = [photo("chelsea.png").crop((0, 0, 40, 30)), photo("coffee.png").crop((0, 0, 25, 50))]
    files = [saved(image, "PNG") for image in images]
    plain = decoded(tmp_path, "png", files, "(size=16x20)")["x"]
    normalised = (plain / np.float32(255) - np.float32([0.485, 0.456, 0.406])) / np.float32([0.5, 0.25, 1])
    for settings, expected in [("mode=rgb8", plain), ("mean=imagenet, std=0.5;0.25;1", normalised)]:
        assert np.array_equal(decoded(tmp_path, "png", files, f"(size=16x20, {settings})")["x"], expected)
        planar = decoded(tmp_path, "png", files, f"(size=16x20, {settings}, layout=chw)")["x"]
        assert np.array_equal(planar, expected.transpose(0, 3, 1, 2)) and planar.dtype == expected.dtype

    padded, expected = decoded(tmp_path, "png", files), np.zeros((2, 50, 40, 3))
    expected[0, :30], expected[1, :, :25] = images
    assert np.array_equal(padded["x"], expected) and padded["x.shapes"].tolist() == [[30, 40, 3], [50, 25, 3]]
    mask = decoded(tmp_path, "png", [saved(images[0].convert("1"), "PNG")], "(size=99, mode=l, filter=nearest)")["x"]
    assert np.unique(mask).tolist() == [0, 1]


KINDS = ["JPEG", "PNG", "WEBP", "PPM", "GIF", "BMP", "TIFF"]


def test_a_damaged_image_is_an_error_for_every_crop(tmp_path):
    cat = photo("chelsea.png")
    files = [saved(cat, kind) for kind in KINDS] + [saved(cat, "JPEG", progressive=True)]
    cut = [file[: len(file) * 19 // 20] for file in files] * 5 + [b"", b"GIF89a", b"<html>", b"P6 0 0 255 "]
    loader = Loader(shard_of(tmp_path, "jpg", cut), "jpg(size=32, crop=random)", on_error="skip", batch_size=50)
    assert [batch.tensors["jpg"].shape for batch in loader] == [(0, 32, 32, 3)]
    with pytest.raises(Failure, match=r'bad_field: .*one.tar: offset 0: member "000.jpg": .*cut short'):
        decoded(tmp_path, "jpg", cut[:1])


def test_mangled_images_never_crash_or_print_and_need_little_memory(tmp_path):
    small, generator = photo("chelsea.png").resize((60, 45)), random.Random(0)
    files = [saved(small, kind) for kind in KINDS] + [saved(small.quantize(), kind) for kind in ("BMP", "TIFF")]
    files += [saved(small, "JPEG", progressive=True), saved(small, "WEBP", lossless=True)]
    mangled = [bytearray(file) for file in files * 300]
    for file in mangled:
        for _ in range(3):
            file[generator.randrange(generator.choice([150, min(len(file), 700)]))] = generator.randrange(256)
    job = [
        shard_of(tmp_path, "jpg", map(bytes, mangled)),
        "--on-error=skip",
        "--batch-size=64",
        "--threads=2",
        "--json",
    ]
    for column in "jpg(size=24, crop=random)", "jpg(size=24, mode=index)":
        done = wds("bench", *job, f"--decode={column}", "--max-decoded-size=4MB", preexec_fn=cap_memory)
        [result] = json_lines(done)
        assert 0 < result["samples"] == len(mangled) - result["counters"]["skipped_errors"]
        assert "panicked" not in done.errors


def test_an_image_past_the_limit_is_refused_by_its_header(tmp_path):
    tiny = Image.new("RGB", (8, 8))
    jpeg = saved(tiny, "JPEG", progressive=True).replace(b"\x08\x00\x08\x00\x08", b"\x08\xea\x60\xea\x60")
    png, header = saved(tiny, "PNG"), b"IHDR" + struct.pack(">II5B", 60_000, 60_000, 8, 2, 0, 0, 0)
    gif, bmp, tiff = (saved(tiny, kind) for kind in ("GIF", "BMP", "TIFF"))
    files = [jpeg, png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], b"P6 60000 60000 255 "]
    files += [gif[:6] + b"\x60\xea" * 2 + gif[10:], bmp[:18] + b"\x60\xea\0\0" * 2 + bmp[26:]]
    files += [
        tiff.replace(b"\1\0\0\0\x08\0\0\0", b"\1\0\0\0\x60\xea\0\0", 2).replace(
            b"\x16\1\4\0\1\0\0\0\x08\0", b"\x16\1\4\0\1\0\0\0\x60\xea"
        )
    ]
    for file in files:
        with pytest.raises(Failure, match="limit: .*60000 by 60000 pixels .*`max_decoded_size`"):
            decoded(tmp_path, "jpg", [file], "(size=8)")
