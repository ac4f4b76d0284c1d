"""The manual's code samples, and the data that they speak of."""

import io
import json
import re

import group_data
import view_data
from PIL import Image
from support import ROOT, tar_bytes, wds, write_files


def samples(language):
    """For `parametrize`."""
    pages = [ROOT / "README.md", ROOT / "python/README.md", *sorted(ROOT.glob("docs/*.md"))]
    found = {}
    for page in pages:
        for number, code in enumerate(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)):
            found[f"{page.relative_to(ROOT)}-{number}"] = code
    assert found
    return {"argnames": "code", "argvalues": list(found.values()), "ids": list(found)}


def sample(language, name):
    found = samples(language)
    return found["argvalues"][found["ids"].index(name)]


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
    elif "train-%06d" not in code:
        fields = {"jpg": jpeg.getvalue(), "cls": "7", "txt": "a caption of 24 letters."}
        fields |= {"mp4": "video"} if "mp4" in code else {}
        for n in range(1000 if re.search(r"index[ (].train-.000000..000999", code) and "//" not in code else 3):
            (folder / f"train-{n:06}.tar").write_bytes(tar_bytes([(f"{n}.{name}", fields[name]) for name in fields]))
        for name in "train", "photos", "drawings":
            wds("index", "train-00000{0..2}.tar", "-o", f"{name}.json", cwd=folder)
    return jpeg.getvalue()
