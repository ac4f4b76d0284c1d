"""What the viewer makes of files and addresses that are not quite right."""

import gzip
import os
import ssl
import subprocess

import real_servers
from playwright.sync_api import expect
from remote import environment
from serving import serve
from support import PREFIX, keys, tar_bytes, wds, write_files
from viewing import Viewer, viewing


def shard(*names):
    return tar_bytes((f"{name}.txt", "text") for name in names)


def test_chosen_files_are_all_taken_or_named(viewer, tmp_path):
    files = {
        "a.tar": shard("a"),
        "b.tar (1).gz": gzip.compress(shard("b")),
        "c.tar (1)": shard("c"),
        "noext": shard("d"),
    }
    viewer.choose(*write_files(tmp_path, files | {"notes.pdf": "%PDF"}).iterdir())
    expect(viewer.keys).to_have_text(list("abcd"))
    viewer.expect_text("Left out, as no shard or manifest of these shards: notes.pdf.")


def test_a_manifest_among_chosen_files(viewer, zoo):
    viewer.choose(zoo / "pets.json", *zoo.glob("*.tar"))
    expect(viewer.status).to_have_text("Scanned all 300 samples")
    viewer.choose(zoo / "pets.json")
    viewer.expect_text("Choose the whole folder")


def test_overlapping_manifests_count_no_shard_twice_in_a_hidden_folder(viewer, tmp_path):
    folder = write_files(tmp_path / ".data", {f"{n}.tar": shard(n) for n in range(3)})
    wds("index", "{0,1}.tar", "-o", "a.json", cwd=folder)
    wds("index", "{1,2}.tar", "-o", "b.json", cwd=folder)
    viewer.choose(folder)
    expect(viewer.keys).to_have_text(["0", "1", "2"])
    viewer.expect_text("another manifest names the same shards: .data/b.json")


def test_a_table_is_no_dataset(viewer, tmp_path):
    write_files(tmp_path, {"labels.csv": "id,label\n1,cat\nhttp://host.test/a.jpg,dog\n"})
    assert "this is text" in wds("ls", tmp_path / "labels.csv", status=1).errors
    viewer.choose(tmp_path / "labels.csv")
    expect(viewer.problems).to_contain_text("This is text")


def test_slips_in_an_address_get_their_own_remedy(viewer, server, zoo):
    place = server.url.removeprefix("http://")
    slips = dict.fromkeys([f"{place}/pets-0.tar", "localhost:8000/x.tar"], "Begin with http://")
    slips |= dict.fromkeys(
        ["file:///data/x.tar", "/data/x-{0..3}.tar", "~/x.tar", "C:\\data\\x.tar"], "Choose the file"
    )
    viewer.open()
    for address, remedy in (slips | {"  ": "Type an address"}).items():
        viewer.page.get_by_label("URL").fill(address)
        viewer.button("Open").click()
        viewer.expect_text(remedy)
        expect(viewer.page.get_by_label("URL")).to_have_value(address)
    viewer.page.get_by_label("URL").fill(f'"{server.url}/pets-0.tar"')
    viewer.button("Open").click()
    expect(viewer.status).to_have_text("Scanned all 100 samples")
    viewer.open(src=f"{server.url}/pets.json", shard=412)
    viewer.expect_text("There is no shard 412")
    expect(viewer.page.get_by_role("link", name="pets-2.tar")).to_be_visible()


def test_an_https_page_says_that_it_may_not_read_http(browser, server, zoo):
    real_servers.write_certificates(zoo)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(zoo / "server.pem", zoo / "server.key")
    with serve(PREFIX / "share/wds/viewer", tls) as site, browser.new_context(ignore_https_errors=True) as context:
        viewer = Viewer(context.new_page(), site.url)
        viewer.open(src="http://plain.test/a.tar")
        expect(viewer.problems).to_contain_text("may not read from http")
        # Browsers make an exception for this machine.
        viewer.open(src=f"{server.url}/pets.json")
        expect(viewer.status).to_have_text("Scanned all 300 samples")


def test_no_wait_is_without_a_message(viewer, server, zoo):
    server.before = lambda request: "pets" in request.path and not request.connection.recv(1)
    viewer.open(src=f"{server.url}/pets.json?sig=SECRET")
    expect(viewer.page.locator(".empty")).to_have_text(f"Opening…{server.url}/pets.jsonCancel")
    viewer.page.get_by_role("link", name="Cancel").click()
    expect(viewer.button("Open")).to_be_visible()
    viewer.open(src=f"{server.url}/pets.json", stall_timeout=1)
    expect(viewer.problems).to_contain_text("sent nothing")
    viewer.open(src=f"{server.url}/{{typo-0,typo-1,pets-0}}.tar")
    expect(viewer.problems.first).to_contain_text("404")

    server.before, server.failure = lambda request: None, 500
    with viewing(f"{server.url}/pets-0.tar", env=environment()) as address:
        viewer.page.goto(address)
        expect(viewer.problems).to_contain_text("500")
    viewer.button("Try again").click()
    expect(viewer.problems).to_contain_text("wds view is no longer running")
    with (zoo / "log").open("w") as log, viewing(zoo / "none.tar", stderr=log):
        assert "none.tar: there is no such file" in (zoo / "log").read_text()


def test_a_failed_command_is_run_again_after_a_reload(viewer, tmp_path):
    with viewing("pipe:cat late.tar", cwd=tmp_path, stderr=subprocess.DEVNULL) as address:
        viewer.page.goto(address)
        expect(viewer.problems).to_contain_text("command failed")
        (tmp_path / "late.tar").write_bytes(shard("a"))
        viewer.page.reload()
        expect(viewer.keys).to_have_text(["a"])


def test_a_manifest_that_is_stored_with_a_content_encoding(viewer, server, zoo):
    packed = gzip.compress((zoo / "pets.json").read_bytes())
    server.before = lambda request: (
        request.path == "/pets.json" and not request.reply_with_file(packed, Content_Encoding="gzip")
    )
    assert len(keys(f"{server.url}/pets.json", env=environment())) == 300
    viewer.open(src=f"{server.url}/pets.json")
    expect(viewer.status).to_have_text("Scanned all 300 samples")


def test_back_never_shows_another_folder_of_the_same_name(viewer, tmp_path):
    write_files(tmp_path, {"p1/data/0.tar": shard("a"), "p2/data/0.tar": shard("b")})
    os.utime(tmp_path / "p1/data/0.tar", (1, 1))
    viewer.choose(tmp_path / "p1/data")
    viewer.items.first.click()
    viewer.expect_sample("a")
    viewer.page.get_by_role("link", name="Open…").click()
    viewer.page.get_by_label("Choose a folder").set_input_files(tmp_path / "p2/data")
    expect(viewer.keys).to_have_text(["b"])
    for _ in range(2):
        viewer.page.go_back()
    viewer.expect_text("Open that again")
