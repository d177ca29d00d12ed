"""The one description of a tokenizer's pipeline, in tokenizer.json's vocabulary.

Loaders produce a `Spec`; the compiler and the saver consume one. A `Sequence` component is a tuple here.
"""

from __future__ import annotations

from dataclasses import dataclass

from tokenmill.added import AddedEntry
from tokenmill.spec.decoders import Decoder
from tokenmill.spec.models import Model
from tokenmill.spec.normalizers import Normalizer
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.spec.pre_tokenizers import PreTokenizer


@dataclass(frozen=True)
class Spec:
    model: Model
    added_tokens: tuple[AddedEntry, ...] = ()  # in id order, with their real ids
    normalizers: tuple[Normalizer, ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    post_processors: tuple[PostProcessor, ...] = ()
    decoders: tuple[Decoder, ...] | None = None  # None joins tokens with spaces; () joins them with nothing
