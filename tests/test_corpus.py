"""The public corpus through both levels of the C API, and through the command."""

import hashlib

import pytest
from support import run, wds_json

SMALL = 1 << 17


def undump(dump):
    position = 0

    def word():
        nonlocal position
        start, position = position, dump.index(0, position) + 1
        return dump[start : position - 1]

    while position < len(dump):
        key, fields = word(), {}
        for _ in range(int(word())):
            name, size = word().decode(), int(word())
            fields[name], position = dump[position : position + size], position + size
        yield key, fields


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def member(name, data):
    try:
        named = {"name": name.decode()}
    except UnicodeDecodeError:
        named = {"name_hex": name.hex()}
    return named | {"size": len(data), "sha256": sha256(data)}


@pytest.mark.parametrize("chunk_size", [0, 1, 513, 1 << 24])
def test_through_c(build, corpus, chunk_size):
    for path, facts in corpus:
        dump = [build("tests/dump.c"), path, 61 if chunk_size == 1 and path.stat().st_size > SMALL else chunk_size]
        if facts.get("missing_end"):
            assert run(*dump, "members", "true", status=1).errors == "missing_end"
            dump += ["allow_missing_end", "true"]
        members = undump(run(*dump, "members", "true").stdout)
        assert [member(name, fields["file"]) for name, fields in members if "file" in fields] == facts["members"], path
        if "samples" in facts:
            samples = [
                {"key": key.decode(), "fields": {name: sha256(data) for name, data in fields.items()}}
                for key, fields in undump(run(*dump).stdout)
            ]
            assert samples == facts["samples"], path


def test_through_the_command(corpus):
    for path, facts in corpus:
        lines = wds_json("ls", "--members", "--sha256", "--allow-missing-end", path)
        files = [line for line in lines if line["type"] == "file"]
        assert len(files) == len(facts["members"]), path
        assert all(expected.items() <= line.items() for line, expected in zip(files, facts["members"], strict=True))
