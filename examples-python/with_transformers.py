"""Trainer tunes distilgpt2 on packed rows: torchrun --nproc-per-node 2 with_transformers.py DATA OUTPUT"""

import os
import sys
from pathlib import Path
from typing import Any

import transformers
from journal import SAVE_EVERY, Journal

import libwds
from libwds.transformers import Trainer, causal_lm_inputs

data, output = map(Path, sys.argv[1:])
arguments = transformers.TrainingArguments(
    output,
    num_train_epochs=1,
    per_device_train_batch_size=2,
    learning_rate=2e-4,
    save_steps=SAVE_EVERY,
    save_total_limit=1,
    use_cpu=True,
    ddp_backend="gloo",
    disable_tqdm=True,
)
journal = Journal(arguments.process_index)


class TrainerWithJournal(Trainer):
    def training_step(self, model: Any, inputs: Any, *rest: Any) -> Any:
        batch = inputs.pop("batch")
        loss = super().training_step(model, inputs, *rest)
        journal.note(batch, inputs["input_ids"], loss.item())
        return loss


def collate(batch: Any) -> Any:
    """Without the journal, `causal_lm_inputs` alone is the collator."""
    return causal_lm_inputs(batch) | {"batch": batch}


rows = libwds.Dataset(
    data / "text.manifest.json", shuffle=True, pack_by="tokens", row_length=64, batch_size=2, decode="input_ids=npy"
)
model = transformers.AutoModelForCausalLM.from_pretrained(os.environ.get("MODEL", "distilbert/distilgpt2"))
trainer = TrainerWithJournal(model, arguments, collate, rows)
trainer.train(resume_from_checkpoint=transformers.trainer_utils.get_last_checkpoint(output))
