"""Rules for files that do not load, or that contradict each other."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.inspection.display import literal, quoted
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem, likewise
from tokenmill.inspection.summary import FLAGS
from tokenmill.load.files import read_object, read_text
from tokenmill.load.folder import ADDED_TOKENS, CHAT_TEMPLATE, MODEL_CONFIG, SPECIAL_TOKENS_MAP, TOKENIZER_JSON
from tokenmill.load.formats.vocab_txt import read_word_list
from tokenmill.settings import STANDARD_SPECIAL_TOKENS

_AGREE = "Make the files agree. Other libraries, and other versions of transformers, prefer the other one."


def load_failure(context: RuleContext) -> Iterator[Problem]:
    if context.failure is None:
        return
    message, file = str(context.failure), None
    for name, path in context.files.items():
        if message.startswith(f"{path}: "):
            message, file = message.removeprefix(f"{path}: "), context.real_name(name)
    if isinstance(context.failure, UnsupportedError):
        yield Problem("warning", file, None, message, "The files may be sound, but only the config has been checked.")
    else:
        yield Problem("error", file, None, message, "Mend that, and check again: only the config has been checked.")


def files_disagree(context: RuleContext) -> Iterator[Problem]:
    for find in (_special_token_files, _added_token_files, _model_ids, _template_files, _vocabulary_files):
        yield from find(context)


def _content(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def _special_token_files(context: RuleContext) -> Iterator[Problem]:
    for name in STANDARD_SPECIAL_TOKENS:
        configured, mapped = _content(context.config.get(name)), _content(context.special_tokens_file.get(name))
        winner = context.tokenizer.special_tokens_map.get(name)
        if mapped and (mapped != winner or (configured and configured != mapped)):
            message = (
                f"{name} is {literal(mapped)} here, and {literal(configured)} in {context.config_file}."
                f" It loads as {literal(winner)}."
            )
            yield Problem("warning", SPECIAL_TOKENS_MAP, name, message, _AGREE)


def _added_token_files(context: RuleContext) -> Iterator[Problem]:
    """Compares flags, and finds tokens that are not loaded. The rule id-mismatch compares ids."""
    engine = context.state.engine
    configured = {
        entry.token.content: entry.token.entry() for entry in context.declared if entry.file == context.config_file
    }
    flagged, lost = [], []
    for entry in context.declared:
        own, other = entry.token.entry(), configured.get(entry.token.content)
        if engine.token_to_id(own.content) is None and entry.file != context.config_file:
            lost.append(entry)
        elif other and other != own and entry.file not in (ADDED_TOKENS, context.config_file):
            flagged.append((entry, next(flag for flag in FLAGS if getattr(own, flag) != getattr(other, flag))))
    if flagged:
        first, flag = flagged[0]
        message = (
            f"{quoted(first.token.content)} has {flag}={literal(getattr(first.token.entry(), flag))} here, and the"
            f" opposite in {context.config_file}, which wins.{likewise(len(flagged) - 1)}"
        )
        tokens = [entry.token.content for entry, _ in flagged]
        yield Problem("warning", first.file, first.key, message, _AGREE, tokens=tokens)
    if lost:
        tokens = [entry.token.content for entry in lost]
        message = f"{quoted(tokens[0])} is not loaded, since another file's list wins.{likewise(len(lost) - 1)}"
        yield Problem("warning", lost[0].file, lost[0].key, message, _AGREE, tokens=tokens)


def _model_ids(context: RuleContext) -> Iterator[Problem]:
    engine = context.state.engine
    for name, token in context.tokenizer.special_tokens_map.items():
        stated, real = context.model_config.get(f"{name}_id"), engine.token_to_id(token)
        allowed = stated if type(stated) is list else [stated]
        if name in STANDARD_SPECIAL_TOKENS and stated is not None and real not in allowed:
            yield Problem(
                "warning",
                MODEL_CONFIG,
                f"{name}_id",
                f"{name}_id is {literal(stated)} here, but the tokenizer's {name} {quoted(token)} is {real}.",
                "Make the files agree: the model goes by its own config, and the data by the tokenizer.",
                tokens=[token],
            )


def _template_files(context: RuleContext) -> Iterator[Problem]:
    configured = context.config.get("chat_template")
    if CHAT_TEMPLATE in context.files and isinstance(configured, str):
        in_file = read_text(context.files[CHAT_TEMPLATE])
        if in_file.rstrip().splitlines() != configured.rstrip().splitlines():
            message = f"{CHAT_TEMPLATE} holds another template, and wins."
            yield Problem("warning", context.config_file, "chat_template", message, _AGREE)


def _vocabulary_files(context: RuleContext) -> Iterator[Problem]:
    """Loading does not read these beside a tokenizer.json, so only a local folder is sure to have them."""
    if TOKENIZER_JSON not in context.files or not os.path.isdir(context.name):
        return
    for name, read in (("vocab.json", read_object), ("vocab.txt", read_word_list)):
        path = os.path.join(os.path.dirname(context.files[TOKENIZER_JSON]), name)
        try:
            entries: dict[str, Any] = read(path)
        except LoadError:
            continue
        vocab = context.tokenizer.get_vocab()
        if tokens := [token for token, token_id in entries.items() if vocab.get(token) != token_id]:
            real = vocab.get(tokens[0])
            message = (
                f"{quoted(tokens[0])} has the id {literal(entries[tokens[0]])} here, and"
                f" {'none' if real is None else real} in {TOKENIZER_JSON}, which wins.{likewise(len(tokens) - 1)}"
            )
            yield Problem("warning", name, None, message, _AGREE, tokens=tokens)
