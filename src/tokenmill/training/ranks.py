"""Writes a tokenizer as tiktoken's ranks, where tiktoken then gives the same ids.

tiktoken has no list of merges. It takes a word whole if that is a token, and otherwise keeps joining the two neighbours
that spell the token with the lowest id. Whenever two neighbours spell a token, they are the two halves that BPE makes
of that token alone (`MergeTree.halves`). So tiktoken and BPE agree if every token's halves are a merge, and the merges
are in the order of their tokens' ids.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import or_
from pathlib import Path

from tokenmill.added import AddedEntry
from tokenmill.compile.byte_level import from_alphabet
from tokenmill.compile.lowering import BYTE_LEVEL_PATTERN
from tokenmill.compile.models import compile_model
from tokenmill.compile.tables import strings_of
from tokenmill.load.checks import short_repr
from tokenmill.load.folder import RANKS, RANKS_SETTINGS
from tokenmill.load.formats.rank_patterns import SHARED_SYNTAX, rank_lines
from tokenmill.regex.parser import parse
from tokenmill.regex.syntax import Chars, Choice, Concat, Node, Repeat
from tokenmill.spec import Spec
from tokenmill.spec.byte_alphabet import ALPHABET, LETTERS_OF_UTF8
from tokenmill.spec.models import BPE
from tokenmill.spec.pre_tokenizers import ByteLevel, Split
from tokenmill.training.merge_tree import MergeTree
from tokenmill.training.output import write_record
from tokenmill.unicode.charset import CharSet

_SURROGATES = CharSet((0xD800, 0xE000))


class _Inexact(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"tiktoken would give other ids, because {reason}")


def write_ranks(folder: Path, spec: Spec) -> None:
    model = spec.model
    if not isinstance(model, BPE):
        raise _Inexact(f"it runs only BPE, and this is a {type(model).__name__} model")
    pattern = _pattern(spec)
    _check_added_tokens(spec.added_tokens)
    ranks = _ranks(model, {entry.content for entry in spec.added_tokens})
    (folder / RANKS).write_bytes(rank_lines(ranks))
    special = {entry.content: entry.id for entry in spec.added_tokens}
    write_record(folder / RANKS_SETTINGS, {"pat_str": pattern, "special_tokens": special})


def _pattern(spec: Spec) -> str:
    if not any(isinstance(step, ByteLevel) for step in spec.pre_tokenizers):
        raise _Inexact("it merges bytes, and this tokenizer merges characters")
    if spec.normalizers:
        step = spec.normalizers[0]
        raise _Inexact(
            f"it does not normalize, and this tokenizer applies {getattr(step, 'form', type(step).__name__)}"
        )
    match spec.pre_tokenizers:
        case (*_, ByteLevel(add_prefix_space=True)):
            raise _Inexact("it adds no space in front of a text")
        case (ByteLevel(use_regex=True),):
            return BYTE_LEVEL_PATTERN.text
        case (Split(pattern, behavior, invert), ByteLevel(use_regex=False)) if pattern.is_regex:
            if not SHARED_SYNTAX.fullmatch(pattern.text):
                raise _Inexact(f"it may read the pattern {short_repr(pattern.text)} in another way")
            tree = parse(pattern.text)
            keeps_only_matches = behavior == "Removed" and invert
            leaves_no_gaps = behavior == "Isolated" and not ~(_sure_starts(tree) | _SURROGATES)
            if (keeps_only_matches or leaves_no_gaps) and not _may_be_empty(tree):
                return pattern.text
            raise _Inexact("its words are a pattern's matches, and this split may make others")
    raise _Inexact("it splits by one pattern, and this tokenizer does not")


def _sure_starts(node: Node) -> CharSet:
    """Characters at which the pattern matches, whatever comes before and after."""
    match node:
        case Chars(members):
            return members
        case Choice(options):
            return reduce(or_, map(_sure_starts, options), CharSet())
        case Repeat(item, least) if least <= 1:
            return _sure_starts(item)
        case Concat(items):
            needed = [item for item in items if not (isinstance(item, Repeat) and item.least == 0)]
            return _sure_starts(needed[0]) if len(needed) == 1 else CharSet()
    return CharSet()


def _may_be_empty(node: Node) -> bool:
    match node:
        case Choice(options):
            return any(map(_may_be_empty, options))
        case Concat(items):
            return all(map(_may_be_empty, items))
        case Repeat(item, least):
            return least == 0 or _may_be_empty(item)
    return not isinstance(node, Chars)


def _check_added_tokens(entries: tuple[AddedEntry, ...]) -> None:
    for entry in entries:
        if entry.lstrip or entry.rstrip or entry.single_word:
            raise _Inexact(f"it ignores what surrounds an added token, and {short_repr(entry.content)} does not")
    for shorter, longer in pairwise(sorted(entry.content for entry in entries)):
        if longer.startswith(shorter):
            raise _Inexact(f"it may find the added token {short_repr(shorter)} where {short_repr(longer)} stands")
    # tokenizers finds the added tokens with normalized=False first, even if another one starts before them.
    first = [entry.content for entry in entries if not entry.normalized]
    openings = {text[:end] for text in first for end in range(1, len(text) + 1)}
    for text in (entry.content for entry in entries if entry.normalized):
        if any(text[at:] in openings or text.startswith(tuple(first), at) for at in range(1, len(text))):
            raise _Inexact(f"it finds added tokens in one pass, and {short_repr(text)} may overlap another")


def _ranks(model: BPE, added: set[str]) -> dict[int, bytes]:
    if model.continuing_subword_prefix or model.end_of_word_suffix or model.dropout:
        raise _Inexact("it has no dropout, and no marks for the inside or the end of a word")
    if missing := [letter for letter in LETTERS_OF_UTF8 if letter not in model.vocab]:
        raise _Inexact(f"it needs a token for every byte, and there is none for 0x{ALPHABET.index(missing[0]):02X}")
    in_order = sorted({pair: rank for rank, pair in enumerate(model.merges)}.items(), key=lambda entry: entry[1])
    merged = [left + right for (left, right), _ in in_order]
    for earlier, later in pairwise(merged):
        if model.vocab[earlier] > model.vocab[later]:
            raise _Inexact(
                f"it merges in the order of the ids, and here {short_repr(earlier)} merges before {short_repr(later)}"
            )

    left_out = added - {*merged, *ALPHABET}
    for token in _never_merged(model, left_out):
        raise _Inexact(f"it would make the token {short_repr(token)} where the merges do not")
    tokens = [token for token in model.vocab if token not in left_out]
    spelled = zip(tokens, from_alphabet(tokens), strict=True)
    return {model.vocab[token]: data for token, data in spelled if data is not None}


def _never_merged(model: BPE, left_out: set[str]) -> Iterator[str]:
    """The tokens that tiktoken would make and these merges do not."""
    tables = compile_model(BPE(model.vocab, model.merges, ignore_merges=True), frozenset())
    tree = None
    for token in map(bytes.decode, strings_of("model.unreachable", tables)):
        if token in left_out or not set(token) <= set(ALPHABET):
            continue
        tree = tree or MergeTree(model)
        if not model.ignore_merges or len(tree.halves(token)) == 2:
            yield token
