"""The tokens that llama.cpp finds in text before it runs the model.

They are those of the types unknown, control and user-defined. But converters have often given the wrong type, so it
also goes by a token's text, and by the model's name.
"""

from __future__ import annotations

from tokenmill.added import AddedEntry
from tokenmill.load.formats.gguf.vocabulary import PREFIX, GgufVocabulary
from tokenmill.load.formats.sentencepiece_proto import PieceType

_IS_SPECIAL = {int(PieceType.UNKNOWN): True, PieceType.CONTROL: True, PieceType.USER_DEFINED: False}
_ENDINGS = (
    "<|eot_id|> <|eom_id|> <|im_end|> <|end|> <|return|> <|call|> <|calls|> <|flush|> <end_of_turn> <|endoftext|> "
    "<|end_of_text|> </s> <EOT> _<EOT> [EOT] [EOS] <end_of_utterance> <eos> <turn|> <|tool_response> "
    "<｜end▁of▁sentence｜> [e~["
)
# The tokens for filling in the middle. Of each row one is a control token, unless a key states the row's id.
_INFILLING = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_OLDER_KEYS = {"fim_pre": "prefix", "fim_suf": "suffix", "fim_mid": "middle"}
_HARMONY = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")


def added_tokens(vocabulary: GgufVocabulary, ids: dict[str, int]) -> tuple[AddedEntry, ...]:
    is_special = _matched_tokens(vocabulary, ids)
    left, right = _stripping(vocabulary, set(is_special))
    entries = (
        AddedEntry(ids[text], text, lstrip=text in left, rstrip=text in right, normalized=False, special=special)
        for text, special in is_special.items()
    )
    return tuple(sorted(entries))


def _matched_tokens(vocabulary: GgufVocabulary, ids: dict[str, int]) -> dict[str, bool]:
    """For each, whether it is special. llama.cpp matches the others even when it is told not to parse special ones."""
    typed = zip(vocabulary.tokens, vocabulary.types, strict=True)
    is_special = {token: _IS_SPECIAL[kind] for token, kind in typed if kind in _IS_SPECIAL}
    for kind, texts in _INFILLING.items():
        present = [text for text in texts.split() if text in ids]
        is_stated = any(f"{PREFIX}{key}_token_id" in vocabulary.metadata for key in (kind, _OLDER_KEYS.get(kind, kind)))
        if present and not is_stated and not any(map(is_special.get, present)):
            is_special[present[0]] = True
    is_special |= {text: True for text in _ENDINGS.split() if text in ids}
    is_special |= {text: False for text in _HARMONY if text in ids}
    if "<|end|>" in ids and ids.keys() & {"<|return|>", "<|flush|>"} and ids.keys() & {"<|call|>", "<|calls|>"}:
        is_special["<|end|>"] = False
    if ids.keys() & {"<|tool_response>", "<|plamo:eos|>"}:  # Here it is the HTML tag.
        is_special.pop("</s>", None)
    return is_special


def _stripping(vocabulary: GgufVocabulary, matched: set[str]) -> tuple[set[str], set[str]]:
    """The tokens that take the white space on their left, and those that take it on their right."""
    pre, architecture, name = (
        vocabulary.pre,
        vocabulary.architecture,
        vocabulary.metadata.typed("general.name", str, ""),
    )
    if pre in ("jina-v2-de", "jina-v2-es", "jina-v2-code") or architecture in ("nomic-bert-moe", "jina-bert-v3"):
        return {"<mask>"}, set()
    if "phi-3" in name.lower() or "phi3" in name.lower():
        return set(), matched - {"<unk>", "<s>", "<|endoftext|>"}
    return {"[MASK]"} if "modern-bert" in name.lower() else set(), set()
