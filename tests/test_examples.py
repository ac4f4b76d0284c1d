"""The examples: against webdataset on Fashion-MNIST, and under Valgrind."""

import gzip
import shutil
import zlib
from collections import defaultdict

import pytest
import webdataset
from support import link, run, tar_bytes, tool, valgrind, wds_json

# Uneven, and odd in number.
SHARD_ENDS = [3000, 4500, 7000, 7100, 10_000]


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    """The test split, written by webdataset and by GNU tar, plain and gzip."""
    folder, data = tmp_path_factory.mktemp("fashion"), tool("fashion-mnist")
    pixels = gzip.decompress((data / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((data / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    for shard, (start, end) in enumerate(zip([0, *SHARD_ENDS], SHARD_ENDS, strict=False)):
        files = folder / "files"
        files.mkdir()
        with (
            webdataset.TarWriter(f"{folder}/python-{shard}.tar") as plain,
            webdataset.TarWriter(f"{folder}/python-{shard}.tar.gz") as compressed,
        ):
            for number in range(start, end):
                fields = {"pgm": b"P5 28 28 255\n" + pixels[number * 784 :][:784], "cls": b"%d" % labels[number]}
                for writer in plain, compressed:
                    writer.write({"__key__": f"{number:05}", **fields})
                for name, payload in fields.items():
                    (files / f"{number:05}.{name}").write_bytes(payload)
        for suffix in "tar", "tar.gz":
            run("tar", "--sort=name", "-caf", folder / f"gnu-{shard}.{suffix}", "-C", files, ".")
        shutil.rmtree(files)
    return folder


@pytest.mark.parametrize("pattern", ["python-{}.tar", "python-{}.tar.gz", "gnu-{}.tar", "gnu-{}.tar.gz"])
def test_two_ranks_see_webdatasets_bytes_once_each(build, fashion, pattern, tmp_path):
    source = f"{fashion}/{pattern.format('{0..4}')}"
    expected = sorted(
        f"{sample['__key__']} {name} {zlib.adler32(sample[name])}"
        for sample in webdataset.WebDataset(source, shardshuffle=False)
        for name in sample
        if not name.startswith("__")
    )
    assert len(expected) == 20_000

    assert run(build("examples-cpp/two_ranks.cpp"), source, 2, tmp_path / "log").errors == ""
    seen = defaultdict(list)
    for rank in 0, 1:
        for line in (tmp_path / f"log.{rank}").read_text().splitlines():
            seen[int(line[0]), rank].append(line[2:])
    for epoch in 0, 1:
        assert seen[epoch, 0] and seen[epoch, 1]
        assert sorted(seen[epoch, 0] + seen[epoch, 1]) == expected
    assert seen[0, 0] != seen[1, 0]


C_EXAMPLES = [("examples-c/read_shards.c", False), ("examples-c/own_reads.c", False), ("examples-c/own_reads.c", True)]


@pytest.mark.parametrize("example", C_EXAMPLES)
def test_c_examples_give_the_commands_batches(build, example, shards, tmp_path):
    linked = tmp_path / "linked.tgz"
    linked.write_bytes(gzip.compress(tar_bytes([("a.bin", bytes(600_000)), link("b.bin", "a.bin")])))
    batches = wds_json("batches", shards, linked, "--shuffle", "--batch-size=32")
    lines = valgrind(build(*example), shards, linked).stdout.decode().splitlines()
    assert [line.split()[:2] for line in lines] == [[str(b["step"]), key] for b in batches for key in b["keys"]]
    assert len(lines) == 74


def test_cpp_example_is_clean_under_valgrind(build, shards):
    lines = valgrind(build("examples-cpp/two_ranks.cpp"), f"pipe:cat {shards}").stdout.decode().splitlines()
    assert sum(int(line.split()[4]) for line in lines) == 2 * 72


@pytest.mark.parametrize("example", [*C_EXAMPLES, ("examples-cpp/two_ranks.cpp", False)])
@pytest.mark.parametrize("fault", ["cut short", "No such file", "without a }"])
def test_error_paths_are_clean_under_valgrind(build, example, fault, shards, tmp_path):
    middle = tmp_path / "s-1.tar"
    if fault == "cut short":
        middle.write_bytes(gzip.compress(middle.read_bytes())[:-200])
    else:
        middle.unlink()
    source = shards + "{" if fault == "without a }" else shards
    assert fault in valgrind(build(*example), source, status=1).errors


def test_the_c_writer_example_reads_back_in_webdataset(build, tmp_path):
    done = valgrind(build("examples-c/write_shards.c"), tmp_path / "s-%02d.tar.gz", 2100)
    assert [line.split()[1] for line in done.stdout.splitlines()] == [b"1000", b"1000", b"100"]
    samples = list(webdataset.WebDataset(f"{tmp_path}/s-{{00..02}}.tar.gz", shardshuffle=False))
    assert [sample["txt"].split()[-1] for sample in samples] == [b"%d" % n**2 for n in range(2100)]
    assert "exists" in valgrind(build("examples-c/write_shards.c"), tmp_path / "s-%02d.tar.gz", 1, status=1).errors
