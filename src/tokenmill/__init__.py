"""Runs Hugging Face tokenizers with the results of transformers."""
