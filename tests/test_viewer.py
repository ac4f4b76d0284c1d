"""The viewer as a static site, in Chromium: opening, browsing and searching."""

import gzip
import re

import group_data
import pytest
import view_data
from playwright.sync_api import expect
from support import tar_bytes, wds, wds_json
from viewing import pets, viewing


def test_the_sample_dataset_needs_no_other_host(viewer):
    viewer.open()
    viewer.button("Try the sample dataset").click()
    expect(viewer.status).to_have_text("Scanned all 480 samples")
    viewer.expect_picture(viewer.items.first, 160)
    expect(viewer.items.first.locator(".caption")).to_contain_text("rows of")
    assert viewer.items.first.locator(".label").inner_text() == viewer.keys.first.inner_text().split("/")[0]
    assert all(url.removeprefix("blob:").startswith(viewer.site) for url in viewer.requests)


@pytest.mark.parametrize("suffix", ["tar", "tar.gz", "tar.zst"])
@pytest.mark.parametrize("way", ["file", "url", "url without ranges"])
def test_each_way_and_compression_shows_the_first_and_last_samples(viewer, server, zoo, suffix, way):
    wds("repack", zoo / "pets.json", "-o", zoo / f"all-%d.{suffix}")
    server.ranges = way == "url"
    if way == "file":
        viewer.choose(zoo / f"all-0.{suffix}")
    else:
        viewer.open()
        viewer.page.get_by_label("URL").fill(f"{server.url}/all-0.{suffix}")
        viewer.button("Open").click()
    expect(viewer.status).to_have_text("Scanned all 300 samples")
    viewer.page.keyboard.press("End")
    expect(viewer.items.last).to_contain_text("a plain pet, number 299")
    viewer.expect_picture(viewer.items.last, 20 + 299 % 7)
    viewer.page.keyboard.press("Home")
    expect(viewer.keys.first).to_have_text("pet/0000")
    viewer.expect_picture(viewer.items.nth(3), 23)
    assert viewer.items.count() < 60


def test_a_folder_is_opened_through_its_manifest_and_loses_no_other_shard(viewer, zoo):
    (zoo / "00000_stats.json").write_text('{"count": 3}')
    viewer.choose(zoo)
    expect(viewer.page.locator("h1")).to_have_text("pets.json3 shards, 300 samples")
    (zoo / "late.tgz").write_bytes(gzip.compress(tar_bytes(pets(300, 305))))
    viewer.choose(zoo)
    expect(viewer.status).to_have_text("Scanned all 305 samples")


def test_a_drop_opens_files(viewer):
    viewer.open()
    expect(viewer.button("Open")).to_be_visible()
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "odd {name.tar"));
        requestAnimationFrame(() => setTimeout(() => dispatchEvent(new DragEvent("drop", {dataTransfer})), 100));
    }"""
    viewer.page.evaluate(drop, list(tar_bytes([("a.txt", "dropped")])))
    expect(viewer.items).to_have_text(["0adropped"])
    expect(viewer.page.locator(".table-head")).to_have_text("#keytxt")


def test_search_and_filters_reach_all_shards(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets-{{0..2}}.tar")
    search = viewer.page.get_by_label("Search keys and text")
    search.fill("striped")
    expect(viewer.keys).to_have_text([f"pet/{number:04}" for number in range(7, 300, 50)])
    expect(viewer.status).to_have_text("6 matches in all 300 samples")
    viewer.page.get_by_label("Filter by label").select_option("0")
    expect(viewer.keys).to_have_text(["pet/0057", "pet/0207"])
    viewer.items.first.click()
    viewer.expect_sample("pet/0057")
    viewer.page.keyboard.press("ArrowRight")
    viewer.expect_sample("pet/0207")
    viewer.page.keyboard.press("Escape")
    search.fill("nothing of the kind")
    viewer.page.get_by_role("link", name="Show all samples").click()
    expect(search).to_have_value("")
    search.fill("PET/029")
    expect(viewer.keys).to_have_count(10)
    viewer.page.get_by_label("Filter by field").select_option("lacks json")
    expect(viewer.keys).to_have_count(9)
    viewer.open(src=f"{server.url}/pets.json", q="café")
    expect(viewer.keys).to_have_text(["pet/0099", "pet/0199", "pet/0299"])


@pytest.mark.parametrize("source", ["pets-{0..2}.tar", "pets.json"])
def test_jumps(viewer, server, zoo, source):
    offset = wds_json("ls", zoo / "pets-2.tar")[42]["offset"]
    viewer.open(src=f"{server.url}/{source}")
    viewer.jump("offset", offset)
    expect(viewer.problems).to_contain_text("within one shard")
    viewer.jump("number", 250)
    viewer.expect_sample("pet/0250")
    viewer.jump("offset", f"shard 2, offset {offset + 1600}")
    viewer.expect_sample("pet/0242")
    expect(viewer.field("txt")).to_contain_text(f"holds offset {offset + 1600}")
    viewer.jump("key", "pet/9")
    expect(viewer.problems).to_contain_text('No sample has the key "pet/9"')
    viewer.jump("key", "shard 1, offset 0")
    viewer.expect_sample("pet/0100")
    viewer.jump("key", "pet/0123.txt")
    viewer.expect_sample("pet/0123")
    viewer.jump("key", f'wds: error: /data/pets-2.tar: offset {offset}: member "pet/0242.png": it broke')
    viewer.expect_sample("pet/0242")
    viewer.page.keyboard.press("Escape")
    expect(viewer.page.locator(".chosen .key")).to_have_text("pet/0242")
    expect(viewer.page.locator(".chosen")).to_be_in_viewport()


def test_a_sample_that_is_closed_before_its_shard_is_listed_stays_chosen(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets-{{0..2}}.tar", shard="1")
    expect(viewer.keys.first).to_have_text("pet/0100")
    # The page is drawn between microtasks, but hears from no worker.
    viewer.page.evaluate("""async () => {
      for (const place of ["&shard=2&at=42&sample=2:42", "&shard=2&at=42"]) {
        history.replaceState(null, "", location.hash.split("&")[0] + place);
        dispatchEvent(new Event("hashchange"));
        for (let turn = 0; turn < 9; turn++) await null;
      }
    }""")
    expect(viewer.page.locator(".chosen .key")).to_have_text("pet/0242")


def test_keys_move_and_links_restore_the_view(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets-{{0..2}}.tar", layout="table", label="1")
    expect(viewer.keys.nth(2)).to_have_text("pet/0007")
    for key in ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]:
        viewer.page.keyboard.press(key)
    viewer.expect_sample("pet/0007")
    viewer.page.reload()
    viewer.expect_sample("pet/0007")
    viewer.page.go_back()
    expect(viewer.status).to_have_text("100 matches in all 300 samples")
    viewer.scroll_to(1)
    expect(viewer.page).to_have_url(re.compile("at=8"))
    viewer.page.reload()
    expect(viewer.keys.last).to_have_text("pet/0298")
    viewer.page.keyboard.press("/")
    expect(viewer.page.get_by_label("Search keys and text")).to_be_focused()

    viewer.choose(zoo / "pets-1.tar", file="pets-1.tar", sample="0:5")
    viewer.expect_sample("pet/0105")


def test_a_cut_shard_shows_its_whole_samples_and_what_check_finds(viewer, zoo):
    whole = (zoo / "pets-1.tar").read_bytes()
    (zoo / "pets-1.tar").write_bytes(whole[: wds_json("ls", zoo / "pets-1.tar")[5]["offset"] + 1540])
    (zoo / "pets-2.tar").write_text("<html>Sign in</html>")
    expected = wds_json("check", "pets-0.tar", "pets-1.tar", "pets-2.tar", status=1, cwd=zoo)[:-1]
    viewer.choose(*zoo.glob("*.tar"))
    viewer.page.get_by_role("link", name="pets-1.tar").click()
    expect(viewer.keys).to_have_text([f"pet/{number:04}" for number in range(100, 106)])
    viewer.expect_picture(viewer.items.nth(4), 20 + 104 % 7)
    expect(viewer.items.last).to_contain_text("Left out")
    viewer.page.get_by_role("link", name="pets-2.tar").click()
    expect(viewer.problems).to_contain_text("an HTML page")
    viewer.page.get_by_role("link", name="All shards").click()
    viewer.view("Findings")
    expect(viewer.problems).to_contain_text([finding["problem"][1:] for finding in expected])
    assert len(expected) == viewer.problems.count() == 3
    viewer.problems.first.get_by_role("link", name="Show").click()
    viewer.expect_sample("pet/0105")
    expect(viewer.sample).to_contain_text(f"offset {expected[0]['offset']}")


def test_stale_and_missing_shards_of_a_manifest_are_marked(viewer, server, zoo):
    (zoo / "pets-0.tar").unlink()
    (zoo / "pets-1.tar").write_bytes((zoo / "pets-2.tar").read_bytes())
    viewer.open(src=f"{server.url}/pets.json")
    expect(viewer.items.first).to_contain_text("Not found in pets-0.tar")
    expect(viewer.status).to_have_text("Scanned the 200 readable samples")
    expect(viewer.page.locator(".status")).to_contain_text("2 errors: samples may be missing")
    viewer.page.get_by_label("Shards").get_by_role("link", name="pets-1.tar").click()
    expect(viewer.items.first).to_contain_text("shard has changed")


def test_reading_every_byte_finds_a_flipped_bit(viewer, server, tmp_path):
    shard = bytearray(tar_bytes([("a.bin", bytes(3_000_000)), ("b.bin", b"b")]))
    (tmp_path / "s.tar").write_bytes(shard)
    wds("index", tmp_path / "s.tar", "-o", tmp_path / "m.json")
    shard[2_000_000] = 1
    (tmp_path / "s.tar").write_bytes(shard)
    viewer.open(src=f"{server.url}/m.json", view="findings")
    expect(viewer.page.get_by_role("heading", name="Nothing is amiss, but not every byte was read")).to_be_visible()
    viewer.button("Read every byte").click()
    expect(viewer.problems).to_contain_text("its checksum differs")


def test_the_plan_shows_the_batch_that_the_command_gives(viewer, server, zoo):
    shape = {"world_size": 4, "num_workers": 2, "batch_size": 7, "seed": 2**64 - 1, "tail": "pad"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in shape.items()] + ["--shuffle", "--rank=3"]
    batches = [wds_json("batches", zoo / "pets.json", *flags, f"--worker={worker}") for worker in (0, 1)]
    viewer.open(src=f"{server.url}/pets.json", view="plan", rank=3, step=5, shuffle="true", **shape)
    expect(viewer.keys).to_have_text(batches[1][2]["keys"])
    viewer.page.get_by_label("Step").fill("10")
    expect(viewer.keys).to_have_text(batches[0][5]["keys"])
    expect(viewer.items.get_by_text("repeat")).to_have_count(batches[0][5]["padding"])
    viewer.page.get_by_label("Step").fill("11")
    expect(viewer.problems).to_contain_text("no step 11 of rank 3")
    viewer.open(src=f"{server.url}/pets-0.tar", view="plan")
    expect(viewer.page.locator("main")).to_contain_text("wds index")


def test_the_plan_shows_the_groups_that_the_command_gives(viewer, server, tmp_path):
    group_data.text(tmp_path)
    flags = ["--shuffle", "--world-size=2", "--batch-size=2", "--pack-by=tokens", "--row-length=99"]
    viewer.open(src=f"{server.url}/text-sized.json", view="plan", batch_size=2, row_length=99)
    viewer.page.get_by_label("Pack by").select_option("tokens")
    expect(viewer.keys).to_have_text(wds_json("batches", tmp_path / "text-sized.json", *flags)[0]["keys"])
    expect(viewer.page.locator(".notice")).to_contain_text("in 2 rows")


def test_plots_count_and_lead_to_the_samples(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets.json", view="plots")
    expect(viewer.page.locator(".coverage")).to_have_text("These plots cover all 300 samples.")
    expect(viewer.page.get_by_label("Labels").locator(".count")).to_have_text(["100"] * 3)
    expect(viewer.page.get_by_label("Fields").locator(".count")).to_have_text(["300", "300", "300", "3"])
    expect(viewer.page.get_by_label("Sizes of txt").locator(".axis")).to_contain_text("21 B")
    viewer.page.get_by_label("Fields").get_by_role("link", name="json").click()
    expect(viewer.keys).to_have_count(3)


def test_failed_requests_say_what_to_do(viewer, server, zoo):
    server.cors = False
    for name in ("pets-0.tar", "pets.json"):
        viewer.open(src=f"{server.url}/{name}?signature=SECRET")
        expect(viewer.problems).to_contain_text(f"Access-Control-Allow-Origin: {viewer.site}")
        assert "SECRET" not in viewer.page.locator("body").inner_text()
    server.cors, server.failure = True, 503
    viewer.open(src=f"{server.url}/pets-0.tar")
    expect(viewer.problems).to_contain_text("503")
    server.failure = None
    viewer.button("Try again").click()
    expect(viewer.keys.first).to_have_text("pet/0000")
    for source, words in [(f"{server.url}/none.tar", "404"), ("s3://bucket/a.tar", "wds view"), ("a{.tar", "brace")]:
        viewer.open(src=source)
        expect(viewer.problems).to_contain_text(words)


def test_a_narrow_screen_and_the_dark(viewer, server, zoo):
    page = viewer.page
    page.set_viewport_size({"width": 360, "height": 700})
    for route in [{"view": "plots"}, {"view": "findings"}, {"view": "plan"}, {"sample": "0:99"}, {}]:
        viewer.open(src=f"{server.url}/pets.json", **route)
        expect(viewer.status).to_have_text("Scanned all 300 samples")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    viewer.button("Shards").click()
    page.get_by_role("link", name="pets-2.tar").click()
    expect(viewer.keys.first).to_have_text("pet/0200")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    viewer.button("Light or dark").click()
    page.reload()
    expect(viewer.keys.first).to_have_text("pet/0200")
    expect(page.locator("body")).not_to_have_css("background-color", light)


@pytest.mark.parametrize("way", ["url", "command", "folder"])
def test_a_view_shows_its_samples_with_their_companions(viewer, server, tmp_path, way):
    stored = view_data.write(tmp_path)
    both = view_data.write_views(tmp_path, stored)
    with viewing(tmp_path / "both.json") as address:
        if way == "url":
            viewer.open(src=f"{server.url}/both.json")
        elif way == "command":
            viewer.page.goto(address)
        else:
            # A folder stands for all that is stored in it, and companions are no samples of their own.
            viewer.choose(tmp_path)
            expect(viewer.status).to_have_text(f"Scanned all {len(stored)} samples")
            return
        expect(viewer.status).to_have_text(f"Scanned all {len(both)} samples")
        expect(viewer.keys.first).to_have_text(min(both))
        viewer.jump("key", max(both))
        expect(viewer.field("recap.txt")).to_contain_text(f"picture {max(both)}")
