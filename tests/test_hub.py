"""An imitation of the Hub, with its rate limit and its signed redirects. The Hub's own client checks it."""

import collections
import contextlib
import json
import math
import re
import threading
import time
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pytest
from remote import contents, counters, environment, official, write_program
from serving import Handler, running
from support import read_files, wds

SHUFFLED = ["--shuffle", "--batch-size=7", "--block-samples=4", "--window-samples=40"]
REVISION = r"(?:main|0{40}|refs%2Fpr%2F1|refs%2Fconvert%2Fparquet)"
FILE = rf"/(?:datasets/me/set/resolve/{REVISION}|buckets/me/set/resolve)/data(?:/|%2F)(.*)"
FOLDER = rf"/api/(?:datasets/me/set/tree/{REVISION}|buckets/me/set/tree)/data(%2F)?"


class Hub(Handler):
    """It lists two files to a page, and sends readers on to another host."""

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        if self.headers.get("Authorization") != f"Bearer {hub.token}":
            return self.reply(401, X_Error_Message="Access to this dataset is restricted.")
        if re.fullmatch(FOLDER, url.path):
            return self.list_files(url)
        if not (found := re.fullmatch(FILE, url.path)) or (name := unquote(found[1])) not in hub.files:
            return self.reply(404, X_Error_Code="EntryNotFound")
        if seconds := self.seconds_to_wait():
            return self.reply(429, RateLimit=f'"resolvers";r=0;t={seconds}')
        hub.resolves[name] += 1
        signed = urlencode({"range": self.headers.get("Range", ""), "Signature": hub.cdn.signature})
        facts = {
            "X_Repo_Commit": "0" * 40,
            "X_Linked_Etag": f'"{name.encode().hex():0>64.64}"',
            "X_Linked_Size": len(hub.files[name]),
        }
        self.reply(302, Location=f"{hub.cdn.url.replace('127.0.0.1', 'localhost')}/{quote(name)}?{signed}", **facts)

    do_HEAD = do_GET

    def seconds_to_wait(self):
        """Its windows last two seconds, where the Hub's last five minutes."""
        with self.server.lock:
            now = time.monotonic() - self.server.opened
            self.server.windows[now // 2] += 1
            return math.ceil(2 - now % 2) if self.server.windows[now // 2] > self.server.limit else 0

    def list_files(self, url):
        names, page = sorted(self.server.files), int(dict(parse_qsl(url.query)).get("cursor", 0))
        sizes = {f"data/{name}": len(self.server.files[name]) for name in names[page : page + 2]}
        entries = [{"type": "file", "path": path, "size": sizes[path], "oid": "0", "xetHash": "0"} for path in sizes]
        link = {"Link": f'<{self.server.url}{url.path}?cursor={page + 2}>; rel="next"'}
        self.reply(200, json.dumps(entries), **link if page + 2 < len(names) else {})


class Cdn(Handler):
    def do_GET(self):
        cdn, url = self.server, urlsplit(self.path)
        signed = dict(parse_qsl(url.query))
        cdn.credentials |= {self.headers.get("Authorization")}
        if signed["Signature"] != cdn.signature:
            return self.reply(403, "Request has expired")
        if signed.get("range", self.headers["Range"]) != self.headers["Range"]:
            return self.reply(403, "Auth failed: invalid range")
        cdn.served.append(unquote(url.path[1:]))
        cdn.after(len(cdn.served))
        self.reply_with_file(cdn.files[unquote(url.path[1:])])

    do_HEAD = do_GET


@pytest.fixture
def hub(nginx):
    files = read_files(nginx.data)
    with contextlib.ExitStack() as servers:
        habits = {"signature": "first", "served": [], "credentials": set(), "after": lambda count: None}
        cdn = servers.enter_context(running(Cdn, files=files, **habits))
        counts = {"resolves": collections.Counter(), "windows": collections.Counter(), "lock": threading.Lock()}
        hub = servers.enter_context(running(Hub, files=files, cdn=cdn, token="hf_token", limit=3000, **counts))
        hub.opened, hub.env = time.monotonic(), environment(HF_ENDPOINT=hub.url, HF_HUB_DISABLE_TELEMETRY=1)
        yield hub


@pytest.mark.parametrize(
    "source",
    [
        "datasets/me/set/data/*.tar",
        "datasets/me/set/data/",
        "datasets/me/set@refs%2Fpr%2F1/data/m.json",
        "datasets/me/set@refs/pr/1/data/*.tar",
        "datasets/me/set@refs/convert/parquet/data/",
        "buckets/me/set/data/*.tar",
    ],
)
def test_addresses_and_tokens(hub, nginx, tmp_path, source):
    (tmp_path / "token").write_text("hf_token\n")
    for token in [{"HF_TOKEN": "hf_token"}, {"HF_HOME": str(tmp_path)}] * 2:
        env = hub.env | token | {"WDS_CACHE": str(tmp_path)}
        assert contents(f"hf://{source}", env=env) == contents(nginx.data)
    assert hub.cdn.credentials == {None}
    errors = wds("ls", f"hf://{source}", "--anonymous", status=1, env=env).errors
    assert "401 Unauthorized: Access to this dataset" in errors


def test_the_hubs_own_client_gets_on_with_the_imitation(hub, nginx, tmp_path):
    script = """
import sys, huggingface_hub as hub
listed = hub.list_repo_tree("me/set", "data", repo_type="dataset", revision="refs/pr/1")
assert [file.path for file in listed] == [file.path for file in hub.HfApi().list_bucket_tree("me/set", "data")]
for name in "s-0.tar", "s-1.tar":
    sys.stdout.buffer.write(open(hub.hf_hub_download("me/set", f"data/{name}", repo_type="dataset"), "rb").read())
"""
    hub.limit = 2
    fetched = official(script, env=hub.env | {"HF_TOKEN": "hf_token", "HF_HOME": str(tmp_path)})
    assert fetched == hub.files["s-0.tar"] + hub.files["s-1.tar"]


def test_an_epoch_resolves_each_file_once_and_waits_out_the_limit(hub, nginx):
    hub.limit, hub.opened = 3, time.monotonic()
    counted = counters("hf://datasets/me/set/data/m.json", *SHUFFLED, env=hub.env | {"HF_TOKEN": "hf_token"})
    assert counted["checksum"] == counters(nginx.data / "m.json", *SHUFFLED)["checksum"]
    assert hub.resolves == dict.fromkeys(hub.files, 1) and len(hub.cdn.served) > 75
    # Without the time that the server names, the first tries again would come within the same window.
    assert 0 < counted["retries"] <= len(hub.files)
    assert [hub.cdn.served.count(name) for name in hub.files if "offsets" in name] == [1] * (len(hub.files) - 4)


def test_addresses_and_a_token_that_expire_are_renewed(hub, nginx, tmp_path):
    def expire(count):
        if count == 30:
            hub.cdn.signature, hub.token = "second", "hf_newer"

    hub.cdn.after = expire
    (tmp_path / "token").write_text("hf_token")
    path = write_program(tmp_path, "hf", f"echo run >> {tmp_path}/runs; echo hf_newer > {tmp_path}/token")
    env = hub.env | {"HF_HOME": str(tmp_path), "PATH": path}
    counted = counters("hf://datasets/me/set/data/m.json", *SHUFFLED, "--connections=4", env=env)
    assert counted["checksum"] == counters(nginx.data / "m.json", *SHUFFLED)["checksum"]
    assert max(hub.resolves.values()) == 2 and (tmp_path / "runs").read_text() == "run\n"
