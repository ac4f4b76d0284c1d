"""AWS's variables and profiles mean to wds what they mean to botocore."""

import datetime
import json
import re
import ssl
import time
from urllib.parse import urlsplit

import pytest
from remote import contents, counters, environment, official, s3_environment, write_program
from serving import Handler, running
from support import run, tar_bytes, tool, wds, write_files

SHARD = tar_bytes([("a.txt", "text")])
BOTOCORE = """
import sys, botocore.config, botocore.exceptions, botocore.session
client = botocore.session.get_session().create_client("s3", config=botocore.config.Config(retries={"max_attempts": 0}))
try:
    sys.stdout.buffer.write(client.get_object(Bucket=sys.argv[1], Key="0.tar")["Body"].read())
except botocore.exceptions.ProxyConnectionError:
    pass
"""
PROFILE = "[default]\naws_access_key_id = OWN\naws_secret_access_key = own-secret\n"


class Recorder(Handler):
    """A store, or a proxy before one. It notes where each request goes, and whose it is."""

    def do_GET(self):
        key = re.search(r"Credential=(\w+)", self.headers["Authorization"])[1]
        place = self.headers["Host"] + urlsplit(self.path).path
        self.server.seen.append((place, key, self.headers.get("x-amz-security-token")))
        if not self.server.accepts(key):
            return self.reply(400, "<Error><Code>ExpiredToken</Code></Error>")
        self.reply_with_file(self.server.shard)

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.reply(502)


def recorder(shard=SHARD, accepts=lambda key: True, **habits):
    return running(Recorder, seen=[], shard=shard, accepts=accepts, **habits)


def agreed(store, env):
    """What both clients send."""
    assert wds("cat", "s3://box/0.tar", "a.txt", env=env).stdout == b"text"
    assert official(BOTOCORE, "box", env=env) == SHARD
    [request] = set(store.seen)
    return request


def keys_as_json(key, seconds=3600):
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
    keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "secret", "Token": "session"}
    return json.dumps(keys | {"Expiration": expiry.isoformat()})


def test_the_bucket_goes_into_the_hosts_name_on_request(tmp_path):
    write_files(tmp_path, {".aws/config": "[default]\ns3 =\n  addressing_style = virtual\n"})
    with recorder() as proxy:
        env = s3_environment("http://store.test", HOME=tmp_path, http_proxy=proxy.url)
        assert agreed(proxy, env)[0] == "box.store.test/0.tar"


@pytest.mark.parametrize(
    "variables", [{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, {"AWS_SESSION_TOKEN": "old"}]
)
def test_empty_and_stray_variables_do_not_spoil_a_profile(tmp_path, variables):
    write_files(tmp_path, {".aws/credentials": PROFILE})
    with recorder() as store:
        assert agreed(store, environment(AWS_ENDPOINT_URL=store.url, HOME=tmp_path, **variables))[1:] == ("OWN", None)


class Container(Handler):
    def do_GET(self):
        self.server.asked += 1
        is_allowed = self.headers.get("Authorization") == self.server.token and self.server.is_up(self.server.asked)
        self.reply(*(200, keys_as_json("ROLE", self.server.seconds)) if is_allowed else (403, ""))


@pytest.mark.parametrize("token", [None, "secret-word"])
def test_a_containers_role(token):
    with recorder() as store, running(Container, token=token, asked=0, is_up=bool, seconds=3600) as service:
        env = environment(AWS_ENDPOINT_URL=store.url, AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{service.url}/keys")
        env |= {"AWS_CONTAINER_AUTHORIZATION_TOKEN": token} if token else {}
        assert agreed(store, env)[1:] == ("ROLE", "session")


def test_credentials_stay_in_use_while_their_renewal_fails(nginx, tmp_path):
    (tmp_path / "token").write_text("word")
    slowly = {"shard": (nginx.data / "s-0.tar").read_bytes(), "accepts": lambda key: not time.sleep(0.05)}
    # They end in two minutes, so renewal is due at once.
    once = {"token": "word", "asked": 0, "is_up": lambda asked: asked == 1, "seconds": 120}
    with recorder(**slowly) as store, running(Container, **once) as service:
        env = environment(AWS_ENDPOINT_URL=store.url, AWS_CONTAINER_CREDENTIALS_FULL_URI=service.url)
        env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(tmp_path / "token")
        counted = counters("s3://box/0.tar", "--memory-budget=16MB", "--connections=1", env=env)
        assert (counted["samples"], counted["retries"]) == (100, 0) and service.asked > 1


def test_credentials_that_are_refused_midway_are_fetched_again(nginx, tmp_path):
    write_files(tmp_path, {"OLD": keys_as_json("OLD"), "NEW": keys_as_json("NEW")})
    write_program(tmp_path, "keys", f"cd {tmp_path}; cat OLD; cp NEW OLD; echo run >> runs")
    write_files(tmp_path, {".aws/config": f"[default]\ncredential_process = {tmp_path}/keys\n"})
    with recorder((nginx.data / "s-0.tar").read_bytes(), lambda key: key == "NEW" or len(store.seen) < 4) as store:
        env = environment(AWS_ENDPOINT_URL=store.url, HOME=tmp_path)
        assert contents("s3://box/0.tar", "--memory-budget=16MB", env=env) == contents(nginx.data / "s-0.tar")
    assert (tmp_path / "runs").read_text() == "run\n" * 2


def test_a_self_signed_certificate_that_the_user_names(tmp_path):
    for name in "own", "other":
        flags = ["-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key"]
        run(tool("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048", *flags, "-out", name, cwd=tmp_path)
    write_files(tmp_path, {".aws/config": f"[default]\nca_bundle = {tmp_path}/own\n"})
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "own", tmp_path / "own.key")
    with recorder(tls=tls) as store:
        for setting in [{"AWS_CA_BUNDLE": tmp_path / "own"}, {"HOME": tmp_path}]:
            assert agreed(store, s3_environment(store.url, **setting))[1] == "KEY"
        assert len(contents("s3://box/0.tar", env=s3_environment(store.url, SSL_CERT_FILE=tmp_path / "own"))) == 1
        for url, name in [(store.url, "other"), (store.url.replace("127.0.0.1", "localhost"), "own")]:
            env = s3_environment(url, AWS_CA_BUNDLE=tmp_path / name)
            assert "certificate" in wds("ls", "s3://box/0.tar", status=1, env=env).errors


@pytest.mark.parametrize(
    ("bucket", "region", "host"),
    [
        ("box", "cn-north-1", "s3.cn-north-1.amazonaws.com.cn:443"),
        ("box--usw2-az1--x-s3", "us-west-2", "s3express-usw2-az1.us-west-2.amazonaws.com:443"),
    ],
)
def test_the_endpoint_follows_from_the_bucket_and_the_region(bucket, region, host):
    """The proxy notes the host, and connects to nothing."""
    with recorder() as proxy:
        env = s3_environment("", AWS_DEFAULT_REGION=region, https_proxy=proxy.url, http_proxy=proxy.url)
        wds("ls", f"s3://{bucket}/0.tar", "--retries=0", status=1, env=env)
        official(BOTOCORE, bucket, env=env)
        assert [place.removeprefix(f"{bucket}.") for place in proxy.seen] == [host, host]
