"""Google Cloud Storage and Azure, on Azurite and on small imitations, which their own clients check."""

import base64
import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import real_servers
from remote import contents, environment, official, write_program
from serving import Handler, running
from support import run, tool, wds, wds_json, write_files

AZURE_KEY = base64.b64encode(b"azure key").decode()
TIME = {"Last_Modified": "Fri, 25 Dec 2026 00:00:00 GMT"}
GOOGLES_CLIENT = """
import sys, google.auth, google.auth.transport.requests as transport
session = transport.AuthorizedSession(google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0])
sys.stdout.buffer.write(session.get(sys.argv[1]).content)
"""
AZURES_TOKEN = """
from azure.identity import ManagedIdentityCredential
print(ManagedIdentityCredential().get_token("https://storage.azure.com/.default").token)
"""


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
        self.reply_with_file(objects[name], **TIME)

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
    """For tokens, which Azurite takes only over https."""

    def is_allowed(self):
        return self.headers.get("Authorization") == "Bearer own-token"


def round_trip(scheme, env, nginx):
    """Shards of 10 and 8 MB, of which the first goes up in parts."""
    sources = [*[nginx.data / "m.json"] * 2, "--renumber", "--max-count=340"]
    wds("repack", *sources, "-o", f"{scheme}://box/set/%d.tar", env=env)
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
        round_trip("gs", env, nginx)
        assert len(server.parts) == 2
        assert "AuthenticationFailed: Who?" in wds("ls", "gs://box/set/0.tar", "--anonymous", status=1, env=env).errors
        server.account = None
        assert len(contents("gs://box/set/", env=environment(STORAGE_EMULATOR_HOST=server.url[7:]))) == 600


class GoogleWithTokens(Google):
    """The bucket's reader pays. It also exchanges tokens."""

    def is_allowed(self):
        pays = self.headers.get("x-goog-user-project") == "payer"
        return pays and self.headers.get("Authorization") == "Bearer own-token"

    def do_POST(self):
        self.body()
        self.reply(200, json.dumps({"access_token": "own-token", "expires_in": 3600, "token_type": "Bearer"}))


@pytest.mark.parametrize("kind", ["external_account", "external_account_authorized_user"])
def test_googles_other_logins_in_a_moved_folder_with_a_project_to_bill(nginx, tmp_path, kind):
    shard, login = (nginx.data / "s-0.tar").read_bytes(), tmp_path / "application_default_credentials.json"
    with running(GoogleWithTokens, objects={"0.tar": shard}) as server:
        user = {"client_id": "1", "client_secret": "2", "refresh_token": "3"}
        exchange = {"audience": "a", "subject_token_type": "jwt", "credential_source": {"file": f"{tmp_path}/jwt"}}
        facts = {"type": kind, "token_url": f"{server.url}/token"} | (exchange if kind == "external_account" else user)
        write_files(tmp_path, {login.name: json.dumps(facts), "jwt": "mine"})
        gcloud = f'[ "$*" = "auth application-default print-access-token" ] && grep -q {kind} {login} && echo own-token'
        path = write_program(tmp_path, "gcloud", gcloud)
        env = environment(GOOGLE_BASE_URL=server.url, CLOUDSDK_CONFIG=tmp_path, GOOGLE_CLOUD_PROJECT="own", PATH=path)
        assert "403" in wds("ls", "gs://box/0.tar", status=1, env=env).errors
        env["GOOGLE_CLOUD_QUOTA_PROJECT"] = "payer"
        assert contents("gs://box/0.tar", env=env) == contents(nginx.data / "s-0.tar")
        assert official(GOOGLES_CLIENT, f"{server.url}/box/0.tar", env=env) == shard


def test_azure_on_azurite(nginx, tmp_path):
    prepare = """
import datetime, os, azure.storage.blob as blob
blob.ContainerClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"], "box").create_container()
print(blob.generate_container_sas("me", "box", os.environ["KEY"], permission="rl", expiry="2999-01-01T00:00:00Z"))
"""
    fetch = """
import os, sys, azure.storage.blob as blob
shard = blob.BlobClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"], "box", "set/0.tar")
assert len(shard.get_block_list()[0]) == 2
shard.download_blob().readinto(sys.stdout.buffer)
"""
    with real_servers.azurite(tmp_path, AZURE_KEY) as connection:
        env = environment(AZURE_STORAGE_CONNECTION_STRING=connection, KEY=AZURE_KEY)
        signature = official(prepare, env=env).decode().strip()
        round_trip("az", env, nginx)
        assert contents("-", input=official(fetch, env=env)) == contents("az://box/set/0.tar", env=env)
        named = environment(AZURE_STORAGE_ACCOUNT="me", AZURE_STORAGE_SERVICE_ENDPOINT=connection.split("=")[-1][:-1])
        for credentials in [{"AZURE_STORAGE_KEY": AZURE_KEY}, {"AZURE_STORAGE_SAS_TOKEN": signature}]:
            assert len(contents("az://box/set/", env=named | credentials)) == 600
        wrong = named | {"AZURE_STORAGE_SAS_TOKEN": f"{signature}SECRET"}
        errors = wds("ls", "az://box/set/", status=1, env=wrong).errors
        assert "403" in errors and "SECRET" not in errors


class Identity(Handler):
    """It gives the statuses in `troubles` first."""

    def do_GET(self):
        if self.server.troubles:
            return self.reply(self.server.troubles.pop(0), json.dumps({"error_description": "it is throttled"}))
        query = dict(parse_qsl(urlsplit(self.path).query))
        is_for_ml = self.headers.get("secret") == "job-secret" and query["api-version"] == "2017-09-01"
        if not (is_for_ml or self.headers.get("Metadata")) or "storage.azure.com" not in query["resource"]:
            return self.reply(400)
        token = {"access_token": "own-token", "expires_on": "32000000000", "token_type": "Bearer", "resource": "r"}
        self.reply(200, json.dumps(token | {"expires_in": "3600"}), Content_Type="application/json")


def test_azures_identities_of_a_machine_and_of_a_job(nginx):
    objects, expected = {"0.tar": (nginx.data / "s-0.tar").read_bytes()}, contents(nginx.data / "s-0.tar")
    with running(Azure, objects=objects) as store, running(Identity, troubles=[]) as service:
        named = environment(AZURE_STORAGE_ACCOUNT="me", AZURE_STORAGE_SERVICE_ENDPOINT=f"{store.url}/me")
        named |= {"AZURE_MSI_ENDPOINT": service.url, "AZURE_POD_IDENTITY_AUTHORITY_HOST": service.url}
        service.troubles = [404, 429, 500]
        assert contents("az://box/0.tar", env=named) == expected and service.troubles == []
        service.troubles = [429] * 100
        assert "it is throttled" in wds("ls", "az://box/0.tar", status=1, env=named).errors
        service.troubles = [429]
        assert official(AZURES_TOKEN, env=named) == b"own-token\n"

        job = named | {"MSI_ENDPOINT": service.url, "MSI_SECRET": "job-secret", "AZURE_MSI_ENDPOINT": store.url}
        assert contents("az://box/0.tar", env=job) == expected
        assert official(AZURES_TOKEN, env=job) == b"own-token\n"
