"""`wds view`: what it shows, and whom it refuses."""

import contextlib
import gzip
import http.client
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect
from support import WDS, run, tar_bytes, wds, wds_json
from viewing import viewing

pytestmark = pytest.mark.usefixtures("site")


def ask(address, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)) as connection:
        connection.request(method, path, headers={"Range": "bytes=0-"} | headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


def test_its_guards(shards, tmp_path):
    (tmp_path / "private.tar").write_bytes(b"private")
    with viewing(shards) as address, viewing(shards) as other:
        port, token = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/([0-9a-f]{32})/", address).groups()
        assert token not in other
        listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines() if " 0A " in line]
        assert [own for own in listening if own.endswith(f":{int(port):04X}")] == [f"0100007F:{int(port):04X}"]

        named = f"file?name={tmp_path}/s-1.tar"
        shard = ask(address, f"/{token}/{named}")
        assert (shard.status, shard.body) == (206, (tmp_path / "s-1.tar").read_bytes())
        assert shard.headers["Content-Type"] == "application/octet-stream"
        assert shard.headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in shard.headers
        assert ask(address, f"/{token}/{named}", Range="bytes=0-3").body == b"1-00"
        assert ask(address, f"/{token}/{named}", Range=f"bytes={2**64 - 1}-").status == 416
        assert ask(address, f"/{token}/", Host="localhost:9000").status == 200

        for prefix in ["", f"/{token[:-1]}", f"/{token}0", f"/{'0' * 32}", urlsplit(other).path[:-1]]:
            for path in ["", "dataset.json", "viewer.js", named]:
                assert ask(address, f"{prefix}/{path}").status == 403
        for host in ["elsewhere.example", f"elsewhere.example:{port}", "127.0.0.1.example", "localhost:x@a", ""]:
            assert ask(address, f"/{token}/{named}", Host=host).status == 403
        assert ask(address, f"/{token}/{named}", "PUT").status == 405
        others = [f"{tmp_path}/private.tar", f"{tmp_path}/s-1.tar/../private.tar", f"pipe:touch {tmp_path}/ran", "-"]
        for path in ["files.txt", "../../../bin/wds", *(f"file?name={quote(name)}" for name in others)]:
            assert ask(address, f"/{token}/{path}").status == 404
        assert not (tmp_path / "ran").exists()


def test_pipes_and_standard_input_are_browsed_and_secrets_stay_behind(viewer, shards, tmp_path):
    (tmp_path / "in.tgz").write_bytes(gzip.compress(tar_bytes([("piped.txt", "from standard input")])))
    commands = [f"pipe:TOKEN=SECRET{n} cat {tmp_path}/s-2.tar" for n in (1, 2)]
    failing = f"pipe:head -c 5000 {tmp_path}/s-0.tar; exit 3"
    with (
        subprocess.Popen(["cat", tmp_path / "in.tgz"], stdout=subprocess.PIPE) as cat,
        viewing("-", *commands, failing, stdin=cat.stdout) as address,
    ):
        for _ in range(2):
            viewer.page.goto(address)
            expect(viewer.status).to_have_text("Scanned the 17 readable samples")
            expect(viewer.items.first).to_contain_text("from standard input")
        viewer.view("Findings")
        expect(viewer.problems.first).to_contain_text("The command failed (exit status: 3)")
        assert b"SECRET" not in ask(address, f"{urlsplit(address).path}dataset.json").body
        assert all(url.startswith(address) for url in viewer.requests)


def test_a_manifest_and_the_order_flags_reach_the_plan(viewer, shards, tmp_path):
    wds("index", shards, "-o", tmp_path / "m.json")
    flags = ["--shuffle", "--seed=5", "--world-size=3", "--rank=2", "--batch-size=4", "--block-samples=3"]
    with viewing("m.json", *flags, cwd=tmp_path) as address:
        viewer.page.goto(f"{address}#view=plan&step=2")
        expect(viewer.keys).to_have_text(wds_json("batches", tmp_path / "m.json", *flags)[2]["keys"])
        viewer.view("Findings")
        expect(viewer.page.get_by_role("heading", name="Nothing is amiss", exact=True)).to_be_visible()


def test_it_opens_a_browser_only_from_a_terminal(shards, tmp_path):
    os.mkfifo(tmp_path / "opened")
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    (tmp_path / "browser").chmod(0o755)
    environment = os.environ | {"BROWSER": str(tmp_path / "browser")}
    with viewing(shards, env=environment) as address:
        assert ask(address, urlsplit(address).path).status == 200
        screen, terminal = os.openpty()
        with subprocess.Popen([WDS, "view", shards], stdout=terminal, env=environment) as process:
            opened = (tmp_path / "opened").read_text()
            process.kill()
        assert opened.split() == os.read(screen, 200).decode().split()
    os.close(screen)
    os.close(terminal)


def test_it_says_what_is_in_the_way(shards, tmp_path):
    alone = shutil.copy(WDS, tmp_path)
    assert "make install" in run(alone, "view", shards, status=1).errors
    with viewing(shards) as address:
        assert "--port" in wds("view", shards, "--port", urlsplit(address).port, status=1).errors
