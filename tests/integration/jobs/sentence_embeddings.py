"""Embeds the texts with a SentenceTransformer."""

from sentence_transformers import SentenceTransformer

with open("texts.txt", encoding="utf-8") as file:
    texts = file.read().splitlines()

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
for embedding in model.encode(texts, prompt="Query: "):
    print(embedding[:4].tolist())
