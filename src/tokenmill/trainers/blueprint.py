"""All that a new tokenizer takes from an old one, or from a config: everything but the vocabulary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.load.faults import checked_token
from tokenmill.load.model_types import GENERIC
from tokenmill.settings import Settings
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import BPE, Model, Unigram, WordPiece, ids_by_token
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import BertPreTokenizer, ByteLevel, Split
from tokenmill.trainers.alphabets import byte_symbols, fallback_tokens
from tokenmill.trainers.template_ids import renumbered, template_tokens

# Words keep their space as it is, because "▁" in its place could not be told from a "▁" in the text. "<" ends a word,
# or the text "<0x41>" would match the piece of that name and decode as "A".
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


def unknown_of(model: Model) -> str | None:
    if isinstance(model, Unigram):
        return None if model.unk_id is None else model.vocab[model.unk_id][0]
    return model.unk_token


def split_role(argument: str) -> tuple[str | None, str]:
    """The role, if any, and the text in `pad_token=<pad>` or `<tool>`."""
    found = re.fullmatch(r"(?:([a-z][a-z0-9_]*_token)=)?(.*)", argument, re.DOTALL)
    if not (found and found[2]):
        raise ValueError(f"the special token {argument!r} has no text")
    return found[1], checked_token(found[2], "a special token")


@dataclass(frozen=True)
class Blueprint:
    spec: Spec  # its model gives only the kind and the options; an added token with NO_ID may have any id
    settings: Settings
    unknown: str | None  # the model's unknown token
    in_templates: Mapping[int, str]  # the token that each id in the spec's templates stands for
    size: int | None = None  # of the old vocabulary, if there was one
    usual_ids: Mapping[str, int] = field(default_factory=dict)  # where the class expects tokens that have no id

    @classmethod
    def of(cls, spec: Spec, settings: Settings) -> Blueprint:
        texts = {token_id: token for token, token_id in ids_by_token(spec.model).items()}
        texts |= {entry.id: entry.content for entry in spec.added_tokens}
        used = template_tokens(spec.post_processors)
        in_templates = {token_id: texts.get(token_id, spelling) for token_id, spelling in used.items()}
        return cls(spec, settings, unknown_of(spec.model), in_templates, len(spec.model.vocab))

    def with_model(self, kind: str) -> Blueprint:
        """Another kind of model brings its preset's pipeline, which no class but the generic one runs."""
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
        if (usual := unknown_of(spec.model)) is None:
            return changed
        unknown = settings["special_tokens"].get("unk_token", usual)
        return replace(changed.with_special(_special(unknown), "unk_token"), unknown=unknown)

    def with_special_tokens(self, arguments: Iterable[str]) -> Blueprint:
        bytes_ = {*fallback_tokens(self.spec.model), *(text for text in byte_symbols(self.spec) if not text.isascii())}
        for role, text in map(split_role, arguments):
            if text in bytes_:  # The two would share an id, and text with that byte would not decode to itself.
                raise ValueError(f"the special token {text!r} is how this vocabulary spells a byte; choose another")
            self = self.with_special(_special(text), role)
        return self

    def with_special(self, token: AddedEntry, role: str | None = None) -> Blueprint:
        """A token that is already there keeps its id and its flags."""
        entries, settings = self.spec.added_tokens, self.settings.copy()
        if all(entry.content != token.content for entry in entries):
            entries += (token,)
        if role:
            settings["special_tokens"] = settings["special_tokens"] | {role: token.content}
        elif token.content not in (*settings["extra_special_tokens"], *settings["special_tokens"].values()):
            settings["extra_special_tokens"] = [*settings["extra_special_tokens"], token.content]
        return replace(self, spec=replace(self.spec, added_tokens=entries), settings=settings)

    def renamed(self, names: Mapping[str, str]) -> Blueprint:
        def name(text: Any) -> Any:
            return names.get(text, text)

        settings = self.settings.copy()
        settings["special_tokens"] = {role: name(text) for role, text in settings["special_tokens"].items()}
        settings["extra_special_tokens"] = list(map(name, settings["extra_special_tokens"]))
        entries = {name(entry.content): entry._replace(content=name(entry.content)) for entry in self.spec.added_tokens}
        templates = renumbered(self.spec.post_processors, lambda token, token_id: (name(token), token_id))
        return replace(
            self,
            spec=replace(self.spec, added_tokens=tuple(entries.values()), post_processors=templates),
            settings=settings,
            unknown=name(self.unknown),
            in_templates={token_id: name(text) for token_id, text in self.in_templates.items()},
        )


def _special(text: str) -> AddedEntry:
    return AddedEntry(NO_ID, text, normalized=False, special=True)
