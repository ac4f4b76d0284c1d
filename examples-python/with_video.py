"""Clips that PyAV decodes in a map: torchrun --nproc-per-node 2 with_video.py DATA OUTPUT"""

import io
import random
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
import torch.distributed as dist
from journal import SAVE_EVERY, Journal

import libwds

FRAMES = 4


def random_clip(sample: dict[str, Any]) -> dict[str, Any]:
    """PyAV releases the GIL while it decodes, so the loader's threads run this side by side."""
    with av.open(io.BytesIO(sample["mp4"])) as container:
        start = random.Random(sample["__seed__"]).randint(0, container.streams.video[0].frames - FRAMES)
        frames = islice(container.decode(video=0), start, start + FRAMES)
        return {"clip": np.stack([frame.to_ndarray(format="gray") for frame in frames]), "cls": sample["cls"]}


data, output = map(Path, sys.argv[1:])
dist.init_process_group("gloo")
journal, checkpoint = Journal(dist.get_rank()), output / "last.pt"
videos = libwds.Dataset(data / "videos.manifest.json", shuffle=True, batch_size=8, decode="clip:array, cls")
loader = libwds.DataLoader(videos.map(random_clip))

layers = torch.nn.Conv2d(FRAMES, 16, 5), torch.nn.ReLU(), torch.nn.AdaptiveMaxPool2d(1), torch.nn.Flatten()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers, torch.nn.Linear(16, 4)))
optimizer = torch.optim.Adam(model.parameters(), 0.02)
saved = {"model": model, "optimizer": optimizer, "loader": loader}
if checkpoint.exists():
    for name, state in torch.load(checkpoint).items():
        saved[name].load_state_dict(state)

for _ in range(loader.epoch, 2):
    for batch in loader:
        loss = torch.nn.functional.cross_entropy(model(batch["clip"] / 255), batch["cls"])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        journal.note(batch, batch["clip"], loss.item())
        if journal.steps % SAVE_EVERY == 0 and dist.get_rank() == 0:
            torch.save({name: part.state_dict() for name, part in saved.items()}, output / "new.pt")
            (output / "new.pt").replace(checkpoint)
dist.barrier()
dist.destroy_process_group()
