"""libwds as installed: its symbols, headers, packages, and the rules at its boundary."""

import re
import shutil

import pytest
from support import NO_IO_PREFIX, PREFIX, ROOT, STRICT, pkg_config, run, tar_bytes, tool, valgrind, wds, wds_json


def exported(prefix):
    symbols = run("nm", "--dynamic", "--defined-only", prefix / "lib/libwds.so").stdout.decode()
    return {line.split()[-1] for line in symbols.splitlines()}


def test_the_shared_library_exports_just_what_the_header_declares():
    declared = set(re.findall(r"^\w[^;{(]*\b(wds_\w+)\(", (PREFIX / "include/wds.h").read_text(), re.MULTILINE))
    assert "wds_version" in declared
    assert exported(PREFIX) == declared
    assert exported(NO_IO_PREFIX) == {name for name in declared if not re.match("wds_(loader|writer)_", name)}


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


@pytest.mark.parametrize("target", ["wds::wds", "wds::static"])
def test_cmake_finds_a_moved_installation(target, shards, tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "moved prefix", symlinks=True)
    project = shutil.copytree(ROOT / "examples-cpp", tmp_path / "project")
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("wds::wds", target))
    run(tool("cmake"), "-S", project, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={moved}")
    run(tool("cmake"), "--build", tmp_path / "build")
    assert run(tmp_path / "build/two_ranks", shards, 1).stdout.count(b"epoch 0") == 2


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
