"""Makes Whisper's labels for fine-tuning, and reads them back."""

import numpy
from transformers import WhisperProcessor

with open("texts.txt", encoding="utf-8") as file:
    texts = file.read().splitlines()

processor = WhisperProcessor.from_pretrained("openai/whisper-tiny", language="polish", task="transcribe")
sample = processor(audio=numpy.zeros(16_000), sampling_rate=16_000, text=texts[0])
print(sample["labels"], processor.get_decoder_prompt_ids())
for start in range(0, len(texts), 256):
    labels = processor(text=texts[start : start + 256], padding=True, truncation=True, max_length=448).input_ids
    print(labels, processor.batch_decode(labels, skip_special_tokens=True))
