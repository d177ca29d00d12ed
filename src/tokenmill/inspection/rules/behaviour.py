"""Rules for faults that show only when the tokenizer runs."""

from __future__ import annotations

from collections.abc import Iterator

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.inspection import probes
from tokenmill.inspection.differences import OBSERVERS, Example, probe
from tokenmill.inspection.display import literal, some
from tokenmill.inspection.probes import outcome, round_trip
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem
from tokenmill.inspection.summary import pipeline_of, template_component
from tokenmill.load.folder import GGUF
from tokenmill.settings import Follow, Settings
from tokenmill.spec import Spec
from tokenmill.state import state_of

_COMPARED: tuple[Follow, ...] = ("transformers", "files")


def readings_differ(context: RuleContext) -> Iterator[Problem]:
    readings, tokenizers = {}, []
    try:
        for follow in _COMPARED:
            readings[follow] = context.reading(follow)
        if _what_affects_results(*readings["transformers"]) == _what_affects_results(*readings["files"]):
            return
        for follow in _COMPARED:
            tokenizers.append(context.compiled(*readings[follow]))
    except LoadError as error:
        if GGUF in context.files and isinstance(error, UnsupportedError):  # no fault of a file that is for llama.cpp
            return
        yield Problem("warning", None, None, f'It does not load with follow="{follow}": {error}', "Mend that.")
        return
    a, b = tokenizers
    texts = probes.built_in(a, b)
    trial = probe(a, b, texts)
    stages = _differing_stages(a, b)
    for example in [*trial.id_examples(), *trial.template_examples()][:1]:
        encoding = [stage for stage in stages if stage != "decoder"]
        cause = f" They differ in: {', '.join(encoding)}." if encoding else ""
        message = f"transformers' {context.recipe.name} gives other ids than the files describe.{cause}"
        key = context.json_key(encoding[0]) if encoding else None
        yield Problem(
            "warning",
            context.vocabulary_file,
            key,
            message,
            _how_to_switch(context, example),
            *_text_and_effect(example),
        )
    for example in trial.other_examples("decode", texts)[:1]:
        if state_of(a).clean_up_applies != state_of(b).clean_up_applies and a.clean_up_tokenization_spaces:
            file, key = context.config_file, "clean_up_tokenization_spaces"
        else:
            file, key = context.vocabulary_file, context.json_key("decoder")
        message = f"transformers' {context.recipe.name} decodes the same ids to other text than the files describe."
        yield Problem("note", file, key, message, _how_to_switch(context, example), *_text_and_effect(example))


def _how_to_switch(context: RuleContext, example: Example) -> str:
    """Which result the user has now, and how to get the other."""
    own = outcome(OBSERVERS[example.aspect], context.tokenizer, example.input)
    if own == example.b:
        return f'follow="{context.follow}" gives the files\' result. For transformers\', pass follow="transformers".'
    if own == example.a and context.follow != "transformers":
        return f'follow="{context.follow}" gives transformers\' result. For the files\', pass follow="files".'
    return 'Leave out follow for the ids that the model was trained on, or pass follow="files" to obey every key too.'


def _what_affects_results(spec: Spec, settings: Settings) -> tuple[object, ...]:
    cleans_up = settings["clean_up_tokenization_spaces"] and settings["clean_up_applies"]
    return spec, cleans_up, settings["errors"], settings.get("decode_rule")


def _text_and_effect(example: Example) -> tuple[str, str]:
    verb = "gives" if example.aspect in ("ids", "template") else "comes back as"
    text = example.input
    if example.aspect == "decode_skipping_special":
        verb = "with skip_special_tokens comes back as"
    if example.aspect == "template":
        text, verb = text[-1], verb if len(text) == 1 else "as the second of a pair gives"
    return text, f"{verb} {literal(example.a)} following transformers, and {literal(example.b)} following the files"


def _differing_stages(a: Tokenizer, b: Tokenizer) -> list[str]:
    specs = [state_of(tokenizer).engine.spec for tokenizer in (a, b)]
    first, second = ([*pipeline_of(spec), template_component(spec)] for spec in specs)
    stages = [
        stage
        for stage in ("normalizer", "pre_tokenizer", "model", "decoder")
        if [step for step in first if step.stage == stage] != [step for step in second if step.stage == stage]
    ]
    stages += ["post_processor"] * (first[-1] != second[-1])
    return stages + ["added_tokens"] * (specs[0].added_tokens != specs[1].added_tokens)


def lossy_round_trip(context: RuleContext) -> Iterator[Problem]:
    tokenizer = context.tokenizer

    def back(text: str) -> str:
        return str(outcome(round_trip, tokenizer, text))

    def is_lost(text: str) -> bool:
        return back(text) not in (text, prefix + text)

    plain = back(probes.PLAIN_WORDS)
    prefix = " " if plain == " " + probes.PLAIN_WORDS else ""
    has_the_words = not plain.startswith("error: ") and not (tokenizer.unk_token and tokenizer.unk_token in plain)
    if has_the_words and plain.lower().split() != probes.PLAIN_WORDS.split():
        file, key = context.vocabulary_file, context.json_key("decoder")
        message, fix = "Even plain words do not survive encode and decode.", "Give it a decoder that fits its pipeline."
        yield Problem("warning", file, key, message, fix, probes.PLAIN_WORDS, f"comes back as {literal(plain)}")
        return
    lost = {kind: text for kind, text in probes.KINDS.items() if is_lost(text)}
    if lost or prefix:
        # A lone space would be the smallest example of nearly every loss, and tell nothing.
        example = probes.shrink(next(iter(lost.values()), "a"), lambda text: not text.isspace() and is_lost(text))
        kinds = some(list(lost), 8)
        message = f"encode and decode change text with {kinds}." if lost else "A round trip adds a first space."
        fix = "None is needed if that is the design. To get back to the original text, slice it by offsets."
        effect = f"comes back as {literal(back(example))}"
        yield Problem("note", context.vocabulary_file, None, message, fix, example, effect)
