"""Whisper: GPT-2's pipeline, with a template that names the language and the task."""

from __future__ import annotations

from tokenmill.load.checks import BadFile, short_repr, wrong_type
from tokenmill.load.recipes.byte_level import END_OF_TEXT, gpt2
from tokenmill.load.recipes.recipe import Recipe, specials
from tokenmill.load.recipes.templates import TemplateContext, fill
from tokenmill.load.recipes.whisper.languages import CODES, LANGUAGES
from tokenmill.load.recipes.whisper.methods import WhisperMethods
from tokenmill.spec.post_processors import PostProcessor


def _template(context: TemplateContext) -> PostProcessor:
    language, task = context.options.get("language"), context.options.get("task")
    prefix = {"start": context.known_token("<|startoftranscript|>")}
    if language is not None:
        code = CODES.get(str(language).lower())
        if code is None:
            raise BadFile(f"Whisper does not know the language {short_repr(language)}")
        # The languages follow the start token in a fixed order.
        prefix["language"] = f"<|{code}|>", prefix["start"][1] + 1 + list(LANGUAGES).index(code)
    if task is not None:
        if task not in ("transcribe", "translate"):
            raise wrong_type("task", "transcribe or translate", task)
        prefix["task"] = context.known_token(f"<|{task}|>")
    if not context.options.get("predict_timestamps"):
        prefix["untimed"] = context.known_token("<|notimestamps|>")
    head = " ".join(prefix)
    return fill(context, f"{head} $A eos", f"{head} $A $B:1 eos:1", **prefix)


RECIPES = (
    Recipe(
        "WhisperTokenizer",
        gpt2,
        "vocab.json",
        specials(unk=END_OF_TEXT, bos=END_OF_TEXT, eos=END_OF_TEXT)
        | {"add_prefix_space": False, "language": None, "task": None, "predict_timestamps": False},
        _template,
        methods=WhisperMethods,
        decode_rule="whisper",
        template_rule="whisper",
    ),
)
