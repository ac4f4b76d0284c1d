"""These tests use wds as a customer would: `make test` installs it in build/ first."""

import pytest
from support import NO_IO_PREFIX, ROOT, compile_program, tar_bytes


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
