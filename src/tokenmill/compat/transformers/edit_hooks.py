"""Reports edits of the tokenizers library's objects, such as `backend.normalizer.lowercase = False`.

Its classes allow no subclass, and comparing a whole pipeline would slow every call. So the methods that edit are
wrapped. They do what they did before, and then call back.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

# The keys of tokenizer.json that describe the pipeline.
STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
PARTS = (*STAGES, "model", "added_tokens")
_EDITED_BY = {
    "add_tokens": ("added_tokens",),
    "add_special_tokens": ("added_tokens",),
    "train": PARTS,
    "train_from_iterator": PARTS,
    "__setstate__": PARTS,
}


@cache
def install(on_tokenizer: Callable[[Any, tuple[str, ...]], None], on_component: Callable[[], None]) -> None:
    """`on_tokenizer` gets a tokenizer and its edited parts. A component does not know which tokenizers hold it."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    def on_attribute(tokenizer: Any, name: str, _: object) -> None:
        if name in PARTS:
            on_tokenizer(tokenizer, (name,))

    _call_after(Tokenizer, "__setattr__", on_attribute)
    Tokenizer.add_tokens = _remembering_special_tokens(Tokenizer.add_tokens)  # type: ignore[method-assign]
    for method, parts in _EDITED_BY.items():
        _call_after(Tokenizer, method, lambda tokenizer, *_, parts=parts: on_tokenizer(tokenizer, parts))
    bases = (normalizers.Normalizer, pre_tokenizers.PreTokenizer, processors.PostProcessor, decoders.Decoder)
    for base in (*bases, models.Model):
        _call_after(base, "__setattr__", lambda *_: on_component())
    for sequence in (normalizers.Sequence, pre_tokenizers.Sequence, processors.Sequence):
        _call_after(sequence, "__setitem__", lambda *_: on_component())


def once_special(tokenizer: Any) -> set[str]:
    """tokenizers goes on skipping a special token that is added again as a plain one, and no attribute shows it."""
    tokens: set[str] = vars(tokenizer).setdefault("_tokenmill_once_special", set())
    return tokens


def _remembering_special_tokens(add_tokens: Callable[..., int]) -> Any:
    @wraps(add_tokens)
    def method(tokenizer: Any, *arguments: Any, **options: Any) -> int:
        added = tokenizer.get_added_tokens_decoder().values()
        once_special(tokenizer).update(token.content for token in added if token.special)
        return add_tokens(tokenizer, *arguments, **options)

    return method


def _call_after(cls: type, name: str, callback: Callable[..., None]) -> None:
    original = getattr(cls, name)

    @wraps(original)
    def method(*arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        callback(*arguments)
        return result

    setattr(cls, name, method)
