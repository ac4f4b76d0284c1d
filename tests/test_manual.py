"""The manual's C++ samples and local commands run as they are written. python/tests has those in Python."""

import os
import re

import pytest
from manual import prepare, samples
from support import PREFIX, pkg_config, run

# What the samples leave to their reader. The trainer's test has the real libtorch.
PRELUDE = """
#include <iostream>
#include <wds.hpp>
namespace at {
struct Tensor {};
Tensor fromDLPack(DLManagedTensor* tensor) { return tensor ? Tensor() : throw 1; }
}
struct { std::string loader_state; }* checkpoint;
const int rank = 0;
const char* jpeg_bytes = "JPEG";
void train(at::Tensor, at::Tensor) {}
void upload(std::string_view) {}
std::string tokenize(std::string_view text, std::uint64_t) { return std::string(text); }
"""


@pytest.mark.parametrize(**samples("cpp"))
def test_cpp(code, tmp_path):
    prepare(tmp_path, code)
    if "loader." in code and "wds::Loader" not in code:
        code = f'wds::Loader loader("train.json", {{{{"decode", "txt"}}}}); {code} loader.next_batch().value();'
    (tmp_path / "main.cpp").write_text(f"{PRELUDE} int main() {{\n{code}\n}}")
    flags = [*pkg_config(PREFIX, "--cflags", "--libs"), f"-Wl,-rpath,{PREFIX}/lib"]
    run("c++", "-std=c++17", "main.cpp", "-o", "main", *flags, cwd=tmp_path)
    assert run(tmp_path / "main", cwd=tmp_path).errors == ""


@pytest.mark.parametrize(**samples("sh"))
def test_local_commands(code, tmp_path):
    """Servers, the viewer and `make` have tests of their own."""
    prepare(tmp_path, code)
    environment = os.environ | {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}
    for line in code.splitlines():
        if line.startswith("wds ") and not re.search("://|wds view", line):
            assert "warning" not in run("bash", "-c", line, cwd=tmp_path, env=environment).errors
