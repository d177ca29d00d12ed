"""Templates: functions that build a post-processor, which puts special tokens around sequences."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tokenmill.load.checks import BadFile, short_repr
from tokenmill.spec.post_processors import PostProcessor, SequenceSlot, SpecialSlot, TemplateProcessing


class TemplateContext(NamedTuple):
    """A finished tokenizer's options and ids, as far as a template needs them."""

    options: Mapping[str, Any]
    id_of: Callable[[str], int | None]

    def token(self, text: str) -> tuple[str, int]:
        """The text and its id, which is the unknown token's where the vocabulary lacks it."""
        token_id = self.id_of(text)
        if token_id is None and self.options.get("unk_token") is not None:
            token_id = self.id_of(str(self.options["unk_token"]))
        if token_id is None:
            raise BadFile(f"the template needs {short_repr(text)}, which is not in the vocabulary")
        return text, token_id

    def known_token(self, text: str) -> tuple[str, int]:
        """Like `token`, but an unknown text is replaced by the unknown token's text too."""
        return self.token(text) if self.id_of(text) is not None else self.special("unk")

    def special(self, kind: str) -> tuple[str, int]:
        """The text and id of a special token: `special("cls")` is ("[CLS]", 101) in BERT."""
        if self.options.get(f"{kind}_token") is None:
            raise BadFile(f"the template needs a {kind}_token, and there is none")
        return self.token(str(self.options[f"{kind}_token"]))


Template = Callable[[TemplateContext], PostProcessor]


def fill(context: TemplateContext, single: str, pair: str, **tokens: tuple[str, int]) -> TemplateProcessing:
    """Build from words like `cls $A sep $B:1 sep:1`. `cls` is `tokens["cls"]`, or the cls_token; `:1` is a type id."""

    def slot(word: str) -> SequenceSlot | SpecialSlot:
        name, _, type_id = word.partition(":")
        if name in ("$A", "$B"):
            return SequenceSlot("A" if name == "$A" else "B", int(type_id or 0))
        text, token_id = tokens.get(name) or context.special(name)
        return SpecialSlot(text, (token_id,), (text,), int(type_id or 0))

    return TemplateProcessing(tuple(map(slot, single.split())), tuple(map(slot, pair.split())))


def template(single: str, pair: str, **texts: str) -> Template:
    """As `fill`. With `eos="</s>"`, the eos_token keeps its id but is shown as that text, as some classes do."""
    return lambda context: fill(
        context, single, pair, **{kind: (text, context.special(kind)[1]) for kind, text in texts.items()}
    )


def around(before: Sequence[tuple[str, int]], after: Sequence[tuple[str, int]]) -> TemplateProcessing:
    """The same tokens around one sequence or two."""
    head, tail = (tuple(SpecialSlot(text, (token_id,), (text,)) for text, token_id in end) for end in (before, after))
    first, second = SequenceSlot("A"), SequenceSlot("B")
    return TemplateProcessing((*head, first, *tail), (*head, first, second, *tail))


def wanted_bos_eos(context: TemplateContext) -> tuple[str, str]:
    """The words "bos" and "eos", each empty unless `add_bos_token` or `add_eos_token` asks for a token that exists."""
    bos, eos = (
        kind if context.options.get(f"add_{kind}_token") and context.options.get(f"{kind}_token") is not None else ""
        for kind in ("bos", "eos")
    )
    return bos, eos


def bos_eos(context: TemplateContext) -> TemplateProcessing:
    bos, eos = wanted_bos_eos(context)
    words = f"{bos} $A {eos}".split()
    second = [f"{word.replace('$A', '$B')}:1" for word in words]
    return fill(context, " ".join(words), " ".join(words + second))


BERT_WORDS = ("cls $A sep", "cls $A sep $B:1 sep:1")
BERT_TEMPLATE = template(*BERT_WORDS)
FAIRSEQ_TEMPLATE = template("bos $A eos", "bos $A eos eos $B eos")
