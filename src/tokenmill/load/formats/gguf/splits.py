"""What each value of tokenizer.ggml.pre means: a GGUF file names its pre-tokenizer, and llama.cpp holds the patterns.

These are Oniguruma patterns for what llama.cpp does, which is not always what the model's own tokenizer does.
tools/compare_formats.py checks them against it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Behavior, Split


class Rule(NamedTuple):
    patterns: tuple[str, ...]  # applied in turn; both the matches and the text between them are words
    ignore_merges: bool = False
    add_bos: bool = False  # where the file does not say
    is_byte_level: bool = True
    marks_spaces: bool = False  # with ▁

    def splits(self) -> tuple[Split, ...]:
        return tuple(split(each, "MergedWithPrevious" if each == _THOUSANDS else "Isolated") for each in self.patterns)


def members(ranges: str) -> str:
    """For use in brackets: "41-5A 5F" stands for A to Z and the underscore."""
    return re.sub(r"(\w+) ?", r"\\x{\1}", ranges)


# llama.cpp knows Unicode 15.1. By category, what version 16 added.
_NEW_IN_UNICODE_16 = {
    "L": "1C89-1C8A A7CB-A7CD A7DA-A7DC 105C0-105F3 10D4A-10D85 10EC2-10EC4 11380-113D3 11BC0-11BE0 13460-143FA "
    "16100-1611D 16D40-16D6C 18CFF 1E5D0-1E5F0",
    "M": "897 10D69-10D6D 10EFC 113B8-113E2 11F5A 1611E-1612F 1E5EE-1E5EF",
    "N": "10D40-10D49 116D0-116E3 11BF0-11BF9 16130-16139 16D70-16D79 1CCF0-1CCF9 1E5F1-1E5FA",
    "P": "1B4E-1B4F 1B7F 10D6E 113D4-113D8 11BE1 16D6D-16D6F 1E5FF",
    "S": "2427-2429 31E4-31E5 10D8E-10D8F 1CC00-1CEB3 1F8B2-1F8C1 1FA89-1FA8F 1FABE 1FAC6 "
    "1FADC-1FADF 1FAE9 1FBCB-1FBEF",
}


def pattern(text: str) -> Pattern:
    """The pattern, with its categories as llama.cpp knows them."""
    text = re.sub(r"\\p\{(.)\}", lambda found: f"[{found[0]}&&[^{members(_NEW_IN_UNICODE_16[found[1]])}]]", text)
    return Pattern(text, is_regex=True)


def split(text: str, behavior: Behavior = "Isolated") -> Split:
    return Split(pattern(text), behavior)


_DIGIT, _DIGITS, _NUMBER, _THREE_ASCII_DIGITS = r"\p{N}", r"\p{N}{1,3}", r"\p{N}+", "[0-9]{3}"
# Groups of three from the right. The first stays joined to the text before it.
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_CONTRACTION = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD, _SYMBOLS, _MARKED = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+", r"\p{L}\p{M}"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LINES = r"\n+"


def _gpt4(digits: str = _DIGIT, letters: str = r"\p{L}+", symbols: str = rf"{_SYMBOLS}[\r\n]*") -> str:
    return f"{_CONTRACTION}|{_LEAD}{letters}|{digits}|{symbols}|{_SPACES}"


def _gpt4o(digits: str, *words: str, ending: str = f"(?:{_CONTRACTION})?") -> str:
    return "|".join([*(_LEAD + word + ending for word in words), digits, rf"{_SYMBOLS}[\r\n/]*", _SPACES])


def _cased(letters: str = r"\p{L}") -> tuple[str, str]:
    """A capital after a small letter starts a word, but only ASCII letters have a case."""
    capitals, small = f"[{letters}&&[^a-z]]", f"[{letters}&&[^A-Z]]"
    return f"{capitals}*{small}+", f"{capitals}+{small}*"


def _deepseek3(symbol: str, rest: str = rf"[\r\n]*|{_SPACES}") -> str:
    return rf"[!-/:-@\[-`{{-~][A-Za-z]+|[^\r\n\p{{L}}\p{{P}}{symbol}]?[{_MARKED}]+| ?[\p{{P}}{symbol}]+{rest}"


_SYMBOL_BUT_TILDE = r"[\p{S}&&[^~]]"
_HAN_AND_KANA = f"[{members('4E00-9FA5 3040-30FF')}]+"
_BLOOM = rf" ?[^(\s|.,!?){members('2026 3001-3002 FF0C 964 6D4 60C')}]+"
_DEEPSEEK_SCRIPTS = rf"[{members('800-9FA5 AC00-D7FF')}&&\S]+"
_DEEPSEEK_UNCASED = "560-588 10C7-10FF 1C80-1C8A 2D00-2D2D A790-AB68 10570-105BC 10D50-10D85 16E40-1DF2A"
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[\p{{Lu}}\p{{Ll}}\p{{Lt}}&&[^{members(_DEEPSEEK_UNCASED)}]]+",
    rf"\s?[!-/:-~{members('FF01-FF0F FF1A-FF5E 2018-201F 3001-3002')}]+",
    r"\s+\z",
    _DEEPSEEK_SCRIPTS,
    _NUMBER,
)
_CHAMELEON = ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]| {4}| {2}", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]", _GPT2)
_YOUTU_SCRIPTS = (
    "AC00-D7A3 3131-318E",
    "FF01 2026 201C-201D 2018-2019 2014 FF1A-FF1B FF0C 3001-303F FE30-FE4F",
    "3105-312F",
    "4E00-9FA5 3040-30FF",
)
_AFMOE_SCRIPTS = "4E00-FAFF 3400-4DBF 3040-30FF FF65-FF9F 2F00-2FDF E40-EFF 1780-17FF 1000-109F 1100-11FF"
_KIMI_HAN = members("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2EBEF 2F800-2FA1F")
_KIMI = rf"[{_KIMI_HAN}]+|{_LEAD}[\p{{L}}&&[^{_KIMI_HAN}]]+(?:{_CONTRACTION})?|{_DIGITS}|{_SYMBOLS}[\r\n]*|{_SPACES}"
# Divides a word of blanks into powers of two, the largest first. As one pattern, that would be too large an automaton.
_BLANK = r"[^\S\r\n]"
_POWERS_OF_TWO = (
    rf"{_BLANK}{{512}}(?={_BLANK}*\z)",
    *(rf"\A{_BLANK}{{{2**power}}}(?={_BLANK}{{1,{2**power - 1}}}\z)" for power in range(8, 0, -1)),
)

_RULES = {
    "default": Rule((r"[\p{P}$+<=>^~|]+", _GPT2, _NUMBER, _THREE_ASCII_DIGITS)),
    "gpt-2 phi-2 jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code roberta-bpe gigachat a.x-4.0 mellum "
    "modern-bert exaone4 mpt olmo jais trillion granite-docling": Rule((_GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Rule((_DIGIT, _GPT2)),
    "falcon": Rule((r"[\p{P}$+<=>^~|`]+", _GPT2, _THREE_ASCII_DIGITS)),
    "chameleon": Rule(_CHAMELEON, add_bos=True),
    "bloom poro-chat gpt3-finnish": Rule((_BLOOM,)),
    "viking": Rule((_BLOOM, _DIGIT)),
    "superbpe": Rule((_NUMBER, "(?=(?:[0-9]{3})+(?![0-9]))")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": Rule(
        (_gpt4(_DIGITS),), ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe glm4": Rule((_gpt4(_DIGITS),)),
    "glm5": Rule((_gpt4(_DIGITS),), ignore_merges=True),
    "jais-2": Rule((_gpt4(_DIGITS), *_POWERS_OF_TWO)),
    "minicpm5": Rule((_DIGITS, _gpt4(_NUMBER)), ignore_merges=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 bailingmoe bailingmoe2 "
    "llada-moe": Rule((_gpt4(),)),
    "qwen35": Rule((_gpt4(letters=f"[{_MARKED}]+", symbols=rf" ?[^\s{_MARKED}\p{{N}}]+[\r\n]*"),)),
    "seed-coder": Rule((_gpt4(symbols=_SYMBOLS),)),
    "exaone-moe": Rule((_gpt4(letters=r"\p{L}\p{M}*(?: ?\p{L}\p{M}*)*", symbols=rf"{_SYMBOLS}[\r\n/]?"),)),
    "laguna": Rule((_LINES, _gpt4())),
    "ufakzeka": Rule((_gpt4().removeprefix(f"{_CONTRACTION}|"),)),
    "kimi-k2": Rule((_KIMI,)),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Rule((_gpt4o(_DIGITS, *_cased()),)),
    "granite-embed-multi-97m": Rule((_gpt4o(_DIGITS, *_cased(_MARKED)),), ignore_merges=True),
    "tekken": Rule((_gpt4o(_DIGIT, *_cased(), ending=""),), ignore_merges=True, add_bos=True),
    "tiny_aya cohere2moe": Rule((_THOUSANDS, _gpt4o(_DIGITS, f"[{_MARKED}]+"))),
    "youtu": Rule(
        ("|".join(f"[{members(script)}]+" for script in _YOUTU_SCRIPTS), _gpt4o(_DIGIT, f"[{_MARKED}]+")),
        ignore_merges=True,
    ),
    "deepseek-llm": Rule(_DEEPSEEK_LLM),
    "deepseek-coder": Rule((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, _DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm": Rule((_DIGITS, _HAN_AND_KANA, _deepseek3(_SYMBOL_BUT_TILDE))),
    "hy_v4": Rule((_DIGITS, _HAN_AND_KANA, _deepseek3(r"\p{S}"))),
    "spark2_5": Rule((_DIGITS, _HAN_AND_KANA, _deepseek3(r"\p{S}", r"|[\r\n]|\s+(?!\S)|\s+"), _DIGIT)),
    "afmoe": Rule((_THOUSANDS, f"[{members(_AFMOE_SCRIPTS)}]+", _deepseek3(_SYMBOL_BUT_TILDE))),
    "gemma4 granite-embed-multi-311m sarvam-moe": Rule((_LINES,), is_byte_level=False, marks_spaces=True),
    "whitespace": Rule((r"\S+",), is_byte_level=False),
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}
