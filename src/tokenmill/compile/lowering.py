"""Translates ("lowers") each normalizer and pre-tokenizer into the few kinds of stage that the core runs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

from tokenmill.compile import stages
from tokenmill.compile.final_sigma import final_sigma
from tokenmill.compile.stages import CharMap, Stage
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.regex.automaton import build, replacing, splitter, splitting
from tokenmill.regex.parser import parse_any
from tokenmill.regex.program import compile_program
from tokenmill.regex.rewrites import NoAutomatonError
from tokenmill.regex.scanner import Scanner
from tokenmill.regex.syntax import Chars, Choice, Concat, Node, Repeat, literal
from tokenmill.spec import Spec, models, normalizers, pre_tokenizers
from tokenmill.spec.byte_alphabet import LETTERS_OF_UTF8
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Behavior
from tokenmill.unicode import tables as unicode
from tokenmill.unicode.charset import EVERYTHING, CharSet

MAX_STAGES = 256
BYTE_LEVEL_PATTERN = Pattern(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", True)

_NMT_REMOVED = (*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F)
_NMT_SPACES = (0x09, 0x0A, 0x0C, 0x0D, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD)


@dataclass(frozen=True)
class Lowered:
    normalizers: tuple[Stage, ...]
    pre_tokenizers: tuple[Stage, ...]
    model_reads_bytes: bool  # a final ByteLevelMap is left out, and the model's tables are indexed by byte


def lower(spec: Spec, without: frozenset[str]) -> Lowered:
    steps = [stage for component in spec.pre_tokenizers for stage in _pre_tokenizer(component)]
    folds = "byte_folding" not in without and steps[-1:] == [stages.ByteLevelMap()] and _can_read_bytes(spec.model)
    rewrites = lower_normalizers(spec.normalizers)
    if spec.corrected:
        # Metaspace's "first" prefixes the word at offset 0, so correcting a replacement's offsets could change ids.
        goes_by_offsets = any(isinstance(step, stages.Prefix) and step.only_at_offset_zero for step in steps)
        rewrites = tuple(_corrected(stage, goes_by_offsets) for stage in rewrites if stage != stages.Prefix(""))
    return Lowered(rewrites, _fuse(steps[:-1] if folds else steps), folds)


def _corrected(stage: Stage, goes_by_offsets: bool) -> Stage:
    match stage:
        case stages.Charsmap():
            return replace(stage, longest_match=True, keeps_text_start=goes_by_offsets)
        case stages.UnicodeForm():
            return replace(stage, spans_marks=True)
        case stages.Replace() | stages.Backtracking():
            return replace(stage, spans_match=not goes_by_offsets)
    return stage


def _can_read_bytes(model: models.Model) -> bool:
    """Not where the alphabet's own UTF-8 matters: for byte fallback, and for the offsets after a dropped character."""
    if not isinstance(model, models.BPE) or model.byte_fallback:
        return False
    prefixes, suffixes = {"", model.continuing_subword_prefix or ""}, {"", model.end_of_word_suffix or ""}
    symbols = map("".join, product(prefixes, LETTERS_OF_UTF8, suffixes))
    return model.unk_token is not None or all(symbol in model.vocab for symbol in symbols)


@functools.lru_cache(maxsize=4)
def lower_normalizers(components: tuple[normalizers.Normalizer, ...]) -> tuple[Stage, ...]:
    return _fuse([stage for component in components for stage in _normalizer(component)])


def _fuse(chain: list[Stage]) -> tuple[Stage, ...]:
    if len(chain) > MAX_STAGES:
        raise UnsupportedError(f"the pipeline has more than {MAX_STAGES} stages")
    fused: list[Stage] = []
    for stage in chain:
        if fused and isinstance(fused[-1], CharMap) and isinstance(stage, CharMap):
            fused[-1] = fused[-1].then(stage)
        else:
            fused.append(stage)
    return tuple(fused)


def _normalizer(component: normalizers.Normalizer) -> Iterator[Stage]:
    match component:
        case normalizers.BertNormalizer():
            yield from _bert_normalizer(component)
        case normalizers.UnicodeForm(form, of_python):
            yield stages.UnicodeForm(compatibility="K" in form, composes=form.endswith("C"), of_python=of_python)
        case normalizers.Strip(left, right):
            yield stages.Strip(left, right)
        case normalizers.StripAccents():
            yield CharMap(dict.fromkeys(unicode.char_set("combining_mark"), ""))
        case normalizers.Lowercase():
            yield CharMap(unicode.lowercase())
        case normalizers.Nmt():
            yield CharMap(dict.fromkeys(_NMT_REMOVED, "") | dict.fromkeys(_NMT_SPACES, " "))
        case normalizers.ByteLevel():
            yield stages.ByteLevelMap()
        case normalizers.Precompiled(charsmap, longest_match, protected):
            yield stages.Charsmap(charsmap, longest_match, protected)
        case normalizers.Replace(pattern, content) if len(pattern.text) == 1 and not pattern.is_regex:
            yield CharMap({ord(pattern.text): content})
        case normalizers.Replace(pattern, "▁▁") if pattern == Pattern(r"\A▁", is_regex=True):
            # As a pattern, this would rule out every cut before a space. A prefix is told where its section starts.
            yield stages.Prefix("▁", only_if_present=True)
        case normalizers.Replace(pattern, content):
            yield _replace(pattern, content)
        case normalizers.Prepend(prefix) | normalizers.Lead(prefix):
            yield stages.Prefix(prefix)
        case normalizers.PrependToText(prefix):
            yield stages.Prefix(prefix, only_at_offset_zero=True)
        case normalizers.Translate(images):
            yield CharMap({ord(character): image for character, image in images})
        case normalizers.FinalSigma():
            yield stages.Replace(final_sigma(), "ς")


def _bert_normalizer(component: normalizers.BertNormalizer) -> Iterator[Stage]:
    if component.clean_text:
        spaces = dict.fromkeys(unicode.char_set("white_space") - CharSet.of(" "), " ")
        yield CharMap(spaces | dict.fromkeys(unicode.char_set("bert_removed"), ""))
    if component.handle_chinese_chars:
        yield CharMap({code: f" {chr(code)} " for code in unicode.char_set("bert_chinese")})
    if component.lowercase if component.strip_accents is None else component.strip_accents:
        yield stages.UnicodeForm(compatibility=False, composes=False)
        yield CharMap(dict.fromkeys(unicode.char_set("nonspacing_mark"), ""))
    if component.lowercase:
        yield CharMap(unicode.lowercase())


def _pre_tokenizer(component: pre_tokenizers.PreTokenizer) -> Iterator[Stage]:
    spaces = unicode.char_set("white_space")
    match component:
        case pre_tokenizers.BertPreTokenizer():
            punctuation = unicode.char_set("punctuation") - spaces
            yield _keep_matches(Chars(punctuation), _run(~(punctuation | spaces)))
        case pre_tokenizers.ByteLevel(add_prefix_space, _, use_regex):
            if add_prefix_space:
                yield stages.Prefix(" ", unless_present=True)
            if use_regex:
                yield _pattern_split(BYTE_LEVEL_PATTERN, "Isolated")
            yield stages.ByteLevelMap()
        case pre_tokenizers.CharDelimiterSplit(delimiter):
            yield _split(literal(delimiter), "Removed")
        case pre_tokenizers.Digits(individually):
            yield _split(Chars(unicode.char_set("numeric")), "Isolated" if individually else "Contiguous")
        case pre_tokenizers.FixedLength(length):
            if length < 1:
                raise LoadError(f"FixedLength needs a length of at least 1, not {length}")
            yield _keep_matches(Repeat(Chars(EVERYTHING), 1, length))
        case pre_tokenizers.Metaspace(replacement, scheme, split):
            yield CharMap({ord(" "): replacement})
            if scheme != "never":
                yield stages.Prefix(replacement, unless_present=True, only_at_offset_zero=scheme == "first")
            if split:
                yield _split(literal(replacement), "MergedWithNext")
        case pre_tokenizers.Punctuation(behavior):
            yield _split(Chars(unicode.char_set("punctuation")), behavior)
        case pre_tokenizers.Split(pattern, behavior, invert):
            yield _pattern_split(pattern, behavior, invert)
        case pre_tokenizers.UnicodeScripts():
            yield _script_splitter()
        case pre_tokenizers.Whitespace():
            word = unicode.char_set("word")
            yield _keep_matches(_run(word), _run(~(word | spaces)))
        case pre_tokenizers.WhitespaceSplit():
            yield _split(Chars(spaces), "Removed")


@functools.cache
def _script_splitter() -> Stage:
    """A word runs from a script's character over that script's and those of no script."""
    scriptless = ~CharSet.from_ranges(span for script in unicode.scripts() for span in script.ranges())
    return _keep_matches(
        *(Concat((Chars(script), Repeat(Chars(script | scriptless), 0, None))) for script in unicode.scripts())
    )


def _run(members: CharSet) -> Node:
    return Repeat(Chars(members), 1, None)


def _keep_matches(*words: Node) -> Stage:
    return _split(Choice(words), "Removed", invert=True)


@functools.lru_cache(maxsize=32)
def _split(delimiter: Node, behavior: Behavior, invert: bool = False) -> Stage:
    try:
        return stages.Split(splitter(delimiter, behavior, invert))
    except NoAutomatonError:
        return stages.Backtracking(compile_program(delimiter), splitting(behavior, invert))


@functools.lru_cache(maxsize=32)
def _pattern_split(pattern: Pattern, behavior: Behavior, invert: bool = False) -> Stage:
    with _tree_of(pattern) as tree:
        return _split.__wrapped__(tree, behavior, invert)


@functools.lru_cache(maxsize=32)
def _replace(pattern: Pattern, content: str) -> Stage:
    with _tree_of(pattern) as tree:
        try:
            return stages.Replace(build(tree, replacing), content)
        except NoAutomatonError:
            return stages.Backtracking(compile_program(tree), replacing, content)


@contextmanager
def _tree_of(pattern: Pattern) -> Iterator[Node]:
    """Names the pattern in a refusal to compile its tree."""
    tree = parse_any(pattern.text) if pattern.is_regex else literal(pattern.text)
    try:
        yield tree
    except UnsupportedError as error:
        raise Scanner(pattern.text).unsupported(str(error)) from None
