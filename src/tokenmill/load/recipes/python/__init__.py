"""The classes that transformers runs as Python: `PythonBackend` and its subclasses."""

from tokenmill.load.recipes.python import (
    alphabets,
    code_units,
    sentencepiece_classes,
    sentencepiece_translators,
    subword_nmt,
    wav2vec2,
    word_piece,
)

_MODULES = (code_units, alphabets, wav2vec2, sentencepiece_classes, sentencepiece_translators, subword_nmt, word_piece)
RECIPES = tuple(recipe for module in _MODULES for recipe in module.RECIPES)
