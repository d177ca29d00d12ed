"""Notices when a template edits a string in a way that could make a control token, as `'<|IM_END|>' | lower` does.

Joining strings that have no fragment of a token at their edges makes no new token, so such a chat needs no taint
tracking. That holds as long as the template only joins, trims and quotes them, or splits them into more such strings.
"""

from __future__ import annotations

from typing import Any

from tokenmill.chat.sanitizing.taint_rules import SPLITS, STRIPS
from tokenmill.chat.sanitizing.token_finder import TokenFinder

_HARMLESS = frozenset(("count", "d", "default", "in", "length", "safe", "string", "strftime_now", "tojson", "*"))
_HARMLESS |= {".count", ".endswith", ".startswith"}
_FORMATS = frozenset(("%", "format", ".format"))  # a field's precision shortens its value


class EditDetector:
    """Observes one rendering."""

    def __init__(self, finder: TokenFinder) -> None:
        self._finder = finder
        self.needs_taint = False

    def observe(self, name: str, operands: tuple[Any, ...], result: Any) -> None:
        if name not in _HARMLESS and operands and not self.needs_taint:
            self.needs_taint = self._may_make_token(name, operands[0], operands[1:], result)

    def _may_make_token(self, name: str, text: Any, arguments: tuple[Any, ...], result: Any) -> bool:
        if not isinstance(text, str):  # a filter such as `lower` prints a list or a dict, and edits that text
            return isinstance(result, str) and result != "" and name not in ("first", "join", "last", "trim")
        if name in _FORMATS:
            return True
        if name == ".join" and isinstance(arguments[0], str) and self._is_risky(arguments[0]):
            return True
        if result == text:
            return False
        if name in SPLITS:
            return self._finder.has_fragment_at_edge(result)
        if name in STRIPS:
            is_trim = not arguments or all(each is None or str(each).isspace() for each in arguments)
            return not is_trim and self._finder.has_fragment_at_edge([result])
        return self._is_risky(text)

    def _is_risky(self, text: str) -> bool:
        """Whether some edit of the text could give a token."""
        return self._finder.template_begins_token or self._finder.may_begin_token(text)
