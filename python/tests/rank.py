"""One rank of a job. Each step all-reduces, so a rank with fewer steps would hang the others.

rank.py FOLDER JOB...    where each job is JSON, and gets a log of one line for each step
"""

import json
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import libwds

FOLDER, RANK = Path(sys.argv[1]), int(os.environ["RANK"])


def log(name, epoch, batch):
    with (FOLDER / f"{name}.{RANK}.log").open("a") as file:
        print(json.dumps([epoch, batch["cls"].tolist()]), file=file)


def loop(dataset, name, method="fork", kill_after=None, resume=None):
    loader = StatefulDataLoader(dataset, None, num_workers=2, multiprocessing_context=method)
    if resume:
        {"loader": loader, "dataset": dataset}[resume].load_state_dict(torch.load(FOLDER / "state.pt"))
    for step, batch in enumerate(loader, 1):
        dist.all_reduce(torch.ones(1))
        log(name, dataset.epoch, batch)
        if step == kill_after:
            if RANK == 0:
                torch.save(loader.state_dict(), FOLDER / "state.pt")
            dist.barrier()
            # The group is this rank's own: it and its workers.
            os.killpg(os.getpid(), signal.SIGKILL)


def fit(dataset, name):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def on_train_epoch_start(self):
            dataset.set_epoch(self.current_epoch)

        def training_step(self, batch):
            log(name, self.current_epoch, batch)
            return self.layer(batch["cls"][:, None] / 100).square().sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.001)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **quiet)
    trainer.fit(Model(), DataLoader(dataset, None, num_workers=2, persistent_workers=True))


def main():
    jobs = [json.loads(job) for job in sys.argv[2:]]
    # Datasets are made before the job is joined, and their workers do not see the launcher's variables.
    datasets = [libwds.Dataset(job.pop("source"), decode="cls", **job.pop("options")) for job in jobs]
    size, patience = int(os.environ["WORLD_SIZE"]), timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{os.environ['MEETING']}", patience, size, RANK)
    for dataset, job in zip(datasets, jobs, strict=True):
        if job["name"] == "lightning":
            fit(dataset, **job)
        else:
            os.environ.pop("WORLD_SIZE", None)
            loop(dataset, **job)
            os.environ["WORLD_SIZE"] = str(size)
    if size == 3:
        pair = dist.new_group([1, 2])
        if RANK > 0:
            for batch in libwds.Dataset(FOLDER / "m.json", group=pair, batch_size=10, decode="cls"):
                log("pair", 0, batch)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
