import functools
import io
import json
import os
import resource
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest
import webdataset

ROOT = Path(__file__).parent.parent
PREFIX = ROOT / "build/prefix"
NO_IO_PREFIX = ROOT / "build/prefix-no-io"
WDS = PREFIX / "bin/wds"
# What each release stored. released/record.py adds one.
RELEASES = sorted(file.parent for file in ROOT.glob("tests/released/*/expected.json"))
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-pedantic-errors", "-g"]


def leave_out(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"left out for want of {what}")


@functools.cache
def tool(name):
    found = subprocess.run([ROOT / "scripts/tool.sh", name], stdout=subprocess.PIPE, text=True)
    if found.returncode != 0:
        leave_out(name)
    return Path(found.stdout.strip())


def corpus_files():
    if "WDS_CORPUS" not in os.environ:
        leave_out("WDS_CORPUS")
    folder = Path(os.environ["WDS_CORPUS"])
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) > 100
    return [(folder / name, facts) for name, facts in expected.items()]


def run(*command, status=0, timeout=300, **arguments):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout, **arguments)
    done.errors = done.stderr.decode(errors="replace")
    assert done.returncode == status, done.errors
    return done


def cap_memory():
    """For `preexec_fn`. It leaves room for the threads' stacks and heaps, and none for what a bad header states."""
    resource.setrlimit(resource.RLIMIT_AS, (600_000_000, 600_000_000))


def wds(*arguments, **keywords):
    return run(WDS, *arguments, **keywords)


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def wds_json(*arguments, **keywords):
    return json_lines(wds(*arguments, "--json", **keywords))


def valgrind(*command, **keywords):
    checks = [
        "--leak-check=full",
        "--show-leak-kinds=definite,indirect",
        "--errors-for-leak-kinds=definite,indirect",
        "--error-exitcode=99",
    ]
    return run(tool("valgrind"), "--quiet", *checks, *command, **keywords)


def pkg_config(prefix, *arguments):
    environment = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    return shlex.split(run(tool("pkg-config"), *arguments, "wds", env=environment).stdout.decode())


def compile_program(source, output, prefix=PREFIX):
    compiler = ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++17"]
    flags = pkg_config(prefix, "--cflags", "--libs")
    run(*compiler, *STRICT, source, "-o", output, *flags, f"-Wl,-rpath,{prefix}/lib")


def tar_bytes(members):
    """Each member is a name and its text or bytes, or a ready TarInfo."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
                continue
            info, data = tarfile.TarInfo(member[0]), member[1].encode() if isinstance(member[1], str) else member[1]
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def link(name, target, kind=tarfile.LNKTYPE):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read_files(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def oracle(*shards):
    """Each sample's key and fields, as Python's webdataset reads them."""
    samples = webdataset.WebDataset([str(shard) for shard in shards], shardshuffle=False, empty_check=False)
    return [(s["__key__"], {name: s[name] for name in s if not name.startswith("__")}) for s in samples]


def keys(*arguments, **keywords):
    return [sample["key"] for sample in wds_json("ls", *arguments, **keywords)]


def as_flags(options):
    """The command's spelling of some options."""
    return [f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in options.items()]
