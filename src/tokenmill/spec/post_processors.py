"""Components that put special tokens around encoded sequences and trim their offsets."""

from dataclasses import dataclass
from typing import Literal

from tokenmill.spec.pre_tokenizers import ByteLevel as ByteLevel


@dataclass(frozen=True)
class BertProcessing:
    sep: tuple[str, int]
    cls: tuple[str, int]


@dataclass(frozen=True)
class RobertaProcessing:
    sep: tuple[str, int]
    cls: tuple[str, int]
    trim_offsets: bool = True
    add_prefix_space: bool = True


@dataclass(frozen=True)
class SequenceSlot:
    id: Literal["A", "B"]
    type_id: int = 0


@dataclass(frozen=True)
class SpecialSlot:
    """A template's special token, joined with its row of `special_tokens`."""

    id: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    type_id: int = 0


@dataclass(frozen=True)
class TemplateProcessing:
    single: tuple[SequenceSlot | SpecialSlot, ...]
    pair: tuple[SequenceSlot | SpecialSlot, ...]
    omits_repeats: bool = False  # leaves a special token out behind a sequence that ends with it


PostProcessor = BertProcessing | RobertaProcessing | ByteLevel | TemplateProcessing
