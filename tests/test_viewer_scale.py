"""The viewer on large shards. `make bench` has its times, and its memory."""

import re
import tarfile

import pytest
from playwright.sync_api import expect
from support import wds
from viewing import picture

PAYLOAD, SAMPLES = 500_224, 10_000
STRIDE = PAYLOAD + 3 * 512


def header(name, size):
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf(tarfile.USTAR_FORMAT)


@pytest.fixture
def huge(tmp_path):
    """5 GB. Each picture is followed by zeros, which take no room on disk."""
    png = picture()
    with (tmp_path / "huge.tar").open("wb") as file:
        for number in range(SAMPLES):
            caption = header(f"{number:05}.txt", 12) + f"number {number:05}".encode().ljust(512, b"\0")
            file.seek(number * STRIDE)
            file.write(caption + header(f"{number:05}.png", PAYLOAD) + png)
        file.truncate(SAMPLES * STRIDE + 1024)
    yield tmp_path / "huge.tar"
    (tmp_path / "huge.tar").unlink()


def test_five_gigabytes_by_url_cost_little_until_more_is_asked_for(viewer, server, huge):
    viewer.open(src=f"{server.url}/huge.tar")
    viewer.expect_picture(viewer.items.nth(17), 40)
    expect(viewer.page.locator(".status")).to_have_attribute("aria-busy", "false")
    assert server.bytes_sent < 20e6

    viewer.view("Plots")
    coverage = viewer.page.locator(".coverage")
    expect(coverage).to_contain_text(re.compile(r"only the [\d,]+ samples \([\d.]+%\) scanned so far"))
    viewer.button("Scan all").click()
    expect(coverage).to_contain_text(re.compile(r"\(\d\d%"))
    viewer.button("Cancel").click()
    expect(viewer.button("Scan all")).to_be_visible()
    sent = server.bytes_sent
    viewer.page.wait_for_timeout(500)
    assert server.bytes_sent - sent < 100_000 and "only the" in coverage.inner_text()

    # A search shows what it has found while it goes on, and can go on after a cancel.
    viewer.open(src=f"{server.url}/huge.tar", q="number 0000")
    expect(viewer.keys).to_have_count(10)
    viewer.button("Cancel").click()
    viewer.button("Go on").click()
    expect(viewer.button("Cancel")).to_be_visible()


def test_offsets_past_four_gibibytes(viewer, huge):
    viewer.choose(huge)
    viewer.jump("offset", 9000 * STRIDE + 5000)
    viewer.expect_sample("09000")
    assert 9000 * STRIDE > 2**32
    expect(viewer.sample).to_contain_text(f"offset {9000 * STRIDE}")
    expect(viewer.field("txt")).to_contain_text("number 09000")
    viewer.expect_picture(viewer.field("png"), 40)


def test_a_million_rows_are_reached_through_the_offsets(viewer, server, tmp_path):
    (tmp_path / "s.tar").write_bytes(b"".join(header(f"{n:05}.txt", 0) for n in range(20_000)) + bytes(1024))
    wds("index", tmp_path / "s.tar", "-o", tmp_path / "m.json")
    viewer.open(src="::".join([f"{server.url}/m.json"] * 50))
    expect(viewer.page.locator("h1")).to_contain_text("1,000,000 samples")
    # Until the fields are known it is a grid, which has another end.
    expect(viewer.page.locator(".table-head")).to_be_visible()
    viewer.scroll_to(1)
    expect(viewer.items.last).to_have_attribute("data-position", "999999")
    expect(viewer.keys.last).to_have_text("19999")
    expect(viewer.items.last).to_be_in_viewport()
    viewer.scroll_to(0.51)
    expect(viewer.items.first).to_have_attribute("data-position", re.compile("^5(09|10)"))
    # A turn of the wheel still moves by its own length.
    first = int(viewer.items.first.get_attribute("data-position"))
    viewer.page.mouse.move(700, 400)
    viewer.page.mouse.wheel(0, 380)
    expect(viewer.items.first).to_have_attribute("data-position", str(first + 10))
    assert viewer.items.count() < 60 and server.bytes_sent < 20e6
