"""What the tests of remote sources share."""

import os
import random
import sys

from serving import Handler, running
from support import run, tar_bytes, wds, wds_json

FOREIGN = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "HF_", "HUGGING", "WDS_", "SSL_CERT", "XDG_", "STORAGE_", "IDENTITY_")
FOREIGN += ("MSI_", "CLOUDSDK_", "REQUESTS_CA", "CURL_CA")


def environment(**variables):
    """Without this machine's credentials and proxies."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    kept = {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")}
    closed = {"HOME": "/nonexistent", "AWS_EC2_METADATA_DISABLED": "true"}
    return kept | closed | {name: str(value) for name, value in variables.items()}


def s3_environment(endpoint, **variables):
    keys = {"AWS_ACCESS_KEY_ID": "KEY", "AWS_SECRET_ACCESS_KEY": "very-secret"}
    return environment(AWS_ENDPOINT_URL=endpoint, **keys | variables)


def noise_shard(shard, count=100, size=30_000, seed=0):
    generator = random.Random(f"{shard} {seed}")
    return tar_bytes((f"{shard}-{number:03}.bin", generator.randbytes(size)) for number in range(count))


def write_dataset(folder):
    """Three shards of 3 MB, and m.json."""
    folder.mkdir(exist_ok=True)
    for shard in range(3):
        (folder / f"s-{shard}.tar").write_bytes(noise_shard(shard))
    wds("index", folder / "s-{0..2}.tar", "-o", folder / "m.json")
    return folder


def contents(*arguments, **keywords):
    """Each sample's key, and its payloads' hashes."""
    keywords.setdefault("env", environment())
    return [(sample["key"], sample["fields"]) for sample in wds_json("ls", "--sha256", *arguments, **keywords)]


def counters(*arguments, **keywords):
    keywords.setdefault("env", environment())
    [run] = wds_json("bench", *arguments, **keywords)
    return run["counters"] | {"checksum": run["checksum"]}


def official(script, *arguments, env):
    """What a service's own Python client prints, in the same environment. It reaches no other machine."""
    with running(Handler) as refusing:
        fence = {"http_proxy": refusing.url, "https_proxy": refusing.url, "no_proxy": "127.0.0.1,localhost"}
        return run(sys.executable, "-c", script, *arguments, env=fence | env).stdout


def write_program(folder, name, script):
    """Returns a PATH that finds it."""
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}:/usr/bin:/bin"
