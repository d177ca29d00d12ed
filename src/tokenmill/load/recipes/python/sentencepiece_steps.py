"""Encoding and decoding exactly as a SentencePieceProcessor does, for the classes that hold one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from tokenmill.load.checks import Unsupported
from tokenmill.load.config import Options

# Not its functions: importing that module first comes back to this one before they exist.
from tokenmill.load.formats import sentencepiece_pipelines
from tokenmill.load.formats.sentencepiece_proto import PieceType, SentencePieceModel, parse_model
from tokenmill.load.recipes.python.recipe import Files, PythonMethods
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Lookup, Unigram

_STRAY_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")


def by_sentencepiece(source: SentencePieceModel, vocab: dict[str, int], unknown: str | None, options: Options) -> Spec:
    """The model divides the text into pieces, and `vocab` gives each its id."""
    if options.get("follow") != "auto" and sentencepiece_pipelines.read_sampling(options.get("sp_model_kwargs")):
        raise Unsupported("sp_model_kwargs asks for sampling, which this class does not support")
    spec = sentencepiece_pipelines.exact_pipeline(source, source.pieces, {})
    user_defined = tuple(piece for piece, _ in source.of_type(PieceType.USER_DEFINED))
    if isinstance(spec.model, Unigram):
        # How sums round depends on all the text before them, so a section stays one word, with sentencepiece's scores.
        scores = {piece: 0.1 * (len(piece.encode()) - 1) for piece in user_defined}
        pieces = [(piece, scores.get(piece, score)) for piece, score in spec.model.vocab]
        divider = replace(spec.model, vocab=pieces, single_precision=True)
        return replace(spec, model=Lookup(vocab, unknown or "", divider))
    assert isinstance(spec.model, BPE)
    merger = replace(spec.model, ignore_merges=False, merges=[] if source.is_characters else spec.model.merges)
    return replace(
        spec,
        model=Lookup(vocab, unknown or "", merger, undivided=user_defined),
        added_tokens=(),
        pre_tokenizers=sentencepiece_pipelines.isolating(user_defined),
    )


def in_words(spec: Spec, source: SentencePieceModel) -> Spec:
    """Lets BPE take one word at a time, where that changes no id."""
    return spec if source.is_unigram else sentencepiece_pipelines.split_into_words(spec, source)


def with_prefix_option(source: SentencePieceModel, legacy: bool | None) -> SentencePieceModel:
    return source if legacy else replace(source, add_dummy_prefix=False)


def own_ids(source: SentencePieceModel) -> dict[str, int]:
    return {piece: piece_id for piece_id, (piece, _) in enumerate(source.pieces)}


def decoding_model(files: Files, name: str) -> SentencePieceModel:
    """For a class that lets sentencepiece decode."""
    if (source := files.sentencepiece(name)).has_denormalizer:
        raise Unsupported(f"{name} has denormalization rules, which are not supported")
    return source


class PieceDecoder:
    """A token that is no piece of the model stands for itself, ▁ included."""

    def __init__(self, source: SentencePieceModel) -> None:
        self.pieces = [piece for piece, _ in source.pieces]
        self._texts = {piece: piece.replace("▁", " ") for piece in self.pieces}
        self._texts |= {piece: "" for piece, _ in source.of_type(PieceType.CONTROL)}
        self._texts[source.unknown_piece] = source.unknown_text
        self._bytes = {piece: int(piece[3:5], 16) for piece, _ in source.of_type(PieceType.BYTE)}
        has_prefix = source.add_dummy_prefix or source.remove_extra_whitespaces
        self._prefixed = {piece for piece in self.pieces if piece.startswith("▁") and has_prefix and self._texts[piece]}
        self._drops_all_prefixes = source.remove_extra_whitespaces

    def decode(self, tokens: Sequence[str]) -> str:
        start = ""
        for at, token in enumerate(tokens):  # until there is some text, a piece loses its ▁
            if token in self._prefixed:
                start = self._texts[token][1:]
                if start or not self._drops_all_prefixes:
                    return start + self._joined(tokens[at + 1 :])
            elif self._texts.get(token, token):
                return self._joined(tokens[at:])
        return start

    def _joined(self, tokens: Sequence[str]) -> str:
        if not self._bytes:
            return "".join(map(self._texts.get, tokens, tokens))
        return "".join(
            bytes(map(self._bytes.__getitem__, run)).decode(errors="surrogateescape").translate(_STRAY_BYTES)
            if are_bytes
            else "".join([self._texts.get(token, token) for token in run])
            for are_bytes, run in groupby(tokens, self._bytes.__contains__)
        )


@lru_cache(maxsize=8)
def _decoder(model: bytes, legacy: bool) -> PieceDecoder:
    return PieceDecoder(with_prefix_option(parse_model(model, with_characters=True), legacy))


class PieceMethods(PythonMethods):
    def _decoder_of(self, name: str) -> PieceDecoder:
        return _decoder(self._class.files[name], self._class.options.get("legacy", True))

    def _decoded_runs(self, name: str, tokens: Sequence[str]) -> Iterator[tuple[Sequence[str], str, str]]:
        """The tokens up to each special one, their text, and that special token. The last run has "" for it."""
        decoder, start = self._decoder_of(name), 0
        for end in _positions(tokens, set(self.all_special_tokens)):
            yield tokens[start:end], decoder.decode(tokens[start:end]), tokens[end]
            start = end + 1
        yield tokens[start:], decoder.decode(tokens[start:]), ""


def _positions(tokens: Sequence[str], wanted: Collection[str]) -> list[int]:
    return [at for at, token in enumerate(tokens) if token in wanted]
