"""Google Cloud Storage, Azure and the Hub, on small imitations of their protocols."""

import base64
import hashlib
import hmac
import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from remote import contents, environment
from serving import Handler, running
from support import run, tool, wds, wds_json

AZURE_KEY = base64.b64encode(b"azure key").decode()
TIME = {"Last_Modified": "Fri, 25 Dec 2026 00:00:00 GMT"}
SIGNED_HEADERS = "Content-Encoding Content-Language Content-Length Content-MD5 Content-Type Date If-Modified-Since"
SIGNED_HEADERS += " If-Match If-None-Match If-Unmodified-Since Range"


class Store(Handler):
    """What both stores have in common, for a bucket named "box"."""

    def do_GET(self):
        url, body = urlsplit(self.path), self.body()
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        if not self.is_allowed():
            return self.reply(403, "<Error><Code>AuthenticationFailed</Code><Message>Who?\nId: 1</Message></Error>")
        name, objects = unquote(url.path).partition("/box")[2].lstrip("/"), self.server.objects
        if not name:
            prefix = self.query.get("prefix", "")
            is_listed = re.compile(re.escape(prefix) + ("[^/]*" if "delimiter" in self.query else ".*")).fullmatch
            return self.reply(200, self.listing({key: len(objects[key]) for key in objects if is_listed(key)}))
        if self.command in ("PUT", "POST"):
            return self.reply(200, self.store(name, body) or "", ETag='"part"')
        if self.command == "DELETE" or name not in objects:
            return self.reply(404)
        data, tag = objects[name], {"ETag": f'"{hashlib.md5(objects[name]).hexdigest()}"'}
        if "Range" not in self.headers:
            return self.reply(200, data, **tag, **TIME)
        first, last = map(int, self.headers["Range"][6:].split("-"))
        part = data[first : last + 1]
        self.reply(206, part, Content_Range=f"bytes {first}-{first + len(part) - 1}/{len(data)}", **tag)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


class Google(Store):
    def is_allowed(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.account is None or not token:
            return self.server.account is None and not token
        return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["iss"] == self.server.account

    def listing(self, sizes):
        entry = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2026-12-25T00:00:00Z</LastModified></Contents>"
        return f"<ListBucketResult>{''.join(entry.format(*pair) for pair in sizes.items())}</ListBucketResult>"

    def store(self, name, body):
        if "uploads" in self.query:
            return "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
        if "partNumber" in self.query:
            self.server.parts[self.query["partNumber"].encode()] = body
            return None
        numbers = re.findall(rb"<PartNumber>(\d+)", body) if "uploadId" in self.query else None
        self.server.objects[name] = b"".join(map(self.server.parts.get, numbers)) if numbers else body
        return numbers and "<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>"


class Azure(Store):
    def is_allowed(self):
        """It checks a shared key's signature as Microsoft's documentation gives it."""
        values = [self.headers.get(name, "") for name in SIGNED_HEADERS.split()]
        lines = [self.command, *("" if value == "0" else value for value in values)]
        lines += sorted(f"{name.lower()}:{value}" for name, value in self.headers.items() if name.startswith("x-ms-"))
        lines += [f"/me{urlsplit(self.path).path}", *sorted(f"{name}:{value}" for name, value in self.query.items())]
        signature = base64.b64encode(hmac.digest(b"azure key", "\n".join(lines).encode(), "sha256")).decode()
        return self.headers.get("Authorization") == f"SharedKey me:{signature}" or self.query.get("sig") == "a+b"

    def listing(self, sizes):
        facts = f"<Last-Modified>{TIME['Last_Modified']}</Last-Modified><Content-Type>x</Content-Type>"
        entry = f"<Blob><Name>{{}}</Name><Properties>{facts}<Content-Length>{{}}</Content-Length></Properties></Blob>"
        blobs = "".join(entry.format(*pair) for pair in sizes.items())
        return f"<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>"

    def store(self, name, body):
        if self.query.get("comp") == "block":
            self.server.parts[self.query["blockid"].encode()] = body
        else:
            blocks = re.findall(rb"<Uncommitted>(.*?)<", body) if self.query.get("comp") == "blocklist" else None
            self.server.objects[name] = b"".join(map(self.server.parts.get, blocks)) if blocks else body


def round_trip(scheme, server, env, nginx):
    """Shards of 10 and 8 MB, of which the first goes up in parts."""
    sources = [*[nginx.data / "m.json"] * 2, "--renumber", "--max-count=340"]
    wds("repack", *sources, "-o", f"{scheme}://box/set/%d.tar", env=env)
    assert len(server.parts) == 2
    expected = [fields for _, fields in contents(nginx.data)] * 2
    for source in ("set/*.tar", "set/manifest.json"):
        assert [fields for _, fields in contents(f"{scheme}://box/{source}", env=env)] == expected
    assert len(wds_json("batches", f"{scheme}://box/set/manifest.json", "--shuffle", env=env)) == 600


def test_google(nginx, tmp_path):
    key = run(tool("openssl"), "genpkey", "-algorithm", "RSA", "-quiet").stdout.decode()
    account = {"type": "service_account", "private_key": key, "private_key_id": "1", "client_email": "me@example.test"}
    (tmp_path / "account.json").write_text(json.dumps(account))
    with running(Google, objects={}, parts={}, account="me@example.test") as server:
        env = environment(GOOGLE_BASE_URL=server.url, GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "account.json")
        round_trip("gs", server, env, nginx)
        assert "AuthenticationFailed: Who?" in wds("ls", "gs://box/set/0.tar", "--anonymous", status=1, env=env).errors
        server.account = None
        assert len(contents("gs://box/set/", env=environment(STORAGE_EMULATOR_HOST=server.url[7:]))) == 600


def test_azure(nginx):
    with running(Azure, objects={}, parts={}) as server:
        connection = f"AccountName=me;AccountKey={AZURE_KEY};BlobEndpoint={server.url}/me;"
        round_trip("az", server, environment(AZURE_STORAGE_CONNECTION_STRING=connection), nginx)
        named = environment(AZURE_STORAGE_ACCOUNT="me", AZURE_STORAGE_SERVICE_ENDPOINT=f"{server.url}/me")
        for credentials in [{"AZURE_STORAGE_KEY": AZURE_KEY}, {"AZURE_STORAGE_SAS_TOKEN": "sv=1&sig=a%2Bb"}]:
            assert len(contents("az://box/set/", env=named | credentials)) == 600
        errors = wds("ls", "az://box/set/", status=1, env=named | {"AZURE_STORAGE_SAS_TOKEN": "sig=SECRET"}).errors
        assert "403 Forbidden: AuthenticationFailed" in errors and "SECRET" not in errors


class Hub(Handler):
    """It lists two files to a page, and sends readers on to another host."""

    def do_GET(self):
        if self.headers.get("Authorization") != "Bearer hf_token":
            return self.reply(401, X_Error_Message="Access to this dataset is restricted.")
        url = urlsplit(self.path)
        if name := re.fullmatch("/datasets/me/set/resolve/(?:main|refs%2Fpr%2F1)/(.*)", url.path):
            return self.reply(302, Location=f"{self.server.files}/{name[1]}")
        page = int(dict(parse_qsl(url.query)).get("cursor", 0))
        names = ["m.json", "s-0.tar", "s-1.tar", "s-2.tar"][page : page + 2] * (
            url.path == "/api/datasets/me/set/tree/main/data"
        )
        more = {} if page else {"Link": f'<{self.server.url}{url.path}?cursor=2>; rel="next"'}
        self.reply(200, json.dumps([{"type": "file", "path": f"data/{name}"} for name in names]), **more)

    do_HEAD = do_GET


@pytest.mark.parametrize("source", ["set/data/*.tar", "set/data/", "set@refs%2Fpr%2F1/data/m.json"])
def test_the_hub(nginx, tmp_path, source):
    (tmp_path / "token").write_text("hf_token\n")
    with running(Hub, files=nginx.url) as hub:
        source, expected = f"hf://datasets/me/{source}", contents(nginx.data)
        nginx.take_log()
        for token in [{"HF_TOKEN": "hf_token"}, {"HF_HOME": tmp_path}] * 2:
            env = environment(HF_ENDPOINT=hub.url, WDS_CACHE=tmp_path, **token)
            assert contents(source, env=env) == expected
        assert {request[5] for request in nginx.take_log()} == {'"--"'}
        assert "401 Unauthorized: Access to this dataset" in wds("ls", source, "--anonymous", status=1, env=env).errors
