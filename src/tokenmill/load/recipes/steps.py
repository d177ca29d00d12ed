"""Normalizers, pre-tokenizers and decoders that many pipelines share."""

from tokenmill.spec import decoders
from tokenmill.spec.normalizers import Normalizer, Replace, Strip, StripAccents, UnicodeForm
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import WhitespaceSplit


def substitute(regex: str, content: str) -> Replace:
    return Replace(Pattern(regex, is_regex=True), content)


def when(condition: object, *normalizers: Normalizer) -> tuple[Normalizer, ...]:
    return normalizers if condition else ()


MARK_SPACES = Replace(Pattern(" "), "▁")
UNMARK_SPACES = Replace(Pattern("▁"), " ")
ONE_SPACE = substitute(" {2,}", " ")
ONE_MARK = substitute(" {2,}", "▁")
STRIP_END = Strip(strip_left=False)
DROP_ACCENTS = (UnicodeForm("NFKD"), StripAccents())
BY_WHITESPACE = (WhitespaceSplit(),)
DROP_FIRST_SPACE = decoders.Strip(" ", 1, 0)
