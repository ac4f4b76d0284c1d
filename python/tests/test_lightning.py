"""Lightning's own checkpoints, in one process. test_frameworks.py runs it on two ranks."""

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, OnExceptionCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import libwds

QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
pytestmark = pytest.mark.filterwarnings("error::libwds.ShardWarning")


class Model(lightning.LightningModule):
    def __init__(self, dataset):
        super().__init__()
        self.dataset, self.layer, self.seen = dataset, torch.nn.Linear(1, 1), []

    def training_step(self, batch):
        self.seen.append(list(batch["__key__"]))
        return self.layer(torch.ones(1)).square().sum()

    def validation_step(self, batch):
        pass

    def predict_step(self, batch):
        return batch["__key__"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


class ModelWithHooks(Model):
    """As programs for release 0.1 are written."""

    def on_train_epoch_start(self):
        self.dataset.set_epoch(self.current_epoch)

    def on_load_checkpoint(self, checkpoint):
        self.dataset.set_epoch(checkpoint["epoch"] + 1)


def fit(model, loader, savers=(), checkpoint=None, validation=None, **settings):
    trainer = lightning.Trainer(
        max_epochs=3, callbacks=list(savers), enable_checkpointing=bool(savers), **QUIET, **settings
    )
    trainer.fit(model, loader, validation, ckpt_path=checkpoint)
    return model.seen


def savers(folder):
    """Within the second epoch, on its last batch, and after each epoch."""
    moments = {"within": {"every_n_train_steps": 17}, "last": {"every_n_train_steps": 26}, "end": {"every_n_epochs": 1}}
    return [ModelCheckpoint(folder, name + "-{step}", save_top_k=-1, **moment) for name, moment in moments.items()]


LOADERS = {
    "the dataset": lambda dataset: dataset,
    "torchdata": lambda dataset: StatefulDataLoader(dataset, None),
    "torchdata with workers": lambda dataset: StatefulDataLoader(dataset, None, num_workers=2),
    "ours": libwds.DataLoader,
    "ours with workers": lambda dataset: libwds.DataLoader(dataset, num_workers=2, persistent_workers=True),
}


@pytest.mark.parametrize(
    ("loader", "model"), [(name, Model) for name in LOADERS] + [(name, ModelWithHooks) for name in list(LOADERS)[:3]]
)
def test_it_resumes_within_an_epoch_and_after_one(manifest, loader, model, tmp_path):
    def run(**settings):
        dataset = libwds.Dataset(manifest, shuffle=True, batch_size=10)
        return fit(model(dataset), LOADERS[loader](dataset), **settings)

    expected = run(savers=savers(tmp_path))
    assert len(expected) == 39 and expected[:13] != expected[13:26] != expected[26:]
    for name, step in ("end", 13), ("within", 17), ("last", 26), ("end", 26):
        resumed = run(checkpoint=tmp_path / f"{name}-step={step}.ckpt")
        if loader == "torchdata with workers" and name != "within":
            # It goes on with the worker whose turn it was.
            assert sorted(resumed) == sorted(expected[step:]), (name, step)
        else:
            assert resumed == expected[step:], (name, step)


@pytest.mark.parametrize("loader", ["the dataset", "ours", "ours with workers"])
def test_without_a_manifest_the_batch_that_lightning_holds_is_not_lost(shards, loader, tmp_path):
    def run(**settings):
        return fit(Model(None), LOADERS[loader](libwds.Dataset(shards, shuffle=True, batch_size=10)), **settings)

    expected = run(savers=savers(tmp_path))
    assert sorted(int(key) for batch in expected for key in batch) == sorted(list(range(123)) * 3)
    for checkpoint in tmp_path.glob("*.ckpt"):
        assert run(checkpoint=checkpoint) == expected[int(checkpoint.stem.split("=")[1]) :], checkpoint.name


def test_checkpoints_of_validation_and_of_shortened_epochs(manifest, tmp_path):
    def run(**settings):
        training, validation = (libwds.Dataset(manifest, shuffle=shuffle, batch_size=10) for shuffle in (True, False))
        return fit(Model(None), libwds.DataLoader(training), validation=libwds.DataLoader(validation), **settings)

    for number, settings in enumerate(
        [{"val_check_interval": 0.5}, {"val_check_interval": 1.0}, {"limit_train_batches": 5}]
    ):
        saver = ModelCheckpoint(tmp_path / str(number), "{step}", save_top_k=-1, save_on_train_epoch_end=False)
        expected = run(savers=[saver], **settings)
        for checkpoint in list(tmp_path.glob(f"{number}/*.ckpt")):
            step = int(checkpoint.stem.split("=")[1])
            assert run(checkpoint=checkpoint, **settings) == expected[step:], (settings, step)


@pytest.mark.parametrize("by_number", [False, True])
def test_the_loader_of_torch_gets_whole_new_epochs_and_refuses_a_resume_within_one(manifest, by_number, tmp_path):
    def run(**settings):
        dataset = libwds.IndexedDataset(manifest) if by_number else libwds.Dataset(manifest, shuffle=True)
        sampler = libwds.Sampler(dataset) if by_number else None
        return fit(Model(None), DataLoader(dataset, 10, sampler=sampler, num_workers=2), **settings)

    expected = run(savers=savers(tmp_path))
    steps = len(expected) // 3
    assert all(
        sorted(int(key) for batch in expected[n * steps :][:steps] for key in batch) == list(range(123))
        for n in range(3)
    )
    assert expected[:steps] != expected[steps : 2 * steps]
    assert run(checkpoint=tmp_path / f"end-step={steps}.ckpt") == expected[steps:]
    with pytest.raises(libwds.UsageError, match="middle of an epoch"):
        run(checkpoint=tmp_path / "within-step=17.ckpt")


@pytest.mark.parametrize("batch_size", [4, 50])
@pytest.mark.parametrize("moment", [{"every_n_train_steps": 13}, {"save_on_train_epoch_end": False}])
def test_another_batch_size_after_an_epochs_last_batch(manifest, moment, batch_size, tmp_path):
    def run(size, **settings):
        training, validation = (libwds.Dataset(manifest, shuffle=shuffle, batch_size=size) for shuffle in (True, False))
        seen = fit(Model(None), libwds.DataLoader(training), validation=libwds.DataLoader(validation), **settings)
        return [key for batch in seen for key in batch]

    expected = run(10, savers=[ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **moment)])
    assert run(batch_size, checkpoint=tmp_path / "step=13.ckpt") == expected[123:]


def test_a_job_that_stopped_at_max_steps_or_at_an_exception_goes_on_exactly(manifest, tmp_path):
    class Failing(Model):
        def training_step(self, batch):
            assert self.global_step < 17
            return super().training_step(batch)

    def run(model, steps, saver=(), checkpoint=None):
        trainer = lightning.Trainer(max_steps=steps, callbacks=list(saver), enable_checkpointing=bool(saver), **QUIET)
        trainer.fit(model, libwds.DataLoader(libwds.Dataset(manifest, shuffle=True), 10), ckpt_path=checkpoint)
        return trainer

    expected = run(Model(None), 39).model.seen
    run(Model(None), 17, [ModelCheckpoint(tmp_path, "stopped")]).save_checkpoint(tmp_path / "after.ckpt")
    with pytest.raises(AssertionError):
        run(Failing(None), 39, [OnExceptionCheckpoint(tmp_path, "failed")])
    for name in "stopped", "after", "failed":
        assert run(Model(None), 39, checkpoint=tmp_path / f"{name}.ckpt").model.seen == expected[17:], name


@pytest.mark.parametrize("keeps_dataset", [True, False])
def test_a_new_loader_for_each_epoch_gives_the_batches_of_one_loader(manifest, keeps_dataset, tmp_path):
    class Reloading(Model):
        def train_dataloader(self):
            return libwds.DataLoader(self.dataset if keeps_dataset else dataset())

    def dataset():
        return libwds.Dataset(manifest, shuffle=True, batch_size=10)

    def run(**settings):
        return fit(Reloading(dataset()), None, reload_dataloaders_every_n_epochs=1, **settings)

    expected = fit(Model(None), libwds.DataLoader(dataset()))
    assert run(savers=savers(tmp_path)) == expected
    for name, step in ("end", 13), ("within", 17), ("last", 26):
        assert run(checkpoint=tmp_path / f"{name}-step={step}.ckpt") == expected[step:], name


def test_predicting(manifest):
    loader = libwds.DataLoader(libwds.Dataset(manifest), 50, num_workers=1)
    batches = lightning.Trainer(**QUIET).predict(Model(None), loader)
    assert [int(key) for batch in batches for key in batch] == list(range(123))
