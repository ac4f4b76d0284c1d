"""FSDP, with the loader in a distributed checkpoint: torchrun --nproc-per-node 2 with_fsdp.py DATA OUTPUT

Resume it on three processes. Six virtual ranks keep every step's samples the same on 1, 2, 3 or 6.
"""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from journal import SAVE_EVERY, Journal
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard

import libwds

data, output = map(Path, sys.argv[1:])
dist.init_process_group("gloo")
journal, ranks = Journal(dist.get_rank()), dist.get_world_size()

columns = "image=png(size=28, crop=random, scale=0.8;1, flip, mode=l), cls"
dataset = libwds.Dataset(
    data / "train.manifest.json", shuffle=True, virtual_ranks=6, batch_size=96 // ranks, decode=columns
)
loader = libwds.DataLoader(dataset)

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 96), torch.nn.ReLU(), torch.nn.Linear(96, 10))
fully_shard(model, mesh=dist.init_device_mesh("cpu", (ranks,)))
optimizer = torch.optim.AdamW(model.parameters(), 3e-3)

# A checkpoint gets its metadata last.
if whole := sorted(file.parent for file in output.glob("*/.metadata")):
    weights, moments = get_state_dict(model, optimizer)
    dcp.load({"model": weights, "optimizer": moments, "loader": loader}, checkpoint_id=whole[-1])
    set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments)

for epoch in range(loader.epoch, 2):
    for batch in loader:
        loss = torch.nn.functional.cross_entropy(model(batch["image"]), batch["cls"])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        journal.note(batch, batch["image"], loss.item())
        if journal.steps % SAVE_EVERY == 0:
            weights, moments = get_state_dict(model, optimizer)
            folder = output / f"{epoch:03}-{loader.state_dict()['step']:06}"
            dcp.save({"model": weights, "optimizer": moments, "loader": loader}, checkpoint_id=folder)
dist.barrier()
dist.destroy_process_group()
