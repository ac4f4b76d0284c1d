"""The viewer's grid, table, search and sample page show all that is there, and help to curate."""

import io
import json
import shlex
import time
import wave

import group_data
import numpy as np
import pytest
from playwright.sync_api import expect
from support import keys, tar_bytes, wds
from viewing import Viewer, picture, viewing


def test_a_jump_keeps_all_shards_and_the_filter_and_takes_the_tables_numbers(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets-{{0..2}}.tar", layout="table")
    for number in 254, 70:
        viewer.jump("number", number)
        viewer.expect_sample(f"pet/{number:04}")
    viewer.page.keyboard.press("Escape")
    viewer.page.get_by_label("Search keys and text").fill("striped")
    expect(viewer.items.locator(".index")).to_have_text([str(number) for number in range(7, 300, 50)])
    viewer.jump("number", 157)
    viewer.expect_sample("pet/0157")
    expect(viewer.status).to_have_text("6 matches in all 300 samples")


def test_end_says_that_the_end_is_not_known_and_goes_there_once_it_is(viewer, server, tmp_path):
    for shard in range(3):
        (tmp_path / f"{shard}.tar").write_bytes(tar_bytes((f"{shard}-{n}.txt", "x" * 9000) for n in range(900)))
    viewer.open(src=f"{server.url}/{{0..2}}.tar")
    expect(viewer.keys.first).to_have_text("0-0")
    viewer.page.keyboard.press("End")
    viewer.page.locator(".scope", has_text="The end is not known yet").get_by_role("button", name="Scan all").click()
    expect(viewer.page.locator(".chosen .key")).to_have_text("2-899")


def saved(save, *array, **arrays):
    save(buffer := io.BytesIO(), *array, **arrays)
    return buffer.getvalue()


def test_values_are_shown_exactly(viewer, tmp_path):
    fields = {
        "wide.npy": saved(np.save, np.array([1703980800.25, 1703980801.5, 1234567])),
        "half.npy": saved(np.save, np.array([65504, 0.1, 0.3337], "f2")),
        "single.npy": saved(np.save, np.array([0.1, 16777216, 1 / 3], "f4")),
        "row.npy": saved(np.save, np.arange(768).reshape(1, 768)),
        "long.npy": saved(np.save, np.arange(4096)),
        "npz": saved(np.savez, names=np.array(["a", "b"]), turns=np.zeros((2, 3), complex), ids=np.array([77])),
        "json": '{"b": 1.0, "2": NaN, "1": -Infinity, "caption": "a kite", "filler": "' + "x" * 20_000 + '"}',
    }
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"a.{name}", data) for name, data in fields.items()))
    viewer.choose(tmp_path / "s.tar")
    viewer.button("Show as a grid").click()
    expect(viewer.items.locator(".caption")).to_have_text("a kite")
    viewer.items.first.click()
    for name, values in {
        "wide.npy": ["1703980800.25", "1703980801.5", "1234567"],
        "half.npy": ["65504", "0.1", "0.3337"],
        "single.npy": ["0.1", "16777216", "0.33333334"],
    }.items():
        expect(viewer.field(name).locator("td:not(:empty)")).to_have_text(values)
    expect(viewer.field("wide.npy")).to_contain_text("min 1234567, max 1703980801.5")
    for name, last in ("row.npy", "767"), ("long.npy", "4095"):
        more = viewer.field(name).get_by_role("button", name="More values")
        expect(more).to_be_visible()
        while more.count():
            more.click()
        expect(viewer.field(name).locator("td:not(:empty)").last).to_have_text(last)
    for text in (
        "ids",
        "77",
        "names: this array holds values of the type U1, in the shape [2]",
        "c16, in the shape [2, 3]",
    ):
        expect(viewer.field("npz")).to_contain_text(text)
    expect(viewer.field("json")).to_contain_text("b 1.02 NaN1 -Infinity")


def test_search_finds_what_is_on_the_screen(viewer, tmp_path):
    members = [
        ("a.json", r'{"t": "say \"hello world\" to AC\/DC, Tom \u0026 Jerry"}'),
        ("b.txt", "cafe\u0301 two\n  words"),
    ]
    (tmp_path / "s.tar").write_bytes(tar_bytes([*members, ("some-key.txt", "(other")]))
    viewer.choose(tmp_path / "s.tar")
    queries = {'"hello world"': "a", "café": "b", "AC/DC": "a", "two words": "b", "Tom & Jerry": "a"}
    for query, key in (queries | {"some-key ": "some-key", "jerry": "a", "(o": "some-key"}).items():
        viewer.page.get_by_label("Search keys and text").fill(query)
        expect(viewer.keys).to_have_text([key])


def test_pictures_that_a_server_refuses_say_so_and_can_be_tried_again(viewer, server, tmp_path):
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"{n}.png", picture().ljust(400_000, b"\0")) for n in range(4)))

    def refuse_payloads(request):
        first, last = map(int, request.headers["Range"][6:].split("-"))
        return last - first > 200_000 and not request.send_error(403)

    server.before = refuse_payloads
    viewer.open(src=f"{server.url}/s.tar")
    expect(viewer.problems).to_contain_text("403")
    expect(viewer.items.first).to_contain_text("not loaded")
    server.before = lambda request: None
    viewer.button("Try again").click()
    viewer.expect_picture(viewer.items.first, 40)


def test_long_lists_are_whole_or_say_that_they_are_not(viewer, tmp_path):
    members = [(f"0.{name}", "x") for name in [*"abcdefg", "txt"]] + [(f"{n}.cls", str(n)) for n in range(1, 1201)]
    (tmp_path / "s.tar").write_bytes(tar_bytes(members))
    viewer.choose(tmp_path / "s.tar")
    expect(viewer.page.get_by_label("Filter by label").locator("option")).to_have_count(1201)
    expect(viewer.page.locator(".table-head")).to_contain_text("txt")
    viewer.expect_text("3 more fields")


def test_no_key_press_is_lost(viewer, server, tmp_path):
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(300_000))
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"{n}.wav", sound.getvalue()) for n in range(30)))
    server.before = lambda request: time.sleep(0.05)
    viewer.open(src=f"{server.url}/s.tar", sample="0:0")
    viewer.expect_sample("0")
    for _ in range(10):
        viewer.page.keyboard.press("ArrowRight")
    viewer.expect_sample("10")
    player = viewer.field("wav").locator("audio")
    expect(player).to_have_js_property("readyState", 4)
    player.click(position={"x": 25, "y": player.bounding_box()["height"] / 2})
    expect(player).to_have_js_property("paused", False)
    viewer.page.keyboard.press("Escape")
    expect(viewer.sample).to_be_hidden()
    viewer.page.get_by_label("Filter by field").focus()
    viewer.page.keyboard.press("/")
    expect(viewer.page.get_by_label("Search keys and text")).to_be_focused()


def test_touch_on_a_phone(browser, site, server, zoo):
    with browser.new_context(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True) as context:
        viewer = Viewer(page := context.new_page(), site.url)
        viewer.open(src=f"{server.url}/pets.json")
        viewer.button("Shards").tap()
        page.get_by_role("link", name="pets-2.tar").tap()
        expect(page.locator(".scope")).to_have_text("Only the shard pets-2.tar is shown. Show all")
        assert page.get_by_label("Jump to").bounding_box()["width"] > 150
        assert min(it.bounding_box()["height"] for it in [viewer.button("Shards"), *page.locator("nav a").all()]) >= 44
        viewer.items.first.get_by_role("button", name="Mark").tap()
        viewer.expect_text("1 sample marked")
        viewer.items.nth(1).tap()
        viewer.expect_sample("pet/0201")
        viewer.button("Next (→)").tap()
        viewer.expect_sample("pet/0202")
        viewer.button("Close (Esc)").tap()
        screen = context.new_cdp_session(page)
        for kind, heights in [("Start", [620]), ("Move", range(600, 300, -20)), ("End", [None])] * 3:
            for y in heights:
                points = [{"x": 100, "y": y}] if y else []
                screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        expect(viewer.keys.first).not_to_have_text("pet/0200")
        assert page.evaluate("document.documentElement.scrollWidth") == 360 and viewer.accidents == []


def downloaded(viewer, button, folder):
    with viewer.page.expect_download() as download:
        viewer.button(button).click()
    download.value.save_as(folder / download.value.suggested_filename)
    return folder / download.value.suggested_filename


@pytest.mark.parametrize("source", ["pets.json", "pets-{0..2}.tar"])
def test_marked_and_matching_samples_can_be_selected(viewer, zoo, source):
    with viewing(source, cwd=zoo) as address:
        viewer.page.goto(address)
        viewer.items.nth(2).get_by_role("button", name="Mark").click()
        for key in "pet/0250", "pet/0007", "pet/0007", "pet/0111":
            viewer.jump("key", key)
            viewer.expect_sample(key)
            viewer.page.keyboard.press("m")
        viewer.button("Close (Esc)").click()
        viewer.page.reload()
        viewer.expect_text("3 samples marked")
        marked = downloaded(viewer, "Save their keys", zoo)
        others = [key for key in keys(zoo / "pets.json") if key not in ("pet/0002", "pet/0111", "pet/0250")]
        wds("select", source, "--keys", marked, "--invert", "-o", "plain.json", cwd=zoo)
        wds(*shlex.split(viewer.page.get_by_label("Curation").locator("code").inner_text())[1:], cwd=zoo)
        assert keys(zoo / "plain.json") == keys(zoo / "kept.json") == others

        viewer.page.get_by_label("Search keys and text").fill("striped")
        matches = downloaded(viewer, "Save the matches' keys", zoo).read_text().splitlines()
        assert [json.loads(line)["key"] for line in matches] == [f"pet/{number:04}" for number in range(7, 300, 50)]


def test_a_views_measures_have_histograms(viewer, server, tmp_path):
    lengths = [len(tokens) for tokens in group_data.text(tmp_path).values()]
    viewer.open(src=f"{server.url}/text-sized.json", view="plots")
    plot = viewer.page.get_by_label("Measure tokens")
    expect(plot).to_contain_text("all 80 samples")
    titles = [it.get_attribute("title").split() for it in plot.locator(".histogram > span[title]").all()]
    assert sum(int(title[0]) for title in titles) == 80
    assert all(int(it[0]) == sum(int(it[3]) <= length <= int(it[-1]) for length in lengths) for it in titles)
