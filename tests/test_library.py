"""libwds as installed: its symbols, headers, packages, and the rules at its boundary."""

import re
import shutil

import pytest
from support import NO_IO_PREFIX, PREFIX, ROOT, STRICT, pkg_config, run, tar_bytes, tool, valgrind, wds, wds_json

PROTOTYPE = r"^(\w[^;{(]*)\b(wds_\w+)\(([^;]*)\);"


def exported(prefix):
    symbols = run("nm", "--dynamic", "--defined-only", prefix / "lib/libwds.so").stdout.decode()
    return {line.split()[-1] for line in symbols.splitlines()}


def test_the_shared_library_exports_just_what_the_header_declares():
    declared = {name for _, name, _ in re.findall(PROTOTYPE, (PREFIX / "include/wds.h").read_text(), re.MULTILINE)}
    assert "wds_version" in declared
    assert exported(PREFIX) == declared
    assert exported(NO_IO_PREFIX) == {name for name in declared if not re.match("wds_(loader|writer|edit)_", name)}


@pytest.mark.parametrize(("compiler", "standard", "header"), [("cc", "c99", "wds.h"), ("c++", "c++20", "wds.hpp")])
def test_headers_stand_alone_and_give_the_version(compiler, standard, header, tmp_path):
    source = tmp_path / ("main.c" if compiler == "cc" else "main.cpp")
    source.write_text(
        f"#include <{header}>\n#include <stdio.h>\nint main(void) {{ return puts(wds_version()) < 0; }}\n"
    )
    archive = [flag.replace("-lwds", "-l:libwds.a") for flag in pkg_config(PREFIX, "--cflags", "--libs", "--static")]
    run(compiler, f"-std={standard}", *STRICT, "-Wconversion", source, "-o", tmp_path / "main", *archive)
    version = run(tmp_path / "main").stdout.decode().strip()
    assert [version] == pkg_config(PREFIX, "--modversion") == wds("--version").stdout.decode().split()[1:]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The archive from `make dist`, unpacked."""
    folder = tmp_path_factory.mktemp("release")
    (archive,) = (ROOT / "dist").glob("wds-*.tar.gz")
    run("tar", "-xf", archive, "-C", folder)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved prefix")


def test_the_release_has_the_command_and_the_licences(release, shards):
    assert len(run(release / "bin/wds", "ls", shards).stdout.splitlines()) == 72
    assert "Independent JPEG Group" in (release / "share/doc/wds/THIRD-PARTY").read_text()
    assert "libwds.so.0]" in run("readelf", "--dynamic", release / "lib/libwds.so").stdout.decode()


@pytest.mark.parametrize("library", ["-lwds", "-l:libwds.a"])
def test_pkg_config_finds_the_release(release, library, shards, tmp_path):
    flags = [flag.replace("-lwds", library) for flag in pkg_config(release, "--cflags", "--libs", "--static")]
    rpath = [f"-Wl,-rpath,{release}/lib"] if library == "-lwds" else []
    run("cc", release / "share/doc/wds/examples-c/read_shards.c", "-o", tmp_path / "main", *flags, *rpath)
    assert len(run(tmp_path / "main", shards).stdout.splitlines()) == 72


@pytest.mark.parametrize("target", ["wds::wds", "wds::static"])
def test_cmake_finds_the_release(release, target, shards, tmp_path):
    project = shutil.copytree(ROOT / "examples-cpp", tmp_path / "project")
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("wds::wds", target))
    run(tool("cmake"), "-S", project, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={release}")
    run(tool("cmake"), "--build", tmp_path / "build")
    assert run(tmp_path / "build/two_ranks", shards, 1).stdout.count(b"epoch 0") == 2


def test_every_function_takes_null_and_zero(build, tmp_path):
    """The program is made from the header, so that no new function is missed."""
    calls = []
    for result, name, parameters in re.findall(PROTOTYPE, (PREFIX / "include/wds.h").read_text(), re.MULTILINE):
        count = len(re.sub(r"\)\s*\([^)]*\)", "", parameters).split(",")) * (parameters != "void")
        call = f"{name}({', '.join('0' * count)})"
        # Without an error to describe, the status of one is WDS_OK.
        is_checked = result.strip() == "wds_status" and name != "wds_error_status"
        calls.append(f'if ({call} != WDS_ERROR_USAGE) puts("{name}");' if is_checked else f"{call};")
    assert len(calls) == len(exported(PREFIX))
    source = tmp_path / "null.c"
    source.write_text("#include <stdio.h>\n#include <wds.h>\nint main(void) {\n" + "\n".join(calls) + "\n}\n")
    done = run(build(source))
    assert done.stdout == done.stderr == b""


def test_ten_thousand_loaders_and_a_thousand_epochs_leave_nothing_behind(build, shards, tmp_path):
    wds("index", shards, "-o", tmp_path / "m.json")
    assert run(build("tests/endurance.cpp"), shards, tmp_path / "m.json").errors == ""


def test_calls_in_any_order_do_no_harm(build, shards, tmp_path):
    wds("index", shards, "-o", tmp_path / "m.json")
    command = [build("tests/misordered.cpp"), shards, tmp_path / "m.json"]
    assert run(*command, 600, cwd=tmp_path).errors == valgrind(*command, 12, cwd=tmp_path).errors == ""


def test_c_boundary(build, shards):
    first = shards.replace("{0..2}", "0")
    assert valgrind(build("tests/boundary.c"), first).errors == ""
    assert run(build("tests/boundary.c"), first, "fork").errors == ""


def test_cpp_wrapper(build, shards, tmp_path):
    (tmp_path / "cut.tar").write_bytes((tmp_path / "s-0.tar").read_bytes()[:2562])
    (tmp_path / "large.tar").write_bytes(tar_bytes([("a.bin", bytes(50_000)), ("b.bin", b"")]))
    assert valgrind(build("tests/wrapper.cpp"), tmp_path / "s-0.tar", tmp_path / "cut.tar", cwd=tmp_path).errors == ""


def test_cpp_writers(build, tmp_path):
    assert valgrind(build("tests/writers.cpp"), cwd=tmp_path).errors == ""
    assert wds_json("info", tmp_path / "s.manifest.json")[0]["classes"] == ["even", "odd"]
    assert wds_json("check", tmp_path / "s.manifest.json") == [{"shards": 3, "samples": 5, "errors": 0, "warnings": 0}]


def test_demo(tmp_path):
    lines = run(ROOT / "scripts/demo.sh", PREFIX, tmp_path).stdout.decode().splitlines()
    assert len(lines) == 4
    assert all("1000 samples" in line for line in lines)
