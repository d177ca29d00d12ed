"""Fills a blueprint with a learned vocabulary."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, WordPiece
from tokenmill.trainers.alphabets import Marks, byte_symbols, fallback_tokens, seen_symbols
from tokenmill.trainers.blueprint import Blueprint
from tokenmill.trainers.learner import Learner, with_tokens
from tokenmill.trainers.progress import notice
from tokenmill.trainers.reserved_ids import Layout
from tokenmill.trainers.template_ids import renumbered


class TooLittleText(ValueError):
    def __init__(self, option: str, wanted: int, most: int) -> None:
        super().__init__(
            f"there is too little text for {wanted:,} tokens: it yields {most:,}. "
            + (f"Give more text, or {option} {most} or less" if most else "Give more text, or other text")
        )


def spare_room(blueprint: Blueprint, layout: Layout) -> int:
    """How many entries are left beside those that the vocabulary needs whatever the text."""
    inside = {text for text, token_id in layout.ids.items() if token_id < layout.size}
    needed = inside | {*fallback_tokens(blueprint.spec.model), *byte_symbols(blueprint.spec)} - layout.ids.keys()
    if len(needed) >= layout.size + bool(byte_symbols(blueprint.spec)):
        raise ValueError(
            f"--vocab-size {layout.size} is too small: special tokens and bytes alone take {len(needed):,}"
        )
    return layout.size - len(needed)


def build(
    blueprint: Blueprint,
    layout: Layout,
    learner: Learner,
    *,
    may_fall_short: bool = False,
    letters: Sequence[str] = (),
    most_letters: int | None = None,
) -> Spec:
    """`letters` are in the alphabet even if the text lacks them."""
    spec, model, unknown = blueprint.spec, blueprint.spec.model, blueprint.unknown
    alphabet = _alphabet(blueprint, layout, learner, letters, most_letters)
    base = [token for token in (*fallback_tokens(model), *alphabet) if token not in layout.ids]
    inside = {text: token_id for text, token_id in layout.ids.items() if token_id < layout.size}
    wanted = layout.size - len(inside) - len(base)
    # Every added token is in this vocabulary, so that none is learned again.
    known = with_tokens({}, (*sorted(layout.ids, key=layout.ids.__getitem__), *base))

    scores: dict[str, float] = {}
    if isinstance(model, Unigram):
        scores = dict(learner.pieces(((symbol, None) for symbol in alphabet), known.keys() - set(alphabet), wanted))
        tokens = [token for token in (*fallback_tokens(model), *scores) if token not in layout.ids]
    elif isinstance(model, BPE):
        merges = learner.merges(replace(model, vocab=known, merges=[], unk_token=unknown), wanted)
        model = replace(model, merges=list(merges.values()), tied_tokens=None)  # Ties were the old vocabulary's.
        tokens = [*base, *merges]
    elif isinstance(model, WordPiece):
        tokens = base + learner.word_pieces(replace(model, vocab=known, unk_token=str(unknown)), wanted)
    else:
        tokens = learner.whole_words(known, wanted)
    if len(inside) + len(tokens) < layout.size and not may_fall_short:
        raise TooLittleText("--vocab-size", layout.size, len(inside) + len(tokens))

    added = {entry.content for entry in spec.added_tokens}
    if any(text not in inside for text in layout.ids.keys() & {unknown, *alphabet} | layout.ids.keys() - added):
        inside = layout.ids  # the model itself needs a token that follows the vocabulary
    return replace(
        spec,
        model=_with_vocabulary(model, _numbered(inside, tokens), scores, unknown),
        added_tokens=tuple(sorted(entry._replace(id=layout.ids[entry.content]) for entry in spec.added_tokens)),
        post_processors=renumbered(
            spec.post_processors, lambda token, old_id: (token, layout.ids[blueprint.in_templates[old_id]])
        ),
    )


def _alphabet(
    blueprint: Blueprint, layout: Layout, learner: Learner, letters: Sequence[str], most_letters: int | None
) -> list[str]:
    """In the order of their code points, which decides between equally frequent pairs."""
    model, room = blueprint.spec.model, spare_room(blueprint, layout)
    if isinstance(model, WordLevel):
        return []
    marks, certain = Marks.of(model), byte_symbols(blueprint.spec)
    seen = [] if certain else seen_symbols(learner.words, marks, with_rare=not fallback_tokens(model))
    symbols = list(dict.fromkeys((*certain, *(form for letter in letters for form in marks.forms(letter)), *seen)))
    if most_letters is not None and not certain:
        kept = set(list(dict.fromkeys(map(marks.bare, symbols)))[:most_letters])
        symbols = [symbol for symbol in symbols if marks.bare(symbol) in kept]
    if len(set(symbols[len(certain) :]) - layout.ids.keys()) > room:
        fitting = len(certain) + room * 3 // 4
        notice(f"the text's {len(symbols):,} characters do not fit: the rarest {len(symbols) - fitting:,} get no token")
        symbols = symbols[:fitting]
    return sorted(symbols, key=lambda symbol: (len(symbol), symbol))


def _numbered(fixed: dict[str, int], tokens: Iterable[str]) -> dict[str, int]:
    taken = set(fixed.values())
    ids = fixed | dict(zip(tokens, (token_id for token_id in count() if token_id not in taken), strict=False))
    return dict(sorted(ids.items(), key=lambda entry: entry[1]))


def _with_vocabulary(model: Model, vocab: dict[str, int], scores: dict[str, float], unknown: str | None) -> Model:
    if isinstance(model, Unigram):
        pieces = [(token, scores.get(token, 0.0)) for token in vocab]
        return replace(
            model, vocab=pieces, unk_id=None if unknown is None else vocab[unknown], unmatched_ids=frozenset()
        )
    if isinstance(model, BPE):
        return replace(model, vocab=vocab, unk_token=unknown)
    return replace(model, vocab=vocab, unk_token=str(unknown))
