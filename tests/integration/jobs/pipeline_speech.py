"""Transcribes a tone, with timestamps, after the first text as a prompt."""

import numpy
from transformers import pipeline

with open("texts.txt", encoding="utf-8") as file:
    prompt = file.readline().strip()

transcribe = pipeline("automatic-speech-recognition", model="openai/whisper-tiny", device="cpu")
tone = numpy.sin(numpy.arange(32_000, dtype="float32") / 8)
prompt_ids = transcribe.tokenizer.get_prompt_ids(prompt, return_tensors="pt")
options = {"prompt_ids": prompt_ids, "language": "en", "num_beams": 1, "max_new_tokens": 8}
print(transcribe(tone, return_timestamps=True, generate_kwargs=options))
