"""The manual's Python samples run as they are written."""

import apache_beam as beam
import pytest
import webdataset
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from manual import prepare, samples
from torch.utils.data import DataLoader

import libwds


@pytest.mark.filterwarnings("error::libwds.ShardWarning")
@pytest.mark.parametrize(**samples("python"))
def test_python(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Beam's default runner would download a program.
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
    local_beam = type("Beam", (), {"Pipeline": lambda: pipeline, "Map": beam.Map})
    trained = []
    given = {"libwds": libwds, "wds": webdataset, "beam": local_beam, "DataLoader": DataLoader, "transform": None}
    given |= {"urls": "train-000000.tar", "image": prepare(tmp_path, code), "clean": lambda sample: sample}
    exec(code, given | {"train": lambda images, _: trained.append(images.shape[1:])})
    assert set(trained) == ({(224, 224, 3)} if "train(" in code else set())
