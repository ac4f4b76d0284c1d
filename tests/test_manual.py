"""The manual's C++ samples and local commands run as they are written. python/tests has those in Python."""

import itertools
import os
import re

import pytest
from manual import prepare, sample, samples
from support import PREFIX, compile_program, pkg_config, run, tar_bytes, wds

# What the samples leave to their reader. The trainer's test has the real libtorch.
PRELUDE = """
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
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
std::vector<std::uint8_t> decode_clip(std::string_view, std::uint64_t) { return std::vector<std::uint8_t>(1204224); }
std::int64_t sum_over_ranks(std::int64_t own) { return own; }
std::vector<bool> judge(const wds::Batch& batch) {
  std::vector<bool> answers;
  for (const wds::Sample sample : batch) answers.push_back(sample.key().back() == '0');
  return answers;
}
"""


def compiled(code, folder):
    (folder / "main.cpp").write_text(f"{PRELUDE} int main() {{\n{code}\n}}")
    flags = [*pkg_config(PREFIX, "--cflags", "--libs"), f"-Wl,-rpath,{PREFIX}/lib"]
    run("c++", "-std=c++17", "main.cpp", "-o", "main", *flags, cwd=folder)
    return folder / "main"


@pytest.mark.parametrize(**samples("cpp"))
def test_cpp(code, tmp_path):
    prepare(tmp_path, code)
    if "loader." in code and "wds::Loader" not in code:
        code = f'wds::Loader loader("train.json", {{{{"decode", "txt"}}}}); {code} loader.next_batch().value();'
    assert run(compiled(code, tmp_path), cwd=tmp_path).errors == ""


@pytest.mark.parametrize(**samples("c"))
def test_c(code, tmp_path):
    prepare(tmp_path, code)
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n#include <wds.h>\nint main(void) {{\n{code}}}\n")
    compile_program(tmp_path / "main.c", tmp_path / "main")
    assert run(tmp_path / "main", cwd=tmp_path).stdout == b"0\n1\n2\n"


def test_the_recipe_for_validation_gives_the_result_of_one_process(tmp_path):
    """Each rank prints its own sums here, and the test adds them."""
    (tmp_path / "a.tar").write_bytes(tar_bytes([(f"{n}.txt", "x") for n in range(770)]))
    wds("index", "a.tar", "-o", "train.json", cwd=tmp_path)
    program = compiled(sample("cpp", "docs/validation.md-0").replace('"pad"', 'std::getenv("TAIL")'), tmp_path)
    for tail, size in itertools.product(["exact", "pad", "spread"], [1, 3, 4]):
        launcher = {"TAIL": tail, "WORLD_SIZE": str(size)}
        lines = [run(program, cwd=tmp_path, env=launcher | {"RANK": str(rank)}).stdout.split() for rank in range(size)]
        assert [sum(int(line[word]) for line in lines) for word in (0, 2)] == [77, 770], (tail, size)


@pytest.mark.parametrize(**samples("sh"))
def test_local_commands(code, tmp_path):
    """Servers, the viewer and `make` have tests of their own."""
    prepare(tmp_path, code)
    environment = os.environ | {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}
    for line in code.splitlines():
        if line.startswith("wds ") and not re.search("://|wds view|wds serve", line):
            assert "warning" not in run("bash", "-c", line, cwd=tmp_path, env=environment).errors
