"""The manual's Python samples run as they are written."""

import os
import re

import apache_beam as beam
import lightning
import numpy
import pytest
import torch
import webdataset
from accelerate import Accelerator
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from lightning.pytorch.callbacks import ModelCheckpoint
from manual import prepare, samples
from nodes import Node
from ranks import on_ranks
from transformers import TrainingArguments

import libwds


class Module(lightning.LightningModule):
    """A model for each of the frameworks."""

    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), 0

    def forward(self, labels, pixel_values=None):
        self.seen += len(labels)
        return {"loss": self.layer(labels[:, None].float()).sum()}

    def training_step(self, batch):
        return self(batch["cls"])["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def train_in_framework(code):
    """The number of samples that the model has seen."""
    module = Module()
    given = {"libwds": libwds, "os": os, "lightning": lightning, "ModelCheckpoint": ModelCheckpoint}
    given |= {"Accelerator": Accelerator, "TrainingArguments": TrainingArguments, "loss_of": Module.training_step}
    exec(code, given | {"model": module, "module": module, "optimizer": module.configure_optimizers()})
    return module.seen


@pytest.mark.filterwarnings("error::libwds.ShardWarning")
@pytest.mark.parametrize(**samples("python"))
def test_python(code, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    image = prepare(tmp_path, code)
    if "Accelerator" in code or "Trainer" in code:
        # The frameworks keep their set-up in globals, so they get a process of their own.
        assert on_ranks(1, train_in_framework, code) == [9]
        return
    if ":9000" in code:
        node = Node("train.json").start()
        request.addfinalizer(node.stop)
        code = re.sub(r"http://[\w.-]+:9000", node.url, code)
    # Beam's default runner would download a program.
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
    local_beam = type("Beam", (), {"Pipeline": lambda: pipeline, "Map": beam.Map})
    trained = []
    given = {"libwds": libwds, "wds": webdataset, "beam": local_beam, "transform": None}
    given |= {"urls": "train-000000.tar", "image": image, "clean": lambda sample: sample}
    given |= {"torch": torch, "numpy": numpy, "dataset": []}
    exec(code, given | {"train": lambda images, _: trained.append(images.shape[1:])})
    assert set(trained) == ({(224, 224, 3)} if "train(batch" in code else set())
