"""A small dataset with the kinds of fields that people filter by."""

import io
import json
import random

import numpy
from PIL import Image
from support import tar_bytes, wds, wds_json

COUNTS = [50, 0, 70, 30]


def picture(width, height):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(file, "JPEG")
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    numpy.save(file, array)
    return file.getvalue()


def write(folder, **more):
    """Writes shards and all.json, and returns each sample's fields by its key."""
    generator, samples = random.Random(19), {}
    for shard, count in enumerate(COUNTS):
        members = []
        for number in range(count):
            key = f"{shard:05}{number:04}"
            meta = {"uid": f"{generator.getrandbits(128):032x}", "score": generator.randrange(100) / 10}
            fields = {
                "jpg": picture(8 + number, 8 + shard),
                "json": json.dumps(meta | {name: make(generator) for name, make in more.items()}).encode(),
                "txt": generator.choice(["a cat", "a logo", "the Logo of 50%", "", "né_e"]).encode(),
                "cls": b"%d" % (number % 7),
            }
            samples[key] = fields
            members += [(f"{key}.{name}", data) for name, data in fields.items()]
        (folder / f"{shard:05}.tar").write_bytes(tar_bytes(members))
    wds("index", "0000{0..3}.tar", "-o", "all.json", cwd=folder)
    return samples


def meta(fields):
    return json.loads(fields["json"])


def read(folder, source, *flags):
    """Each sample's fields by its key, in the order of reading."""
    out = folder / f"out-{len(list(folder.glob('out-*')))}"
    wds("extract", source, "-o", out, *flags, cwd=folder)
    listed = [sample["key"] for sample in wds_json("ls", source, *flags, cwd=folder)]
    assert len(set(listed)) == len(listed)
    samples = {key: {} for key in listed}
    for file in out.iterdir():
        key, _, field = file.name.partition(".")
        samples[key][field] = file.read_bytes()
    return samples


def write_views(folder, samples, source="all.json"):
    """Writes good.json, and both.json, which adds two fields to it. Returns the samples of both.json."""
    added = {key: {"recap.txt": f"picture {key}", "new.cls": int(key) % 5} for key in reversed(samples)}
    (folder / "captions.jsonl").write_text("".join(json.dumps({"key": key} | row) + "\n" for key, row in added.items()))
    wds("select", source, "-o", "good.json", "--where=json.score > 3", cwd=folder)
    wds("join", "good.json", "captions.jsonl", "-o", "both.json", cwd=folder)
    return {
        key: fields | {name: str(value).encode() for name, value in added[key].items()}
        for key, fields in samples.items()
        if meta(fields)["score"] > 3
    }
