"""Real ranks of torch.distributed, each with two workers."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

from support import wds

import libwds

ALL = list(range(123))
TRAINING = {"shuffle": True, "batch_size": 10}


def launch(folder, size, *jobs):
    """The ranks' exit statuses."""
    command = [sys.executable, Path(__file__).with_name("rank.py"), folder, *(json.dumps(j, default=str) for j in jobs)]
    shared = {"WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size, "GROUP_RANK": 0, "TORCHELASTIC_RUN_ID": "test"}
    shared |= {"MEETING": folder / uuid.uuid4().hex, "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    ranks = []
    for rank in range(size):
        variables = {name: str(value) for name, value in (shared | {"RANK": rank, "LOCAL_RANK": rank}).items()}
        ranks.append(subprocess.Popen(command, env=os.environ | variables, cwd=folder, start_new_session=True))
    try:
        return [rank.wait(240) for rank in ranks]
    finally:
        for rank in ranks:
            if rank.poll() is None:
                os.killpg(rank.pid, signal.SIGKILL)


def job(name, source, options=TRAINING, **settings):
    return {"name": name, "source": source, "options": options, **settings}


def steps(folder, name, epoch=0):
    """Each rank's batches."""
    logs = [map(json.loads, log.read_text().splitlines()) for log in sorted(folder.glob(f"{name}.*.log"))]
    return [[batch for number, batch in log if number == epoch] for log in logs]


def seen(ranks):
    assert len({len(batches) for batches in ranks}) == 1
    return sorted(number for batches in ranks for batch in batches for number in batch)


def test_ranks_take_equal_steps_and_resume_after_a_kill(manifest, shards, tmp_path):
    wds("repack", shards, "-o", tmp_path / "single.tar", "--manifest=none")
    libwds.index(tmp_path / "single.tar", tmp_path / "single.json")
    whole = [job("uneven", manifest), job("single", tmp_path / "single.json", method="spawn")]
    whole += [job("validation", manifest, {"batch_size": 61})]
    assert launch(tmp_path, 2, *whole, job("killed", manifest, kill_after=3)) == [-signal.SIGKILL] * 2
    assert all(seen(steps(tmp_path, name)) == ALL for name in ("uneven", "single", "validation"))
    assert [[len(batch) for batch in rank] for rank in steps(tmp_path, "validation")] == [[61, 1], [61, 0]]

    assert launch(tmp_path, 2, job("same", manifest, resume="loader"), job("lightning", manifest)) == [0, 0]
    killed = steps(tmp_path, "killed")
    assert [a + b for a, b in zip(killed, steps(tmp_path, "same"), strict=True)] == steps(tmp_path, "uneven")
    assert steps(tmp_path, "lightning") == steps(tmp_path, "uneven") != steps(tmp_path, "lightning", 1)
    assert seen(steps(tmp_path, "lightning", 1)) == ALL

    assert launch(tmp_path, 3, job("other", manifest, TRAINING | {"batch_size": 4}, resume="dataset")) == [0] * 3
    assert len(steps(tmp_path, "other")) == 3 and sorted(seen(killed) + seen(steps(tmp_path, "other"))) == ALL
    assert len(steps(tmp_path, "pair")) == 2 and seen(steps(tmp_path, "pair")) == ALL
