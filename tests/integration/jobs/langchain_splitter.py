"""Cuts the texts into chunks by their length in tiktoken's tokens, in both of LangChain's ways."""

from langchain_text_splitters import RecursiveCharacterTextSplitter, TokenTextSplitter

with open("texts.txt", encoding="utf-8") as file:
    document = file.read()

for splitter in (RecursiveCharacterTextSplitter, TokenTextSplitter):
    print(splitter.from_tiktoken_encoder("gpt2", chunk_size=48, chunk_overlap=8).split_text(document))
