"""From a tokenizer's files to a Spec and its settings, and back."""
