"""Fills a blueprint with a learned vocabulary."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, WordPiece
from tokenmill.trainers.alphabets import Affixes, byte_symbols, fallback_tokens, seen_symbols
from tokenmill.trainers.blueprint import Blueprint
from tokenmill.trainers.learner import Learner, with_tokens
from tokenmill.trainers.progress import notice
from tokenmill.trainers.reserved_ids import ReservedIds
from tokenmill.trainers.template_ids import renumbered


class TooLittleText(ValueError):
    def __init__(self, option: str, wanted: int, most: int) -> None:
        super().__init__(
            f"there is too little text for {wanted:,} tokens: it yields {most:,}. "
            + (f"Give more text, or {option} {most} or less" if most else "Give more text, or other text")
        )


def build_spec(
    blueprint: Blueprint,
    reserved: ReservedIds,
    learner: Learner,
    *,
    allow_smaller: bool = False,
    initial_alphabet: Sequence[str] = (),
    limit_alphabet: int | None = None,
) -> Spec:
    """`initial_alphabet` and `limit_alphabet` are as in the trainers of tokenizers."""
    spec, model, unknown = blueprint.spec, blueprint.spec.model, blueprint.unknown
    alphabet = _alphabet(blueprint, reserved, learner, initial_alphabet, limit_alphabet)
    base = [token for token in (*fallback_tokens(model), *alphabet) if token not in reserved.ids]
    inside = {text: token_id for text, token_id in reserved.ids.items() if token_id < reserved.size}
    wanted = reserved.size - len(inside) - len(base)
    # Every added token is in this vocabulary, so that none is learned again.
    known = with_tokens({}, (*sorted(reserved.ids, key=reserved.ids.__getitem__), *base))

    scores: dict[str, float] = {}
    if isinstance(model, Unigram):
        unscored = [(symbol, None) for symbol in alphabet]
        scores = dict(learner.unigram_entries(unscored, known.keys() - set(alphabet), wanted))
        tokens = [token for token in (*fallback_tokens(model), *scores) if token not in reserved.ids]
    elif isinstance(model, BPE):
        merges = learner.merges(replace(model, vocab=known, merges=[], unk_token=unknown), wanted)
        model = replace(model, merges=list(merges.values()), tied_tokens=None)  # those were of the old merges
        tokens = [*base, *merges]
    elif isinstance(model, WordPiece):
        tokens = base + learner.wordpiece_tokens(replace(model, vocab=known, unk_token=str(unknown)), wanted)
    else:
        tokens = learner.whole_words(known, wanted)
    if len(inside) + len(tokens) < reserved.size and not allow_smaller:
        raise TooLittleText("--vocab-size", reserved.size, len(inside) + len(tokens))

    added = {entry.content for entry in spec.added_tokens}
    if any(text not in inside for text in reserved.ids.keys() & {unknown, *alphabet} | reserved.ids.keys() - added):
        inside = reserved.ids  # The model itself needs a token with an id past `size`, so all go into its vocabulary.
    return replace(
        spec,
        model=_with_vocabulary(model, _numbered(inside, tokens), scores, unknown),
        added_tokens=tuple(sorted(entry._replace(id=reserved.ids[entry.content]) for entry in spec.added_tokens)),
        post_processors=renumbered(
            spec.post_processors, lambda token, old_id: (token, reserved.ids[blueprint.template_ids[old_id]])
        ),
    )


def _alphabet(
    blueprint: Blueprint,
    reserved: ReservedIds,
    learner: Learner,
    initial_alphabet: Sequence[str],
    limit_alphabet: int | None,
) -> list[str]:
    """In the order of their code points, which decides between equally frequent pairs."""
    model, room = blueprint.spec.model, reserved.room
    if isinstance(model, WordLevel):
        return []
    affixes, byte_tokens = Affixes.of(model), byte_symbols(blueprint.spec)
    seen = [] if byte_tokens else seen_symbols(learner.words, affixes, with_rare=not fallback_tokens(model))
    initial = [form for letter in initial_alphabet for form in affixes.forms(letter)]
    symbols = list(dict.fromkeys((*byte_tokens, *initial, *seen)))
    if limit_alphabet is not None and not byte_tokens:
        kept = set(list(dict.fromkeys(map(affixes.bare, symbols)))[:limit_alphabet])
        symbols = [symbol for symbol in symbols if affixes.bare(symbol) in kept]
    if len(set(symbols[len(byte_tokens) :]) - reserved.ids.keys()) > room:
        fitting = len(byte_tokens) + room * 3 // 4
        notice(f"the text's {len(symbols):,} characters do not fit: the rarest {len(symbols) - fitting:,} get no token")
        symbols = symbols[:fitting]
    return sorted(symbols, key=lambda symbol: (len(symbol), symbol))


def _numbered(fixed: dict[str, int], tokens: Iterable[str]) -> dict[str, int]:
    taken = set(fixed.values())
    ids = fixed | dict(zip(tokens, (token_id for token_id in count() if token_id not in taken), strict=False))
    return dict(sorted(ids.items(), key=lambda entry: entry[1]))


def _with_vocabulary(model: Model, vocab: dict[str, int], scores: dict[str, float], unknown: str | None) -> Model:
    if isinstance(model, Unigram):
        entries = [(token, scores.get(token, 0.0)) for token in vocab]
        return replace(
            model, vocab=entries, unk_id=None if unknown is None else vocab[unknown], unmatched_ids=frozenset()
        )
    if isinstance(model, BPE):
        return replace(model, vocab=vocab, unk_token=unknown)
    return replace(model, vocab=vocab, unk_token=str(unknown))
