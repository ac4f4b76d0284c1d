"""Lightning's own checkpoints, in one process. test_distributed.py runs it on two ranks."""

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torchdata.stateful_dataloader import StatefulDataLoader

import libwds


class Model(lightning.LightningModule):
    def __init__(self, dataset):
        super().__init__()
        self.dataset, self.layer, self.seen = dataset, torch.nn.Linear(1, 1), []

    def on_train_epoch_start(self):
        self.dataset.set_epoch(self.current_epoch)

    def on_load_checkpoint(self, checkpoint):
        self.dataset.set_epoch(checkpoint["epoch"] + 1)

    def training_step(self, batch):
        self.seen.append(batch["__key__"])
        return self.layer(batch["cls"][:, None] / 100).square().sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


@pytest.mark.parametrize("workers", [None, 0, 2])
def test_it_resumes_within_an_epoch_and_after_one(manifest, workers, tmp_path):
    def fit(savers=(), checkpoint=None):
        model = Model(libwds.Dataset(manifest, shuffle=True, batch_size=10, decode="cls"))
        loader = model.dataset if workers is None else StatefulDataLoader(model.dataset, None, num_workers=workers)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": bool(savers)}
        lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=list(savers), **quiet).fit(
            model, loader, ckpt_path=checkpoint
        )
        return model.seen

    moments = [{"every_n_train_steps": 17}, {"every_n_epochs": 1}]
    expected = fit([ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **moment) for moment in moments])
    assert len(expected) == 39 and expected[:13] != expected[13:26]
    for step in 13, 17, 26:
        assert fit(checkpoint=tmp_path / f"step={step}.ckpt") == expected[step:], step
