"""Read tiktoken's rank files."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.errors import LoadError
from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, Unsupported, checked_id, checked_text, in_file, short_repr, wrong_type
from tokenmill.load.config import EXTRA, Config
from tokenmill.load.files import read_object, read_text, split_lines
from tokenmill.load.folder import RANKS, RANKS_SETTINGS
from tokenmill.load.formats.rank_classes import RankClass, rank_class_of
from tokenmill.load.formats.rank_patterns import LLAMA3, SHARED_SYNTAX, known_pattern
from tokenmill.load.limits import MAX_NUMBERED_TOKENS
from tokenmill.load.special_tokens import at_stated_ids, with_added
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import check_size, checked_ids, token_pairs
from tokenmill.spec import Spec, post_processors
from tokenmill.spec.byte_alphabet import to_alphabet
from tokenmill.spec.models import BPE
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Split

HOW_TO_DESCRIBE = (
    f'write its pattern and special tokens to a {RANKS_SETTINGS} beside it, as {{"pat_str": "...", "special_tokens": '
    '{"<end>": 100}}, or pass split_pattern= and added_tokens_decoder='
)


def read(builder: Builder, name: str) -> Spec:
    """The pattern and the special tokens come from the config, from tiktoken.json, and from a class that is known."""
    files, config = builder.folder.files, builder.config
    path, settings_path = files[name], files.get(RANKS_SETTINGS)
    rank_files = [file for file in files if file.endswith(".tiktoken")]
    if name != RANKS and name in rank_files and len(rank_files) > 1:
        raise LoadError(f"{builder.folder.name}: there are several rank files ({', '.join(rank_files)}); load one")
    # The code that `auto_map` names is not saved with the tokenizer, so the key must not be either.
    is_code = bool(config.options.pop("auto_map", None))
    # transformers reads only a rank file called *.model, and gives every one Llama 3's pattern.
    as_transformers = builder.follow == "transformers" and name.endswith(".model")
    known = rank_class_of(builder.folder) if is_code or not as_transformers else None
    as_transformers &= not (known or (is_code and settings_path))
    builder.format_options = ("split_pattern",)
    with in_file(path):
        ranks = _parse_ranks(split_lines(read_text(path)))
        model = model_of_ranks(ranks)
    stored = {} if as_transformers else read_object(settings_path)

    if (pattern := config.options.get("split_pattern")) is not None:
        with in_file(config.path):
            split = Split(Pattern(checked_text(pattern, "split_pattern"), is_regex=True))
    elif "pat_str" in stored:
        with in_file(str(settings_path)):
            split = split_as_tiktoken(stored["pat_str"], "pat_str", ", or pass split_pattern= in Oniguruma's syntax")
    elif known:
        split = Split(Pattern(known.pattern, is_regex=True))
    elif pattern := LLAMA3 if as_transformers else known_pattern({rank: token for token, rank in ranks.items()}):
        split = Split(Pattern(pattern, is_regex=True))
    else:
        raise LoadError(
            f"{path}: a rank file does not say how to split text, and these {len(ranks):,} tokens are not a well-known "
            f'vocabulary. Pass split_pattern=, or write {{"pat_str": "..."}} to a {RANKS_SETTINGS} beside the file'
        )

    with in_file(settings_path or config.path):
        stated = _stated_tokens(stored, config, model.vocab, known)
    # A token that is added later gets the vocabulary's size as its id, so gaps among the ranks must be filled.
    end = max(ranks.values()) + 1
    gaps = sorted(set(range(end)).difference(ranks.values()))
    unused = {} if as_transformers else {gap: f"<|unused {gap}|>" for gap in gaps}  # No text matches a real space.
    filling = unused | {gap: stated[gap].content for gap in gaps if gap in stated}
    model = replace(model, vocab=model.vocab | {text: gap for gap, text in filling.items()})
    extra = [Token(str(text), special=True).entry() for text in config.options.get(EXTRA) or ()]
    for key, text in known.named_tokens.items() if known else ():
        if text in map(str, stated.values()):
            config.options.setdefault(key, text)
    builder.apply_class()
    added = with_added(at_stated_ids((), stated, model.vocab, end), extra, model.vocab, end)
    return replace(byte_level_spec(model, added, split), normalizers=known.normalizers if known else ())


def byte_level_spec(model: BPE, added: tuple[AddedEntry, ...], split: Split) -> Spec:
    return Spec(
        model,
        added,
        pre_tokenizers=(split, ByteLevel(False, use_regex=False)),
        post_processors=(post_processors.ByteLevel(trim_offsets=False),),
        decoders=(ByteLevel(),),
    )


def split_as_tiktoken(pattern: object, place: str, more_advice: str = "") -> Split:
    """tiktoken drops the text between matches."""
    text = checked_text(pattern, place)
    if not text:
        raise BadFile(f"{place} is empty")
    if not SHARED_SYNTAX.fullmatch(text):
        raise Unsupported(
            f"{place} has syntax that Oniguruma may read otherwise than tiktoken, such as $ or {{1,3}}+. Write "
            rf"\z for $ and {{1,3}} for {{1,3}}+{more_advice}"
        )
    return Split(Pattern(text, is_regex=True), "Removed", invert=True)


def _stated_tokens(
    stored: dict[str, Any], config: Config, vocab: dict[str, int], known: RankClass | None
) -> dict[int, Token]:
    """The special tokens whose ids the files or the class state."""
    special = checked_ids(stored.get("special_tokens", {}), "special_tokens")
    owners = {token_id: text for text, token_id in vocab.items()}
    for text, token_id in special.items():
        if owners.get(token_id, text) != text or vocab.get(text, token_id) != token_id:
            raise BadFile(
                f"special_tokens gives {short_repr(text)} the id {token_id}, but a rank has that id or that text"
            )
    end = max(owners) + 1
    texts = dict(enumerate(known.special_tokens if known else (), end))
    texts |= {token_id: text for text, token_id in special.items()}
    texts |= {token_id: str(token) for token_id, token in config.added.items() if token_id not in owners}

    # As in transformers, the ids that a config skips after the last rank are reserved tokens.
    following = range(end, max(max(config.added, default=0) + 1, end + (known.reserved if known else 0)))
    if len(following) > MAX_NUMBERED_TOKENS:
        raise BadFile(f"the added token {following[-1]} leaves more than {MAX_NUMBERED_TOKENS:,} ids to fill")
    texts = {token_id: f"<|reserved_token_{token_id}|>" for token_id in following} | texts
    ids = {text: token_id for token_id, text in sorted(texts.items(), reverse=True)}
    return {ids[text]: Token(text, special=True) for text in ids if text and vocab.get(text, ids[text]) == ids[text]}


def model_of_ranks(ranks: dict[bytes, int]) -> BPE:
    """A rank file has no merges: any two tokens that join into a third merge, at that token's rank."""
    vocab = {to_alphabet(token): rank for token, rank in ranks.items()}
    if not checked_ids(vocab, "the file"):
        raise BadFile("the file is empty")
    merges = []
    for pairs in token_pairs(sorted(vocab, key=vocab.__getitem__), vocab):
        merges += sorted(pairs, key=lambda pair: vocab[pair[0]])
    return BPE(vocab, merges, ignore_merges=True)


def _parse_ranks(lines: list[str]) -> dict[bytes, int]:
    check_size(lines, "the file")
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            encoded, digits = line.split()
            # Padding alone is the empty token, which Whisper's vocabulary has. It holds an id and matches no text.
            token, rank = base64.b64decode(encoded, validate=True) if encoded.strip("=") else b"", int(digits)
        except ValueError:
            raise wrong_type(f"line {number}", "a token in base64 and its rank", line) from None
        if ranks.setdefault(token, checked_id(rank, f"the rank on line {number}")) != rank:
            raise BadFile(f"line {number} gives a second rank to {short_repr(encoded)}")
    return ranks
