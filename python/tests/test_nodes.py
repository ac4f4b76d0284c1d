"""Batches from loader nodes are those that the trainer would have made itself."""

import contextlib
import itertools
import random
import signal
import threading
import warnings

import group_data
import pytest
import real_servers
import torch
from nodes import Node, addresses, several
from support import tar_bytes, wds

import libwds

TOKEN = "0123456789abcdef"
DECODE = "pgm(size=8, crop=random, flip), cls"


def plain(batch):
    def of(value):
        return (value.dtype, value.shape, value.numpy().tobytes()) if isinstance(value, torch.Tensor) else value

    return {name: of(value) for name, value in batch.items()}


def epoch(source, state=None, steps=None, **options):
    """The batches, the state after them, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dataset = libwds.Dataset(source, **options)
        if state:
            dataset.load_state_dict(state)
        batches = [plain(batch) for batch in itertools.islice(dataset, steps)]
    return batches, dataset.state_dict(), {str(it.message) for it in caught}


def random_shape(draw):
    ranks, workers = draw.randint(1, 4), draw.randint(1, 3)
    return {
        "world_size": ranks,
        "rank": draw.randrange(ranks),
        "num_workers": workers,
        "worker": draw.randrange(workers),
    }


def test_any_job_gives_the_same_batches_also_after_a_resume_in_another_shape(manifest):
    with several(2, manifest) as nodes:
        for seed in range(80):
            draw = random.Random(seed)
            job = {"seed": seed, "epoch": draw.randrange(3), "decode": DECODE, "batch_size": draw.choice([1, 4, 12])}
            job |= {
                "tail": draw.choice(["exact", "drop", "pad", "spread"]),
                "prefetch_batches": draw.choice([0, 1, 24]),
            }
            job |= draw.choice([{}, {"shuffle": True}, {"shuffle": True, "window_samples": 20, "block_samples": 3}])
            job |= draw.choice([{}, {}, {"repeats": 2}, {"epoch_samples": 200}, {"fields": "pgm, cls"}])
            state = None
            for steps in draw.randrange(1, 3), None:
                shape = random_shape(draw) | {"state": state, "steps": steps}
                expected = epoch(manifest, **job, **shape)
                assert epoch(manifest, **job, **shape, servers=[node.url for node in nodes]) == expected, seed
                state = expected[1]


@pytest.mark.parametrize(
    ("write", "job"),
    [
        ("speech", {"batch_by": "seconds", "batch_budget": 20, "pool_samples": 15, "decode": "wav", "tail": "spread"}),
        ("pictures", {"batch_by": "aspect", "batch_size": 4, "buckets": "8x8,6x12", "decode": "png(size=bucket)"}),
        ("pictures", {"batch_size": 8, "virtual_ranks": 4, "repeats": 2, "decode": "png(size=8, crop=random)"}),
        ("text", {"pack_by": "tokens", "row_length": 64, "batch_size": 3, "pack": "cut", "decode": "tokens.npy"}),
    ],
)
def test_views_and_groups(tmp_path, write, job):
    getattr(group_data, write)(tmp_path)
    view = tmp_path / "view.json"
    wds("select", tmp_path / f"{write}-sized.json", "--fraction=0.8", "-o", view)
    with Node(view) as node:
        for rank, ahead in itertools.product(range(2), [0, 1]):
            own = job | {"shuffle": True, "world_size": 2, "rank": rank, "prefetch_batches": ahead}
            expected = epoch(view, **own)
            assert len(expected[0]) > 3 and epoch(view, **own, servers=node.url) == expected


def test_warnings_and_errors_come_as_they_do_locally(tmp_path):
    members = [(f"{n}.pgm", b"broken" if 20 <= n < 32 else b"P5 1 1 255 a") for n in range(40)]
    (tmp_path / "s.tar").write_bytes(tar_bytes(members))
    libwds.index(tmp_path / "s.tar", manifest := tmp_path / "m.json")
    job = {"batch_size": 4, "decode": "pgm(size=2)"}

    def until_error(**options):
        batches = []
        with warnings.catch_warnings(action="ignore"), pytest.raises(libwds.Error) as caught:
            batches.extend(libwds.Dataset(manifest, **job, **options))
        return len(batches), type(caught.value), str(caught.value)

    with Node(manifest) as node:
        assert until_error(servers=node.url) == until_error()
        expected = epoch(manifest, **job, on_error="skip")
        assert expected[2] and epoch(manifest, **job, on_error="skip", servers=node.url) == expected
        assert "in a row" in until_error(on_error="skip", max_skip_run=6, prefetch_batches=1, servers=node.url)[2]
        with pytest.raises(libwds.UsageError, match="maps and filters cannot run on a loader node"):
            next(iter(libwds.Dataset(manifest, servers=node.url).map(lambda sample: sample)))


def test_worker_processes(manifest):
    with Node(manifest) as node:
        loaders = [
            libwds.DataLoader(libwds.Dataset(manifest, batch_size=10, decode=DECODE, servers=servers), num_workers=2)
            for servers in (node.url, None)
        ]
        assert list(map(plain, loaders[0])) == list(map(plain, loaders[1]))


class Faults:
    """Before some steps it kills or stalls a node, and brings the last victim back."""

    def __init__(self, nodes, seed):
        self.nodes, self.draw, self.undo, self.done = nodes, random.Random(seed), lambda: None, []

    def strike(self):
        self.undo()
        node, kind = self.draw.choice(self.nodes), self.draw.choice(["kill", "kill", "stall"])
        self.done.append(kind)
        if kind == "kill":
            node.stop()
            self.undo = node.start
        else:
            node.process.send_signal(signal.SIGSTOP)
            self.undo = lambda: node.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("is_proxied", [False, True])
def test_two_ranks_and_then_three_outlive_seeded_faults(manifest, tmp_path, monkeypatch, is_proxied):
    monkeypatch.setenv("WDS_SERVE_TOKEN", TOKEN)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    job = {"batch_size": 2, "shuffle": True, "decode": DECODE, "prefetch_batches": 3}
    with several(3, manifest, WDS_SERVE_TOKEN=TOKEN) as nodes, contextlib.ExitStack() as stack:
        servers, faults, state = addresses(nodes), Faults(nodes, seed=4), None
        if is_proxied:
            servers = stack.enter_context(real_servers.balancer(tmp_path, [node.listen for node in nodes]))
        for ranks, steps in (2, 16), (3, None):
            shapes = [job | {"world_size": ranks, "rank": rank} for rank in range(ranks)]
            expected = [epoch(manifest, state, steps, **shape)[0] for shape in shapes]
            datasets = [libwds.Dataset(manifest, **shape, servers=servers) for shape in shapes]
            for dataset in datasets * bool(state):
                dataset.load_state_dict(state)
            for step, batches in enumerate(itertools.islice(zip(*datasets, strict=True), steps)):
                assert list(map(plain, batches)) == [own[step] for own in expected]
                if step % 4 == 0:
                    faults.strike()
            assert step + 1 == len(expected[0])
            state = datasets[0].state_dict()
        faults.undo()
    assert set(faults.done) == {"kill", "stall"}


def test_a_server_that_comes_back_is_used_again_and_all_may_be_away(manifest):
    with several(2, manifest) as nodes:
        batches = iter(
            libwds.Dataset(
                manifest,
                batch_size=1,
                epoch_samples=10**9,
                connections=2,
                servers=addresses(nodes),
                memory_budget="8MB",
            )
        )
        next(batches)
        for node in nodes:
            node.stop()
        threading.Timer(0.5, nodes[0].start).start()
        assert len(list(itertools.islice(batches, 2000))) == 2000
        nodes[1].start()
        assert any(nodes[1].metric("samples_total") for _ in itertools.islice(batches, 0, 10**7, 1000))


def test_a_batch_that_only_earlier_ones_could_fill_is_never_given_empty(tmp_path):
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"{n}.{'txt' if n < 5 else 'other'}", "a") for n in range(12)))
    libwds.index(tmp_path / "s.tar", manifest := tmp_path / "m.json")
    with Node(manifest) as node:
        job = {"batch_size": 4, "fields": "txt", "on_missing": "skip", "tail": "pad", "servers": node.url}
        batches, _, warned = epoch(manifest, steps=2, prefetch_batches=1, **job)
        assert batches[1]["__key__"] == ["4"] * 4 and any("earlier batches" in it for it in warned)
        with pytest.raises(libwds.Error, match="wds select"):
            epoch(manifest, **job)
