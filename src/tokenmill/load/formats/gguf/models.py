"""llama.cpp's four kinds of tokenizer, each as a pipeline. `options` has the unk_token, and any split_pattern."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from tokenmill.errors import warn
from tokenmill.load.checks import BadFile, Unsupported, short_repr
from tokenmill.load.config import Options
from tokenmill.load.formats.gguf.charsmap import build_charsmap
from tokenmill.load.formats.gguf.splits import RULES, Rule, members, pattern, split
from tokenmill.load.formats.gguf.vocabulary import PREFIX, GgufVocabulary
from tokenmill.load.formats.sentencepiece_proto import PieceType, merges_by_score, tied_tokens
from tokenmill.load.recipes.character_bpe import DECODERS
from tokenmill.load.recipes.steps import DROP_FIRST_SPACE, MARK_SPACES, ONE_SPACE, UNMARK_SPACES, substitute, when
from tokenmill.spec import Spec
from tokenmill.spec.byte_alphabet import LETTERS_OF_UTF8
from tokenmill.spec.decoders import Fuse
from tokenmill.spec.models import BPE, Unigram, WordPiece
from tokenmill.spec.normalizers import Lowercase, Normalizer, Precompiled, Prepend, Replace
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Metaspace, PreTokenizer, Split, WhitespaceSplit
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.tables import decompositions

_CHINESE = members("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2B81F 2B920-2CEAF 2F800-2FA1F")
_OWN_WORDS = rf"\p{{P}}!-/:-@\[-`{{-~{_CHINESE}"  # to WordPiece, each of these characters is a word
_CONTROLS = r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}&&\S]"


def bpe(vocabulary: GgufVocabulary, ids: dict[str, int], options: Options) -> Spec:
    rule, given = _rule(vocabulary, options), options["split_pattern"]
    steps: tuple[PreTokenizer, ...] = rule.splits() if given is None else (Split(Pattern(given, is_regex=True)),)
    merges = list(dict.fromkeys(vocabulary.merges()))  # Of two equal merges, the first counts.
    model = BPE(ids, merges, ignore_merges=rule.ignore_merges)
    normalizers = when(rule.marks_spaces, MARK_SPACES)
    if vocabulary.model == "whitespace":
        steps = (WhitespaceSplit(), *steps)
        normalizers += when(vocabulary.flag("normalizer.lowercase", vocabulary.pre != "whitespace"), Lowercase())
    if rule.is_byte_level:
        missing = CharSet.of(letter for letter in LETTERS_OF_UTF8 if letter not in ids)
        return Spec(
            model, (), normalizers, (*steps, ByteLevel(False, use_regex=False), *_dropping(missing)), (), (ByteLevel(),)
        )
    if "<0x0A>" not in ids:
        known = CharSet.of(token for token in ids if len(token) == 1) | CharSet((0xD800, 0xE000))
        return Spec(model, (), normalizers, steps + _dropping(~known), (), DECODERS)
    if vocabulary.pre == "gemma4":
        _check_line_ends(model)
    return Spec(replace(model, byte_fallback=True), (), normalizers, steps, (), DECODERS)


def _rule(vocabulary: GgufVocabulary, options: Options) -> Rule:
    if options["split_pattern"] is not None:
        return RULES.get(vocabulary.pre, Rule(()))
    if not vocabulary.pre:
        warn(f"the GGUF file has no {PREFIX}pre, so text is split by llama.cpp's default, and not as in training")
    elif vocabulary.pre not in RULES:
        raise Unsupported(
            f"{PREFIX}pre names the unknown pre-tokenizer {short_repr(vocabulary.pre)}; "
            "if you know its pattern, pass split_pattern="
        )
    return RULES[vocabulary.pre or "default"]


def _dropping(missing: CharSet) -> tuple[PreTokenizer, ...]:
    """A symbol with no token is dropped after merging. Left to the model, it would let its neighbours merge."""
    ranges = " ".join(f"{first:X}-{last:X}" if last > first else f"{first:X}" for first, last in missing.ranges())
    return (split(f"[{members(ranges)}]", "Removed"),) if ranges else ()


def _check_line_ends(model: BPE) -> None:
    """llama.cpp looks a run of line ends up whole. That changes nothing if the merges make each such token anyway."""
    pairs = [(len(left), len(right)) for left, right in model.merges if not (left + right).strip("\n")]
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    for length in (len(token) for token in model.vocab if not token.strip("\n")):
        parts = [1] * length
        while length <= 256 and (
            found := [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]
        ):
            at = min(found)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        if len(parts) > 1:
            raise Unsupported(f"there is a token of {length:,} line ends, but no merges lead to it")


def sentencepiece_bpe(vocabulary: GgufVocabulary, ids: dict[str, int], options: Options) -> Spec:
    """Unlike sentencepiece, llama.cpp merges into tokens of every type, and has no character map."""
    scored, prefixed = vocabulary.scored_tokens(), vocabulary.flag("add_space_prefix", True)
    for token in vocabulary.of_type(PieceType.NORMAL):
        # llama.cpp can merge a character that has no token. Here it would have fallen back to its bytes by then.
        for end, rest in ((token[0], token[1:]), (token[-1], token[:-1])):
            if end not in ids and (len(rest) == 1 or rest in ids) and " " not in token:
                raise Unsupported(f"the token {short_repr(token)} is merged from {short_repr(end)}, which is no token")
    model = BPE(ids, merges_by_score(scored), None, options.get("unk_token"), fuse_unk=True, byte_fallback=True)
    return Spec(
        replace(model, tied_tokens=tied_tokens(scored)),
        normalizers=(*when(prefixed, Prepend("▁")), MARK_SPACES),
        decoders=(*DECODERS, DROP_FIRST_SPACE) if prefixed else DECODERS,
    )


def unigram(vocabulary: GgufVocabulary, ids: dict[str, int], options: Options) -> Spec:
    typed = list(zip(vocabulary.scored_tokens(), vocabulary.types, strict=True))
    lowest = min((score for (_, score), kind in typed if kind == PieceType.NORMAL), default=0.0)
    # Padding has a score too low ever to be chosen, and must not lower that of an unknown character.
    unmatched = frozenset(
        index
        for index, ((_, score), kind) in enumerate(typed)
        if kind not in (PieceType.NORMAL, PieceType.USER_DEFINED) and (kind != PieceType.UNUSED or score < lowest)
    )
    scored = [(token, 0.0 if kind == PieceType.USER_DEFINED else score) for (token, score), kind in typed]
    charsmap = vocabulary.metadata.packed(f"{PREFIX}precompiled_charsmap", "Bb")
    mapping = (Precompiled(charsmap.data, longest_match=True),) if charsmap and charsmap.data else ()
    model = Unigram(scored, ids[_unknown(options)], unmatched_ids=unmatched)
    spaces: tuple[Normalizer, ...]
    if vocabulary.flag("remove_extra_whitespaces", False):
        spaces, surplus = (Prepend(" "), ONE_SPACE), r" \z"
    elif vocabulary.flag("add_space_prefix", False):
        spaces, surplus = (Prepend(" "),), r"\A (?= *\z)"  # A text of nothing but spaces gets no prefix.
    else:
        return Spec(model, normalizers=(*mapping, MARK_SPACES), decoders=(UNMARK_SPACES,))
    return Spec(
        model,
        normalizers=(*mapping, *spaces),
        # If a normalizer deleted the surplus space, the compiler could prove no cut before any space.
        pre_tokenizers=(split(surplus, "Removed"), Metaspace(prepend_scheme="never", split=False)),
        decoders=(UNMARK_SPACES, Fuse(), DROP_FIRST_SPACE),
    )


def word_piece(vocabulary: GgufVocabulary, ids: dict[str, int], options: Options) -> Spec:
    """The file marks the tokens that start a word, with ▁, and not those that continue one."""
    lowercase = vocabulary.flag("normalizer.lowercase", True)
    accents: tuple[Normalizer, ...] = ()
    if vocabulary.flag("normalizer.strip_accents", lowercase):
        # llama.cpp keeps only the first character of a decomposition, even of a Korean syllable.
        firsts = {code: parts[0] for code, parts in decompositions(compatibility=False).items()}
        accents = (Precompiled(build_charsmap(firsts), longest_match=True),)
        # The versions that know these keys remove the marks as well.
        if any(key.startswith(f"{PREFIX}normalizer.") for key in vocabulary.metadata):
            accents += (Replace(pattern(r"\p{M}"), ""),)
    # Metaspace adds no ▁ to a word that starts with one, and llama.cpp does.
    first_mark = Replace(pattern(rf"(?<![^\s{_OWN_WORDS}])▁"), "▁▁")
    words = Split(pattern(rf"[{_OWN_WORDS}]|[^\s{_OWN_WORDS}]+"), "Removed", invert=True)
    return Spec(
        WordPiece(ids, _unknown(options), continuing_subword_prefix="", max_input_chars_per_word=1 << 31),
        normalizers=(substitute(_CONTROLS, ""), *accents, *when(lowercase, Lowercase()), first_mark),
        pre_tokenizers=(words, Metaspace(split=False)),
        decoders=(Metaspace(),),
    )


def _unknown(options: Options) -> str:
    if "unk_token" not in options:
        raise BadFile(f"the model needs an unknown token, but there is no {PREFIX}unknown_token_id")
    return str(options["unk_token"])
