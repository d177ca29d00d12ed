"""The tokenizer's keys in a GGUF file, checked against each other."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from tokenmill.load.checks import BadFile, short_repr, wrong_type
from tokenmill.load.formats.gguf.metadata import Metadata
from tokenmill.load.formats.sentencepiece_proto import PieceType
from tokenmill.load.vocabulary import Merges, ScoredTokens, check_tokens, checked_scored_tokens, merge_pairs

PREFIX = "tokenizer.ggml."
_TEMPLATE = "tokenizer.chat_template"


@dataclass(frozen=True)
class GgufVocabulary:
    metadata: Metadata
    model: str  # such as "gpt2"
    tokens: list[str]  # in the order of their ids
    types: list[int]  # GGUF numbers them as SentencePiece does

    @property
    def architecture(self) -> str:
        return self.metadata.text("general.architecture")

    @property
    def pre(self) -> str:
        """The name of the pre-tokenizer, or nothing."""
        return "gemma4" if self.model == "gemma4" else self.metadata.text(f"{PREFIX}pre")

    def flag(self, name: str, default: bool) -> bool:
        return self.metadata.typed(PREFIX + name, bool, default)

    def named_token(self, kind: str) -> str | None:
        """`named_token("eos")` is the token whose id is tokenizer.ggml.eos_token_id."""
        key = f"{PREFIX}{kind}_token_id"
        token_id = self.metadata.typed(key, int, -1)
        if token_id in (-1, 2**32 - 1):  # Some converters write these for "none".
            return None
        if not 0 <= token_id < len(self.tokens):
            raise BadFile(f"{key} is {token_id:,}, but there are {len(self.tokens):,} tokens")
        return self.tokens[token_id]

    def of_type(self, kind: PieceType) -> list[str]:
        return [token for token, its_type in zip(self.tokens, self.types, strict=True) if its_type == kind]

    def ids(self) -> dict[str, int]:
        ids = {token: token_id for token_id, token in enumerate(self.tokens)}
        if len(ids) < len(self.tokens):
            raise BadFile(f"{PREFIX}tokens has {short_repr(Counter(self.tokens).most_common(1)[0][0])} more than once")
        return ids

    def scored_tokens(self) -> ScoredTokens:
        scores = self.metadata.for_each_token(f"{PREFIX}scores", "fi", len(self.tokens), 0.0)
        return checked_scored_tokens(list(zip(self.tokens, scores, strict=True)), f"{PREFIX}scores")

    def merges(self) -> Merges:
        """A merge is two tokens and a space between them. The first token may itself start with a space."""
        if f"{PREFIX}merges" not in self.metadata:
            raise BadFile(f"a {self.model} tokenizer needs {PREFIX}merges, and there is no such key")
        merges = self.metadata.texts(f"{PREFIX}merges")
        pairs = [(merge[:at], merge[at + 1 :]) for merge in merges if (at := merge.find(" ", 1)) > 0]
        if len(pairs) < len(merges):
            index = next(index for index, merge in enumerate(merges) if " " not in merge[1:])
            raise wrong_type(merge_place(index), "two tokens", merges[index])
        return merge_pairs(pairs, merge_place)

    def chat_template(self) -> str | dict[str, str] | None:
        keys = [key for key in self.metadata if key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")]
        named = {key[len(_TEMPLATE) + 1 :] or "default": self.metadata.text(key) for key in keys}
        return named["default"] if list(named) == ["default"] else named or None


merge_place = f"{PREFIX}merges[{{}}]".format


def read_vocabulary(metadata: Metadata) -> GgufVocabulary:
    model, tokens = metadata.text(f"{PREFIX}model"), metadata.texts(f"{PREFIX}tokens")
    if not tokens and metadata.typed("split.no", int, 0):
        raise BadFile("this is a later part of a split model; the tokenizer is in the first, *-00001-of-*.gguf")
    if not model or not tokens:
        raise BadFile(f"the file holds no tokenizer: it lacks {PREFIX}{'tokens' if model else 'model'}")
    check_tokens(tokens, f"{PREFIX}tokens")
    types = metadata.for_each_token(f"{PREFIX}token_type", "iI", len(tokens), int(PieceType.NORMAL))
    return GgufVocabulary(metadata, model, tokens, types)
