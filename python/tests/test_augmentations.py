"""Augmentations against timm and torchvision. docs/images.md states the tolerances."""

import io
import itertools
import random

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from scipy.stats import ks_2samp
from support import tar_bytes, tool
from timm.data import auto_augment, create_transform
from timm.data.random_erasing import RandomErasing
from torchvision import transforms
from torchvision.transforms import functional

import libwds

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "nearest": Image.NEAREST}
MEAN = (124, 116, 104)


@pytest.fixture(scope="module")
def cat():
    return Image.open(tool("photos") / "chelsea.png").resize((120, 80))


@pytest.fixture
def decode(tmp_path):
    def decode(image, settings, count=1):
        image.save(file := io.BytesIO(), "PPM")
        (tmp_path / "a.tar").write_bytes(tar_bytes((f"{n}.ppm", file.getvalue()) for n in range(count)))
        [batch] = libwds.Dataset(tmp_path / "a.tar", batch_size=count, decode=f"x=ppm({settings})")
        return batch if "report" in settings else batch["x"]

    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    return decode


def apart(ours, theirs):
    return np.abs(ours.numpy().astype(int) - np.atleast_3d(theirs))


def same_distribution(ours, theirs):
    return ks_2samp(np.asarray(ours), np.asarray(theirs)).pvalue > 0.001


@pytest.mark.parametrize("name", auto_augment._RAND_TRANSFORMS)
def test_each_operation_of_randaugment(name, cat, decode):
    filters = FILTERS if name.startswith(("Rotate", "Shear", "Translate")) else ["bilinear"]
    for magnitude, increasing, method in itertools.product((0, 3, 9, 15), (0, 1), filters):
        policy = f"rand-m{magnitude}-mmax20-n1-p1-inc{increasing}"
        own = name + "Increasing" if increasing and name + "Increasing" in auto_augment.NAME_TO_OP else name
        theirs = auto_augment.rand_augment_transform(
            policy, {"img_mean": MEAN, "interpolation": FILTERS[method]}, [own]
        )
        # Only the sign is random.
        expected = {np.asarray(image).tobytes(): image for image in (theirs(cat) for _ in range(16))}.values()
        nearest = set()
        for ours in decode(cat, f"augment={policy}, ops={name}, filter={method}", 12):
            differences = [apart(ours, image) for image in expected]
            nearest.add(best := np.argmin([each.mean() for each in differences]))
            assert (differences[best] > 1).mean() <= (0.01 if method == "nearest" else 0), (policy, method)
        assert len(nearest) == len(expected) or magnitude == 0


@pytest.mark.parametrize("mode", ["rgb8", "l8"])
def test_each_part_of_colour_jitter(mode, cat, decode):
    image = cat if mode == "rgb8" else cat.convert("L")
    for name, factor in itertools.product(("brightness", "contrast", "saturation"), (0, 0.6, 1.37)):
        expected = getattr(functional, f"adjust_{name}")(image, factor)
        assert apart(decode(cat, f"{name}={factor};{factor}, mode={mode}")[0], expected).max() <= 1
    for share in -0.5, -0.13, 0, 0.02, 0.4:
        expected = functional.adjust_hue(functional.to_tensor(image), share).permute(1, 2, 0).mul(255).round().numpy()
        assert apart(decode(cat, f"hue={share};{share}, mode={mode}")[0], expected).max() <= 1


def test_floats_of_augmented_images_are_those_of_their_bytes(cat, decode):
    settings = "augment=rand-m9-n3-p0.9, jitter=0.4;0.4;0.4;0.1, size=32, crop=random, flip, filter=random, layout=chw"
    expected = functional.normalize(decode(cat, settings, 200) / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    for dtype in "float32", "float16", "bfloat16":
        ours = decode(cat, f"{settings}, mean=imagenet, std=imagenet, dtype={dtype}", 200)
        assert torch.equal(ours, expected.to(getattr(torch, dtype)))


def test_an_augmentation_moves_no_crop(cat, decode):
    crop = "size=16, crop=random, flip, report"
    plain, changed = (
        decode(cat, crop + more, 50) for more in ("", ", jitter=0.4, grey=0.5, filter=random, mode=rgb, erase=1")
    )
    assert all(torch.equal(plain[name], changed[name]) for name in ("x.crop", "x.flipped"))


THEIRS = {
    "jitter=0.4": transforms.ColorJitter(0.4, 0.4, 0.4),
    "jitter=0.4;0.2;0.9;0.1, jitter_p=0.8": transforms.RandomApply([transforms.ColorJitter(0.4, 0.2, 0.9, 0.1)], 0.8),
    "grey=0.2": transforms.RandomGrayscale(0.2),
} | {
    f"augment={policy}, filter=random": auto_augment.rand_augment_transform(policy, {"img_mean": MEAN})
    for policy in ("rand-m9-mstd0.5", "rand-m7-mstd3-inc1-n3-p0.7", "rand-m8-mstd101-n1")
}


@pytest.mark.parametrize("settings", THEIRS)
def test_random_parameters_have_their_distribution(settings, cat, decode):
    def features(images):
        """Rounded, since an operation may differ by a level."""
        images = np.asarray(images, float)
        change = np.abs(images - np.asarray(small)).mean((1, 2, 3))
        return [it // 2 for it in (change, images.mean((1, 2, 3)), images.std((1, 2, 3)), images.std(3).mean((1, 2)))]

    small = cat.resize((30, 20))
    ours, theirs = (
        features(decode(small, settings, 2000).numpy()),
        features([THEIRS[settings](small) for _ in range(2000)]),
    )
    assert [same_distribution(*pair) for pair in zip(ours, theirs, strict=True)] == [True] * 4


@pytest.mark.parametrize(("mode", "count"), [("pixel", 1), ("rand", 3), ("const", 1)])
def test_erasing(mode, count, decode):
    def features(images):
        erased = images[:, 0] != 1
        rows, columns = erased.any(2).float(), erased.any(1).float()
        colours = torch.tensor([len(image.unique()) for image in images])
        return [
            erased.sum((1, 2)),
            rows.sum(1),
            columns.sum(1),
            rows.argmax(1),
            columns.argmax(1),
            colours,
            images[:, 1, 12, 16],
        ]

    white, settings = (
        Image.new("RGB", (32, 24), "white"),
        f"mode=rgb, erase=0.7, erase_mode={mode}, erase_count={count}",
    )
    ours = decode(white, settings + ", layout=chw", 2000)
    theirs = RandomErasing(0.7, mode=mode, max_count=count, device="cpu")(torch.ones(2000, 3, 24, 32))
    assert [same_distribution(*pair) for pair in zip(features(ours), features(theirs), strict=True)] == [True] * 7
    assert torch.equal(decode(white, settings + ", dtype=float16", 2000).permute(0, 3, 1, 2), ours.half())


def test_resizing_and_then_a_random_crop(cat, decode):
    batch, resized = decode(cat, "size=32x24, resize=40, crop=random, report", 1000), functional.resize(cat, 40)
    corners = (batch["x.crop"][:, :2] / 2).round().int()
    for ours, (top, left) in zip(batch["x"][:50], corners.tolist(), strict=False):
        assert apart(ours, functional.crop(resized, top, left, 32, 24)).max() <= 2
    theirs = np.array([transforms.RandomCrop.get_params(resized, (32, 24))[:2] for _ in range(1000)])
    assert all(same_distribution(corners[:, axis], theirs[:, axis]) for axis in (0, 1))
    assert decode(cat, "size=40, resize=cover, crop=random, report", 50)["x.crop"][:, [0, 2, 3]].unique().tolist() == [
        0,
        80,
    ]


def test_the_random_filter_is_one_of_two_equally_often(cat, decode):
    ours = decode(cat, "size=50, filter=random", 400)
    bilinear, bicubic = (
        (ours == decode(cat, f"size=50, filter={name}")).flatten(1).all(1) for name in ("bilinear", "bicubic")
    )
    assert (bilinear ^ bicubic).all() and 165 < bilinear.sum() < 235


@pytest.mark.parametrize(("crop", "mode"), [("center", "center"), ("none", "squash"), ("pad", "border")])
def test_timms_transforms_for_validation(crop, mode, cat, decode):
    for image, side in itertools.product((cat, cat.rotate(90, expand=True).resize((41, 120))), (56, 64)):
        theirs = create_transform(56, crop_pct=56 / side, crop_mode=mode, interpolation="bilinear", use_prefetcher=True)
        ours = decode(image, f"size=56, resize={side}, crop={crop}, fill=124;116;104")[0]
        assert apart(ours, theirs(image).permute(1, 2, 0).numpy()).max() <= 2


def test_bfloat16_arrays(tmp_path):
    stored = torch.randn(3, 4).bfloat16()
    (tmp_path / "a.tar").write_bytes(tar_bytes([("a.safetensors", safetensors.torch.save({"latent": stored}))]))
    job = {"batch_size": 1, "decode": "x=safetensors:array, y=safetensors:array(dtype=float32)"}
    [batch] = libwds.Dataset(tmp_path / "a.tar", **job)
    assert torch.equal(batch["x"][0], stored) and torch.equal(batch["y"][0], stored.float())
    with pytest.raises(libwds.UsageError, match="NumPy has no bfloat16"):
        list(libwds.Dataset(tmp_path / "a.tar", tensors="numpy", **job))
