"""The rule for tokens that no text encodes to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from tokenmill.added import AddedEntry
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.inspection.display import counted, literal, quoted
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.spec.models import BPE

_SPACE_MARK = "▁"
_SURROUNDINGS = ("{}", "a {} a", "a{}a", "a{} a", "a{}\n", "a{}", "\n{}a", "a{}ꙮ")
_MOST_PLACEHOLDERS = 0.1  # as a share of the vocabulary; more entries with no merge suggest that merges are missing
# By cause: why the token is never found, and the fix.
_CAUSES = {
    "shadowed": (
        "Tokens with normalized=false are matched first, and {other} takes a part of the text",
        'Give overlapping tokens the same "normalized" flag, so that the longest wins. That changes ids: leave the'
        " flags alone under a model that is already trained.",
    ),
    "duplicate": (
        "The normalizer turns the text into that of {other}, which has the lower id",
        'Remove all but one of such tokens, or set "normalized": false on them.',
    ),
    "erased": ("The normalizer leaves nothing to match", 'Set "normalized": false on such tokens.'),
}


def unreachable_token(context: RuleContext) -> Iterator[Problem]:
    engine = context.state.engine
    yield from _never_matched(context, engine)
    if context.has_vocabulary:
        yield from _never_made_of_spaces(context, engine)
        if isinstance(engine.spec.model, BPE):
            yield from _never_merged(context, engine, engine.spec.model)


def _ids(engine: Engine, text: str) -> list[int]:
    try:
        return engine.plan(EncodeOptions(add_special_tokens=False)).encode(text)
    except ValueError:  # the model has no unknown token
        return []


def _is_reached(engine: Engine, token_id: int, *texts: str) -> bool:
    return any(token_id in _ids(engine, around.format(text)) for around in _SURROUNDINGS for text in texts)


def _never_matched(context: RuleContext, engine: Engine) -> Iterator[Problem]:
    """A token that is not normalized always matches its own text, so only the others can be lost."""
    by_id = {entry.id: entry for entry in engine.added_tokens}
    lost: dict[str, list[tuple[AddedEntry, AddedEntry]]] = defaultdict(list)
    for entry in (entry for entry in engine.added_tokens if entry.normalized):
        text = entry.content
        if _is_reached(engine, entry.id, text, engine.normalize(text), text.upper(), text.lower()):
            continue
        other = next((by_id[token_id] for token_id in _ids(engine, text) if token_id in by_id), entry)
        lost["erased" if other is entry else "duplicate" if other.normalized else "shadowed"].append((entry, other))
    for cause, pairs in lost.items():
        (first, other), (why, fix) = pairs[0], _CAUSES[cause]
        tokens = [entry.content for entry, _ in pairs]
        gives = [engine.id_to_token(token_id) for token_id in _ids(engine, first.content)]
        yield Problem(
            "error",
            *context.location_of(first.content),
            f"{counted(len(tokens), 'added token')} can never appear: {listed(tokens)}."
            f" {why.format(other=quoted(other.content))}.",
            fix,
            first.content,
            f"gives {literal(gives)}, not the id {first.id}",
            tokens,
        )


def _never_made_of_spaces(context: RuleContext, engine: Engine) -> Iterator[Problem]:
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
            *context.location_of(tokens[0]),
            f"Spaces never become {counted(len(tokens), 'added token')} that stand for them: {listed(tokens)}."
            f" Only a literal {_SPACE_MARK} in the text matches.",
            "If the model was trained with sentencepiece, load its .model file in the default reading. Otherwise spell"
            " the tokens with spaces.",
            example,
            f"gives {literal([engine.id_to_token(token_id) for token_id in _ids(engine, example)])}",
            tokens,
        )


def _never_merged(context: RuleContext, engine: Engine, model: BPE) -> Iterator[Problem]:
    kept = {entry.content for entry in engine.added_tokens} | {model.unk_token}
    tokens = [
        token
        for token in sorted(_unmerged(model) - kept, key=model.vocab.__getitem__)
        # `ignore_merges` finds whole words without their merges.
        if model.vocab[token]
        not in _ids(engine, (engine.token_bytes(model.vocab[token]) or b"").decode(errors="ignore"))
    ]
    if tokens:
        is_many = len(tokens) > _MOST_PLACEHOLDERS * len(model.vocab)
        yield Problem(
            "warning" if is_many else "note",
            context.real_name("merges.txt") or context.vocabulary_file,
            None if context.real_name("merges.txt") else "model.merges",
            f"No merge reaches {counted(len(tokens), 'entry', 'entries')} of the vocabulary: {listed(tokens)}.",
            "See whether the merges are incomplete, or belong to another vocabulary."
            if is_many
            else "None is needed for placeholders. Make an entry an added token if text should encode to it.",
            tokens=tokens,
        )


def _unmerged(model: BPE) -> set[str]:
    """The entries that are neither a symbol that BPE starts from nor the result of a merge of two reachable halves."""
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
    """A merge's result is longer than either half, so in this order the halves are settled first."""
    return len(token.removeprefix(prefix))
