"""Tokenizer classes that are code beside a rank file. That code is never run, so its facts are written down here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokenmill.load.files import read_object
from tokenmill.load.folder import CONFIG, MODEL_CONFIG, Folder
from tokenmill.load.recipes.byte_level import END_OF_TEXT, word_pattern
from tokenmill.load.recipes.recipe import specials
from tokenmill.spec.normalizers import Normalizer, UnicodeForm


@dataclass(frozen=True)
class RankClass:
    name: str
    modules: tuple[str, ...]  # Other models have other code under the same class name.
    pattern: str
    normalizers: tuple[Normalizer, ...] = ()
    special_tokens: tuple[str, ...] = ()  # at the ids after the ranks
    reserved: int = 0  # how many ids after the ranks are special tokens, whether or not the config names them
    named_tokens: Mapping[str, str] = field(default_factory=dict)
    variant_keys: tuple[str, ...] = ()  # in config.json, these mark a model whose class has further tokens and rules


def _kimi_pattern() -> str:
    """GPT-4o's, but that Han characters are words of their own, and that no slash follows a line end."""
    capitals, small = (rf"[{case}\p{{Lm}}\p{{Lo}}\p{{M}}&&[^\p{{Han}}]]" for case in (r"\p{Lu}\p{Lt}", r"\p{Ll}"))
    lead, ending = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    return (
        rf"[\p{{Han}}]+|{lead}{capitals}*{small}+{ending}|{lead}{capitals}+{small}*{ending}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


RANK_CLASSES = (
    RankClass(
        "TikTokenTokenizer",
        ("tokenization_kimi",),
        _kimi_pattern(),
        reserved=256,
        named_tokens=specials(bos="[BOS]", eos="[EOS]"),
    ),
    RankClass(
        "QWenTokenizer",
        ("tokenization_qwen",),
        word_pattern(),
        normalizers=(UnicodeForm("NFC"),),
        special_tokens=(END_OF_TEXT, "<|im_start|>", "<|im_end|>", *(f"<|extra_{number}|>" for number in range(205))),
        variant_keys=("visual", "audio"),
    ),
)


def rank_class_of(folder: Folder) -> RankClass | None:
    """The class that the config's `auto_map` names, or else its `tokenizer_class`, if that is one of these."""
    config = read_object(folder.files.get(CONFIG))
    code = config.get("auto_map")
    if isinstance(code, dict):
        code = code.get("AutoTokenizer")
    # The slow class and the fast one, each null or like "owner/repository--module.Class".
    references = [str(each).rpartition("--")[2] for each in (code if isinstance(code, list) else [code]) if each]
    for known in RANK_CLASSES:
        is_referenced = any(f"{module}.{known.name}" in references for module in known.modules)
        if is_referenced or (not references and config.get("tokenizer_class") == known.name):
            is_variant = known.variant_keys and read_object(folder.files.get(MODEL_CONFIG)).keys() & known.variant_keys
            return None if is_variant else known
    return None
