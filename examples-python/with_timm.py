"""timm's model, loss and mixup on natively augmented batches: torchrun --nproc-per-node 2 with_timm.py DATA OUTPUT"""

import sys
from pathlib import Path

import timm
import torch
import torch.distributed as dist
from journal import SAVE_EVERY, Journal
from timm.data import Mixup
from timm.loss import SoftTargetCrossEntropy

import libwds
from libwds.timm import transform

data, output = map(Path, sys.argv[1:])
dist.init_process_group("gloo")
journal, checkpoint = Journal(dist.get_rank()), output / "last.pt"

augmented = transform(32, is_training=True, scale=(0.7, 1), auto_augment="rand-m5-mstd0.5-inc1", re_prob=0.25)
# Mixup pairs the samples of a batch, so the last batch is filled too.
training = libwds.Dataset(
    data / "train.manifest.json", shuffle=True, batch_size=32, tail="pad", decode=[augmented, "cls"]
)
validation = libwds.Dataset(
    data / "validation.manifest.json", batch_size=128, decode=[transform(32, crop_pct=1), "cls"]
)
loader = libwds.DataLoader(training)

model = torch.nn.parallel.DistributedDataParallel(timm.create_model("resnet10t", num_classes=10))
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
mixup, criterion = Mixup(0.2, num_classes=10), SoftTargetCrossEntropy()
saved = {"model": model, "optimizer": optimizer, "loader": loader}
if checkpoint.exists():
    for name, state in torch.load(checkpoint).items():
        saved[name].load_state_dict(state)

for _ in range(loader.epoch, 2):
    for batch in loader:
        images, targets = mixup(batch["image"].clone(), batch["cls"])
        loss = criterion(model(images), targets)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        journal.note(batch, batch["image"], loss.item())
        if journal.steps % SAVE_EVERY == 0 and dist.get_rank() == 0:
            torch.save({name: part.state_dict() for name, part in saved.items()}, output / "new.pt")
            (output / "new.pt").replace(checkpoint)

# Each sample is judged on one rank and none is repeated, so the sums are exact.
counts = torch.zeros(2)
with torch.no_grad():
    for batch in validation:
        is_right = model.module.eval()(batch["image"]).argmax(1) == batch["cls"]
        counts += torch.tensor([is_right.sum(), len(is_right)])
dist.all_reduce(counts)
if dist.get_rank() == 0:
    print(f"accuracy {counts[0] / counts[1]:.1%} of {counts[1]:.0f}")
dist.barrier()
dist.destroy_process_group()
