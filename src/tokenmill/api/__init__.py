"""The Tokenizer and its results. Import the public names from `tokenmill` itself.

Modules that loading and `encode` import set `TYPE_CHECKING = False` themselves, because importing `typing` would take
a third of a cached load.
"""
