"""Batches by size and packed rows in PyTorch, and writers that store measures."""

import os

import group_data
import lightning
import numpy
import pytest
import torch
import transformers
from lightning.pytorch.callbacks import ModelCheckpoint
from ranks import on_ranks
from support import wds_json

import libwds
import libwds.transformers

SPEECH = {"batch_by": "seconds", "batch_budget": 20, "pool_samples": 15, "shuffle": True, "decode": "wav"}


def test_a_loader_has_each_epochs_length_and_resumes_with_other_workers(tmp_path):
    frames, source = group_data.speech(tmp_path), tmp_path / "speech-sized.json"
    loader, lengths = libwds.DataLoader(libwds.Dataset(source, **SPEECH), num_workers=2), set()
    for _ in range(4):
        lengths.add(length := len(loader))
        batches = list(loader)
        assert len(batches) == length
        assert sorted(key for batch in batches for key in batch["__key__"]) == sorted(frames)
    assert len(lengths) > 1
    seen = [key for _, batch in zip(range(7), loader, strict=False) for key in batch["__key__"]]
    resumed = libwds.DataLoader(libwds.Dataset(source, **SPEECH))
    resumed.load_state_dict(loader.state_dict())
    assert sorted(seen + [key for batch in resumed for key in batch["__key__"]]) == sorted(frames)


class Model(lightning.LightningModule):
    def __init__(self, stop=None):
        super().__init__()
        self.weight, self.seen, self.stop = torch.nn.Parameter(torch.ones(1)), [], stop

    def forward(self, **batch):
        self.seen += batch["wav.lengths"].tolist()
        return {"loss": self.weight.sum()}

    def training_step(self, batch):
        if self.global_step == self.stop:
            raise InterruptedError
        return self(**batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_lightning_gets_every_sample_of_each_epoch_also_across_a_resume(tmp_path):
    frames, models = group_data.speech(tmp_path), [Model(stop=40), Model()]

    def fit(model, checkpoint):
        saver = ModelCheckpoint(tmp_path, "last", every_n_train_steps=1, enable_version_counter=False)
        trainer = lightning.Trainer(max_epochs=5, callbacks=[saver], logger=False, enable_progress_bar=False)
        loader = libwds.DataLoader(libwds.Dataset(tmp_path / "speech-sized.json", **SPEECH))
        trainer.fit(model, loader, ckpt_path=checkpoint)

    with pytest.raises(InterruptedError):
        fit(models[0], None)
    fit(models[1], tmp_path / "last.ckpt")
    seen = models[0].seen + models[1].seen
    assert [sorted(seen[start : start + 90]) for start in range(0, len(seen), 90)] == [sorted(frames.values())] * 5


def train(folder, epochs):
    """The lengths that the model has seen, or why the job is refused."""
    arguments = transformers.TrainingArguments(
        folder, num_train_epochs=epochs, per_device_train_batch_size=2, save_strategy="no", report_to=[], use_cpu=True
    )
    dataset, model = libwds.Dataset(folder / "speech-sized.json", **SPEECH), Model()
    try:
        steps = libwds.transformers.Trainer(model, arguments, dict, dataset).train().global_step
    except libwds.UsageError as error:
        return str(error)
    return sorted(model.seen), steps


def test_trainer_takes_one_epoch_by_a_budget_and_refuses_more(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = group_data.speech(tmp_path)
    [(seen, steps)] = on_ranks(1, train, tmp_path, 1)
    assert seen == sorted(frames.values())
    assert steps < 45
    assert "steps_per_epoch" in on_ranks(1, train, tmp_path, 2)[0]


def test_a_batch_names_its_bucket(tmp_path):
    group_data.pictures(tmp_path)
    job = {"batch_by": "aspect", "batch_size": 8, "buckets": [(8, 8), "6x12", (12, 6)], "decode": "png(size=bucket)"}
    batches = list(libwds.Dataset(tmp_path / "pictures-sized.json", **job))
    assert {(batch["__bucket__"], batch["png"].shape[1:3]) for batch in batches} == {
        (shape, shape) for shape in [(8, 8), (6, 12), (12, 6)]
    }


def test_a_writer_stores_measures(tmp_path):
    with libwds.ShardWriter(tmp_path / "a-%d.tar", maxcount=4, verbose=0) as writer:
        for number in range(10):
            writer.write({"__key__": str(number), "txt": "a", "__measures__": {"n": number, "half": number / 2}})
            with pytest.raises(libwds.Error, match=r"\[n\].*\[half, n\]"):
                writer.write({"__key__": "odd", "txt": "a", "__measures__": {"n": 1}})
    libwds.table(writer.manifest, tmp_path / "t.csv", ["n", "half"])
    rows = (tmp_path / "t.csv").read_text().splitlines()[1:]
    assert [tuple(map(float, row.split(",")[3:])) for row in rows] == [(n, n / 2) for n in range(10)]
    assert wds_json("check", writer.manifest)[-1]["errors"] == 0
    batches = libwds.Dataset(writer.manifest, batch_by="n", batch_size=5)
    assert ["".join(batch["__key__"]) for batch in batches] == ["98765", "43210"]
    with pytest.raises(libwds.UsageError, match="manifest"), libwds.TarWriter(tmp_path / "b.tar") as writer:
        writer.write({"__key__": "a", "txt": "a", "__measures__": {"n": 1}})


@pytest.mark.skipif(not os.environ.get("WDS_DISTILGPT2"), reason="distilgpt2 could not be had")
@pytest.mark.parametrize(("pack", "attention"), [("fit", "sdpa"), ("fit", "eager"), ("cut", "sdpa")])
@torch.no_grad()
def test_a_documents_loss_in_a_packed_row_is_its_loss_alone(tmp_path, pack, attention):
    folder = os.environ["WDS_DISTILGPT2"]
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation=attention).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    sentence = "The old mill stood by the river, and every morning its wheel began to turn before the sun was up"
    words = sentence.split()
    documents = {str(n): tokenizer(" ".join(words[n : 4 + 2 * n])).input_ids for n in range(9)}
    with libwds.ShardWriter(tmp_path / "%d.tar", verbose=0) as writer:
        for key, ids in documents.items():
            writer.write({"__key__": key, "npy": numpy.array(ids), "__measures__": {"tokens": len(ids)}})

    job = {
        "pack_by": "tokens",
        "row_length": 24,
        "pack": pack,
        "batch_size": 2,
        "shuffle": True,
        "decode": "input_ids=npy",
    }
    compared = []
    for batch in libwds.Dataset(writer.manifest, **job):
        segments, borders = batch["input_ids.segments"], batch["input_ids.cu_seqlens"]
        inputs = libwds.transformers.causal_lm_inputs(batch)
        logits, labels = model(**inputs).logits.flatten(0, 1), inputs["labels"].flatten()
        assert torch.equal(labels == -100, (batch["input_ids.positions"] == 0).flatten())
        spans = zip(borders[:-1], borders[1:], strict=True)
        spans = [(start, end) for start, end in spans if segments.flatten()[start]]
        for key, (_, first, length), (start, end) in zip(batch["__key__"], batch["__segment__"], spans, strict=True):
            if length > 1:
                alone = torch.tensor([documents[key][first : first + length]])
                packed = torch.nn.functional.cross_entropy(logits[start : end - 1], labels[start + 1 : end])
                assert packed.item() == pytest.approx(model(alone, labels=alone).loss.item(), abs=1e-4)
                compared.append(key)
    assert set(compared) == set(documents)
