"""The one description of a tokenizer's pipeline, in tokenizer.json's vocabulary.

Loaders produce a `Spec`; the compiler and the saver consume one. A `Sequence` component is a tuple here.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from tokenmill.added import AddedEntry
from tokenmill.spec.decoders import Decoder
from tokenmill.spec.models import BPE, Model
from tokenmill.spec.normalizers import Normalizer
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.spec.pre_tokenizers import ByteLevel, PreTokenizer
from tokenmill.spec.python_class import PythonClass


@dataclass(frozen=True)
class Spec:
    model: Model
    added_tokens: tuple[AddedEntry, ...] = ()  # in id order, with their real ids
    normalizers: tuple[Normalizer, ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    post_processors: tuple[PostProcessor, ...] = ()
    decoders: tuple[Decoder, ...] | None = None  # None joins tokens with spaces; () joins them with nothing
    # Corrects three faults of the tokenizers library, as `follow="auto"` does: a character map takes the longest match,
    # offsets point at a token's own characters, and an added token decodes to its own text. No file states this.
    corrected: bool = False
    python_class: PythonClass | None = None


def comparable_spec(spec: Spec) -> Spec:
    """The spec without the fields that change no result, for comparing it with another."""
    model = spec.model
    if isinstance(model, BPE):
        prefix, suffix = model.continuing_subword_prefix, model.end_of_word_suffix
        model = replace(model, continuing_subword_prefix=prefix or None, end_of_word_suffix=suffix or None)
    splitters = (
        replace(step, trim_offsets=True) if isinstance(step, ByteLevel) else step for step in spec.pre_tokenizers
    )
    decoders = spec.decoders and tuple(ByteLevel() if isinstance(step, ByteLevel) else step for step in spec.decoders)
    return replace(spec, model=model, pre_tokenizers=tuple(splitters), decoders=decoders)
