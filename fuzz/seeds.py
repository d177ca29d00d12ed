"""Makes the tokenizers that the targets run, and each target's first inputs."""

import base64
import json
from pathlib import Path
from random import Random

import random_patterns
from differential import precompiled
from format_files import NORMAL, gguf_bytes, scored_keys, word_piece_keys
from hypothesis import HealthCheck, given, seed, settings
from pipeline_strategies import MODEL_PATTERNS, RULES, SMALL_PATTERNS, Case, any_stages, cases, usual_stages
from random_vocabularies import ALPHABETS, random_byte_level, random_text


def draw_cases(number: int, count: int) -> list[Case]:
    # Hypothesis starts with simple values, and follows a value with near copies of it.
    spacing = 5
    drawn = []

    @seed(number)
    @settings(max_examples=spacing * count, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(cases(any_stages | usual_stages))
    def keep(case):
        drawn.append(case)

    keep()
    return drawn[::-spacing][:count]


def draw_byte_level(random: Random, index: int) -> tuple[dict, list[str]]:
    """One with a word table and tokens for characters, and with texts long enough for vectors and windows."""
    alphabet, order = random.choice(ALPHABETS), ("rising", "unrelated")[index % 2]
    description, _ = random_byte_level(random, alphabet, order, ignore_merges=index % 2 == 0)
    letters = [character for character in alphabet if character.isalpha()]
    return description, [
        random_text(random, each, size) for size in (2, 9, 40, 300) * 3 for each in (alphabet, letters)
    ]


def gguf_files(charsmap: bytes) -> list[bytes]:
    """One of each model, all shorter than the longest input."""
    scored = scored_keys("t5", dict.fromkeys(["▁", "a", "b", "ab", "\n", "\n\n"], (-1.0, NORMAL)))
    merged = scored | {"merges": ["a b", "\n \n"], "pre": "llama-bpe", "tokenizer.chat_template": "a"}
    models = [merged | {"model": model} for model in ("gpt2", "gemma4", "llama", "whitespace")]
    return list(map(gguf_bytes, [*models, scored | {"precompiled_charsmap": charsmap}, word_piece_keys("▁a", "b")]))


def write_seeds(folder: Path, number: int, tokenizer_count: int) -> None:
    """An earlier run's folder is kept, with the inputs that it found."""
    listing = folder / "tokenizers.json"
    if listing.exists():
        return
    random = Random(number)
    drawn = [(case.description, case.texts) for case in draw_cases(number, tokenizer_count)]
    drawn += [draw_byte_level(random, index) for index in range(tokenizer_count // 4)]
    patterns = [*MODEL_PATTERNS, *SMALL_PATTERNS, *(random_patterns.pattern(random) for _ in range(60))]
    maps = [precompiled(*RULES[:count])["precompiled_charsmap"] for count in (1, 4, len(RULES))]
    inputs = {
        "regex": [pattern.encode() for pattern in patterns],
        "charsmap": list(map(base64.b64decode, maps)),
        "gguf": gguf_files(base64.b64decode(maps[0])),
        "tables": [bytes([index]) + random.randbytes(8) for index in range(len(drawn)) for _ in range(12)],
        "coding": [
            bytes([index]) + random.randbytes(5) + text.encode()
            for index, (_, texts) in enumerate(drawn)
            for text in texts[4:20:2]
        ],
    }
    for target, samples in inputs.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for index, sample in enumerate(samples):
            (folder / target / f"seed-{index}").write_bytes(sample)
    listing.write_text(json.dumps(drawn))
