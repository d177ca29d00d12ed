"""Works out which characters of an operation's result are untrusted, from the operands.

The result's text is always what the operation itself returned, so tainting cannot change what a template renders.
"""

from __future__ import annotations

import re
from collections.abc import Callable, ItemsView, KeysView, Sequence, ValuesView
from contextlib import suppress
from typing import Any

from jinja2.runtime import LoopContext
from jinja2.utils import Cycler, Namespace
from markupsafe import Markup

from tokenmill.chat.sanitizing.tainted import (
    TRUSTED,
    UNTRUSTED,
    Tainted,
    join_tainted,
    mask_of,
    split_by_trust,
    trusting_only,
    untrusted,
    with_mask,
)
from tokenmill.chat.sanitizing.token_finder import TokenFinder

# Printable and without case, so that `repr`, `tojson`, `upper` and escaping all pass them through.
_OPEN, _CLOSE = "\U0001d000", "\U0001d001"
_BRACKET = re.compile(f"[{_OPEN}{_CLOSE}]")
_HIDE_TEXT = (bytes, Namespace, LoopContext, Cycler)  # these may hold untrusted text where it cannot be looked at

STRIPS = frozenset(("trim", ".strip", ".lstrip", ".rstrip"))
SPLITS = frozenset((".split", ".rsplit", ".splitlines", ".partition", ".rpartition"))

Rerun = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def propagate(
    name: str, operands: tuple[Any, ...], options: dict[str, Any], result: Any, rerun: Rerun, finder: TokenFinder
) -> Any:
    """The operation's `result` with its mask. `rerun` runs the operation on other operands and options."""
    text = operands[0] if operands else None
    if isinstance(text, Tainted) and name in SPLITS:
        separator = operands[1] if len(operands) > 1 else options.get("sep")
        return type(result)(_substrings(text, result, len(separator or "") if name.endswith("split") else 0))
    if not isinstance(result, str):
        return result
    if isinstance(text, str):
        if name in STRIPS or name in (".removesuffix", "safe", "string"):
            return _substrings(text, [result], 0)[0] if isinstance(text, Tainted) else result
        if name == ".removeprefix":
            return with_mask(result, mask_of(text)[len(text) - len(result) :])
        if name in ("replace", ".replace") and (replaced := _replaced(*operands, **options)) == result:
            return with_mask(result, mask_of(replaced))
    return _by_brackets(name, operands, options, result, rerun, finder)


def _substrings(whole: str, substrings: Sequence[str], gap: int) -> list[str]:
    """Gives masks to substrings that occur in `whole` in their order, at least `gap` characters apart."""
    if isinstance(whole, Tainted) and whole._mask is None:
        return list(map(untrusted, substrings))
    mask, tainted, at = mask_of(whole), [], 0
    for substring in substrings:
        at = whole.find(substring, at)
        tainted.append(with_mask(substring, mask[at : at + len(substring)]))
        at += len(substring) + gap
    return tainted


def _replaced(text: str, old: Any, new: Any, count: int | None = None) -> str:
    if not isinstance(old, str) or not isinstance(new, str) or not old:
        return text
    kept = _substrings(text, str.split(text, old, -1 if count is None else count), len(old))
    return join_tainted([each for substring in kept for each in (new, substring)][1:])


def _by_brackets(
    name: str, operands: tuple[Any, ...], options: dict[str, Any], text: str, rerun: Rerun, finder: TokenFinder
) -> str:
    """For any other operation: runs it again with brackets around the untrusted text, and sees where they end up."""
    found = _Operands()
    found.read((operands, tuple(options.values())))
    if not found.hides_text and not found.untrusted:
        return text
    trusted, tokens = "\0".join(found.trusted), finder.tokens
    if not finder.has_first_character(trusted):  # there is no token of the template's to preserve
        return untrusted(text)

    if not found.hides_text:
        with suppress(TypeError, ValueError, LookupError):
            again = rerun(_bracketed(operands), {key: _bracketed(value) for key, value in options.items()})
            runs = _BRACKET.split(again)
            are_paired = _BRACKET.findall(again) == [_OPEN, _CLOSE] * (len(runs) // 2)
            if are_paired and "".join(runs) == _BRACKET.sub("?", text):
                masks = ((UNTRUSTED if at % 2 else TRUSTED) * len(run) for at, run in enumerate(runs))
                return with_mask(text, b"".join(masks))

    # The brackets changed the result, as they do in `'%40s' % content`.
    if not (own := tokens.findall(trusted)):
        return untrusted(text)
    if tokens.findall(text) == own and not tokens.search("\0".join(found.untrusted)):
        return trusting_only(tokens, text)
    raise ValueError(
        f"Cannot tell the chat template's control tokens from a message's, as it passes both through {name!r} at once"
    )


class _Operands:
    """All the text in some values, however nested."""

    def __init__(self) -> None:
        self.trusted: list[str] = []
        self.untrusted: list[str] = []
        self.hides_text = False

    def read(self, values: Any) -> None:
        for value in values:
            if type(value) is str:
                self.trusted.append(value)
            elif type(value) is Tainted and value._mask is None:
                self.untrusted.append(value)
            elif isinstance(value, dict):
                self.read((*value, *value.values()))
            elif isinstance(value, str):
                runs = split_by_trust(value)
                self.trusted += runs[::2]
                self.untrusted += runs[1::2]
            elif isinstance(value, (list, tuple, set, KeysView, ValuesView, ItemsView)):
                self.read(value)
            elif isinstance(value, _HIDE_TEXT):
                self.hides_text = True


def _bracketed(value: Any) -> Any:
    if isinstance(value, str):
        runs = [_BRACKET.sub("?", run) for run in split_by_trust(value)]
        for at in range(1, len(runs), 2):
            if core := runs[at].strip():  # white space stays outside, where `indent` and the like look for it
                runs[at] = runs[at].replace(core, _OPEN + core + _CLOSE, 1)
        return Markup("".join(runs)) if isinstance(value, Markup) else "".join(runs)
    if isinstance(value, dict):
        return {_bracketed(key): _bracketed(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, KeysView, ValuesView, ItemsView)):
        return (tuple if isinstance(value, tuple) else list)(map(_bracketed, value))
    return value
