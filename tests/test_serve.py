"""`wds serve`: its guards, its limits, and trainers in the command and in C++. Python's are tested beside torch."""

import json
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import Proxy
from nodes import Node, addresses, several
from remote import counters, environment
from serving import running
from support import ROOT, run, tar_bytes, wds, wds_json

TOKEN = "0123456789abcdef"
JOB = ["--shuffle", "--batch-size=8", "--decode=ppm(size=16, crop=random), cls"]
# One request for each step.
STEPWISE = [*JOB, "--prefetch-batches=4"]


def write_pictures(folder, seed=0):
    noise = random.Random(seed)
    fields = {"ppm": lambda n: b"P6 24 24 255\n" + noise.randbytes(24 * 24 * 3), "cls": str, "txt": "text {}".format}
    (folder / "s.tar").write_bytes(tar_bytes((f"{n}.{name}", fields[name](n)) for n in range(160) for name in fields))
    wds("index", "s.tar", "-o", "m.json", cwd=folder)
    return folder / "m.json"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="module")
def node(manifest):
    with Node(manifest) as running_node:
        yield running_node


def train(manifest, servers, *flags, status=0, **variables):
    return wds(
        "batches", manifest, *STEPWISE, "--servers", servers, *flags, status=status, env=environment(**variables)
    )


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_a_cpp_trainer(build, manifest, node):
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        run(build("tests/served.cpp"), manifest, node.url, f"http://127.0.0.1:{stalled.getsockname()[1]}")


def test_bad_requests_are_refused_while_a_trainer_is_served(manifest, node):
    good = node.request(batch_size=8)
    bodies = [(400, "{"), (400, "[]"), (400, "[" * 100_000), (400, b"\xff"), (413, " " * 300_000)]
    changes = [(400, {"count": 0}), (400, {"count": 257}), (400, {"step": 20}), (400, {"source": "s.tar"})]
    changes += [(400, {"state": "xyz"}), (422, {"state": "5744"}), (409, {"version": "0"}), (409, {"dataset": "0"})]
    forbidden = ["saved_plan", "cache_dir", "headers", "servers", "allow_listed_pipes", "threads", "memory_budget"]
    changes += [(400, {"options": {name: "1"}}) for name in forbidden]
    changes += [(400, {"options": it}) for it in ({"decode": "ppm(size="}, {"rank": "1"}, {"resample": "true"})]
    large = [
        {"batch_size": "1000000", "epoch_samples": "1000000000"},
        {"decode": "ppm(size=10000)"},
        {"max_decoded_size": "100GB"},
        {"batch_by": "size", "epoch_samples": str(1 << 60)},
    ]
    changes += [(413, {"options": options}) for options in large]
    with ThreadPoolExecutor() as pool, socket.create_connection(node.listen.split(":")) as silent:
        silent.sendall(b"POST /v1/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        trainer = pool.submit(train, manifest, node.url)
        for expected, body in bodies + [(status, json.dumps(good | change)) for status, change in changes]:
            status, answer = node.send("/v1/batches", body)
            assert status == expected and json.loads(answer)["remedy"], body[:200]
        assert trainer.result().stdout == wds("batches", manifest, *JOB).stdout
    assert node.send("/s.tar")[0] == 404 and node.send("/healthz") == (200, b"ok\n") and node.ask(good)[0] == 200


def test_who_may_ask(manifest, node):
    for headers in {"Host": "evil.test"}, {"Origin": "http://evil.test"}:
        assert node.send("/v1/dataset", **headers)[0] == 401
    for token in "", "short":
        env = environment(WDS_SERVE_TOKEN=token)
        assert "WDS_SERVE_TOKEN" in wds("serve", manifest, "--listen=0.0.0.0:0", status=2, env=env).errors
    with Node(manifest, WDS_SERVE_TOKEN=TOKEN) as guarded:
        assert [guarded.send(path)[0] for path in ("/healthz", "/metrics", "/v1/dataset")] == [200, 200, 401]
        for token in "", TOKEN[:-1], TOKEN + "0":
            assert "token is missing or wrong" in train(manifest, guarded.url, status=1, WDS_SERVE_TOKEN=token).errors
        assert train(manifest, guarded.url, WDS_SERVE_TOKEN=TOKEN).errors == ""
        assert guarded.metric("samples_total") == 160


def test_another_dataset_is_refused_and_a_moved_one_is_not(manifest, node, tmp_path):
    expected = wds("batches", manifest, *JOB).stdout
    assert train(write_pictures(tmp_path), node.url).stdout == expected
    with Node(write_pictures(tmp_path, seed=1)) as other:
        assert f"{other.url}: the loader node has another dataset" in train(manifest, other.url, status=2).errors
        done = train(manifest, addresses([other, node]))
        assert done.stdout == expected and done.errors.count("another dataset") == 1


def test_what_cannot_be_served_is_refused_at_once(manifest, node, tmp_path):
    wds("repack", manifest, "-o", tmp_path / "%d.tar.gz")
    for source, words in [(tmp_path / "manifest.json", "--seekable"), (tmp_path / "0.tar.gz", "wds index")]:
        assert words in wds("serve", source, status=2).errors and words in train(source, node.url, status=2).errors
    assert "http://HOST:9000" in train(manifest, "node:9000", status=2).errors


def test_no_signed_address_leaves_the_server(nginx, tmp_path):
    folder = nginx.www / "served"
    folder.mkdir()
    manifest = write_pictures(folder)
    with Node(f"{nginx.url}/signed/served/m.json?sig=goodSECRET") as node:
        assert train(manifest, node.url).stdout == wds("batches", manifest, *JOB).stdout
        assert b"SECRET" not in node.ask(node.request(count=5))[1]
        (folder / "s.tar").unlink()
        errors = train(manifest, node.url, status=1).errors
        assert "s.tar" in errors and "SECRET" not in errors


def test_a_name_stands_for_all_its_addresses(manifest, tmp_path):
    run("cc", "-shared", "-fPIC", ROOT / "tests/several_addresses.c", "-o", tmp_path / "names.so", "-ldl")
    with Node(manifest, WDS_SERVE_TOKEN=TOKEN) as first:
        port = first.listen.split(":")[1]
        with Node(manifest, listen=f"127.0.0.2:{port}", WDS_SERVE_TOKEN=TOKEN) as second:
            train(manifest, f"http://nodes.test:{port}", WDS_SERVE_TOKEN=TOKEN, LD_PRELOAD=tmp_path / "names.so")
            served = [node.metric("samples_total") for node in (first, second)]
    assert sum(served) == 160 and min(served) > 0


def test_damaged_and_mixed_up_answers_are_noticed(manifest, node):
    draw, answers = random.Random(1), []

    class Damaging(Proxy):
        def do_POST(self):
            status, headers, content = self.forward(self.body(), without_range=False)
            answers.append((headers, content))
            if draw.random() < 0.2:
                headers, content = answers[0]
            elif draw.random() < 0.4:
                content = bytearray(content)
                content[draw.randrange(draw.choice([8, 500, len(content)]))] ^= 1 << draw.randrange(8)
            self.reply(status, content, **headers)

    with running(Damaging, upstream=node.url, hidden=set()) as damaging:
        counted = counters(manifest, *STEPWISE, "--servers", damaging.url)
    assert counted["checksum"] == counters(manifest, *STEPWISE, "--servers", node.url)["checksum"]
    assert counted["samples"] == 160 and counted["retries"] == len(answers) - 20 > 5


def test_a_full_server_says_busy_and_finishes_its_work_on_sigterm(manifest):
    with Node(manifest, "--max-requests=1", "--max-rate=4") as node, ThreadPoolExecutor() as pool:
        request = node.request(batch_size=12)
        begun = pool.submit(node.ask, request)
        wait_until(lambda: node.metric("requests") == 1)
        status, refusal = node.ask(request)
        assert (status, json.loads(refusal)["kind"]) == (503, "busy")
        node.process.send_signal(signal.SIGTERM)
        assert begun.result()[0] == 200 and node.process.wait(30) == 0


def test_all_trainers_share_one_budget(manifest):
    """A request of 160 samples would take 120 MB."""
    with Node(manifest, "--memory-budget=64MB") as node, ThreadPoolExecutor(6) as pool:
        job = [manifest, "--batch-size=8", "--shuffle", "--decode=ppm(size=500)", "--servers", node.url]
        assert [it["samples"] for it in pool.map(lambda seed: counters(*job), range(6))] == [160] * 6
        with open(f"/proc/{node.process.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert peak * 1024 < 64e6 + 32e6
        assert (
            "raise --memory-budget on the node" in wds("bench", job[0], "--batch-size=160", *job[2:], status=1).errors
        )


def test_nodes_together_read_the_dataset_about_once(manifest):
    with several(3, manifest) as nodes:
        [done] = wds_json("bench", manifest, *STEPWISE, "--servers", addresses(nodes), env=environment())
        assert done["counters"]["bytes_read"] == sum(node.metric("read_bytes_total") for node in nodes)
        assert done["counters"]["bytes_read"] < 1.3 * (manifest.parent / "s.tar").stat().st_size
