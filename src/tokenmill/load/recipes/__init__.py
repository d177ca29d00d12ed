"""transformers' tokenizer classes, each as a recipe for a Spec."""

from tokenmill.load.model_types import GENERIC
from tokenmill.load.recipes import byte_level, character_bpe, code_llama, ctc, translation, unigram, whisper, word_piece
from tokenmill.load.recipes.recipe import Recipe

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(GENERIC, None, "tokenizer.model", runs_files=True, file_keys=("add_prefix_space",)),
        *ctc.RECIPES,
        *word_piece.RECIPES,
        *byte_level.RECIPES,
        *whisper.RECIPES,
        *character_bpe.RECIPES,
        *code_llama.RECIPES,
        *unigram.RECIPES,
        *translation.RECIPES,
    )
}
