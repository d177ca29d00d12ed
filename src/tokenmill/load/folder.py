"""The names of a tokenizer's files, but for those in the table of `formats`. A cached load imports this module."""

from __future__ import annotations

import os
import stat

from tokenmill.errors import LoadError

CONFIG = "tokenizer_config.json"
TOKENIZER_JSON = "tokenizer.json"
MODEL_CONFIG = "config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
SPELLINGS = "normalizer.json"  # Whisper's
RANKS = "ranks.tiktoken"
RANKS_SETTINGS = "tiktoken.json"  # a rank file's pattern and special tokens
TEKKEN = "tekken.json"
GGUF = "*.gguf"  # a GGUF file's place among a Folder's files, whatever it is called
GGUF_MAGIC = b"GGUF"

SETTINGS_FILES = (CONFIG, MODEL_CONFIG, SPECIAL_TOKENS_MAP, ADDED_TOKENS, CHAT_TEMPLATE)
MAX_FILE_BYTES = 256 << 20


class Folder:
    def __init__(self, name: str, files: dict[str, str]) -> None:
        self.name = name  # as the caller gave it
        self.files = files  # relative name to local path, for every file that can affect the result


def check_file(path: str) -> None:
    """Refuse, without opening it, a file that could take for ever to read."""
    if (size := check_regular(path).st_size) > MAX_FILE_BYTES:
        raise LoadError(f"{path}: the file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def check_regular(path: str) -> os.stat_result:
    try:
        status = os.stat(path)
    except OSError as error:
        cause = "this is a link to a file that is not there" if os.path.islink(path) else error.strerror
        raise LoadError(f"{path}: {cause}") from error
    if not stat.S_ISREG(status.st_mode):
        raise LoadError(f"{path}: not a regular file")
    return status


def is_template(name: str) -> bool:
    return name == CHAT_TEMPLATE or (name.rpartition("/")[0] == TEMPLATE_FOLDER and name.endswith(".jinja"))
