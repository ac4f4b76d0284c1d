"""Real Accelerate, Trainer and Lightning jobs on two processes, which are killed mid-epoch and resumed."""

import os

import lightning
import manual
import pytest
import torch
import transformers
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from lightning.pytorch.callbacks import ModelCheckpoint
from ranks import KILLED, Log, numbers_in, on_ranks, steps_of
from torch.utils.data import DataLoader

import libwds
import libwds.transformers

ALL = list(range(123))
# Two ranks leave one sample for the last step, so the second rank must keep one back from the step before.
BATCH, STEPS = 61, 2
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
pytestmark = pytest.mark.filterwarnings("error::libwds.ShardWarning")


@pytest.fixture(autouse=True)
def in_folder(manifest, monkeypatch):
    monkeypatch.chdir(manifest.parent)


def collate(batch):
    return {"cls": torch.tensor([int(sample["cls"]) for sample in batch])}


def our_loader(kind, batch_size=10, **options):
    if kind == "decoded":
        dataset = libwds.Dataset("m.json", shuffle=True, batch_size=batch_size, decode="cls")
        return libwds.DataLoader(dataset, **options)
    dataset = {"samples": libwds.Dataset, "by number": libwds.IndexedDataset}[kind]("m.json")
    return libwds.DataLoader(dataset, batch_size, shuffle=True, collate_fn=collate, **options)


def bare_dataset(_, batch_size):
    return libwds.Dataset("m.json", shuffle=True, batch_size=batch_size, decode="cls", tail="spread")


def accelerate_job(log, kind, resume=False, **options):
    accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=2), torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    model, optimizer, loader = accelerator.prepare(model, optimizer, our_loader(kind, **options))
    if resume:
        accelerator.load_state("checkpoint")
    for _ in range(loader.epoch, 3):
        for batch in loader:
            with accelerator.accumulate(model):
                accelerator.backward(model(batch["cls"][:, None] / 100).square().mean())
                optimizer.step()
                optimizer.zero_grad()
            log.add(batch["cls"])
            if log.kill_after and log.count == 9:
                accelerator.save_state("checkpoint")
        assert accelerator.sync_gradients, "an epoch's last batch ends the accumulation"


class Predictor(torch.nn.Linear):
    def __init__(self, log=None):
        torch.manual_seed(0)
        super().__init__(1, 1)
        self.log = log

    def forward(self, labels):
        if self.training:
            self.log.add(labels)
        return {"loss": super().forward(labels[:, None] / 100).square().mean(), "logits": labels * 2}


def as_labels(sample):
    return {"labels": int(sample["cls"])}


def trainer_for(log, kind, batch_size=10, trainer=libwds.transformers.Trainer, num_workers=0, **arguments):
    arguments = transformers.TrainingArguments(
        "checkpoints",
        use_cpu=True,
        ddp_backend="gloo" if "RANK" in os.environ else None,
        per_device_train_batch_size=batch_size,
        num_train_epochs=3,
        dataloader_num_workers=num_workers,
        save_steps=9 // arguments.get("gradient_accumulation_steps", 1) if log.kill_after else 1000,
        report_to=[],
        disable_tqdm=True,
        **arguments,
    )
    dataset, collator = libwds.IndexedDataset("m.json", as_labels), None
    if kind == "decoded":
        dataset = libwds.Dataset("m.json", shuffle=True, batch_size=batch_size, decode="labels=cls")
    elif kind == "samples":
        dataset, collator = libwds.Dataset("m.json", shuffle=True), lambda batch: {"labels": collate(batch)["cls"]}
    return trainer(Predictor(log), arguments, collator, train_dataset=dataset, eval_dataset=dataset)


def trainer_job(log, kind, resume=False, **options):
    trainer_for(log, kind, **options).train(resume_from_checkpoint=resume and "checkpoints/checkpoint-9")


class Module(lightning.LightningModule):
    def __init__(self, log):
        super().__init__()
        self.layer, self.batches = torch.nn.Linear(1, 1), log

    def training_step(self, batch):
        self.batches.add(batch["cls"])
        return self.layer(batch["cls"][:, None] / 100).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


def lightning_job(log, kind, resume=False, loader=our_loader, **options):
    saver = ModelCheckpoint(".", "{step}", every_n_train_steps=9 if log.kill_after else 1000)
    ranks = {"devices": int(os.environ["WORLD_SIZE"]), "strategy": "ddp"} if "RANK" in os.environ else {}
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=[saver], **ranks, **QUIET)
    trainer.fit(Module(log), loader(kind, **options), ckpt_path="step=9.ckpt" if resume else None)


@pytest.mark.parametrize(("kind", "workers"), [("decoded", 0), ("samples", 2), ("by number", 2)])
@pytest.mark.parametrize("job", [accelerate_job, trainer_job, lightning_job])
def test_a_killed_job_resumes_and_every_epoch_has_each_sample_once(job, kind, workers):
    assert on_ranks(2, job, Log("killed", kill_after=11), kind, num_workers=workers) == KILLED
    assert on_ranks(2, job, Log("resumed"), kind, resume=True, num_workers=workers) == [None, None]
    killed, resumed = steps_of("killed"), steps_of("resumed")
    assert resumed[:2] == killed[9:], "the steps after the checkpoint come again"
    steps = killed[:9] + resumed
    epochs = [steps[start : start + 7] for start in (0, 7, 14)]
    assert len(steps) == 21 and all(numbers_in(epoch) == ALL for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2] != epochs[0]


@pytest.mark.parametrize("job", [accelerate_job, trainer_job, lightning_job])
def test_a_job_resumes_on_one_rank_with_twice_the_batch(job):
    assert on_ranks(2, job, Log("killed", kill_after=10), "decoded") == KILLED
    assert on_ranks(1, job, Log("resumed"), "decoded", resume=True, batch_size=20) == [None]
    steps = steps_of("killed")[:9] + steps_of("resumed")
    assert len(steps) == 21 and numbers_in(steps[7:14]) == numbers_in(steps[14:]) == ALL


def test_lightning_resumes_with_other_steps_in_an_epoch_and_trainer_refuses_that():
    assert on_ranks(2, lightning_job, Log("killed", kill_after=10), "decoded") == KILLED
    for name, batch_size, loader in ("smaller", 5, our_loader), ("larger", 50, our_loader), ("bare", 50, bare_dataset):
        assert on_ranks(1, lightning_job, Log(name), "decoded", True, loader, batch_size=batch_size) == [None]
        assert numbers_in(steps_of("killed")[7:9] + steps_of(name)) == sorted(ALL * 2)
    assert on_ranks(1, trainer_job, Log("trainer", kill_after=10), "decoded") == KILLED
    [error] = on_ranks(1, trainer_job, Log("refused"), "decoded", resume=True, batch_size=4)
    assert "as many samples as before" in str(error)


@pytest.mark.parametrize("job", [accelerate_job, trainer_job, lightning_job])
def test_no_rank_gets_an_empty_or_a_repeated_last_batch(job):
    assert on_ranks(2, job, Log("job"), "decoded", batch_size=BATCH) == [None, None]
    epoch = steps_of("job")[:STEPS]
    assert [[len(batch) for batch in step] for step in epoch] == [[61, 60], [1, 1]] and numbers_in(epoch) == ALL


def torch_loader(kind, **options):
    if kind == "by number":
        dataset = libwds.IndexedDataset("m.json")
        return DataLoader(dataset, 4, sampler=libwds.Sampler(dataset), collate_fn=collate, **options)
    return DataLoader(libwds.Dataset("m.json", tail="pad"), 4, collate_fn=collate, **options)


class Wrapper(torch.utils.data.IterableDataset):
    """It passes no set_epoch on."""

    def __iter__(self):
        yield from libwds.Dataset("m.json")


def prepared(loader, **settings):
    return list(Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**settings)).prepare(loader()))


@pytest.mark.parametrize(
    "job",
    [
        lambda: prepared(lambda: torch_loader("samples")),
        lambda: prepared(lambda: torch_loader("samples", num_workers=2), dispatch_batches=False),
        lambda: prepared(lambda: torch_loader("by number")),
        lambda: prepared(lambda: DataLoader(Wrapper(), 4), dispatch_batches=False),
        lambda: trainer_job(Log("job"), "samples", trainer=transformers.Trainer),
        lambda: lightning_job(Log("job"), "by number", loader=torch_loader),
    ],
    ids=["dispatched", "sharded", "sampler", "wrapped", "Trainer", "Lightning's sampler"],
)
def test_splitting_twice_is_refused_on_every_rank(job):
    assert all("libwds.DataLoader" in str(error) for error in on_ranks(2, job))


def test_accelerate_settings_that_would_lose_samples_are_refused_or_warned_of():
    def skipping():
        return list(skip_first_batches(Accelerator(cpu=True).prepare(our_loader("decoded")), 2))

    def scheduling():
        optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters())
        with pytest.warns(libwds.ShardWarning, match="2 times in each step"):
            Accelerator(cpu=True).prepare(our_loader("decoded"), torch.optim.lr_scheduler.StepLR(optimizer, 9))

    assert "skip_first_batches" in str(on_ranks(1, skipping))
    assert "split_batches" in str(on_ranks(2, prepared, lambda: our_loader("decoded"), split_batches=True))
    assert on_ranks(2, scheduling) == [None, None]


def test_the_epochs_of_accelerate_count_on_from_a_loaded_state():
    def epoch(number):
        return [int(sample["cls"]) for sample in libwds.Dataset("m.json", shuffle=True, epoch=number)]

    def job():
        dataset = libwds.Dataset("m.json", shuffle=True)
        loader = Accelerator(cpu=True).prepare(DataLoader(dataset, 4, collate_fn=collate))
        dataset.load_state_dict(libwds.Dataset("m.json", shuffle=True, epoch=2).state_dict(consumed=100))
        passes = [[number for batch in loader for number in batch["cls"].tolist()] for _ in range(2)]
        next(iter(loader))
        with pytest.raises(libwds.UsageError, match="holds items"):
            dataset.state_dict()
        return passes

    assert on_ranks(1, job) == [[epoch(2)[100:], epoch(3)]]


@pytest.mark.parametrize("kind", ["decoded", "samples", "by number"])
def test_trainer_predicts_each_sample_once_in_stored_order_and_with_the_exact_loss(kind):
    def job():
        trainer = trainer_for(Log("job"), kind)
        found = trainer.predict(trainer.eval_dataset)
        return found.predictions.tolist(), found.metrics["test_loss"] / trainer.model(torch.tensor(ALL))["loss"].item()

    assert on_ranks(2, job) == [([2 * number for number in ALL], pytest.approx(1, rel=1e-5))] * 2


def test_the_recipe_for_validation_gives_the_result_of_one_process():
    recipe = manual.sample("python", "docs/guides/validate.md-1")

    def job():
        results = []
        for batch_size, tail in (10, "exact"), (41, "exact"), (61, "exact"), (61, "pad"), (61, "spread"), (200, "pad"):
            dataset = libwds.Dataset("m.json", batch_size=batch_size, tail=tail, decode="jpg=pgm(size=4), cls")
            # It is right for the first three samples and for no other.
            given = {"dataset": dataset, "torch": torch, "model": lambda images: torch.eye(3)[first_pixels(images) % 3]}
            exec(recipe, given)
            results.append(given["accuracy"])
        return results

    def first_pixels(images):
        return images[:, 0, 0, 0].long()

    assert on_ranks(1, job) + on_ranks(2, job) + on_ranks(4, job) == [[3 / 123] * 6] * 7
