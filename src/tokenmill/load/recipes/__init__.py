"""transformers' tokenizer classes, each as a recipe for a Spec."""

from tokenmill.load.model_types import GENERIC
from tokenmill.load.recipes import (
    byte_level,
    character_bpe,
    code_llama,
    ctc,
    python,
    translation,
    unigram,
    whisper,
    word_piece,
)
from tokenmill.load.recipes.recipe import Recipe

_GENERIC = Recipe(
    GENERIC,
    None,
    "tokenizer.model",
    aliases=("PreTrainedTokenizer", "PythonBackend", "BloomTokenizer"),
    runs_files=True,
    file_keys=("add_prefix_space",),
)
_MODULES = (ctc, word_piece, byte_level, whisper, character_bpe, code_llama, unigram, translation, python)
RECIPES: dict[str, Recipe] = {GENERIC: _GENERIC} | {each.name: each for module in _MODULES for each in module.RECIPES}
