"""A small CLIP in open_clip's own loop: torchrun --nproc-per-node 2 with_open_clip.py DATA OUTPUT

It trains on a view that prepare.py has filtered, and joined with a table of captions.
"""

import sys
from pathlib import Path
from typing import Any

import open_clip
import torch
import torch.distributed as dist
from journal import SAVE_EVERY, Journal
from open_clip_train.distributed import init_distributed_device
from open_clip_train.params import parse_args
from open_clip_train.scheduler import cosine_lr
from open_clip_train.train import train_one_epoch

import libwds
from libwds.open_clip import TrainingData, clip_transform

data, output = map(Path, sys.argv[1:])
args = parse_args(["--batch-size=32", "--precision=fp32", "--device=cpu", "--dist-backend=gloo", "--epochs=5"])
args.distill = args.wandb = False
init_distributed_device(args)
journal, checkpoint = Journal(args.rank), output / "last.pt"

towers = {"vision_cfg": {"image_size": 28, "patch_size": 7, "width": 64, "layers": 2}}
towers["text_cfg"] = {"context_length": 12, "width": 64, "heads": 1, "layers": 1}
clip = open_clip.create_model("ViT-B-32", embed_dim=32, output_dict=True, **towers)
model, criterion = torch.nn.parallel.DistributedDataParallel(clip), open_clip.create_loss(args)
optimizer, losses = torch.optim.AdamW(model.parameters()), []
criterion.register_forward_hook(lambda _, __, loss: losses.append(loss["contrastive_loss"].item()))


def after_step(batch: dict[str, Any]) -> None:
    journal.note(batch, batch["image"], losses.pop())
    if journal.steps % SAVE_EVERY == 0 and args.rank == 0:
        torch.save({name: part.state_dict() for name, part in saved.items()}, output / "new.pt")
        (output / "new.pt").replace(checkpoint)


images = clip_transform(clip, is_training=True)
dataset = libwds.Dataset(data / "captioned.json", shuffle=True, batch_size=args.batch_size, tail="pad", decode=images)
training = TrainingData(dataset, open_clip.get_tokenizer("ViT-B-32", context_length=12), after_step=after_step)
saved = {"model": model, "optimizer": optimizer, "loader": training.loader}
if checkpoint.exists():
    for name, state in torch.load(checkpoint).items():
        saved[name].load_state_dict(state)

scheduler = training.scheduled(cosine_lr(optimizer, 1e-3, 20, args.epochs * training.num_batches))
for epoch in range(training.loader.epoch, args.epochs):
    train_one_epoch(model, {"train": training}, criterion, epoch, optimizer, None, scheduler, None, args)
dist.barrier()
dist.destroy_process_group()
