"""Prints a recipe's progress. For `make recipes`, it also records each batch and kills the job part of the way."""

import json
import os
import signal
import zlib
from pathlib import Path
from typing import Any

# The recipes save a checkpoint after every so many steps.
SAVE_EVERY = 10


class Journal:
    def __init__(self, rank: int) -> None:
        self.rank, self.steps = rank, 0

    def note(self, batch: Any, rows: Any, loss: float) -> None:
        """`rows` is a tensor of the batch. Its checksums show that a resumed job has the same random crops."""
        self.steps += 1
        if self.rank == 0 and self.steps % SAVE_EVERY == 0:
            print(f"loss {loss:.3f}", flush=True)
        if "JOURNAL" not in os.environ:
            return
        keys = [key for key, is_repeat in zip(batch["__key__"], batch["__padding__"], strict=True) if not is_repeat]
        checksums = [zlib.crc32(row.tobytes()) for row in rows.cpu().numpy()]
        with Path(os.environ["JOURNAL"], f"{self.rank}.jsonl").open("a") as file:
            print(json.dumps({"keys": keys, "checksums": checksums, "loss": loss}), file=file)
        if self.rank == 0 and str(self.steps) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
