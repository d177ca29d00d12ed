"""Prepares all the texts as chats, and trains on two of them for one step."""

import tempfile

from datasets import Dataset
from transformers import ProgressCallback
from trl import SFTConfig, SFTTrainer

with open("texts.txt", encoding="utf-8") as file:
    rows = [
        {"prompt": [{"role": "user", "content": "Go on."}], "completion": [{"role": "assistant", "content": text}]}
        for text in file.read().splitlines()
    ]

with tempfile.TemporaryDirectory() as folder:
    config = SFTConfig(
        folder,
        max_steps=1,
        per_device_train_batch_size=2,
        max_length=64,
        optim="sgd",
        gradient_checkpointing=False,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
    )
    trainer = SFTTrainer("HuggingFaceTB/SmolLM2-135M-Instruct", config, train_dataset=Dataset.from_list(rows))
    trainer.pop_callback(ProgressCallback)  # it prints how long the step took
    print(trainer.train_dataset[:], trainer.train().training_loss)
