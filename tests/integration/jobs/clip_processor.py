"""Prepares captions and an image for CLIP."""

from PIL import Image
from transformers import AutoProcessor

with open("texts.txt", encoding="utf-8") as file:
    texts = file.read().splitlines()

processor = AutoProcessor.from_pretrained("./clip")
image = Image.new("RGB", (64, 64), "teal")
for start in range(0, len(texts), 256):
    batch = processor(text=texts[start : start + 256], images=image, padding=True, truncation=True, return_tensors="pt")
    print(batch.input_ids.tolist(), batch.attention_mask.sum(1).tolist(), batch.pixel_values.shape)
print(processor.batch_decode(batch.input_ids, skip_special_tokens=True))
