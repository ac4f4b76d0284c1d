"""Real pipelines on Beam's portable runner."""

import os
import sys

import apache_beam as beam
import grpc._server
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, fn_runner
from apache_beam.testing.util import assert_that, equal_to
from support import oracle, read_files, wds_json

import libwds
from libwds.beam import IndexShards, MeasureShards, ReadShards, SelectShards, WriteShards


@pytest.fixture
def two_processes(monkeypatch):
    """The runner's servers stay on loopback. Like a runner for production, it runs a failed bundle again."""
    bind, process = grpc._server._Server.add_insecure_port, fn_runner.BundleManager.process_bundle

    def retried(*arguments, **keywords):
        try:
            return process(*arguments, **keywords)
        except RuntimeError as error:
            if "fails once" not in str(error):
                raise
            return retried(*arguments, **keywords)

    monkeypatch.setattr(grpc._server._Server, "add_insecure_port", lambda server, _: bind(server, "127.0.0.1:0"))
    monkeypatch.setattr(fn_runner.BundleManager, "process_bundle", retried)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = PipelineOptions([], direct_num_workers=2, direct_running_mode="multi_processing")
    return beam.Pipeline(FnApiRunner(), options)


def in_this_process():
    return beam.Pipeline(FnApiRunner(), PipelineOptions([]))


def test_a_bundle_that_runs_again_loses_and_repeats_nothing(two_processes, tmp_path):
    def fail_once(mark):
        if not (tmp_path / mark).exists():
            (tmp_path / mark).touch()
            raise RuntimeError("this bundle fails once")

    def sample(number):
        if number == 600:
            fail_once("reading.failed")
        return {"__key__": f"{number:04}", "cls": number, "json": {"half": number / 2}}

    def post(name):
        (tmp_path / f"{os.getpid()}.writer").touch()
        if name.endswith("3.tar"):
            fail_once("writing.failed")

    with two_processes as pipeline:
        write = WriteShards(tmp_path / "out/s-%02d.tar", samples_per_shard=125, post=post, classes=["a"])
        manifests = pipeline | beam.Create(range(1000)) | beam.Map(sample) | write
        manifests | beam.Map(lambda manifest: (tmp_path / "result").write_text(manifest))
    manifest = (tmp_path / "result").read_text()
    assert len(list(tmp_path.glob("*.failed"))) == len(list(tmp_path.glob("*.writer"))) == 2
    assert wds_json("check", manifest) == [{"shards": 8, "samples": 1000, "errors": 0, "warnings": 0}]
    assert sorted(int(fields["cls"]) for _, fields in oracle(*tmp_path.glob("out/*.tar"))) == list(range(1000))
    assert len(list(tmp_path.glob("out/*"))) == 10 and libwds.IndexedDataset(manifest).classes == ["a"]
    with pytest.raises(libwds.IoError, match="overwrite"):
        WriteShards(tmp_path / "out/s-%02d.tar")


def test_shards_are_read_in_parallel(two_processes, shards, manifest):
    expected = list(libwds.Dataset(shards, fields="cls"))
    with two_processes as pipeline:
        for number, (source, splits) in enumerate([(shards, None), (manifest, None), (manifest, 7)]):
            samples = pipeline | f"read {number}" >> ReadShards(source, splits=splits, fields="cls")
            assert_that(samples, equal_to(expected), label=f"check {number}")


def test_a_copy_has_the_same_bytes_whatever_the_order(manifest, tmp_path):
    for splits in 1, 5:
        with in_this_process() as pipeline:
            pipeline | ReadShards(manifest, splits=splits) | WriteShards(tmp_path / f"{splits}/%d.tar.gz", num_shards=2)
    one, other = ([shard.read_bytes() for shard in sorted(tmp_path.glob(f"{n}/*.gz"))] for n in (1, 5))
    assert one == other and len(one) == 2 and len(libwds.Dataset(tmp_path / "5/manifest.json")) == 123


def test_a_repeated_key_is_an_error_and_leaves_no_manifest(tmp_path):
    with pytest.raises(Exception, match="key"), in_this_process() as pipeline:
        pipeline | beam.Create([{"__key__": "a", "txt": "x"}] * 2) | WriteShards(tmp_path / "%d.tar")
    assert list(tmp_path.glob("*.json")) == []


def test_indexing_measuring_and_selecting_give_the_files_of_one_machine(two_processes, shards, tmp_path):
    one, many = tmp_path / "one", tmp_path / "many"
    choice = {"where": "letters > 6", "fraction": 0.5, "seed": 3}
    libwds.index(shards, one / "all.json")
    libwds.measure(one / "all.json", one / "sized.json", {"letters": "length(txt)"})
    libwds.select(one / "sized.json", one / "some.json", **choice)
    with two_processes as pipeline:
        last = (
            pipeline
            | IndexShards(shards, many / "all.json")
            | MeasureShards(many / "all.json", many / "sized.json", {"letters": "length(txt)"})
            | SelectShards(many / "sized.json", many / "some.json", **choice)
        )
        assert_that(last, equal_to([str(many / "some.json")]))
    assert read_files(many) == read_files(one)
