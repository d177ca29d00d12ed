"""Vocabularies and texts made to reach one shortcut each give the results of tokenizers, with it on and off."""

from itertools import product
from random import Random

import numpy as np
import pytest
from differential import (
    FULL,
    added_token,
    assert_same_encodings,
    engine_for,
    oracle_for,
    replace,
    split,
    tokenizer_json,
)
from pipeline_strategies import MODEL_PATTERNS, SMALL_PATTERNS
from random_vocabularies import ALPHABETS, WORDS_PATTERN, byte_level, merged_by, random_byte_level, random_text

from tokenmill.engine import IDS, WORDS, EncodeOptions, Engine

ROUNDS = 40 if FULL else 1
every_order = pytest.mark.parametrize("order", ["rising", "shuffled", "unrelated"])


def check(description, texts, *shortcuts, context=""):
    """Returns the tables of the engine that has every shortcut."""
    oracle, engine = oracle_for(description), engine_for(description)
    assert_same_encodings(engine, oracle, texts, context)
    expected = [encoding.ids for encoding in oracle.encode_batch(texts)]
    for shortcut in shortcuts:
        assert ids_of(engine_for(description, shortcut.split()), texts) == expected, f"{context} without {shortcut}"
    return engine.to_tables()


def ids_of(engine, texts):
    return engine.plan().rows(texts, None, IDS).lists("input_ids")


def with_all_prefixes_of(words, pattern=WORDS_PATTERN, **parts):
    """A vocabulary that has every start of every word."""
    starts = dict.fromkeys(word.encode()[:end] for word in words for end in range(2, len(word.encode()) + 1))
    return byte_level(starts, [(start[:-1], start[-1:]) for start in starts], pattern, **parts)


# Cuts


@pytest.mark.parametrize("pattern", MODEL_PATTERNS[:2], ids=["uncased", "cased"])
@pytest.mark.parametrize("before", ["nothing", "split", "removal", "strip", "token"])
def test_a_cut_that_relies_on_its_first_character_is_not_made_without_it(pattern, before):
    """In ` "a` the quote ends a word, and in `"a` it starts one. Every text is an entry, so a wrong cut shows."""
    texts = ["".join(letters) for size in (2, 3, 4, 5) for letters in product(' ":a\né', repeat=size)]
    description = byte_level([text.encode() for text in texts], [], pattern, ignore_merges=True)
    splits = {"split": [split("::")], "removal": [split("::", "Removed")]}
    description["pre_tokenizer"]["pretokenizers"][:0] = splits.get(before, [])
    if before == "strip":
        description["normalizer"] = {"type": "Strip", "strip_left": True, "strip_right": False}
    if before == "token":
        description["added_tokens"] = [added_token(description["model"]["vocab"]["::"], "::", normalized=True)]
    texts += ["".join(Random(5).choices(texts, k=3000))]
    expected = [encoding.ids for encoding in oracle_for(description).encode_batch_fast(texts)]
    for without in ((), ["avx512"], ["simd"]):
        assert ids_of(engine_for(description, without), texts) == expected, without


def test_a_cut_may_rely_on_its_first_character():
    table = engine_for(with_all_prefixes_of([], r'"?[a-z]+| ?"+|\s+(?!\S)|\s+')).to_tables()["overlay.cuts.ascii"]
    class_of, by_class = np.frombuffer(table, np.uint8, 128), np.frombuffer(table, np.uint8, offset=128)

    def is_cut(window):
        return np.bitwise_and.reduce(by_class.reshape(2, 4, 16)[:, range(4), class_of[list(window)]], axis=1).any()

    assert is_cut(b' "ab') and not is_cut(b'a"ab')


# The word table


WORDS_OF_EVERY_SIZE = [" " + "abcdefghijklmnopq"[:size] for size in range(1, 18)] + [
    " żółć",
    " 中文中",
    "中文中文",
    "!\0",
]


def test_the_word_table_tells_apart_pieces_that_differ_in_one_byte_or_in_size():
    random = Random(1)
    near = [word[:at] + "z" + word[at + 1 :] for word in WORDS_OF_EVERY_SIZE for at in range(len(word))]
    # A vector takes eight keys from 128 bytes, so long pieces push the next ones out of its reach.
    words = WORDS_OF_EVERY_SIZE * 8 + near + ["!", "!\0\0", "\0", "<s>"] + [" " + "x" * size for size in range(90, 130)]
    texts = ["".join(random.choices(words, k=count)) for count in (*range(40), 9000)]
    description = with_all_prefixes_of(WORDS_OF_EVERY_SIZE)
    description["added_tokens"] = [added_token(len(description["model"]["vocab"]), "<s>")]
    check(description, texts, "word_table", "avx512", "simd")


@pytest.mark.parametrize("without", [(), ["avx512"]], ids=["widest", "narrow"])
def test_ids_come_from_the_word_table(without):
    engine = engine_for(with_all_prefixes_of([" owl"]), without)
    tables, [[owl]] = engine.to_tables(), ids_of(engine, [" owl"])
    slots = np.frombuffer(tables["overlay.word_table"], np.uint64).copy()
    slots[1::2] += np.uint64(1000 << 40)
    assert ids_of(Engine.from_tables(tables | {"overlay.word_table": slots.tobytes()}), [" owl owl"]) == [
        [owl + 1000] * 2
    ]


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_an_entry_that_merging_misses_is_a_word_only_under_ignore_merges(ignore_merges):
    merges = [(b"b", b"c"), (b"a", b"b"), (b"ab", b"c")]
    description = byte_level([b"bc", b"ab", b"abc", b" cab", b"c" * 300], merges, ignore_merges=ignore_merges)
    check(description, ["abc", "abc cab abc,abc cabc", "c" * 300], "word_table", "char_tokens", "whole_words")


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_a_token_that_is_no_longer_matched_leaves_the_word_table(ignore_merges):
    engine = engine_for(with_all_prefixes_of([" owl"], ignore_merges=ignore_merges))
    [[owl], [ow], [last]] = ids_of(engine, [" owl", " ow", "l"])
    assert ids_of(engine.without_matching(frozenset([owl])), [" owl owl"]) == [[ow, last] * 2]


def test_learned_words_keep_apart_the_edges_of_a_text_and_the_choices_of_added_tokens():
    """A piece is learned when the cache has it, so it is the third call that finds it in the table."""
    random = Random(2)
    words = ["".join(letters) for size in (1, 2, 3, 4) for letters in product("abcé", repeat=size)]
    tokens = ["<unk>", "▁", *words, *("▁" + word for word in words)]
    description = tokenizer_json(
        model={
            "type": "WordLevel",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "unk_token": "<unk>",
        },
        normalizer={"type": "Lowercase"},
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True},
        added_tokens=[
            added_token(len(tokens), "<s>"),
            added_token(len(tokens) + 1, "dd", normalized=True, special=True),
        ],
    )
    units = [*words[:30], *(" " + word for word in words), *["<s>", " DD", "DD", " AB"] * 20]
    texts = ["".join(random.choices(units, k=random.choice([1, 2, 30]))) for _ in range(400)]
    oracle = oracle_for(description)
    for without in ((), ["avx512"], ["word_table"]):
        engine = engine_for(description, without)
        assert "overlay.word_table" not in engine.to_tables()
        for splits in (False, True) * 3:
            oracle.encode_special_tokens = splits
            found = engine.plan(EncodeOptions(split_special_tokens=splits)).rows(texts, None, IDS).lists("input_ids")
            assert found == [encoding.ids for encoding in oracle.encode_batch(texts)]


# Pieces that are one word


@pytest.mark.parametrize("behavior", ["Isolated", "Removed", "MergedWithNext"])
def test_a_piece_skips_the_splitter_only_if_that_would_leave_it_whole(behavior):
    """With no cuts a text is one piece. Every text is an entry, so one that is wrongly left whole gets another id."""
    texts = ["".join(letters) for size in (1, 2, 3, 4) for letters in product("abS1 '\n", repeat=size)]
    reached = 0
    for pattern in (*MODEL_PATTERNS, *SMALL_PATTERNS):
        description = byte_level([text.encode() for text in texts if len(text) > 1], [], pattern, ignore_merges=True)
        description["pre_tokenizer"]["pretokenizers"][:1] = [split(r"\p{N}{1,2}"), split(pattern, behavior)]
        engine, expected = engine_for(description, ["cuts"]), oracle_for(description).encode_batch_fast(texts)
        reached += "base.one_word.next" in engine.to_tables()
        assert ids_of(engine, texts) == [encoding.ids for encoding in expected], pattern
    assert reached >= 5


@pytest.mark.parametrize(
    "normalizer",
    [
        *({"type": name} for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")),
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Prepend", "prepend": "b"},
        None,
    ],
    ids=lambda normalizer: normalizer["type"] if normalizer else "None",
)
def test_a_piece_that_a_normalizer_or_an_added_token_changes_is_not_one_word(normalizer):
    letters = " aAeé\u0301\u0323ﬁ가\u1100\u1161\u11a8\u0b47\u0b3e\u212b\u200bb"
    words = ["".join(each) for size in (1, 2) for each in product(letters, repeat=size)]
    tokens = [word.encode() for word in words if len(word.encode()) > 1]
    description = byte_level(tokens, [], r" ?\S+|\s+", ignore_merges=True, normalizer=normalizer)
    description["added_tokens"] = [added_token(description["model"]["vocab"]["b"], "b", normalized=True)]
    texts = [*words, " ".join(words), *(f"a {word} a" for word in words)]
    assert {"base.one_word.next", "overlay.word_table"} <= check(description, texts, "one_word").keys()


# Starting from characters, with the merges that can apply


@every_order
@pytest.mark.parametrize("ignore_merges", [False, True])
def test_merges_may_join_parts_of_characters_to_their_neighbours(order, ignore_merges):
    """Without cuts, which would take most of the time to compile and part most of the neighbours."""
    for seed in range(40 * ROUNDS):
        random = Random(f"{order} {ignore_merges} {seed}")
        alphabet = random.choice(ALPHABETS)
        description, tokens = random_byte_level(random, alphabet, order, None, ignore_merges=ignore_merges)
        texts = [*tokens, *(random_text(random, [*alphabet, *tokens[:6]], size) for size in (2, 3, 5, 20) * 25)]
        expected = [encoding.ids for encoding in oracle_for(description).encode_batch_fast(texts)]
        for without in (["cuts"], ["cuts", "char_tokens"])[: 1 + (seed % 8 == 0)]:
            assert ids_of(engine_for(description, without), texts) == expected, (seed, without)


def test_a_word_starts_from_the_tokens_of_its_characters():
    engine = engine_for(with_all_prefixes_of(["中"]))
    tables = engine.to_tables()
    entries = np.frombuffer(tables["base.model.chars.entries"], np.uint64).copy()
    entries[ord("文")] = entries[ord("中")]
    changed = Engine.from_tables(tables | {"base.model.chars.entries": entries.tobytes()})
    assert ids_of(changed, ["文a"]) == ids_of(engine, ["中a"]) != ids_of(engine, ["文a"])


def test_merges_that_never_apply_are_left_out():
    runs = [b"a" * size for size in range(2, 20)]
    description = merged_by([(run[:at], run[at:]) for run in runs for at in range(1, len(run))])
    tables = check(description, ["a" * size for size in range(60)], "char_tokens")
    assert len(tables["base.model.merges.slots"]) // 8 < 2 * len(runs)


# Windows


@every_order
def test_words_of_thousands_of_symbols(order):
    for seed in range(12 * ROUNDS):
        random = Random(f"{order} {seed}")
        alphabet = random.choice(["a", "ab", "abc", "中", *ALPHABETS])
        description, tokens = random_byte_level(random, alphabet, order, None)
        texts = [random_text(random, alphabet, size) for size in (85, 86, 254, 255, 256, 257, 765, 766, 3000)]
        texts += [unit * (1500 // len(unit)) + alphabet for unit in (*alphabet, *tokens[:4])]
        expected = oracle_for(description).encode_batch(texts)
        for without in (["cuts"], ["cuts", "windows"], ["cuts", "char_tokens"]):
            rows = engine_for(description, without).plan().rows(texts, None, WORDS)
            assert rows.lists("input_ids") == [encoding.ids for encoding in expected], (seed, without)
            assert rows.lists("offset_mapping") == [encoding.offsets for encoding in expected], (seed, without)


def test_the_last_letter_of_a_word_may_change_its_first_token():
    """Each pair ranks below the one before it, so they form from the end, and every window goes back to the start."""
    letters = [chr(0x4E00 + index) for index in range(2000)]
    merges = [letters[at : at + 2] for at in reversed(range(len(letters) - 1))]
    vocab = {token: index for index, token in enumerate([*letters, *map("".join, merges)])}
    description = tokenizer_json(model={"type": "BPE", "vocab": vocab, "merges": merges})
    texts = ["".join(letters[:size]) for size in (256, 257, 288, 289, 700, 701, 1999, 2000)]
    oracle = oracle_for(description)
    assert oracle.encode(texts[-1]).ids[0] != oracle.encode(texts[-2]).ids[0]
    check(description, [*texts, texts[-2] + texts[-1] + texts[2]], "windows")


def test_a_token_may_be_longer_than_a_window():
    doubling = [(b"a" * 2**power,) * 2 for power in range(11)]
    description = merged_by([*doubling, (b"a" * 512, b"b"), (b"b", b"a" * 256)])
    sizes = (255, 256, 257, 511, 512, 513, 2047, 2048, 5000)
    check(description, [f"{'a' * size}b{'a' * other}" for size in sizes for other in (0, 300, 1024)], "windows")


# Seams


@every_order
def test_every_kernel_finds_only_true_seams(order):
    """The vector kernel reads sixteen characters at a time, and gives way at ASCII, at four bytes and at an edge."""
    with_seams = 0
    for seed in range(5 * ROUNDS):
        random = Random(f"{order} {seed}")
        alphabet = random.choice(["中丸席文縭", "กขค中席", "中丸가각ก"])
        pattern, ignores = random.choice([None, WORDS_PATTERN]), random.random() < 0.3
        description, _ = random_byte_level(random, alphabet, order, pattern, crossing=0.03, ignore_merges=ignores)
        description["added_tokens"] = [added_token(len(description["model"]["vocab"]), "〈s〉")]
        units = [*alphabet * 12, *"жé ,1。😀\uffff", "〈s〉", "plain text " * 7]
        texts = [random_text(random, each, size) for size in (*range(45), 3000) for each in (alphabet, units)]
        tables = check(description, texts, "avx512", "seams", context=seed)
        memberships = np.frombuffer(tables.get("overlay.cuts.memberships", b""), np.uint16)
        with_seams += (memberships >> 8).any() and len(memberships) <= 4 * 32
    assert with_seams >= 2


@pytest.mark.parametrize("without", [(), ["avx512"]], ids=["widest", "narrow"])
@pytest.mark.parametrize("joined", ["中文".encode(), "中文".encode()[2:4]], ids=["characters", "parts"])
def test_only_a_token_that_spans_two_characters_keeps_them_together(joined, without):
    first, second = "中".encode(), "文".encode()
    whole = [(first[:1], first[1:2]), (first[:2], first[2:]), (second[:1], second[1:2]), (second[:2], second[2:])]
    description = merged_by([*whole, (first, second)] if len(joined) > 2 else [(joined[:1], joined[1:])])
    engine, text = engine_for(description, without), "中文" * 50
    assert ids_of(engine, [text]) == [oracle_for(description).encode(text).ids]
    tables = engine.to_tables()
    blank = {name: bytes(len(table)) for name, table in tables.items() if name.startswith("overlay.cuts.spanned.")}
    blank["overlay.cuts.bmp"] = (np.frombuffer(tables["overlay.cuts.bmp"], np.uint32) & 0xFFFF).tobytes()
    apart = ids_of(engine, ["中", "文"])
    assert ids_of(Engine.from_tables(tables | blank), [text]) == [(apart[0] + apart[1]) * 50]


# Word ids


def test_a_seam_does_not_end_a_word():
    random = Random(3)
    letters = "ab▁,中文丸"
    merges = [["a", "b"], ["▁", "a"], ["中", "文"]]
    vocab = {token: index for index, token in enumerate(["<unk>", *letters, *map("".join, merges)])}
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": "<unk>"}
    unigram = {"type": "Unigram", "unk_id": 0, "vocab": [[token, -1.0] for token in vocab]}
    texts = [random_text(random, "ab ,中文丸", size) for size in (*range(30), 20_000)]
    for each, splits in product((model, unigram), (False, True)):
        metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": splits}
        description = tokenizer_json(model=each, pre_tokenizer=metaspace)
        assert_same_encodings(engine_for(description, part_size=64), oracle_for(description), texts)


def test_a_piece_may_have_no_word_or_more_than_a_record_can_number():
    description = with_all_prefixes_of(["ab"], ".", normalizer=replace("x+", ""))
    texts = ["a" * size for size in (254, 255, 256, 257)] + ["xx", "axxb"]
    assert_same_encodings(engine_for(description, ["cuts"]), oracle_for(description), texts)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("is_pair", [False, True])
def test_given_words_are_numbered_in_every_window(side, is_pair):
    random = Random(4)
    description = with_all_prefixes_of(["owl", "mill"], normalizer=replace("x", ""))
    description["post_processor"] = {"type": "BertProcessing", "sep": ["$", 36], "cls": ["^", 94]}
    oracle, engine = oracle_for(description), engine_for(description)
    words = ["owl", "mill", "", "x", "owl mill", "中", "a, b" * 9]
    firsts, seconds = ([random.choices(words, k=random.randrange(9)) for _ in range(60)] for _ in range(2))
    seconds = seconds if is_pair else None
    for max_length, stride in ((1000, 0), (16, 0), (13, 2)):
        oracle.enable_truncation(max_length, stride=stride, direction=side)
        encodings = oracle.encode_batch(
            list(zip(firsts, seconds, strict=True)) if is_pair else firsts, is_pretokenized=True
        )
        expected = [window for encoding in encodings for window in (encoding, *encoding.overflowing)]
        options = {"max_length": max_length, "stride": stride, "truncation_side": side}
        plan = engine.plan(
            EncodeOptions(
                is_split_into_words=True, truncation="longest_first", return_overflowing_tokens=True, **options
            )
        )
        for detail in (IDS, WORDS):
            rows = plan.rows(firsts, seconds, detail)
            assert rows.lists("input_ids") == [window.ids for window in expected]
            assert rows.lists("word_ids") == [window.word_ids for window in expected]
