"""Runs one tokenizer.json through the engine and through tokenizers, and says where they differ."""

import base64
import dataclasses
import functools
import json
import os
import re

FULL = os.environ.get("TOKENMILL_TEST_FULL") == "1"
ONE_TOKEN = {"type": "WordLevel", "vocab": {"<unk>": 0}, "unk_token": "<unk>"}
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PANICKED, RAISED, LACKS_UNKNOWN = "panicked", "raised", "raised for want of an unknown token"


def tokenizer_json(**parts):
    absent = dict.fromkeys(["truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder"])
    return {"version": "1.0", "added_tokens": [], "model": ONE_TOKEN} | absent | parts


def added_token(token_id, content, **flags):
    return {"id": token_id, "content": content} | dict.fromkeys(FLAGS, False) | flags


def split(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def replace(pattern, content):
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


@functools.cache
def precompiled(*rules):
    """The normalizer for some (from, to) pairs, or with none for SentencePiece's default rules."""
    from sentencepiece import SentencePieceNormalizer, set_min_log_level
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    set_min_log_level(2)
    built = SentencePieceNormalizer(norm_map=list(rules)) if rules else SentencePieceNormalizer(rule_name="nmt_nfkc")
    charsmap = NormalizerSpec.FromString(built.serialized_normalizer_spec()).precompiled_charsmap
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def oracle_for(description):
    from tokenizers import Tokenizer

    return Tokenizer.from_str(json.dumps(description))


def engine_for(description, without=(), corrected=False, **options):
    from tokenmill.engine import Engine
    from tokenmill.load.json_reader import spec_from_json

    spec = dataclasses.replace(spec_from_json(description), corrected=corrected)
    return Engine.from_spec(spec, without=frozenset(without), **options)


def _refusal(error):
    return LACKS_UNKNOWN if re.search(r"\bunk(nown)?\W* token", str(error), re.IGNORECASE) else RAISED


def outcome(function, *arguments):
    """What a call of the reference returns, or the kind of its failure."""
    try:
        return function(*arguments)
    except Exception as error:
        # tokenizers refuses an input with the base class. No refusal of ours equals any other exception.
        return _refusal(error) if type(error) is Exception else f"raised {type(error).__name__}"
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return PANICKED


def our_outcome(function, *arguments):
    try:
        return function(*arguments)
    except ValueError as error:
        return _refusal(error)


def assert_same(ours, theirs, inputs, context=""):
    """Fails with an input from which no part can be dropped. Inputs are strings or lists."""

    def differs(value):
        expected = outcome(theirs, value)
        return our_outcome(ours, value) != expected and expected != PANICKED

    for value in filter(differs, inputs):
        size = len(value)
        while size := size // 2:
            for start in reversed(range(0, len(value), size)):
                if differs(shorter := value[:start] + value[start + size :]):
                    value = shorter
        found, expected = our_outcome(ours, value), outcome(theirs, value)
        raise AssertionError(f"on {value!a}\n  tokenmill: {found!a}\n  reference: {expected!a}\n  with {context!a}")


def has_sound_offsets(oracle):
    """Byte fallback spells a subword prefix or suffix too, and the reference's offsets then run past the text."""
    affixes = (getattr(oracle.model, name, None) for name in ("continuing_subword_prefix", "end_of_word_suffix"))
    return not (getattr(oracle.model, "byte_fallback", False) and any(affixes))


def assert_same_encodings(engine, oracle, texts, context=""):
    """Through each of the engine's ways to a result, since ids alone take a quicker path than offsets or words."""
    from tokenmill.engine import IDS, OFFSETS, TOKENS, WORDS

    plan, with_offsets = engine.plan(), has_sound_offsets(oracle)

    def ours(text):
        spans, words, tokens = (plan.rows([text], None, detail) for detail in (OFFSETS, WORDS, TOKENS))
        return {
            "ids": [plan.encode(text), *(rows.lists("input_ids")[0] for rows in (spans, words))],
            "offsets": with_offsets and [rows.lists("offset_mapping")[0] for rows in (spans, words)],
            "word ids": [rows.lists("word_ids")[0] for rows in (words, tokens)],
            "tokens": tokens.tokens(0),
        }

    def theirs(text):
        encoding = oracle.encode(text)
        offsets = with_offsets and [encoding.offsets] * 2
        return {
            "ids": [encoding.ids] * 3,
            "offsets": offsets,
            "word ids": [encoding.word_ids] * 2,
            "tokens": encoding.tokens,
        }

    encodings = {text: outcome(oracle.encode, text) for text in texts}
    encodings = {text: encoding for text, encoding in encodings.items() if not isinstance(encoding, str)}
    batch, rows = list(encodings), [encoding.ids for encoding in encodings.values()]
    # Half of the texts meet the empty word cache in a group, and the others alone.
    assert plan.rows(batch[::2], None, IDS).lists("input_ids") == rows[::2], context
    assert_same(ours, theirs, texts, context)

    assert plan.rows(batch, None, IDS).lists("input_ids") == rows, context
    assert plan.count(batch).tolist() == list(map(len, rows)), context
    assert plan.flat(batch, False)[0].tolist() == [token_id for row in rows for token_id in row], context
    spans = [list(span) for encoding in encodings.values() for span in encoding.offsets]
    assert not with_offsets or plan.flat(batch, True)[2].tolist() == spans, context
