"""The manual's examples, and the data that they speak of."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import group_data
import view_data
from PIL import Image
from remote import environment
from support import PREFIX, ROOT, tar_bytes, wds, write_files

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("*/README.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# The examples of each of these pages build on each other, so one test follows the whole page.
WALKS = [
    page for page in PAGES if "tutorial" in page.stem or (page.parent.name == "guides" and page.stem != "validate")
]


def blocks(page):
    """Each example's language and code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def samples(language):
    """For `parametrize`: the examples that stand alone."""
    found = {}
    for page in PAGES:
        codes = [code for own, code in blocks(page) if own == language and page not in WALKS]
        found |= {f"{page.relative_to(ROOT)}-{number}": code for number, code in enumerate(codes)}
    assert found
    return {"argnames": "code", "argvalues": list(found.values()), "ids": list(found)}


def sample(language, name):
    found = samples(language)
    return found["argvalues"][found["ids"].index(name)]


def shell_environment(base=None):
    """That of a user who has installed wds."""
    path = f"{PREFIX}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return (base or environment()) | {"PATH": path, "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig"}


def check_transcript(code, folder, env):
    """Each command of a console example prints what is shown, and fails only if that is an error."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        done = subprocess.run(["bash", "-ec", command], cwd=folder, env=env, timeout=300, **output)
        assert without_measurements(done.stdout) == without_measurements(shown), (command, done.stdout)
        assert done.returncode == 0 or "error:" in shown, command


def without_measurements(text):
    """Times and the sizes of compressed pictures differ between machines."""
    return re.sub(r"\d+\.\d+|\d+(?= (?:samples/s|MB/s|requests))", "N", text)


def prepare(folder, code):
    """The shards and their manifest are left out for a sample that makes them."""
    jpeg = io.BytesIO()
    Image.new("RGB", (16, 16), "teal").save(jpeg, "JPEG")
    files = {f"photos/{kind}/{n}.jpg": jpeg.getvalue() for kind in "ab" for n in range(5)}
    write_files(folder, files | {"speech.csv": "path,text\na.wav,hello\n", "a.wav": "sound"})
    if "speech-sized" in code or "pictures-sized" in code or "clips.json" in code:
        for write in group_data.speech, group_data.pictures:
            write(folder, *[None] * ("wds measure" in code))
    elif "all.json" in code or "IndexShards" in code:
        stored = view_data.write(folder)
        captions = "".join(json.dumps({"id": key, "caption": "a red kite"}) + "\n" for key in stored)
        write_files(
            folder, {"captions.jsonl": captions, "latents.tar": tar_bytes((f"{key}.npy", "") for key in stored)}
        )
        wds("index", "latents.tar", "-o", "latents.json", cwd=folder)
    elif not re.search("""['"]train-%06d""", code):
        fields = {"jpg": jpeg.getvalue(), "cls": "7", "txt": "a caption of 24 letters."}
        fields |= {"mp4": "video"} if "mp4" in code else {}
        in_shard = 1000 if "$ wds plan" in code else 1
        for n in range(1000 if "{000000..000999}" in code else 3):
            keys = range(n * in_shard, (n + 1) * in_shard)
            members = [(f"{key}.{name}", fields[name]) for key in keys for name in fields]
            (folder / f"train-{n:06}.tar").write_bytes(tar_bytes(members))
        for name in "train", "photos", "drawings":
            wds("index", "train-00000{0..2}.tar", "-o", f"{name}.json", cwd=folder)
    return jpeg.getvalue()
