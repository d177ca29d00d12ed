"""The Tokenizer, its results, and the modules that do its work. Start at tokenizer.py."""
