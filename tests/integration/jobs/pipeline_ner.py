"""Finds names, with windows over long texts."""

from transformers import pipeline

with open("texts.txt", encoding="utf-8") as file:
    texts = file.read().splitlines()

find = pipeline("ner", model="dslim/distilbert-NER", device="cpu")
find.tokenizer.model_max_length = 48
for entities in find(texts, aggregation_strategy="first", stride=8, batch_size=4):
    print(entities)
