"""Finds control tokens in strings, and fragments of them that the text beside a string could complete."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from tokenmill.chat.patterns import any_of
from tokenmill.chat.sanitizing.tainted import Tainted, split_by_trust
from tokenmill.engine import Engine

_SEPARATOR = "\U0001d000"  # a symbol that normalizers leave alone, to normalize many strings in one call


class TokenFinder:
    """`literals` are the template's own strings. One such as `<|` begins a token, and leaves the rest to a variable."""

    def __init__(self, engine: Engine, tokens: Collection[str], literals: Collection[str]) -> None:
        self._normalize = engine.normalize
        self.tokens = any_of(tuple(tokens))

        # Other text can become a token that is matched after normalization, or that the model can make.
        normalized = {entry.content for entry in engine.added_tokens if entry.normalized}
        forms = {self._normalize(token) for token in tokens if token in normalized}
        forms.update(token for token in tokens if engine.id_in_vocab(token) is not None)
        forms.update([form.replace("▁", " ") for form in forms])
        forms = {_stripped(form) or form for form in forms if form}
        self._normalized_forms = any_of(tuple(sorted(forms))) if forms else None
        self._normalizes = bool(forms) and engine.has_normalizer

        all_forms = {_stripped(token) or token for token in tokens} | forms
        self._any_form = any_of(tuple(sorted(all_forms)))
        self._longest = max(map(len, all_forms), default=0)
        self._prefixes = _prefixes_of(all_forms)
        self._first_characters = tuple(sorted({form[0] for form in all_forms}))

        # If the template writes `<|`, a message that starts with `im_end|>`, or is just `im_end`, may complete a token.
        written = _prefixes_written_by(literals, self._prefixes)
        self._suffixes = tuple(
            {each[len(prefix) :] for prefix in written for each in all_forms if each.startswith(prefix)}
        )
        self._suffix_prefixes = _prefixes_of(self._suffixes)

    @property
    def template_begins_token(self) -> bool:
        return bool(self._suffixes)

    def may_begin_token(self, text: str) -> bool:
        if self.has_first_character(text):
            return True
        return self._normalizes and self.has_first_character(self._normalize(text))

    def has_token_or_fragment(self, strings: Sequence[str]) -> bool:
        """Whether one of the strings holds a token, or has a fragment of one at an edge."""
        for text in self._raw_and_normalized(_SEPARATOR.join(strings)):
            if self.has_first_character(text) and (self._any_form.search(text) or self._ends_in_prefix(text)):
                return True
            if self._suffixes and self._starts_with_suffix(text):
                return True
        return False

    def has_fragment_at_edge(self, strings: Sequence[str]) -> bool:
        texts = self._raw_and_normalized(_SEPARATOR.join(strings))
        return any(self._ends_in_prefix(text) or (self._suffixes and self._starts_with_suffix(text)) for text in texts)

    def is_forged(self, text: str) -> bool:
        """Whether the untrusted characters of a rendered chat may change which control tokens it encodes to."""
        if not isinstance(text, Tainted):
            return False
        trusted, forms = " . ".join(split_by_trust(text)[::2]), self._normalized_forms
        if self.tokens.findall(text) != self.tokens.findall(trusted):
            return True
        return forms is not None and forms.findall(self._normalize(text)) != forms.findall(self._normalize(trusted))

    def _raw_and_normalized(self, text: str) -> tuple[str, ...]:
        if not self._normalizes or (normalized := self._normalize(text)) == text:
            return (text,)
        return text, normalized

    def has_first_character(self, text: str) -> bool:
        return any(map(text.__contains__, self._first_characters))

    def _ends_in_prefix(self, strings: str) -> bool:
        for text in strings.split(_SEPARATOR):
            for first in self._first_characters:
                if first in text:
                    tail = _stripped(text)[-self._longest :]
                    while (at := tail.find(first)) >= 0:
                        if tail[at:] in self._prefixes:
                            return True
                        tail = tail[at + 1 :]
        return False

    def _starts_with_suffix(self, strings: str) -> bool:
        texts = map(_stripped, set(strings.split(_SEPARATOR)))
        return any(text in self._suffix_prefixes or text.startswith(self._suffixes) for text in texts)


def _stripped(text: str) -> str:
    """Templates trim strings, and a normalizer may have turned the spaces into `▁`."""
    return text.strip().strip("▁").strip()


def _prefixes_of(texts: Iterable[str]) -> set[str]:
    return {text[:length] for text in texts for length in range(1, len(text))}


def _prefixes_written_by(literals: Collection[str], prefixes: set[str]) -> set[str]:
    """The prefixes that a template can write: at a literal's end, before a format's field, or as `'<' ~ '|'`."""
    fragments = {fragment for literal in literals for fragment in re.split(r"[%{]", literal)}
    longest = max(map(len, prefixes), default=0)
    written = prefixes.intersection(fragment[-length:] for fragment in fragments for length in range(1, longest + 1))
    while more := prefixes.intersection(prefix + fragment for prefix in written for fragment in fragments) - written:
        written |= more
    return written
