"""Seeing and trusting a tokenizer: `show`, `check` and `diff`."""
