"""These tests use wds as a customer would: `make test` installs it in build/ first."""

import pytest
import real_servers
from playwright.sync_api import expect, sync_playwright
from remote import write_dataset
from serving import serve
from support import NO_IO_PREFIX, PREFIX, ROOT, compile_program, corpus_files, leave_out, tar_bytes, tool, wds
from viewing import Viewer, pets

# Begun last, one of these would leave the other processes idle.
SLOW_FILES = {"test_embedding.py", "test_recovery.py", "test_trainer.py", "test_viewer.py", "test_viewer_scale.py"}
SLOW_FILES |= {"test_viewer_browsing.py", "test_viewer_diagnosis.py", "test_viewer_opening.py"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a source file of the repository, once."""
    folder, built = tmp_path_factory.mktemp("programs"), {}

    def program(source, without_io=False):
        if (source, without_io) not in built:
            output = folder / f"program-{len(built)}"
            compile_program(ROOT / source, output, *([NO_IO_PREFIX] if without_io else []))
            built[source, without_io] = output
        return built[source, without_io]

    return program


@pytest.fixture
def shards(tmp_path):
    """Three shards of 40, 25 and 7 samples, as a brace list."""
    for shard, count in enumerate([40, 25, 7]):
        members = [(f"{shard}-{n:02}.{field}", f"{field} {n}") for n in range(count) for field in ("txt", "cls")]
        (tmp_path / f"s-{shard}.tar").write_bytes(tar_bytes(members))
    return f"{tmp_path}/s-{{0..2}}.tar"


@pytest.fixture(scope="session")
def corpus():
    return corpus_files()


@pytest.fixture
def server(tmp_path):
    with serve(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def site():
    if not (PREFIX / "share/wds/viewer").is_dir():
        leave_out("the viewer")
    with serve(PREFIX / "share/wds/viewer") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        # No name resolves, so that the browser reaches nothing but this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=[rules, "--no-proxy-server"])


@pytest.fixture
def viewer(browser, site):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        driven = Viewer(context.new_page(), site.url)
        yield driven
        assert driven.accidents == []


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    """It serves a dataset under /data."""
    with real_servers.nginx(tmp_path_factory.mktemp("nginx")) as running:
        running.data = write_dataset(running.www / "data")
        yield running


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with real_servers.seaweedfs(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def zoo(tmp_path):
    """Three shards of 100 samples, and their manifest."""
    for shard in range(3):
        (tmp_path / f"pets-{shard}.tar").write_bytes(tar_bytes(pets(100 * shard, 100 * shard + 100)))
    wds("index", tmp_path / "pets-{0..2}.tar", "-o", tmp_path / "pets.json")
    return tmp_path
