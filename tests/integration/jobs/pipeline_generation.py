"""Answers each text as a chat message, in padded batches."""

from transformers import pipeline

with open("texts.txt", encoding="utf-8") as file:
    chats = [[{"role": "user", "content": text}] for text in file.read().splitlines()]

answer = pipeline("text-generation", model="HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu", dtype="float32")
for result in answer(chats, max_new_tokens=6, do_sample=False, batch_size=4):
    print(result)
