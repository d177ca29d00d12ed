"""What tokenmill knows about one of transformers' tokenizer classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tokenmill.load.checks import BadFile
from tokenmill.load.config import Config, Options
from tokenmill.load.formats.sentencepiece_proto import SentencePieceModel
from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.templates import Template, bos_eos
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import Merges, ScoredTokens, unscored
from tokenmill.settings import STANDARD_SPECIAL_TOKENS, Side
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import Normalizer, Precompiled

WITH_TYPES = ("input_ids", "token_type_ids", "attention_mask")
TYPES_LAST = ("input_ids", "attention_mask", "token_type_ids")
LSTRIP = Token("", lstrip=True)


@dataclass(frozen=True)
class Vocabulary:
    """All that a class takes from a file. It builds the rest of the pipeline by itself."""

    entries: dict[str, int] | ScoredTokens
    merges: Merges = field(default_factory=list)
    charsmap: bytes | None = None

    @property
    def ids(self) -> dict[str, int]:
        if isinstance(self.entries, dict):
            return self.entries
        return {token: token_id for token_id, (token, _) in enumerate(self.entries)}

    @property
    def scored_tokens(self) -> ScoredTokens:
        if isinstance(self.entries, dict):
            raise BadFile("the class needs a Unigram vocabulary, and the folder has another kind")
        return self.entries

    @property
    def precompiled(self) -> tuple[Normalizer, ...]:
        return (Precompiled(self.charsmap),) if self.charsmap else ()


@dataclass(frozen=True)
class Recipe:
    """Most classes need only the first five fields."""

    name: str
    # Builds the pipeline from a bare vocabulary. None for a class that always runs its file as written.
    pipeline: Callable[[Vocabulary, Options], Spec] | None
    vocab_file: str | None  # read where there is no tokenizer.json; None if the vocabulary is built in
    defaults: Mapping[str, Any] = field(default_factory=dict)  # every option that the class takes
    template: Template | None = None  # replaces the file's post-processor
    fallback_template: Template | None = None  # for a folder that has no post-processor
    target_template: Template | None = None  # for `text_target`
    bos_eos_template: Template = bos_eos  # after `tok.add_bos_token` or `tok.add_eos_token` is set
    aliases: tuple[str, ...] = ()  # other names of the class in transformers
    runs_files: bool = False  # runs tokenizer.json or a SentencePiece model as the generic class does
    prepare: Callable[[Options], None] | None = None  # adjusts the options, mostly to add the class's own tokens
    input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    padding_side: Side = "right"
    file_keys: tuple[str, ...] = ()  # options that only `follow="files"` obeys
    file_input_names: tuple[str, ...] = ()  # what `follow="files"` has in place of `input_names`

    token_flags: Mapping[str, Token] = field(default_factory=dict)  # for, say, a mask_token given as a bare string
    fixed_ids: Mapping[str, int] = field(default_factory=dict)  # ids that transformers assumes: {"unk_token": 3}
    always_extra: tuple[str, ...] = ()  # listed in `extra_special_tokens`, even where they were not added
    # The class adds its special tokens a second time, which keeps or resets flags such as `lstrip`.
    adds_again: Literal["with_flags", "without_flags"] | None = None

    sentencepiece_bpe: bool = False  # runs a SentencePiece model as BPE, and not as Unigram
    sentencepiece_merges: Callable[[SentencePieceModel, Config], Merges] | None = None  # if not the usual ones
    arrange: Callable[[ScoredTokens, Options], ScoredTokens] | None = (
        None  # puts such a model's tokens at the class's ids
    )
    arranges_json: bool = False  # applies `arrange` to tokenizer.json's tokens too

    # For saving: what transformers 4's class of this name needs.
    loads_in_4: bool | Callable[[Options], bool] = True  # may depend on the saved config
    keys_omitted_for_4: tuple[str, ...] = ()  # keys that the class would fail on
    bos_eos_in_4: bool = False  # it builds its template from `add_bos_token` and `add_eos_token` alone

    runs_in_python: bool = (
        False  # in transformers. It is then a PythonRecipe, and reads `files` and no other vocabulary
    )
    files: tuple[str, ...] = ()

    methods: type[Methods] | None = None
    decode_rule: str | None = None  # These two are copied to the Settings, which explain them.
    template_rule: str | None = None

    def __post_init__(self) -> None:
        if self.methods and not (self.decode_rule or self.template_rule):
            raise ValueError(f"{self.name} needs a decode_rule or a template_rule, or its methods are never looked up")

    def components(self, options: Options, charsmap: bytes | None = None) -> Spec:
        """The normalizers, pre-tokenizers and decoders that the class builds, around a model of one token."""
        assert self.pipeline is not None
        return self.pipeline(Vocabulary(unscored(options["unk_token"]), charsmap=charsmap), options)

    def unset_tokens(self) -> Options:
        """For a saved config: a class adds each of its default special tokens, unless the config has null for it."""
        return {name: None for name in STANDARD_SPECIAL_TOKENS if name in self.defaults}

    def on_own_files(self) -> Recipe:
        """For a folder that tokenmill saved as the generic class: keeps the methods and options, rebuilds nothing."""
        template = self.template if self.template_rule else None
        return replace(self, runs_files=True, template=template, fallback_template=None, adds_again=None, file_keys=())


def specials(**tokens: str | None) -> dict[str, Any]:
    """`specials(unk="<unk>")` is `{"unk_token": "<unk>"}`."""
    return {f"{kind}_token": text for kind, text in tokens.items()}


BERT_TOKENS = specials(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
FAIRSEQ_TOKENS = specials(bos="<s>", eos="</s>", sep="</s>", cls="<s>", unk="<unk>", pad="<pad>", mask="<mask>")
