"""The tutorials and the guides run from top to bottom, and print what they show."""

import os

import group_data
import pytest
import real_servers
import view_data
from manual import WALKS, blocks, check_transcript, shell_environment
from remote import s3_environment
from support import ROOT, run, wds

TUTORIAL = blocks(ROOT / "docs/tutorial.md")


def follow(examples, folder, env):
    for language, code in examples:
        if language == "sh":
            run("bash", "-ec", code, cwd=folder, env=env)
        elif language == "console":
            check_transcript(code, folder, env)
        else:
            # A program's first line names its file.
            (folder / code.split()[1]).write_text(code)


def photos(folder, env, broken=None):
    follow(TUTORIAL[:2], folder, env)
    if broken:
        os.truncate(folder / "photos" / broken, 700)
    wds("create", "photos", "--classes", "--max-count=50", "-o", "photos-%06d.tar", cwd=folder)


@pytest.mark.parametrize("page", WALKS, ids=lambda page: page.stem)
def test_walk(page, tmp_path, request):
    [port] = real_servers.free_ports(1)
    env = shell_environment() | {"PET_MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    match page.stem:
        case "tutorial-cpp":
            follow(TUTORIAL[:3], tmp_path, env)
        case "filter":
            view_data.write(tmp_path)
        case "batch-by-length":
            group_data.speech(tmp_path, None)
        case "slow-loading":
            photos(tmp_path, env)
        case "mend-a-shard":
            photos(tmp_path, env, broken="blue/05.jpg")
            os.truncate(tmp_path / "photos-000001.tar", 100_000)
        case "stream-from-s3":
            photos(tmp_path, env)
            env = shell_environment(s3_environment(request.getfixturevalue("s3").url))
    follow(blocks(page), tmp_path, env)


@pytest.fixture
def s3(tmp_path_factory):
    with real_servers.seaweedfs(tmp_path_factory.mktemp("s3")) as running:
        yield running
