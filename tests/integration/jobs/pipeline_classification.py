"""Scores each text as an answer to one question."""

from transformers import pipeline

with open("texts.txt", encoding="utf-8") as file:
    pairs = [{"text": "Where do owls hunt?", "text_pair": text} for text in file.read().splitlines()]

score = pipeline("text-classification", model="cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
for result in score(pairs, truncation="only_second", max_length=32, batch_size=4):
    print(result)
