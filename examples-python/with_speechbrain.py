"""A Brain on batches of 20 seconds: torchrun --nproc-per-node 2 with_speechbrain.py DATA OUTPUT"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch
from journal import SAVE_EVERY, Journal
from speechbrain.lobes.features import Fbank
from speechbrain.nnet.pooling import StatisticsPooling

import libwds
from libwds.speechbrain import BrainLoader

data, output = map(Path, sys.argv[1:])
options = {"device": "cpu", "distributed_backend": "gloo", "ckpt_interval_steps": SAVE_EVERY, "noprogressbar": True}
sb.utils.distributed.ddp_init_group(options)
journal, features, pooling = Journal(torch.distributed.get_rank()), Fbank(n_mels=40), StatisticsPooling()


class Recogniser(sb.Brain):
    """Tells which recording a clip is from."""

    def compute_forward(self, batch: Any, stage: Any) -> Any:
        sounds, relative_lengths = batch.sig
        return self.modules.model(pooling(features(sounds), relative_lengths).squeeze(1))

    def compute_objectives(self, predictions: Any, batch: Any, stage: Any) -> Any:
        loss = torch.nn.functional.cross_entropy(predictions, batch.cls)
        journal.note(batch, batch.sig.data, loss.item())
        return loss


clips = libwds.Dataset(
    data / "speech.manifest.json", shuffle=True, batch_by="seconds", batch_budget=20, decode="sig=flac, cls"
)
loader, epochs = BrainLoader(clips), sb.utils.epoch_loop.EpochCounter(2)
model = torch.nn.Sequential(torch.nn.LayerNorm(80), torch.nn.Linear(80, 10))
checkpointer = sb.utils.checkpoints.Checkpointer(output, {"model": model, "epochs": epochs, "loader": loader})
brain = Recogniser({"model": model}, partial(torch.optim.Adam, lr=0.02), {}, options, checkpointer)
brain.fit(epochs, loader)
torch.distributed.barrier()
torch.distributed.destroy_process_group()
