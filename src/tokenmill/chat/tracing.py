"""Works out which characters of an operation's result are untrusted, from the operands.

The result's text is always what the operation itself returned, so tracing cannot change what a template renders.
"""

from __future__ import annotations

import re
from collections.abc import Callable, ItemsView, KeysView, Sequence, ValuesView
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from jinja2.runtime import LoopContext
from jinja2.utils import Cycler, Namespace
from markupsafe import Markup

from tokenmill.chat.spellings import Spellings
from tokenmill.chat.traced import TRUSTED, UNTRUSTED, Traced, joined, mask_of, runs, untrusted, with_mask

# Printable and without case, so that `repr`, `tojson`, `upper` and escaping all pass them through.
_OPEN, _CLOSE = "\U0001d000", "\U0001d001"
_BRACKET = re.compile(f"[{_OPEN}{_CLOSE}]")
_HIDE_TEXT = (bytes, Namespace, LoopContext, Cycler)  # these may hold untrusted text where it cannot be looked at

_STRIPS = frozenset(("strip", "lstrip", "rstrip", "trim", "removesuffix"))
_SPLITS = frozenset(("split", "rsplit", "splitlines", "partition", "rpartition"))

sought: ContextVar[Spellings] = ContextVar("sought")  # the tokens whose origin matters in this rendering


def trace(name: str, run: Callable[..., Any], operands: Sequence[Any], options: dict[str, Any], result: Any) -> Any:
    """`result`, which `run(*operands, **options)` returned, with its mask. `name` is that of the filter or method."""
    subject = operands[0] if operands else None
    if isinstance(subject, Traced) and name in _SPLITS:
        separator = operands[1] if len(operands) > 1 else options.get("sep")
        return type(result)(_parts(subject, result, len(separator or "") if name.endswith("split") else 0))
    if not isinstance(result, str):
        return result
    if isinstance(subject, str):
        if name in _STRIPS or name in ("safe", "string"):
            return _parts(subject, [result], 0)[0] if isinstance(subject, Traced) else result
        if name == "removeprefix":
            return with_mask(result, mask_of(subject)[len(subject) - len(result) :])
        if name == "replace" and (replaced := _replaced(*operands, **options)) == result:
            return with_mask(result, mask_of(replaced))
    return _by_brackets(name, run, operands, options, result)


def _parts(whole: str, parts: Sequence[str], gap: int) -> list[str]:
    """Traces parts that stand in `whole` in their order, at least `gap` characters apart."""
    if isinstance(whole, Traced) and whole._mask is None:
        return list(map(untrusted, parts))
    mask, traced, at = mask_of(whole), [], 0
    for part in parts:
        at = whole.find(part, at)
        traced.append(with_mask(part, mask[at : at + len(part)]))
        at += len(part) + gap
    return traced


def _replaced(subject: str, old: Any, new: Any, count: int | None = None) -> str:
    if not isinstance(old, str) or not isinstance(new, str) or not old:
        return subject
    kept = _parts(subject, str.split(subject, old, -1 if count is None else count), len(old))
    pieces = [piece for part in kept for piece in (new, part)][1:]
    return joined("".join(pieces), pieces)


def _by_brackets(
    name: str, run: Callable[..., Any], operands: Sequence[Any], options: dict[str, Any], text: str
) -> str:
    """For any other operation: runs it again with brackets around the untrusted text, and sees where they end up."""
    found = _Operands()
    found.read((operands, tuple(options.values())))
    if not found.has_untrusted:
        return text
    trusted, tokens = "\0".join(found.trusted), sought.get().tokens
    if not sought.get().has_first_character(trusted):  # there is no token of the template's to preserve
        return untrusted(text)

    if not found.hides_text:
        with suppress(TypeError, ValueError, LookupError):
            again = run(*_bracketed(operands), **{key: _bracketed(value) for key, value in options.items()})
            pieces = _BRACKET.split(again)
            are_paired = _BRACKET.findall(again) == [_OPEN, _CLOSE] * (len(pieces) // 2)
            if are_paired and "".join(pieces) == _BRACKET.sub("?", text):
                marks = ((UNTRUSTED if at % 2 else TRUSTED) * len(piece) for at, piece in enumerate(pieces))
                return with_mask(text, b"".join(marks))

    # The brackets changed the result, as they do under a fixed width.
    if not (own := tokens.findall(trusted)):
        return untrusted(text)
    if tokens.findall(text) == own and not tokens.search("\0".join(found.untrusted)):
        return trusting(tokens, text)
    raise ValueError(
        f"Cannot tell the chat template's control tokens from a message's, as it passes both through {name!r} at once"
    )


def trusting(tokens: re.Pattern[str], text: str) -> str:
    """The text with all but these tokens untrusted."""
    mask = bytearray(UNTRUSTED * len(text))
    for token in tokens.finditer(text):
        mask[token.start() : token.end()] = TRUSTED * len(token[0])
    return with_mask(text, bytes(mask))


class _Operands:
    """All the text in some values, however nested."""

    def __init__(self) -> None:
        self.trusted: list[str] = []
        self.untrusted: list[str] = []
        self.hides_text = False

    @property
    def has_untrusted(self) -> bool:
        return self.hides_text or bool(self.untrusted)

    def read(self, values: Any) -> None:
        for value in values:
            if type(value) is str:
                self.trusted.append(value)
            elif type(value) is Traced and value._mask is None:
                self.untrusted.append(value)
            elif isinstance(value, dict):
                self.read((*value, *value.values()))
            elif isinstance(value, str):
                pieces = runs(value)
                self.trusted += pieces[::2]
                self.untrusted += pieces[1::2]
            elif isinstance(value, (list, tuple, set, KeysView, ValuesView, ItemsView)):
                self.read(value)
            elif isinstance(value, _HIDE_TEXT):
                self.hides_text = True


def _bracketed(value: Any) -> Any:
    if isinstance(value, str):
        pieces = [_BRACKET.sub("?", piece) for piece in runs(value)]
        for at in range(1, len(pieces), 2):
            if core := pieces[at].strip():  # white space stays outside, where `indent` and the like look for it
                pieces[at] = pieces[at].replace(core, _OPEN + core + _CLOSE, 1)
        return Markup("".join(pieces)) if isinstance(value, Markup) else "".join(pieces)
    if isinstance(value, dict):
        return {_bracketed(key): _bracketed(part) for key, part in value.items()}
    if isinstance(value, (list, tuple, set, KeysView, ValuesView, ItemsView)):
        return (tuple if isinstance(value, tuple) else list)(map(_bracketed, value))
    return value
