"""What tokenmill knows about one of transformers' tokenizer classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tokenmill.load.config import Options
from tokenmill.load.faults import MAX_NUMBERED_TOKENS, Fault, wrong_type
from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.templates import Template
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import Merges, Pieces
from tokenmill.settings import Side
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import Normalizer, Precompiled, Replace
from tokenmill.spec.patterns import Pattern

TYPED_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
TYPES_LAST = ("input_ids", "attention_mask", "token_type_ids")
LSTRIP = Token("", lstrip=True)


@dataclass(frozen=True)
class Vocabulary:
    """All that a class takes from a file. It builds the rest of the pipeline by itself."""

    entries: dict[str, int] | Pieces
    merges: Merges = field(default_factory=list)
    charsmap: bytes | None = None

    @property
    def ids(self) -> dict[str, int]:
        if isinstance(self.entries, dict):
            return self.entries
        return {piece: token_id for token_id, (piece, _) in enumerate(self.entries)}

    @property
    def pieces(self) -> Pieces:
        if isinstance(self.entries, dict):
            raise Fault("the class needs a Unigram vocabulary, and the folder has another kind")
        return self.entries

    @property
    def precompiled(self) -> tuple[Normalizer, ...]:
        return (Precompiled(self.charsmap),) if self.charsmap else ()


@dataclass(frozen=True)
class Recipe:
    name: str
    # Builds the pipeline from a bare vocabulary. None for a class that always runs its file as written.
    pipeline: Callable[[Vocabulary, Options], Spec] | None
    vocab_file: str | None  # read where there is no tokenizer.json; None if the vocabulary is built in
    defaults: Mapping[str, Any] = field(default_factory=dict)  # every option that the class takes
    template: Template | None = None  # replaces the file's
    fallback_template: Template | None = None  # for a folder that has none
    target_template: Template | None = None  # for `text_target`
    flags: Mapping[str, Token] = field(default_factory=dict)  # for a role's token that is given as a bare string
    prepare: Callable[[Options], None] | None = None  # adjusts the options, mostly to add the class's own tokens
    layout: Callable[[Pieces, Options], Pieces] | None = None  # the class's order of a SentencePiece model's pieces
    lays_out_json: bool = False  # applies `layout` to tokenizer.json's pieces too
    also_listed: tuple[str, ...] = ()  # counted among the extra special tokens, even where they were not added
    merges_pieces: bool = False  # runs a SentencePiece model as BPE, and not as Unigram
    runs_files: bool = False  # runs tokenizer.json or a SentencePiece model as the generic class does
    # Special tokens are added a second time: with the flags that their role gives them, or with none.
    readds: Literal["flagged", "plain"] | None = None
    fixed_ids: Mapping[str, int] = field(default_factory=dict)  # role to the id that transformers assumes
    file_keys: tuple[str, ...] = ()  # options that only `follow="files"` obeys
    input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    padding_side: Side = "right"
    methods: type[Methods] | None = None  # needs one of the two rules below, which pickles store
    decode_rule: Literal["end_of_word", "ctc", "whisper"] | None = None
    template_rule: Literal["languages", "whisper", "infilling"] | None = None

    def stages(self, options: Options, charsmap: bytes | None = None) -> Spec:
        """The normalizers, pre-tokenizers and decoders that the class builds, around a model of one token."""
        assert self.pipeline is not None
        return self.pipeline(Vocabulary(unscored(options["unk_token"]), charsmap=charsmap), options)

    def on_own_files(self) -> Recipe:
        """The class for a folder that is complete: it keeps its methods and its options, and rebuilds nothing."""
        template = self.template if self.template_rule else None
        return replace(self, runs_files=True, template=template, fallback_template=None, readds=None, file_keys=())


def roles(**tokens: str | None) -> dict[str, Any]:
    return {f"{role}_token": text for role, text in tokens.items()}


BERT_ROLES = roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
FAIRSEQ_ROLES = roles(bos="<s>", eos="</s>", sep="</s>", cls="<s>", unk="<unk>", pad="<pad>", mask="<mask>")


def substitute(regex: str, content: str) -> Replace:
    return Replace(Pattern(regex, is_regex=True), content)


def when(condition: object, *normalizers: Normalizer) -> tuple[Normalizer, ...]:
    return normalizers if condition else ()


def token_count(options: Options, key: str, default: int) -> int:
    count = options.get(key, default)
    if type(count) is not int or not 0 <= count <= MAX_NUMBERED_TOKENS:
        raise wrong_type(key, f"a whole number from 0 to {MAX_NUMBERED_TOKENS:,}", count)
    return count


def unscored(*tokens: object) -> Pieces:
    return [(str(token), 0.0) for token in tokens]
