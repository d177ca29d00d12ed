"""Components that turn a word into ids. Their vocabularies are shared, and never changed in place."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True)
class BPE:
    vocab: dict[str, int] = field(repr=False)
    merges: Sequence[tuple[str, str]] = field(repr=False)
    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    seed: int | None = None  # of the dropout; None differs from run to run
    # sentencepiece ranks a merge by the score of the token that it makes, and of equal ones takes the leftmost. Where
    # this is set, so do we: it lists the groups of tokens that share a score.
    tied_tokens: tuple[tuple[str, ...], ...] | None = field(default=None, repr=False)
    merges_in_rounds: bool = False  # as in subword-nmt, a merge is applied everywhere before the next one is chosen


@dataclass(frozen=True)
class Sampling:
    """sentencepiece's subword regularization."""

    alpha: float
    nbest_size: int = -1  # draw among this many best segmentations; negative means among all
    seed: int | None = None


@dataclass(frozen=True)
class Unigram:
    vocab: list[tuple[str, float]] = field(repr=False)  # the position is the id
    unk_id: int | None = None
    byte_fallback: bool = False
    # sentencepiece never matches its control, unknown, unused and byte tokens against text; tokenizer.json does.
    unmatched_ids: frozenset[int] = field(default=frozenset(), repr=False)
    sampling: Sampling | None = None
    single_precision: bool = False  # sums scores in 32 bits, as sentencepiece does


@dataclass(frozen=True)
class WordPiece:
    vocab: dict[str, int] = field(repr=False)
    unk_token: str = "[UNK]"
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


@dataclass(frozen=True)
class WordLevel:
    vocab: dict[str, int] = field(repr=False)
    unk_token: str = "<unk>"


@dataclass(frozen=True)
class Lookup(WordLevel):
    """Divides a word, and looks each part up by its text, as the classes that run as Python do."""

    # A byte's text is the character of that number. "words" leaves each word whole.
    divider: BPE | Unigram | Literal["words", "bytes", "characters"] = field(default="words", repr=False)
    fuse_unk: bool = False  # of "characters"
    undivided: tuple[str, ...] = ()  # words that are looked up whole
    continuing_suffix: str = ""  # of every part but a word's last, such as "@@"
    blank_id: int | None = None  # goes before, between and after the parts


Model = BPE | Unigram | WordPiece | WordLevel


def without_sampling(model: Model) -> Model:
    if isinstance(model, BPE) and model.dropout:
        return replace(model, dropout=None, seed=None)
    return replace(model, sampling=None) if isinstance(model, Unigram) else model


def ids_by_token(model: Model) -> dict[str, int]:
    """The vocabulary as a mapping. Of two equal Unigram tokens the later wins."""
    if isinstance(model, Unigram):
        return {token: token_id for token_id, (token, _) in enumerate(model.vocab)}
    return model.vocab
