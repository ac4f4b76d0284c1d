"""S3, on SeaweedFS, which checks signatures."""

import json
import subprocess
import threading

import pytest
from faults import proxy
from remote import contents, environment, official, s3_environment
from serving import Handler, running
from support import WDS, wds, wds_json, write_files

ORDER = ["--shuffle", "--batch-size=7", "--world-size=2", "--rank=1", "--block-samples=4"]
KEYS = "aws_access_key_id = KEY\naws_secret_access_key = very-secret\n"
JSON_KEYS = {"Version": 1, "AccessKeyId": "KEY", "SecretAccessKey": "very-secret", "Expiration": "2999-01-01T00:00:00Z"}


@pytest.fixture(scope="module")
def env(s3):
    return s3_environment(s3.url)


@pytest.fixture(scope="module")
def small(env, nginx):
    for bucket in ("data", "public"):
        wds("repack", nginx.data / "s-0.tar", "-o", f"s3://{bucket}/small/a b+%d.tar", "--max-count=50", env=env)
    return contents(nginx.data / "s-0.tar")


def test_write_index_read_and_resume(env, s3, nginx, tmp_path):
    sources = [*[nginx.data / "m.json"] * 3, "--renumber", "--max-count=600"]
    [written] = wds_json("repack", *sources, "-o", "s3://data/set/train-%03d.tar", env=env)
    wds("repack", *sources, "-o", tmp_path / "train-%03d.tar")
    assert written["manifest"] == "s3://data/set/train.manifest.json"
    for name in ("train-000.tar", "train-001.tar", "train.manifest.json"):
        assert s3.curl(f"data/set/{name}") == (tmp_path / name).read_bytes()
    # An ETag of that form comes from a multipart upload.
    assert b'-3"' in s3.curl("data/set/train-000.tar", "--head")

    expected = contents(tmp_path)
    for source in ["set/train-{000..001}.tar", "set/*.tar", "set/", "**/train-00[01].tar", "set/*.json"]:
        assert contents(f"s3://data/{source}", env=env) == expected
    whole = wds_json("batches", tmp_path / "train.manifest.json", *ORDER)
    for manifest in ["s3://data/set/index.json", "s3://public/elsewhere.json", tmp_path / "local.json"] * 2:
        wds("index", "s3://data/set/*.tar", "-o", manifest, env=env)
        wds("batches", manifest, *ORDER, "--steps=20", "--save-state", tmp_path / "state", env=env)
        assert wds_json("batches", manifest, *ORDER, "--resume", tmp_path / "state", env=env) == whole[20:]
    assert json.loads(s3.curl("data/set/index.json"))["shardlist"][0]["url"] == "train-000.tar"
    assert wds_json("check", "s3://data/set/index.json", env=env)[-1]["errors"] == 0


def test_nothing_is_overwritten_unasked_and_never_an_input(env, small, nginx):
    output = ["-o", "s3://data/small/a b+%d.tar", "--max-count=50"]
    assert "exists" in wds("repack", nginx.data / "s-1.tar", *output, status=1, env=env).errors
    assert "one of the inputs" in wds("repack", "s3://data/small/", *output, "--overwrite", status=1, env=env).errors
    assert "exists" in wds("index", nginx.data, "-o", "s3://data/small/a b+0.tar", status=1, env=env).errors
    assert contents("s3://data/small/", env=env) == small
    assert "pipe:" in wds("repack", nginx.data, "-o", f"{nginx.url}/%d.tar", status=1, env=env).errors


def test_a_shard_is_visible_only_when_complete_and_a_failure_leaves_no_parts(env, s3, nginx, tmp_path):
    wds("repack", *[nginx.data / "m.json"] * 4, "--renumber", "-o", tmp_path / "long.tar")
    command = [WDS, "repack", "-", "-o", "s3://data/unfinished/%d.tar"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with proxy(s3.url) as store, subprocess.Popen(command, **pipes, env=s3_environment(store.url)) as writer:
        has_third_part = threading.Event()
        store.before = lambda request: "partNumber=3" in request.path and has_third_part.set()
        writer.stdin.write((tmp_path / "long.tar").read_bytes()[:30_000_000])
        assert has_third_part.wait(60)
        assert "404" in wds("ls", "s3://data/unfinished/0.tar", status=1, env=env).errors
        assert b"cut short" in writer.communicate()[1]
        assert [method for method, path, _ in store.tries if "uploadId" in path][-1] == "DELETE"
    assert "no file matches" in wds("ls", "s3://data/unfinished/*", status=1, env=env).errors


def test_refusals_give_the_servers_reason(s3, small, nginx):
    wrong = s3_environment(s3.url, AWS_SECRET_ACCESS_KEY="mistyped")
    for command in [
        ["ls", "s3://data/small/a b+0.tar"],
        ["ls", "s3://data/*"],
        ["repack", nginx.data, "-o", "s3://data/no.tar"],
    ]:
        errors = wds(*command, "--on-error=skip", status=1, env=wrong).errors
        assert "403 Forbidden: SignatureDoesNotMatch" in errors and "mistyped" not in errors and "tries" not in errors
    assert "NoSuchKey" in wds("ls", "s3://data/none.tar", status=1, env=s3_environment(s3.url)).errors

    nobody = environment(AWS_ENDPOINT_URL=s3.url)
    assert "--anonymous" in wds("ls", "s3://public/small/", status=1, env=nobody).errors
    assert contents("s3://public/small/", "--anonymous", env=nobody) == small
    assert "AccessDenied" in wds("ls", "s3://data/small/", "--anonymous", status=1, env=nobody).errors


def test_profiles(s3, small, tmp_path):
    config = f"""\ufeff# made by hand\r
[default]\r
endpoint_url = {s3.url}\r
[profile  served]
services = own
s3 =
  aws_access_key_id = nested
{KEYS}
[services own]
s3 =
  endpoint_url = {s3.url}
[profile process]
endpoint_url={s3.url}
credential_process = echo run >> {tmp_path}/runs; cat {tmp_path}/keys.json
[profile sso]
endpoint_url = {s3.url}
sso_session = company
[profile expired]
endpoint_url = {s3.url}
role_arn = arn
"""
    aws = f'#!/bin/sh\n[ "$6" = sso ] && cat {tmp_path}/keys.json || {{ echo Token has expired >&2; exit 1; }}'
    files = {".aws/config": config, ".aws/credentials": f"[default]\n{KEYS}", "keys.json": json.dumps(JSON_KEYS)}
    (write_files(tmp_path, files | {"aws": aws}) / "aws").chmod(0o755)
    env = environment(HOME=tmp_path, PATH=f"{tmp_path}:/usr/bin:/bin")
    for profile in ["", "served", "process", "sso"]:
        assert contents("s3://data/small/", env=env | {"AWS_PROFILE": profile}) == small
    assert (tmp_path / "runs").read_text() == "run\n"
    for profile, status, words in [("expired", 1, "Token has expired"), ("typo", 2, "no AWS profile typo")]:
        assert words in wds("ls", "s3://data/small/a b+0.tar", status=status, env=env | {"AWS_PROFILE": profile}).errors


class Metadata(Handler):
    def do_PUT(self):
        self.reply(self.server.status, "session")

    def do_GET(self):
        self.reply(200, json.dumps(JSON_KEYS | {"Token": ""}) if self.path.endswith("/role") else "role")


def test_a_machines_role_and_its_absence(s3, small):
    with running(Metadata, status=404) as service, proxy(s3.url) as store:
        own_service = {"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": service.url}
        env = environment(AWS_ENDPOINT_URL=store.url, **own_service)
        errors = wds("ls", "s3://data/small/a b+0.tar", "--on-error=skip", status=1, env=env).errors
        assert "no credentials were found" in errors
        service.status = 200
        assert contents("s3://data/small/", env=env) == small


class Regional(Handler):
    def do_GET(self):
        if "/eu-north-1/s3/" not in self.headers["Authorization"]:
            return self.reply(301, "<Error><Code>PermanentRedirect</Code></Error>", x_amz_bucket_region="eu-north-1")
        self.reply(200, self.server.shard)


def test_the_buckets_region_is_found(nginx):
    with running(Regional, shard=(nginx.data / "s-0.tar").read_bytes()) as server:
        assert contents("s3://far/0.tar", env=s3_environment(server.url)) == contents(nginx.data / "s-0.tar")


def test_an_expired_token_is_a_refusal_although_s3_answers_400():
    class Expired(Handler):
        def do_GET(self):
            self.reply(400, "<Error><Code>ExpiredToken</Code></Error>")

        do_HEAD = do_GET

    with running(Expired) as store:
        assert wds_json("check", "s3://data/0.tar", env=s3_environment(store.url), status=1)[0]["kind"] == "denied"


class OddKeys(Handler):
    """SeaweedFS would tidy these keys."""

    def do_GET(self):
        if "list-type" not in self.path:
            return self.reply(*(200, self.server.shard) if self.path == "/box/set/a//0.tar" else (404, ""))
        entry = "<Contents><Key>{}</Key><Size>1</Size><LastModified>2026-12-25T00:00:00Z</LastModified></Contents>"
        entries = map(entry.format, ["set/a//0.tar", "set/logs//run.txt", "set/../notes"])
        self.reply(200, f"<ListBucketResult>{''.join(entries)}</ListBucketResult>")


@pytest.mark.parametrize("source", ["set/a//0.tar", "set/**/*.tar"])
def test_keys_with_empty_parts(nginx, source):
    with running(OddKeys, shard=(nginx.data / "s-0.tar").read_bytes()) as server:
        assert contents(f"s3://box/{source}", env=s3_environment(server.url)) == contents(nginx.data / "s-0.tar")


def test_a_dataset_of_energons_in_a_bucket(env, s3, nginx):
    wds("repack", nginx.data / "s-0.tar", "-o", "s3://data/energon/0.tar", "--manifest=none", env=env)
    put = "import botocore.session as boto; boto.get_session().create_client('s3').put_object"
    official(f"{put}(Bucket='data', Key='energon/.nv-meta/.info.yaml', Body=b'shard_counts: {{0.tar: 100}}')", env=env)
    assert wds_json("plan", "s3://data/energon/.nv-meta/", env=env)[0]["samples"] == 100
    assert contents("s3://data/energon/", env=env) == contents(nginx.data / "s-0.tar")
