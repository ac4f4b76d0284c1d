"""libwds inside other people's programs, and on the machines that they have."""

import os
import random
import re
import shutil
import socket

import pytest
from manual import sample
from support import PREFIX, ROOT, STRICT, run, tool, wds, write_files

SHARED = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lwds"]


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """For embedding.cpp. The pictures are large enough to be read one by one."""
    folder, noise = tmp_path_factory.mktemp("pictures"), random.Random(1)
    write_files(folder, {f"{n}.ppm": b"P6 110 110 255\n" + noise.randbytes(110 * 110 * 3) for n in range(60)})
    (folder / "list.csv").write_text("key,path,label\n" + "".join(f"{n},{n}.ppm,{'abc'[n % 3]}\n" for n in range(60)))
    flags = ["--key-column=key", "--path-column=path", "--label-column=label", "--max-count=25"]
    wds("create", "list.csv", "-o", "s-%d.tar", *flags, cwd=folder)
    wds("measure", "s.manifest.json", "-o", "sized.json", "--column", "size=bytes(ppm)", cwd=folder)
    # It never accepts, so requests get no answer.
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        yield folder / "s.manifest.json", folder / "sized.json", f"http://127.0.0.1:{stalled.getsockname()[1]}/a.tar"


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_a_host_with_a_sanitizer(sanitizer, arguments, tmp_path):
    flags = ["-std=c++20", *STRICT, f"-fsanitize={sanitizer}"]
    run("c++", *flags, ROOT / "tests/embedding.cpp", "-o", tmp_path / "main", *SHARED)
    environment = os.environ | {"TSAN_OPTIONS": f"suppressions={PREFIX}/share/wds/tsan.supp"}
    # This compiler's sanitizers cannot cope with all the places that newer kernels choose.
    command = ["setarch", "--addr-no-randomize", tmp_path / "main", *arguments]
    assert run(*command, env=environment, timeout=60).errors == ""


def test_the_static_library_defines_only_its_own_names():
    names = run("nm", "--extern-only", "--defined-only", "--just-symbols", PREFIX / "lib/libwds.a").stdout.split()
    assert b"wds_loader_open" in names
    assert [name for name in names if not name.startswith(b"wds_")] == []


def test_the_shared_library_stays_loaded_for_the_threads_that_used_it():
    assert "NODELETE" in run("readelf", "--dynamic", PREFIX / "lib/libwds.so").stdout.decode()


def test_fetch_content_beside_the_hosts_own_codecs(tmp_path):
    tool("system-codecs")
    source = tmp_path / "source"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split(b"\0"):
        if (file := ROOT / name.decode()).is_file():
            (source / name.decode()).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, source / name.decode())
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Copy"]:
        run(*git, *command)
    (tmp_path / "manual.cmake").write_text(sample("cmake", "docs/c-and-cpp.md-0").replace("URL", source.as_uri()))
    quick = ["-DWDS_FEATURES=decode", "-DWDS_PROFILE=demo", f"-DWDS_TARGET_DIR={ROOT}/target/fetched"]
    run(tool("cmake"), "-S", ROOT / "tests/fetched", "-B", tmp_path / "build", *quick)
    run(tool("cmake"), "--build", tmp_path / "build", timeout=1200)
    for program in "trainer", "with_static":
        assert run(tmp_path / "build" / program).stdout.split() == [b"40", b"200"]


def test_the_release_runs_on_the_oldest_glibc(shards, tmp_path):
    libraries = tool("oldest-glibc") / "lib64"
    old = [libraries / "ld-linux-x86-64.so.2", "--library-path", f"{libraries}:{PREFIX}/lib"]
    assert len(run(*old, PREFIX / "bin/wds", "ls", shards).stdout.splitlines()) == 72
    compiler = run(ROOT / "scripts/tool.sh", "portable-cc", "x86_64-unknown-linux-gnu").stdout.decode().strip()
    for library in [f"-L{PREFIX}/lib", "-lwds"], [PREFIX / "lib/libwds.a", "-lgcc_s"]:
        run(compiler, ROOT / "examples-c/read_shards.c", f"-I{PREFIX}/include", *library, "-o", tmp_path / "main")
        assert len(run(*old, tmp_path / "main", shards).stdout.splitlines()) == 72


def test_auditwheel_confirms_the_wheels_tag():
    (wheel,) = (ROOT / "dist").glob("libwds-*-cp310-abi3-manylinux_2_28_*.whl")
    verdict = run(tool("python-test") / "auditwheel", "show", wheel).stdout.decode()
    assert int(re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_', verdict)[1]) <= 28


def test_the_wheel_runs_on_the_oldest_python(arguments, tmp_path):
    python, (wheel,) = tool("oldest-python"), (ROOT / "dist").glob("libwds-*.whl")
    run(python, "-m", "pip", "install", "--target", tmp_path, wheel)
    script = """
import compileall, libwds, sys
assert sys.version_info[:2] == (3, 10) and compileall.compile_dir("libwds", quiet=1, force=True)
dataset = libwds.Dataset(sys.argv[1], batch_size=20, shuffle=True, decode="ppm(size=8), cls").map(lambda it: it)
first, state = next(iter(dataset)), dataset.state_dict()
dataset.load_state_dict(state)
with libwds.ShardWriter("copy-%d.tar") as writer:
    writer.write({"__key__": "a", "txt": "b"})
print(first["ppm"].shape[0], len(list(dataset)), libwds.IndexedDataset("copy.manifest.json")[0]["__key__"])
"""
    assert run(python, "-c", script, arguments[0], cwd=tmp_path).stdout == b"20 2 a\n"


def test_the_reference_has_every_function_and_every_kind_of_error():
    reference = (ROOT / "docs/c-reference.md").read_text()
    functions = re.findall(r"\b(wds_\w+)\(", (ROOT / "include/wds.h").read_text())
    assert [name for name in functions if f"`{name}`" not in reference] == []
    kinds = re.findall(r'^    \w+ = "(\w+)", (\w+);', (ROOT / "core/src/error.rs").read_text(), re.MULTILINE)
    listed = re.findall(r"^\| `([a-z_]+)` \| (\w+) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    assert len(kinds) > 40 and sorted(listed) == sorted((name, group.lower()) for name, group in kinds)
