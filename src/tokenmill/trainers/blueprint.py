"""All that a new tokenizer takes from an old one, or from a config: everything but the vocabulary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.errors import UnsupportedError
from tokenmill.load.checks import checked_token
from tokenmill.load.model_types import GENERIC
from tokenmill.settings import Settings
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import BPE, Model, Unigram, WordPiece, ids_by_token
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import BertPreTokenizer, ByteLevel, Split
from tokenmill.trainers.alphabets import byte_symbols, fallback_tokens
from tokenmill.trainers.template_ids import renumbered, template_tokens

# The unigram preset's words. Each keeps its leading space: a "▁" in its place could not be told from a "▁" in the text.
# A word ends at "<", or else the text "<0x41>" would match the byte token of that name and decode as "A".
_WORDS = r" ?[^\s<]+| ?<|\s+(?!\S)|\s+"
PRESETS = {
    "bpe": Spec(BPE({}, []), pre_tokenizers=(ByteLevel(add_prefix_space=False),), decoders=(ByteLevel(),)),
    "unigram": Spec(
        Unigram([("<unk>", 0.0)], 0, byte_fallback=True),
        pre_tokenizers=(Split(Pattern(_WORDS, is_regex=True)),),
        decoders=(decoders.ByteFallback(), decoders.Fuse()),
    ),
    "wordpiece": Spec(
        WordPiece({}),
        normalizers=(BertNormalizer(lowercase=False),),
        pre_tokenizers=(BertPreTokenizer(),),
        decoders=(decoders.WordPiece(),),
    ),
}


def kind_of(model: Model) -> str:
    return type(model).__name__.lower()


def unk_token_of(model: Model) -> str | None:
    if isinstance(model, Unigram):
        return None if model.unk_id is None else model.vocab[model.unk_id][0]
    return model.unk_token


def parse_special_token(argument: str) -> tuple[str | None, str]:
    """("pad_token", "<pad>") for `pad_token=<pad>`, and (None, "<tool>") for `<tool>`."""
    found = re.fullmatch(r"(?:([a-z][a-z0-9_]*_token)=)?(.*)", argument, re.DOTALL)
    if not (found and found[2]):
        raise ValueError(f"the special token {argument!r} has no text")
    return found[1], checked_token(found[2], "a special token")


def refuse_python_class(spec: Spec) -> None:
    if spec.python_class:
        raise UnsupportedError(
            f"{spec.python_class.name} runs as Python in transformers, and can be saved only as the files that it came "
            "from. It cannot be trained, extended, pruned or converted"
        )


@dataclass(frozen=True)
class Blueprint:
    spec: Spec  # Its model's vocabulary is ignored. An added token with NO_ID may get any id.
    settings: Settings
    unknown: str | None  # the model's unk_token
    template_ids: Mapping[int, str]  # the token that each id in the spec's post-processors stands for
    size: int | None = None  # of the old vocabulary, if there was one
    class_ids: Mapping[str, int] = field(default_factory=dict)  # the ids that transformers' class hard-codes

    @classmethod
    def of(cls, spec: Spec, settings: Settings) -> Blueprint:
        refuse_python_class(spec)
        texts = {token_id: token for token, token_id in ids_by_token(spec.model).items()}
        texts |= {entry.id: entry.content for entry in spec.added_tokens}
        used = template_tokens(spec.post_processors)
        template_ids = {token_id: texts.get(token_id, spelling) for token_id, spelling in used.items()}
        return cls(spec, settings, unk_token_of(spec.model), template_ids, len(spec.model.vocab))

    def with_model(self, kind: str) -> Blueprint:
        """Another kind of model takes its preset's pipeline, and the generic class, which keeps any pipeline."""
        if kind == kind_of(self.spec.model):
            return self
        kept = {name: getattr(self.spec, name) for name in ("added_tokens", "post_processors", "corrected")}
        spec = replace(PRESETS[kind], **kept)
        settings = self.settings.copy()
        settings.pop("decode_rule", None)
        settings.pop("template_rule", None)
        settings["tokenizer_class"] = GENERIC
        settings["clean_up_applies"] = kind != "bpe"
        changed = replace(self, spec=spec, settings=settings, unknown=None)
        if (preset_unknown := unk_token_of(spec.model)) is None:
            return changed
        unknown = settings["special_tokens"].get("unk_token", preset_unknown)
        return replace(changed.with_special(_special(unknown), "unk_token"), unknown=unknown)

    def with_special_tokens(self, arguments: Iterable[str]) -> Blueprint:
        bytes_ = {*fallback_tokens(self.spec.model), *(text for text in byte_symbols(self.spec) if not text.isascii())}
        for name, text in map(parse_special_token, arguments):
            if text in bytes_:  # The two would share an id, and text with that byte would not decode to itself.
                raise ValueError(f"the special token {text!r} is how this vocabulary spells a byte; choose another")
            self = self.with_special(_special(text), name)
        return self

    def with_special(self, token: AddedEntry, name: str | None = None) -> Blueprint:
        """A token that is already there keeps its id and its flags."""
        entries, settings = self.spec.added_tokens, self.settings.copy()
        if all(entry.content != token.content for entry in entries):
            entries += (token,)
        if name:
            settings["special_tokens"] = settings["special_tokens"] | {name: token.content}
        elif token.content not in (*settings["extra_special_tokens"], *settings["special_tokens"].values()):
            settings["extra_special_tokens"] = [*settings["extra_special_tokens"], token.content]
        return replace(self, spec=replace(self.spec, added_tokens=entries), settings=settings)

    def renamed(self, names: Mapping[str, str]) -> Blueprint:
        """With other texts for special tokens, such as {"[PAD]": "<pad>"}."""

        def rename(text: Any) -> Any:
            return names.get(text, text)

        settings = self.settings.copy()
        settings["special_tokens"] = {name: rename(text) for name, text in settings["special_tokens"].items()}
        settings["extra_special_tokens"] = list(map(rename, settings["extra_special_tokens"]))
        entries = {
            rename(entry.content): entry._replace(content=rename(entry.content)) for entry in self.spec.added_tokens
        }
        templates = renumbered(self.spec.post_processors, lambda token, token_id: (rename(token), token_id))
        return replace(
            self,
            spec=replace(self.spec, added_tokens=tuple(entries.values()), post_processors=templates),
            settings=settings,
            unknown=rename(self.unknown),
            template_ids={token_id: rename(text) for token_id, text in self.template_ids.items()},
        )


def _special(text: str) -> AddedEntry:
    return AddedEntry(NO_ID, text, normalized=False, special=True)
