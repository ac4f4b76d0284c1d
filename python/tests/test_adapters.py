"""The adapters for timm, open_clip and SpeechBrain, against those programs' own results."""

import contextlib
import io

import group_data
import open_clip
import pytest
import speechbrain
import torch
from open_clip_train.params import parse_args
from open_clip_train.train import train_one_epoch
from PIL import Image
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.utils.checkpoints import Checkpointer
from speechbrain.utils.epoch_loop import EpochCounter
from support import tar_bytes
from timm.data import create_transform

import libwds
from libwds.open_clip import TrainingData, clip_transform
from libwds.speechbrain import BrainLoader
from libwds.timm import transform

IMAGE = Image.effect_mandelbrot((90, 70), (-2, -1, 1, 1), 20).convert("RGB")


def decoded(folder, column):
    IMAGE.save(file := io.BytesIO(), "PNG")
    (folder / "a.tar").write_bytes(tar_bytes([("a.png", file.getvalue())]))
    return next(iter(libwds.Dataset(folder / "a.tar", batch_size=1, decode=column)))["image"][0]


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_timms_arguments_give_timms_tensor(mode, tmp_path):
    config = {
        "input_size": (3, 40, 40),
        "interpolation": "bicubic",
        "crop_pct": 0.9,
        "crop_mode": mode,
        "std": (0.5,) * 3,
    }
    assert (decoded(tmp_path, transform(**config)) - create_transform(**config)(IMAGE)).abs().mean() < 0.003


def test_timms_arguments_for_training(tmp_path):
    jittered, augmented = (transform(32, True, auto_augment=policy, re_prob=0.2) for policy in (None, "rand-m9"))
    assert "jitter" in jittered and "jitter" not in augmented and "erase_mode=const" in augmented
    assert decoded(tmp_path, jittered).shape == decoded(tmp_path, augmented).shape == (3, 32, 32)
    assert decoded(tmp_path, transform((1, 20, 30), crop_pct=1, mean=[0.5], std=[0.5])).shape == (1, 20, 30)
    with pytest.raises(libwds.UsageError, match="hflip"):
        transform(32, True, hflip=0.3)


@pytest.mark.parametrize("mode", ["shortest", "longest", "squash"])
def test_a_clip_models_transform(mode, tmp_path):
    towers = {"vision_cfg": {"image_size": 32, "width": 64, "layers": 1}, "text_cfg": {"vocab_size": 9, "layers": 1}}
    model, _, theirs = open_clip.create_model_and_transforms("ViT-B-32", image_resize_mode=mode, **towers)
    assert (decoded(tmp_path, clip_transform(model)) - theirs(IMAGE)).abs().mean() < 0.005
    assert decoded(tmp_path, clip_transform(model, is_training=True)).shape == (3, 32, 32)


@pytest.mark.parametrize("columns", ["image=pgm", "image=pgm, txt"])
def test_a_resumed_clip_job_has_its_captions_and_its_place_in_the_schedule(manifest, columns):
    def data(after_step=None):
        return TrainingData(libwds.Dataset(manifest, batch_size=10, decode=columns), list, after_step=after_step)

    states, resumed = [], data()
    whole = data(lambda _: states.append(whole.loader.state_dict()))
    captions = [texts for _, texts in whole.dataloader]
    assert (whole.num_batches, whole.num_samples, captions[1][0]) == (12, 120, "text 10")
    resumed.loader.load_state_dict(states[4])
    resumed.set_epoch(0)
    schedule = resumed.scheduled(lambda step: step)
    assert [(schedule(n), texts) for n, (_, texts) in enumerate(resumed)] == list(enumerate(captions))[5:]
    with pytest.raises(libwds.UsageError, match="equal batches"):
        TrainingData(libwds.Dataset(manifest, batch_size=10, tail="exact"), list)


def test_open_clips_loop_resumes_at_an_update_when_it_accumulates(manifest):
    def train(state=None):
        columns = clip_transform(model, fields="pgm")
        data = TrainingData(
            libwds.Dataset(manifest, batch_size=10, decode=columns),
            tokenizer,
            after_step=lambda _: states.append(data.loader.state_dict()),
        )
        if state:
            data.loader.load_state_dict(state)
        steps, optimizer = [], torch.optim.SGD(model.parameters())
        train_one_epoch(
            model, {"train": data}, open_clip.ClipLoss(), 0, optimizer, None, data.scheduled(steps.append), None, args
        )
        return steps

    args, states = parse_args(["--accum-freq=3", "--precision=fp32", "--device=cpu"]), []
    vars(args).update(distill=False, wandb=False, rank=1, world_size=1)
    towers = {"vision_cfg": {"image_size": 32, "width": 64, "layers": 1}, "text_cfg": {"width": 8, "layers": 1}}
    model, tokenizer = open_clip.create_model("ViT-B-32", output_dict=True, **towers), open_clip.tokenize
    assert train()[6:] == train(states[1]) == [2, 2, 2, 3, 3, 3]


def clips(folder):
    return libwds.Dataset(folder / "speech-sized.json", shuffle=True, batch_by="seconds", batch_budget=40, decode="wav")


def test_a_padded_batch_is_speechbrains_own(tmp_path):
    frames, [ours, *_] = group_data.speech(tmp_path), BrainLoader(clips(tmp_path))
    theirs = PaddedBatch([{"wav": row[: frames[key]]} for key, row in zip(ours.id, ours.wav.data, strict=True)])
    assert isinstance(ours, PaddedBatch) and len(ours) == len(theirs) and isinstance(ours.txt[0], str)
    assert torch.equal(ours.wav.data, theirs.wav.data) and torch.allclose(ours.wav.lengths, theirs.wav.lengths)
    assert ours.to("meta").wav.data.is_meta


class Brain(speechbrain.Brain):
    def fit_batch(self, batch):
        if len(self.seen) == self.stop:
            raise InterruptedError
        self.seen.append(batch.id)
        return torch.zeros(())

    def evaluate_batch(self, batch, stage):
        self.validated += len(batch)
        return torch.zeros(())

    def on_stage_end(self, stage, *_):
        if stage == speechbrain.Stage.VALID:
            assert self.validated == 90
        self.validated = 0
        if self.saves_epochs and stage == speechbrain.Stage.VALID:
            self.checkpointer.save_checkpoint()


@pytest.mark.parametrize("saves_epochs", [False, True])
def test_a_brain_resumes_within_an_epoch_and_at_its_end(tmp_path, saves_epochs):
    def fit(folder, stop=None, is_saved=True):
        loader, validation, epochs = BrainLoader(clips(tmp_path)), BrainLoader(clips(tmp_path)), EpochCounter(2)
        checkpointer = Checkpointer(
            tmp_path / folder, {"epochs": epochs, "validation": validation} | ({"loader": loader} if is_saved else {})
        )
        brain = Brain(
            {}, run_opts={"device": "cpu", "ckpt_interval_steps": 1, "noprogressbar": True}, checkpointer=checkpointer
        )
        brain.seen, brain.stop, brain.saves_epochs = [], stop, saves_epochs
        with pytest.raises(InterruptedError) if stop else contextlib.nullcontext():
            brain.fit(epochs, loader, validation)
        return brain.seen

    group_data.speech(tmp_path)
    expected, steps = fit("whole"), len(BrainLoader(clips(tmp_path)))
    for stop in 2, steps, steps + 1:
        assert fit(str(stop), stop) + fit(str(stop)) == expected, stop
    with pytest.warns(libwds.ShardWarning, match="checkpoints will not hold"):
        fit("forgotten", 1, is_saved=False)
