"""The Tokenizer and its results. Import the public names from `tokenmill` itself."""
