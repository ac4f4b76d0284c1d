"""The manual's examples run as they are written. python/tests has those in Python, the tutorials and the guides."""

import itertools
import os
import re
import signal
import subprocess
import sys

import pytest
from manual import PAGES, blocks, check_transcript, prepare, sample, samples, shell_environment
from real_servers import free_ports
from remote import s3_environment, write_program
from support import PREFIX, ROOT, compile_program, pkg_config, run, tar_bytes, wds, wds_json

# These build wds, which `make test` has done in the same way, or run a program that is the reader's own.
NOT_RUN = re.compile(r"pip install|cargo build|scripts/install|TSAN_OPTIONS")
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
    program = compiled(sample("cpp", "docs/guides/validate.md-0").replace('"pad"', 'std::getenv("TAIL")'), tmp_path)
    for tail, size in itertools.product(["exact", "pad", "spread"], [1, 3, 4]):
        launcher = {"TAIL": tail, "WORLD_SIZE": str(size)}
        lines = [run(program, cwd=tmp_path, env=launcher | {"RANK": str(rank)}).stdout.split() for rank in range(size)]
        assert [sum(int(line[word]) for line in lines) for word in (0, 2)] == [77, 770], (tail, size)


def first_line_of_server(command, folder, env):
    """Whatever the command has started ends afterwards."""
    arguments = {"cwd": folder, "env": env, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["bash", "-ec", command], **arguments) as shell:
        try:
            return shell.stdout.readline()
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def run_commands(code, folder, request):
    prepare(folder, code)
    env = shell_environment(s3_environment(request.getfixturevalue("s3").url) if "s3://" in code else None)
    if "https://host" in code:
        code = code.replace("https://host", request.getfixturevalue("server").url)
    for line in re.sub(r"[\d.]+:9000", "127.0.0.1:0", code).splitlines():
        if line.startswith("make "):
            assert re.search(rf"^{line.split()[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        elif re.match("wds (view|serve)", line):
            assert first_line_of_server(line, folder, env).startswith("http://127.0.0.1:")
        elif not NOT_RUN.match(line):
            assert "warning" not in run("bash", "-c", line, cwd=folder, env=env | {"TOKEN": "secret"}).errors


@pytest.mark.parametrize(**samples("sh"))
def test_commands(code, tmp_path, request):
    run_commands(code, tmp_path, request)


def test_the_help_of_each_command_has_examples_that_run(tmp_path, request, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")  # an example that wraps cannot be pasted
    listing = wds("-h").stdout.decode().partition("Commands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"^  (\w+)", listing, re.MULTILINE)) - {"help", "completions"}
    assert len(commands) > 15
    for command in ["", *commands]:
        short, full = (wds(*command.split(), flag).stdout.decode() for flag in ("-h", "--help"))
        examples = re.findall(r"^  (wds .*)", short, re.MULTILINE)
        assert examples and "--max-fields" not in short and all(example in full for example in examples), command
        (folder := tmp_path / f"wds {command}").mkdir()
        run_commands("\n".join(examples), folder, request)


@pytest.mark.parametrize(**samples("console"))
def test_commands_print_what_is_shown(code, tmp_path):
    prepare(tmp_path, code)
    check_transcript(code, tmp_path, shell_environment())


def test_the_manifest_of_the_formats_page_opens(tmp_path):
    (tmp_path / "train.json").write_text(sample("json", "docs/formats.md-0"))
    assert wds_json("plan", tmp_path / "train.json")[0]["samples"] == 2


def test_the_slurm_script_connects_trainers_to_nodes(tmp_path):
    """Scripts stand in for Slurm's commands, and `wds bench` for the trainer."""
    prepare(tmp_path, "")
    write_program(tmp_path, "srun", 'shift; case $1 in wds) exec "$@" >/dev/null;; *) exec "$@";; esac')
    write_program(tmp_path, "scontrol", "echo 127.0.0.1")
    write_program(tmp_path, "python", 'shift; exec wds bench train.json "$@"')
    env, [port] = shell_environment(), free_ports(1)
    script = sample("bash", "docs/nodes.md-0").replace("0.0.0.0", "127.0.0.1").replace("9000", str(port))
    assert first_line_of_server(script, tmp_path, env | {"PATH": f"{tmp_path}:{env['PATH']}"}).startswith("3 samples")


def test_the_command_of_the_kubernetes_deployment_serves(tmp_path):
    prepare(tmp_path, "")
    words = re.search(r"command: \[(.*)\]", sample("yaml", "docs/nodes.md-0"))[1].split(", ")
    command = " ".join(words).replace("s3://bucket/", "").replace("0.0.0.0:9000", "127.0.0.1:0")
    assert first_line_of_server(command, tmp_path, shell_environment()).startswith("http://127.0.0.1:")


def test_each_language_of_an_example_has_a_test():
    """Text is no example. The last five are run by the tests of Python, Rust, npm, embedding and loader nodes."""
    tested = {"text", "c", "cpp", "sh", "console", "json", "bash", "yaml", "python", "rust", "js", "cmake", "nginx"}
    assert {language for page in PAGES for language, _ in blocks(page)} == tested


def test_links_lead_somewhere():
    def prose(page):
        return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)

    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        named = re.findall(r'<a id="(.*?)"', prose(page))
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings] + named

    linked = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            linked.add(target := (page.parent / (path or page.name)).resolve())
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path, anchor)
    assert set(ROOT.resolve().glob("docs/**/*.*")) <= linked


def test_the_pictures_show_todays_order(tmp_path):
    run(sys.executable, ROOT / "scripts/draw_order.py", PREFIX / "bin/wds", tmp_path)
    for name in "order.svg", "resume.svg":
        assert (tmp_path / name).read_text() == (ROOT / "docs" / name).read_text()
