"""torch_xla, with shapes that never change: PJRT_DEVICE=CPU CPU_NUM_DEVICES=2 python with_xla.py DATA OUTPUT"""

import sys
from pathlib import Path

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.debug.metrics as metrics
import torch_xla.runtime as xr
from journal import SAVE_EVERY, Journal

import libwds


def train(_: int, data: Path, output: Path) -> None:
    device, journal, checkpoint = torch_xla.device(), Journal(xr.global_ordinal()), output / "last.pt"
    # The dataset takes its rank from XLA. With `tail="pad"` every batch is full, so no step is compiled anew.
    columns = "image=png(size=28, crop=random, scale=0.8;1, flip, mode=l), cls"
    dataset = libwds.Dataset(data / "train.manifest.json", shuffle=True, batch_size=48, tail="pad", decode=columns)
    loader = libwds.DataLoader(dataset, device=device)

    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        loader.load_state_dict(saved["loader"])

    for _ in range(loader.epoch, 2):
        for batch in loader:
            with torch_xla.step():
                loss = torch.nn.functional.cross_entropy(model(batch["image"]), batch["cls"])
                loss.backward()
                # XLA's CPU devices cannot average gradients, so there each rank learns by itself.
                optimizer.step() if xr.device_type() == "CPU" else xm.optimizer_step(optimizer)
                optimizer.zero_grad()
            journal.note(batch, batch["image"], loss.item())
            if journal.steps % SAVE_EVERY == 0 and xr.global_ordinal() == 0:
                weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
                torch.save({"model": weights, "loader": loader.state_dict()}, output / "new.pt")
                (output / "new.pt").replace(checkpoint)
    if xr.global_ordinal() == 0:
        print(f"{metrics.metric_data('CompileTime')[0]} compilations")


if __name__ == "__main__":
    torch_xla.launch(train, args=tuple(map(Path, sys.argv[1:])))
