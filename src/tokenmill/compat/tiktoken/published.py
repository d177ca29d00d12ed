"""OpenAI's encodings: where their files are, their patterns and special tokens, and the models that use them."""

from __future__ import annotations

from tokenmill.compat.tiktoken import files
from tokenmill.compat.tiktoken.codec import open_codec
from tokenmill.compat.tiktoken.encoding import Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The cache folder names a file after its URL.
_SITE = "https://openaipublic.blob.core.windows.net"
_SHA256 = {
    "gpt-2/encodings/main/vocab.bpe": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    "gpt-2/encodings/main/encoder.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    "encodings/r50k_base.tiktoken": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "encodings/p50k_base.tiktoken": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "encodings/cl100k_base.tiktoken": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "encodings/o200k_base.tiktoken": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}

# Programs read and compare these as `_pat_str`, so they are the published texts.
_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_O200K = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Published:
    """An encoding's constructor. Calling it gives the arguments of `Encoding`, as a plugin's does."""

    def __init__(self, name: str, folder_or_file: str, pattern: str, special_ids: dict[str, int]) -> None:
        self.name, self._pattern, self._special_ids = name, pattern, special_ids
        self._hashes = {f"{_SITE}/{path}": sha256 for path, sha256 in _SHA256.items() if folder_or_file in path}

    def __call__(self) -> dict[str, Any]:
        ranks, tokens = self._ranks(self._read()), self._special_tokens()
        return {"name": self.name, "pat_str": self._pattern, "mergeable_ranks": ranks, "special_tokens": tokens}

    def open(self) -> Encoding:
        """As `Encoding(**self())`, but the files are parsed only if the compiled cache lacks them."""
        contents, tokens = self._read(), self._special_tokens()
        codec = open_codec(" ".join(self._hashes.values()), lambda: self._ranks(contents), tokens, self._pattern)
        encoding = object.__new__(Encoding)
        encoding._set_up(self.name, self._pattern, tokens, codec)
        return encoding

    def _read(self) -> list[bytes]:
        return [files.read_file_cached(url, sha256) for url, sha256 in self._hashes.items()]

    def _ranks(self, contents: list[bytes]) -> dict[bytes, int]:
        first, *others = contents
        return files.parse_merges(first, others[0]) if others else files.parse_ranks(first, self.name)

    def _special_tokens(self) -> dict[str, int]:
        return {f"<|{name}|>": token_id for name, token_id in self._special_ids.items()}


def _infilling(first_id: int) -> dict[str, int]:
    return {f"fim_{part}": token_id for token_id, part in enumerate(("prefix", "middle", "suffix"), first_id)}


def _harmony() -> dict[str, int]:
    named = {200002: "return", 200003: "constrain", 200005: "channel", 200006: "start", 200007: "end"}
    named |= {200008: "message", 200012: "call"}
    return {named.get(token_id, f"reserved_{token_id}"): token_id for token_id in range(200000, 201088)}


_R50K_END = {"endoftext": 50256}
_CL100K_IDS = {"endoftext": 100257, **_infilling(100258), "endofprompt": 100276}
_O200K_IDS = {"endoftext": 199999, "endofprompt": 200018}
PUBLISHED = (
    Published("gpt2", "gpt-2", _R50K, _R50K_END),
    Published("r50k_base", "r50k_base", _R50K, _R50K_END),
    Published("p50k_base", "p50k_base", _R50K, _R50K_END),
    Published("p50k_edit", "p50k_base", _R50K, _R50K_END | _infilling(50281)),
    Published("cl100k_base", "cl100k_base", _CL100K, _CL100K_IDS),
    Published("o200k_base", "o200k_base", _O200K, _O200K_IDS),
    Published("o200k_harmony", "o200k_base", _O200K, {**_O200K_IDS, "startoftext": 199998, **_harmony()}),
)


def _by_model(**models: str) -> dict[str, str]:
    return {model: encoding for encoding, names in models.items() for model in names.split()}


MODEL_TO_ENCODING = _by_model(
    o200k_base="gpt-4.1 gpt-4o gpt-5 o1 o3 o4-mini",
    cl100k_base="""
        babbage-002 davinci-002 gpt-3.5 gpt-3.5-turbo gpt-35-turbo gpt-4
        text-embedding-3-large text-embedding-3-small text-embedding-ada-002
    """,
    p50k_base="""
        code-cushman-001 code-cushman-002 code-davinci-001 code-davinci-002 cushman-codex davinci-codex
        text-davinci-002 text-davinci-003
    """,
    p50k_edit="code-davinci-edit-001 text-davinci-edit-001",
    r50k_base="code-search-ada-code-001 code-search-babbage-code-001 "
    + " ".join(
        f"{size} text-{size}-001 text-search-{size}-doc-001 text-similarity-{size}-001"
        for size in ("ada", "babbage", "curie", "davinci")
    ),
    gpt2="gpt-2 gpt2",
)
# The first prefix that fits counts, so ft:gpt-4o comes before ft:gpt-4.
MODEL_PREFIX_TO_ENCODING = _by_model(
    o200k_base="chatgpt-4o- ft:gpt-4o gpt-4.1- gpt-4.5- gpt-4o- gpt-5 o1- o3- o4-mini-",
    o200k_harmony="gpt-oss-",
    cl100k_base="ft:babbage-002 ft:davinci-002 ft:gpt-3.5-turbo ft:gpt-4 gpt-3.5-turbo- gpt-35-turbo- gpt-4-",
)
