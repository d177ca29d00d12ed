"""Tokens that no text encodes to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from tokenmill.engine import EncodeOptions
from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.inspection.visible import counted, literal, quoted
from tokenmill.spec.models import BPE
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.added import AddedEntry
    from tokenmill.engine import Engine
    from tokenmill.inspection.subject import Subject

_SPACE_MARK = "▁"
_CONTEXTS = ("{}", "a {} a", "a{}a", "a{} a", "a{}\n", "a{}", "\n{}a", "a{}ꙮ")
_SHARE_THAT_IS_NO_ACCIDENT = 0.1
# By cause: why the token is never found, and the fix.
_CAUSES = {
    "shadowed": (
        "Tokens with normalized=false are matched first, and {other} takes a part of the text",
        'Give overlapping tokens the same "normalized" flag, so that the longest wins. That changes ids: leave the'
        " flags alone under a model that is already trained.",
    ),
    "twin": (
        "The normalizer turns the text into that of {other}, which has the lower id",
        'Remove all but one of such tokens, or set "normalized": false on them.',
    ),
    "erased": ("The normalizer leaves nothing to match", 'Set "normalized": false on such tokens.'),
}


def unreachable_token(subject: Subject) -> Iterator[Problem]:
    engine = state_of(subject.tokenizer).engine
    yield from _never_matched(subject, engine)
    if subject.has_vocabulary:
        yield from _never_made_of_spaces(subject, engine)
        if isinstance(engine.spec.model, BPE):
            yield from _never_merged(subject, engine, engine.spec.model)


def _ids(engine: Engine, text: str) -> list[int]:
    try:
        return engine.plan(EncodeOptions(add_special_tokens=False)).encode(text)
    except ValueError:  # the model has no unknown token
        return []


def _is_reached(engine: Engine, token_id: int, *spellings: str) -> bool:
    return any(token_id in _ids(engine, context.format(text)) for context in _CONTEXTS for text in spellings)


def _never_matched(subject: Subject, engine: Engine) -> Iterator[Problem]:
    """A token that is not normalized always matches its own text, so only the others can be lost."""
    by_id = {entry.id: entry for entry in engine.added_tokens}
    lost: dict[str, list[tuple[AddedEntry, AddedEntry]]] = defaultdict(list)
    for entry in (entry for entry in engine.added_tokens if entry.normalized):
        text = entry.content
        if _is_reached(engine, entry.id, text, engine.normalize(text), text.upper(), text.lower()):
            continue
        other = next((by_id[token_id] for token_id in _ids(engine, text) if token_id in by_id), entry)
        lost["erased" if other is entry else "twin" if other.normalized else "shadowed"].append((entry, other))
    for cause, pairs in lost.items():
        (first, other), (why, fix) = pairs[0], _CAUSES[cause]
        tokens = [entry.content for entry, _ in pairs]
        gives = [engine.id_to_token(token_id) for token_id in _ids(engine, first.content)]
        yield Problem(
            "error",
            *subject.place_of(first.content),
            f"{counted(len(tokens), 'added token')} can never appear: {listed(tokens)}."
            f" {why.format(other=quoted(other.content))}.",
            fix,
            first.content,
            f"gives {literal(gives)}, not the id {first.id}",
            tokens,
        )


def _never_made_of_spaces(subject: Subject, engine: Engine) -> Iterator[Problem]:
    """Where ▁ decodes to a space, a token that is spelt with it is meant for text with spaces."""
    if engine.decode_tokens(["a", f"{_SPACE_MARK}a"]) != "a a":
        return
    lost = [
        entry
        for entry in engine.added_tokens
        if _SPACE_MARK in entry.content and not entry.special
        if not _is_reached(engine, entry.id, entry.content.replace(_SPACE_MARK, " "))
    ]
    if lost:
        tokens, shortest = [entry.content for entry in lost], min(lost, key=lambda entry: len(entry.content))
        example = f"a{shortest.content.replace(_SPACE_MARK, ' ')} a"
        yield Problem(
            "warning",
            *subject.place_of(tokens[0]),
            f"Spaces never become {counted(len(tokens), 'added token')} that stand for them: {listed(tokens)}."
            f" Only a literal {_SPACE_MARK} in the text matches.",
            "If the model was trained with sentencepiece, load its .model file in the default reading. Otherwise spell"
            " the tokens with spaces.",
            example,
            f"gives {literal([engine.id_to_token(token_id) for token_id in _ids(engine, example)])}",
            tokens,
        )


def _never_merged(subject: Subject, engine: Engine, model: BPE) -> Iterator[Problem]:
    kept = {entry.content for entry in engine.added_tokens} | {model.unk_token}
    tokens = [
        token
        for token in sorted(_unmerged(model) - kept, key=model.vocab.__getitem__)
        # `ignore_merges` finds whole words without their merges.
        if model.vocab[token]
        not in _ids(engine, (engine.token_bytes(model.vocab[token]) or b"").decode(errors="ignore"))
    ]
    if tokens:
        is_many = len(tokens) > _SHARE_THAT_IS_NO_ACCIDENT * len(model.vocab)
        yield Problem(
            "warning" if is_many else "note",
            subject.label("merges.txt") or subject.vocabulary_file,
            None if subject.label("merges.txt") else "model.merges",
            f"No merge reaches {counted(len(tokens), 'entry', 'entries')} of the vocabulary: {listed(tokens)}.",
            "See whether the merges are cut short, or belong to another vocabulary."
            if is_many
            else "None is needed for placeholders. Make an entry an added token if text should encode to it.",
            tokens=tokens,
        )


def _unmerged(model: BPE) -> set[str]:
    """The entries that are neither a first symbol nor the result of a merge whose halves can both be reached."""
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    skipped = len(prefix)
    results = [left + right[skipped:] for left, right in model.merges]
    fallbacks = {f"<0x{byte:02X}>" for byte in range(256)} if model.byte_fallback else set()

    def is_symbol(token: str) -> bool:
        forms = (token, token.removeprefix(prefix), token.removesuffix(suffix))
        return token in fallbacks or 1 in map(len, (*forms, forms[1].removesuffix(suffix)))

    unmerged = {token for token in model.vocab.keys() - results if not is_symbol(token)}
    if unmerged.isdisjoint(chain.from_iterable(model.merges)):
        return unmerged
    unmerged |= {token for token in results if not is_symbol(token)}
    for result, halves in sorted(zip(results, model.merges, strict=True), key=lambda merge: _length(merge[0], prefix)):
        if unmerged.isdisjoint(halves):
            unmerged.discard(result)
    return unmerged


def _length(token: str, prefix: str) -> int:
    """Greater than that of either half."""
    return len(token.removeprefix(prefix))
