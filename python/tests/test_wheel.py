"""The wheel alone in a fresh environment, and beside the C API."""

import pickle
import signal
import subprocess
import sys
import threading
import time
import typing

import pytest
import tensors
import webdataset
from support import ROOT, corpus_files, run

import libwds
from libwds import _native, _options


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    (wheel,) = (ROOT / "dist").glob("libwds-*-abi3-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-index", wheel, env={})
    return [folder / "bin/python", "-I", "-c"]


def test_without_torch_and_numpy_it_gives_webdatasets_samples(bare_python, tmp_path):
    files = [str(path) for path, facts in corpus_files() if "samples" in facts]
    script = """
import importlib.util, libwds, pickle, sys
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("numpy")
sys.stdout.buffer.write(pickle.dumps([list(libwds.Dataset(file, allow_missing_end=True)) for file in sys.argv[1:]]))
"""
    ours = pickle.loads(run(*bare_python, script, *files, cwd=tmp_path).stdout)
    assert len(files) > 5
    for file, samples in zip(files, ours, strict=True):
        theirs = webdataset.DataPipeline(webdataset.SimpleShardList([file]), webdataset.tarfile_to_samples())
        assert samples == [sample | {"__index_in_shard__": n} for n, sample in enumerate(theirs)], file


def test_without_a_framework_tensors_are_dlpack(bare_python, shards):
    script = """
import libwds, sys
tensor = next(iter(libwds.Dataset(sys.argv[1], batch_size=2, decode="cls")))["cls"]
tensor.__dlpack__(), tensor.__dlpack__(max_version=(1, 0))
print(tensor.shape, tensor.dtype, tensor.tobytes()[8])
"""
    assert run(*bare_python, script, shards).stdout == b"(2,) int64 1\n"


@pytest.mark.filterwarnings("ignore:.*batch counts can differ")
@pytest.mark.parametrize("is_indexed", [False, True])
def test_it_has_the_order_and_the_states_of_the_c_api(is_indexed, shards, manifest):
    source = manifest if is_indexed else shards
    order = {"shuffle": True, "seed": 5, "batch_size": 7, "rank": 1, "world_size": 2}
    expected = [batch.keys for batch in tensors.Loader(source, "", epoch=3, **order)]
    dataset = libwds.Dataset(source, **order)
    dataset.set_epoch(3)
    batches = iter(dataset)
    assert [next(batches)["__key__"]] == expected[:1]
    state = dataset.state_dict()["state"]
    assert [batch["__key__"] for batch in batches] == expected[1:] != []
    assert [batch.keys for batch in tensors.Loader(source, "", **order).resume(state)] == expected[1:]

    resumed = libwds.Dataset(source, **order)
    resumed.load_state_dict(tensors.Loader(source, "", epoch=3, **order).state(1))
    assert resumed.epoch == 3 and [batch["__key__"] for batch in resumed] == expected[1:]


@pytest.mark.parametrize(
    "waiting", ["list(libwds.Dataset('pipe:exec sleep 100'))", "libwds.index('pipe:sleep 3', 'm.json')"]
)
def test_ctrl_c_ends_a_wait(bare_python, waiting, tmp_path):
    script = f"import libwds, threading; threading.Timer(0.5, print, [1], dict(flush=True)).start(); {waiting}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*bare_python, script], cwd=tmp_path, preexec_fn=default, **pipes) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == -signal.SIGINT and b"KeyboardInterrupt" in child.stderr.read()


def test_other_threads_run_while_it_waits(shards, tmp_path):
    """The shard comes only after the other thread has run."""
    gate = tmp_path / "gate"
    dataset = libwds.Dataset(f"pipe:until [ -e {gate} ]; do sleep 0.05; done; cat {tmp_path}/s-1.tar", stall_timeout=30)
    threading.Thread(target=lambda: (time.sleep(0.3), gate.touch())).start()
    assert len(list(dataset)) == 11


def test_every_option_has_its_type():
    typed = typing.get_type_hints(_options.DatasetOptions) | typing.get_type_hints(_options.WritingOptions)
    assert set(typed) == set(_native.option_names())
