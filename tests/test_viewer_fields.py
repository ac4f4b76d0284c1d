"""Each kind of field on the sample page, and content that tries to run."""

import gzip
import io
import pickle
import wave

import msgpack
import numpy as np
from playwright.sync_api import expect
from support import tar_bytes
from viewing import picture
from webdataset import tenbin

RECORD_VIDEO = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 48});
    const recorder = new MediaRecorder(canvas.captureStream(), {mimeType: "video/webm;codecs=vp8"});
    const painter = setInterval(() => canvas.getContext("2d").fillRect(0, 0, 64 * Math.random(), 48), 20);
    const parts = [];
    recorder.ondataavailable = ({data}) => parts.push(data) === 4 && recorder.stop();
    recorder.start(100);
    await new Promise((done) => (recorder.onstop = done));
    clearInterval(painter);
    return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
}"""


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def half_a_second():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    return buffer.getvalue()


def test_each_kind_of_field(viewer, tmp_path):
    viewer.open()
    fields = {
        "jpg": picture(size=(800, 600), form="JPEG"),
        "wav": half_a_second(),
        "webm": bytes(viewer.page.evaluate(RECORD_VIDEO)),
        "unnamed": picture(size=(9, 9)),
        "broken.png": b"no picture",
        "txt.gz": gzip.compress("zipped \u2603".encode()),
        "long.txt": "word " * 20_000 + "END",
        "json": '{"id": 12345678901234567890, "deep": {"list": [true, null]}}',
        "nan.json": '{"loss": NaN}',
        "mp": msgpack.packb({"raw": b"\x01\x02", 5: [1.5, "five"]}),
        "npy": saved(np.save, np.arange(6, dtype=">f2").reshape(2, 3).T),
        "npz": saved(np.savez_compressed, mask=np.array([True, False])),
        "objects.npy": saved(np.save, np.array([{}], dtype=object)),
        "ten": bytes(tenbin.encode_buffer([np.array([[-(2**62), 4]])])),
        "pkl": pickle.dumps(print),
        "bin": bytes(range(256)) * 8,
    }
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"dir/all.{name}", data) for name, data in fields.items()))
    viewer.choose(tmp_path / "s.tar")
    viewer.expect_picture(viewer.items.first, 200)
    viewer.items.first.click()
    viewer.expect_picture(viewer.field("jpg"), 800)
    viewer.expect_picture(viewer.field("unnamed"), 9)
    expect(viewer.field("wav").locator("audio")).to_have_js_property("duration", 0.5)
    expect(viewer.field("webm").locator("video")).to_have_js_property("videoWidth", 64)
    expect(viewer.field("npy").locator("td")).to_have_text(list("031425"))
    for name, texts in {
        "broken.png": ["cannot show it", "6e 6f 20 70"],
        "txt.gz": ["zipped \u2603"],
        "json": ["id 12345678901234567890", "1 null"],
        "nan.json": ["loss NaN"],
        "mp": ["2 bytes: 01 02", '1 "five"'],
        "npy": ["float16(3, 2)min 0, max 5, mean 2.5"],
        "npz": ["maskbool(2,)", "truefalse"],
        "objects.npy": ["never loads"],
        "ten": ["int64(1, 2)", "-4611686018427387904"],
        "pkl": ["never loaded", "80 04 95"],
        "bin": ["000040 40 41 42", "@ABCDEFGHIJKLMNO"],
    }.items():
        for text in texts:
            expect(viewer.field(name)).to_contain_text(text)
    expect(viewer.field("long.txt")).not_to_contain_text("END")
    viewer.field("long.txt").get_by_role("button", name="Show more").click()
    expect(viewer.field("long.txt")).to_contain_text("END")
    viewer.field("jpg").get_by_role("button", name="Hex").click()
    expect(viewer.field("jpg")).to_contain_text("ff d8 ff")
    with viewer.page.expect_download() as download:
        viewer.button("Download txt.gz").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("all.txt.gz", fields["txt.gz"])


def test_every_field_of_the_corpus_shards_is_shown_as_its_kind(viewer, corpus):
    shown_in = {"jpg": "img", "png": "img", "json": ".tree", "mp": ".tree", "npy": ".array", "ten": ".array"}
    for path, facts in corpus:
        if "samples" in facts:
            viewer.choose(path)
            expect(viewer.status).to_contain_text(f" {len(facts['samples'])} sample")
            viewer.items.first.click()
            viewer.expect_sample(facts["samples"][0]["key"])
            for name in facts["samples"][0]["fields"]:
                expect(viewer.field(name).locator(shown_in.get(name, "pre.text")).first).to_be_visible()
                expect(viewer.field(name).locator(".notice")).to_have_count(0)


def test_markup_stays_text_and_nothing_runs(viewer, server, tmp_path):
    markup = '<img src=x onerror="alert(1)"><b>bold'
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" width="33" height="33" onload="alert(2)">
        <script>alert(3)</script><image href="{server.url}/beacon"/></svg>"""
    members = {
        f"{markup}.svg": svg,
        f"{markup}.txt": markup,
        f"{markup}.cls": markup,
        f"{markup}.html": "<script>alert(4)</script>",
        f"{markup}.json": '{"<b>key": "<b>value", "__proto__": {"x": 1}}',
        f"{markup}.<b>field": "odd",
        f"{markup}.page.png": svg,
        "turned\u202egpj.txt": "",
    }
    (tmp_path / "<b>.tar").write_bytes(tar_bytes(members.items()))
    viewer.choose(tmp_path / "<b>.tar", file="<b>.tar", layout="grid")
    expect(viewer.keys).to_have_text([markup, "turned\\u{202e}gpj"])
    expect(viewer.items.first.locator(".caption, .label")).to_have_text([markup] * 2)
    viewer.items.first.click()
    expect(viewer.field("html").locator("pre")).to_have_text("<script>alert(4)</script>")
    expect(viewer.field("json")).to_contain_text('<b>key "<b>value"')
    viewer.expect_picture(viewer.field("svg"), 33)
    assert viewer.field("svg").locator("img").get_attribute("src").startswith("data:")
    expect(viewer.field("page.png")).to_contain_text("cannot show it")
    for view, text in [("Plots", "<b>field"), ("Findings", "<b>field"), ("Samples", markup)]:
        assert viewer.page.locator("body b, body script, body iframe, img[src=x]").count() == 0
        viewer.view(view)
        expect(viewer.page.locator("main")).to_contain_text(text)
    assert not any(url.endswith(("/beacon", "/x")) for url in viewer.requests)
