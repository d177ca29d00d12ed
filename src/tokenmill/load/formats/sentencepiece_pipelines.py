"""Pipelines that follow a SentencePiece model's own settings: transformers' conversion, and an exact one."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.load.checks import Unsupported, short_repr, wrong_type
from tokenmill.load.config import Options
from tokenmill.load.formats.sentencepiece_proto import PieceType, SentencePieceModel, merges_by_score, tied_tokens
from tokenmill.load.recipes.steps import DROP_FIRST_SPACE, MARK_SPACES, ONE_SPACE, UNMARK_SPACES, substitute, when
from tokenmill.load.scores import reread
from tokenmill.load.vocabulary import ScoredTokens, token_pairs
from tokenmill.spec import Spec
from tokenmill.spec.decoders import ByteFallback, Decoder, Fuse
from tokenmill.spec.models import BPE, Model, Sampling, Unigram
from tokenmill.spec.normalizers import Normalizer, Precompiled, Prepend
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Metaspace, PreTokenizer, Split

_SAMPLING_DEFAULTS = {"enable_sampling": False, "alpha": 0.1, "nbest_size": -1}
# sentencepiece's score for each byte of a user-defined piece. Rounded, so that sums are exact and ties are stable.
USER_DEFINED_SCORE = round(0.1 * 2**20) / 2**20
BEFORE_SPACES = Split(Pattern("▁+", is_regex=True), "MergedWithNext")
# Metaspace adds no prefix to a text that starts with a space, and sentencepiece does.
_KEEP_FIRST_SPACE = substitute(r"\A▁", "▁▁")


def converted_pipeline(source: SentencePieceModel, legacy: bool) -> Spec:
    """What transformers' generic class makes of the model."""
    user_defined = [piece for piece, _ in source.of_type(PieceType.USER_DEFINED)]
    model: Model
    if source.is_unigram:  # transformers copies the pipeline by way of JSON.
        model = Unigram([(piece, reread(score)) for piece, score in source.pieces], source.unk_id, source.byte_fallback)
    else:
        model = _bpe(source, source.pieces, source.named_tokens["unk_token"])
    prefixed = source.add_dummy_prefix
    metaspace = Metaspace(prepend_scheme="always" if legacy else "first", split=False)
    return Spec(
        model,
        normalizers=(
            *when(source.charsmap, Precompiled(source.charsmap)),
            *when(source.remove_extra_whitespaces, substitute(r"\A +| +\z", ""), ONE_SPACE),
            *when(source.escape_whitespaces, MARK_SPACES),
            *when(prefixed and legacy, _KEEP_FIRST_SPACE),
        ),
        pre_tokenizers=(*([metaspace] if prefixed else []), *isolating(user_defined)),
        decoders=_decoders(source, prefixed),
    )


def exact_pipeline(source: SentencePieceModel, pieces: ScoredTokens, options: Options) -> Spec:
    """A pipeline that segments as sentencepiece does. `pieces` are the model's, in the order of the class's ids."""
    user_defined = tuple(piece for piece, _ in source.of_type(PieceType.USER_DEFINED))
    prefixed = source.add_dummy_prefix and options.get("add_prefix_space") is not False
    suffixed, prefixed = prefixed and source.whitespace_is_suffix, prefixed and not source.whitespace_is_suffix
    first_only = prefixed and options.get("legacy") is False
    pre_tokenizers: tuple[PreTokenizer, ...] = (Metaspace(prepend_scheme="first", split=False),) if first_only else ()

    known = {piece for piece, _ in pieces}
    unknown = next((text for text in (source.unknown_piece, str(options.get("unk_token"))) if text in known), "")
    model: Model
    added: tuple[AddedEntry, ...] = ()
    if source.is_unigram:
        model = _unigram(source, pieces, unknown)
    else:
        normal = dict(source.of_type(PieceType.NORMAL))
        if any(token_pairs(dict(source.of_type(PieceType.UNUSED)), normal)):
            raise Unsupported("a BPE model whose merges lead to unused pieces is not supported")
        model = replace(_bpe(source, pieces, unknown), tied_tokens=tied_tokens(list(normal.items())))
        if prefixed or suffixed or source.remove_extra_whitespaces or any(" " in piece for piece in user_defined):
            pre_tokenizers += isolating(user_defined)
            # `ignore_merges` must not match the text "<0x41>" as a byte. If no piece holds "<0", split after the "<".
            if (
                model.ignore_merges
                and source.byte_fallback
                and not any("<0" in text for text in (*normal, *user_defined))
            ):
                pre_tokenizers += (Split(Pattern("<(?=0x)", is_regex=True), "MergedWithPrevious"),)
        else:  # No step treats a section's ends specially, so added tokens act alike, and allow thousands.
            added = tuple(AddedEntry(model.vocab[piece], piece) for piece in user_defined if piece in model.vocab)
            model = replace(model, ignore_merges=False)
    return Spec(
        model,
        added,
        normalizers=(
            *_normalizers(source, user_defined, prefixed and not first_only, keep_start=first_only),
            *when(suffixed, substitute(r"\z", "▁" if source.escape_whitespaces else " ")),
        ),
        pre_tokenizers=pre_tokenizers,
        decoders=_decoders(source, prefixed or source.remove_extra_whitespaces),
    )


def _normalizers(
    source: SentencePieceModel, user_defined: tuple[str, ...], prefixed: bool, keep_start: bool
) -> tuple[Normalizer, ...]:
    mapping = when(source.charsmap, Precompiled(source.charsmap, longest_match=True, protected=user_defined))
    prefix, marking = when(prefixed, Prepend(" ")), when(source.escape_whitespaces, MARK_SPACES)
    if source.remove_extra_whitespaces:
        ending = substitute(r"▁+\z" if source.escape_whitespaces else r" +\z", "")
        return (*mapping, *when(not keep_start, substitute(r"\A +", "")), ONE_SPACE, *prefix, *marking, ending)
    # Text that the map deletes entirely still gets its prefix, so that goes first unless the map could rewrite it.
    if mapping and not _maps_space(source.charsmap) and not any(piece.startswith(" ") for piece in user_defined):
        return (*prefix, *mapping, *marking)
    return (*mapping, *prefix, *marking)


def _maps_space(charsmap: bytes) -> bool:
    """Whether the character map rewrites any text that starts with a space. The map is a double-array trie."""
    try:
        (root,) = struct.unpack_from("<I", charsmap, 4)
        child = ((root >> 10) << (8 if root & 0x200 else 0)) ^ ord(" ")
        return bool(struct.unpack_from("<I", charsmap, 4 + 4 * child)[0] & 0x800000FF == ord(" "))
    except struct.error:
        return True  # The compiler reports the damage.


def _unigram(source: SentencePieceModel, pieces: ScoredTokens, unknown: str) -> Unigram:
    scores = dict(source.of_type(PieceType.NORMAL))
    # sentencepiece favours user-defined pieces with a score above all others, which grows with their length.
    scores |= {
        piece: USER_DEFINED_SCORE * (len(piece.encode()) - 1) for piece, _ in source.of_type(PieceType.USER_DEFINED)
    }
    texts = [piece for piece, _ in pieces]
    return Unigram(
        [(piece, scores.get(piece, 0.0)) for piece in texts],
        texts.index(unknown) if unknown else None,
        source.byte_fallback,
        unmatched_ids=frozenset(index for index, piece in enumerate(texts) if piece not in scores),
    )


def _bpe(source: SentencePieceModel, pieces: ScoredTokens, unknown: str) -> BPE:
    vocab = {piece: token_id for token_id, (piece, _) in enumerate(pieces)}
    return BPE(
        vocab,
        merges_by_score([entry for entry in source.of_type(PieceType.NORMAL) if entry[0] in vocab]),
        unk_token=unknown or None,
        fuse_unk=True,
        byte_fallback=source.byte_fallback,
        ignore_merges=PieceType.USER_DEFINED in source.types,  # No merge leads to those pieces.
    )


def isolating(pieces: Iterable[str]) -> tuple[PreTokenizer, ...]:
    pattern = "|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))
    return (Split(Pattern(pattern, is_regex=True)),) if pattern else ()


def _decoders(source: SentencePieceModel, prefixed: bool) -> tuple[Decoder, ...]:
    steps: list[Decoder] = [UNMARK_SPACES, *([ByteFallback()] if source.byte_fallback else [])]
    if prefixed or source.byte_fallback:
        steps.append(Fuse())
    return (*steps, DROP_FIRST_SPACE) if prefixed else tuple(steps)


def split_into_words(spec: Spec, source: SentencePieceModel) -> Spec:
    """Split before each run of spaces, if no piece spans such a place. That changes no id, and gives word ids."""
    pieces = [piece for piece, _ in source.of_type(PieceType.NORMAL, PieceType.USER_DEFINED)]
    if "▁" not in pieces or any("▁" in piece.lstrip("▁") for piece in pieces):
        return spec
    return replace(spec, pre_tokenizers=(*spec.pre_tokenizers, BEFORE_SPACES))


def with_late_prefix(spec: Spec) -> Spec:
    """The same ids, with the `▁` before a text put there by the pre-tokenizer and not by a normalizer.

    Normalizers also run on a normalized added token: `<s>` would become `▁<s>`, and match only after a space.
    """
    prefixes = [step for step in spec.normalizers if isinstance(step, Prepend)]
    if prefixes not in ([Prepend(" ")], [Prepend("▁")]) or MARK_SPACES not in spec.normalizers or spec.python_class:
        return spec
    others = [step for step in spec.normalizers if step not in prefixes]
    # A normalizer puts its prefix after each added token that is not normalized, and after no other.
    has_only_normalized = spec.added_tokens and all(entry.normalized for entry in spec.added_tokens)
    metaspace = Metaspace(prepend_scheme="first" if has_only_normalized else "always", split=False)
    return replace(spec, normalizers=(*others, _KEEP_FIRST_SPACE), pre_tokenizers=(metaspace, *spec.pre_tokenizers))


def read_sampling(arguments: Any) -> Sampling | None:
    """What `sp_model_kwargs` asks for."""
    if not isinstance(arguments or {}, Mapping):
        raise wrong_type("sp_model_kwargs", "an object", arguments)
    settings = _SAMPLING_DEFAULTS | dict(arguments or {})
    for key, value in settings.items():
        if key not in _SAMPLING_DEFAULTS and key != "num_threads" and value:
            raise Unsupported(f"sp_model_kwargs has {short_repr(key)}; only the sampling options are supported")
    alpha, nbest_size = settings["alpha"], settings["nbest_size"]
    if type(alpha) not in (int, float) or not 0 <= alpha < 1e6:
        raise wrong_type("sp_model_kwargs.alpha", "a number, 0 or more", alpha)
    if type(nbest_size) is not int or nbest_size > 512:
        raise wrong_type("sp_model_kwargs.nbest_size", "a whole number up to 512", nbest_size)
    return Sampling(float(alpha), max(nbest_size, -1)) if settings["enable_sampling"] else None
