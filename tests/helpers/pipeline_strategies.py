"""Hypothesis strategies for whole tokenizer.json files with toy vocabularies, and texts for them."""

from random import Random
from typing import NamedTuple

import random_texts
from differential import BEHAVIORS, FLAGS, oracle_for, outcome, precompiled, replace, split, tokenizer_json
from hypothesis import assume, strategies as st
from tokenizers.pre_tokenizers import ByteLevel

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
MODEL_PATTERNS = [
    rf"{CONTRACTIONS}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}",
    rf"[^\r\n\p{{L}}\p{{N}}]?(?:{UPPER}*{LOWER}+|{UPPER}+{LOWER}*){CONTRACTIONS}?"
    rf"|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+|{SPACES}",
    r"'s|'t|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+",
    r" ?[^(\s|[.,!?…。，])]+",
]
SMALL_PATTERNS = [r"\s+", " {2,}", r"\p{N}{1,3}", "[一-龥]+", r"\s+$", "^a", r"\Aa| \z", r"\b", "a*", "ab|a", "(?<=a)b"]
SMALL_PATTERNS += [r"a(?=b+ )", r"\w+|[^\w\s]", "..", r"[ab]{3}", r"a[^b]*b", r"(?<! ) ", r"\n"]
STRINGS = [" ", " ", "a", "ab", "aa", "  ", "▁", "é", "\n", ".", ""]
ADDED = [
    "<s>",
    "[X]",
    "<mask>",
    "ab",
    "a",
    "A b",
    " a",
    "b ",
    "  ",
    "   ",
    "\n",
    "é",
    "e\u0301",
    "▁a",
    "<s>a",
    "中",
    "ﬁ",
]
RULES = [("a", "b"), ("ab", "X"), ("\t", " "), ("e\u0301", "é"), ("\x01", ""), ("ﬁ", "f i"), ("\r", "\n"), ("中", "")]
DENSE_TEXTS = 60

flag = st.booleans()
one_of = st.sampled_from


def component(kind, **options):
    drawn = {name: value if isinstance(value, st.SearchStrategy) else st.just(value) for name, value in options.items()}
    return st.fixed_dictionaries({"type": st.just(kind)} | drawn)


def plain(*kinds):
    return [component(kind) for kind in kinds]


def chain(key, *parts):
    """Nothing, one component or a Sequence."""

    def joined(items):
        return {"type": "Sequence", key: items} if len(items) > 1 else next(iter(items), None)

    return one_of([0, 1, 1, 2, 2, 3]).flatmap(lambda n: st.lists(st.one_of(parts), min_size=n, max_size=n)).map(joined)


def patterns(expressions):
    return one_of([{"Regex": text} for text in expressions] + [{"String": text} for text in STRINGS])


def byte_level(**fixed):
    return component("ByteLevel", **{"add_prefix_space": flag, "trim_offsets": flag, "use_regex": flag} | fixed)


def sequence(key, *parts):
    return component("Sequence", **{key: st.tuples(*parts).map(list)})


bert_normalizer = component(
    "BertNormalizer", clean_text=flag, handle_chinese_chars=flag, strip_accents=st.none() | flag, lowercase=flag
)
replacement = component("Replace", pattern=patterns(SMALL_PATTERNS), content=one_of(STRINGS))
metaspace = component(
    "Metaspace", replacement=one_of("▁▁▁a "), prepend_scheme=one_of(["always", "first", "never"]), split=flag
)
sentencepiece_rules = st.builds(precompiled)
normalizers = chain(
    "normalizers",
    *plain("Lowercase", "NFC", "NFD", "NFKC", "NFKD", "StripAccents", "Nmt", "ByteLevel"),
    bert_normalizer,
    replacement,
    component("Strip", strip_left=flag, strip_right=flag),
    # After an empty prefix, the reference's later stages panic or repeat text.
    component("Prepend", prepend=one_of([string or "b" for string in STRINGS])),
    sentencepiece_rules,
    st.builds(lambda: precompiled(*RULES)),
)
pre_tokenizers = chain(
    "pretokenizers",
    *plain("WhitespaceSplit", "Whitespace", "BertPreTokenizer", "UnicodeScripts"),
    byte_level(),
    metaspace,
    component("CharDelimiterSplit", delimiter=one_of(" a▁")),
    component("Digits", individual_digits=flag),
    component("FixedLength", length=st.integers(1, 5)),
    component("Punctuation", behavior=one_of(BEHAVIORS)),
    component("Split", pattern=patterns(SMALL_PATTERNS), behavior=one_of(BEHAVIORS), invert=flag),
    st.builds(split, one_of(MODEL_PATTERNS), one_of(BEHAVIORS), flag),
)
decoders = chain(
    "decoders",
    *plain("Fuse", "ByteFallback"),
    byte_level(),
    metaspace,
    replacement,
    component("BPEDecoder", suffix=one_of(["</w>", "a", ""])),
    component("CTC", pad_token=one_of(["<unk>", "a"]), word_delimiter_token=one_of("|b"), cleanup=flag),
    component("Strip", content=one_of(" a▁"), start=st.integers(0, 2), stop=st.integers(0, 2)),
    component("WordPiece", prefix=one_of(["##", "a", ""]), cleanup=flag),
)


def template(text):
    return [
        {"Sequence": {"id": slot, "type_id": 0}} if slot in "AB" else {"SpecialToken": {"id": slot, "type_id": 0}}
        for slot in text
    ]


ENDS = {"sep": ["</s>", 2], "cls": ["<s>", 1]}
special_token_processors = st.one_of(
    component("BertProcessing", **ENDS),
    component("RobertaProcessing", **ENDS, trim_offsets=flag, add_prefix_space=flag),
    component(
        "TemplateProcessing",
        single=one_of(["A", "xA", "Ay", "xAyx"]).map(template),
        pair=template("AxB"),
        special_tokens={
            "x": {"id": "x", "ids": [1], "tokens": ["<s>"]},
            "y": {"id": "y", "ids": [2, 0], "tokens": ["</s>", "<unk>"]},
        },
    ),
)
post_processors = (
    st.none() | special_token_processors | byte_level() | sequence("processors", byte_level(), special_token_processors)
)

any_stages = st.fixed_dictionaries({"normalizer": normalizers, "pre_tokenizer": pre_tokenizers, "decoder": decoders})


def stages(normalizer, pre_tokenizer, decoder):
    return st.fixed_dictionaries({"normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "decoder": decoder})


# The shapes of real tokenizers, for which the most cuts get proved.
light = st.one_of(st.none(), *plain("NFC", "NFKC", "Lowercase"))
model_split = st.builds(split, one_of(MODEL_PATTERNS))
only_bytes = byte_level(add_prefix_space=False, use_regex=False)
to_marker = st.just({"type": "Replace", "pattern": {"String": " "}, "content": "▁"})
from_marker = component("Replace", pattern={"String": "▁"}, content=" ")
usual_stages = st.one_of(
    stages(light, byte_level(use_regex=True), byte_level()),
    stages(light, sequence("pretokenizers", model_split, only_bytes), byte_level()),
    stages(
        light,
        sequence("pretokenizers", st.builds(split, one_of(SMALL_PATTERNS[2:4])), model_split, only_bytes),
        byte_level(),
    ),
    stages(bert_normalizer, component("BertPreTokenizer"), component("WordPiece", prefix="##", cleanup=flag)),
    stages(sentencepiece_rules, sequence("pretokenizers", component("WhitespaceSplit"), metaspace), metaspace),
    stages(sequence("normalizers", sentencepiece_rules, st.just(replace(" {2,}", " "))), metaspace, metaspace),
    stages(
        to_marker | sequence("normalizers", component("Prepend", prepend="▁"), to_marker),
        st.none(),
        sequence(
            "decoders", from_marker, *plain("ByteFallback", "Fuse"), component("Strip", content=" ", start=1, stop=0)
        ),
    ),
    stages(sequence("normalizers", to_marker, st.just(replace(r"\A▁", "▁▁"))), metaspace, metaspace),
    stages(
        sequence("normalizers", component("NFC"), st.just(replace(r"\s+", " ")), component("Lowercase")),
        sequence(
            "pretokenizers", st.builds(split, one_of(MODEL_PATTERNS), st.just("Removed"), st.just(True)), byte_level()
        ),
        byte_level(),
    ),
)

unknown = one_of(["<unk>", "<unk>", None])
bpe = component(
    "BPE",
    unk_token=unknown,
    continuing_subword_prefix=one_of([None, None, "##", ""]),
    end_of_word_suffix=one_of([None, None, "</w>", ""]),
    fuse_unk=flag,
    byte_fallback=flag,
    ignore_merges=flag,
)
models = st.one_of(
    bpe,
    component("BPE", ignore_merges=flag),
    component("Unigram", unk_id=one_of([0, 0, 0, 0, None]), byte_fallback=flag),
    component(
        "WordPiece",
        unk_token="<unk>",
        continuing_subword_prefix=one_of(["##", "##", "", "a"]),
        max_input_chars_per_word=one_of([100, 100, 4]),
    ),
    component("WordLevel", unk_token="<unk>"),
)
seamed_models = st.one_of(
    component("Unigram", unk_id=0, byte_fallback=flag),
    component("BPE", unk_token="<unk>", fuse_unk=flag, byte_fallback=flag, ignore_merges=flag),
)
small_splitters = st.one_of(
    *plain("WhitespaceSplit", "WhitespaceSplit", "Whitespace", "BertPreTokenizer"),
    component("Digits", individual_digits=flag),
    component("Punctuation", behavior=one_of(BEHAVIORS)),
    component("Split", pattern=patterns(SMALL_PATTERNS), behavior=one_of(BEHAVIORS), invert=flag),
)
prefixers = metaspace | byte_level(add_prefix_space=True)
prefixed_stages = stages(
    st.one_of(st.none(), replacement, component("Strip", strip_left=flag, strip_right=flag), *plain("Nmt")),
    st.one_of(
        sequence("pretokenizers", small_splitters, prefixers),
        sequence("pretokenizers", small_splitters, small_splitters, prefixers),
        sequence("pretokenizers", metaspace, small_splitters, prefixers),
    ),
    st.none(),
)
added_tokens = st.lists(
    st.fixed_dictionaries({"content": one_of(ADDED)} | dict.fromkeys(FLAGS, flag)),
    max_size=4,
    unique_by=lambda token: token["content"],
)


def learn_merges(random, words, prefix, suffix):
    """Joins neighbours that really occur, so that long tokens do get used."""
    rows = [[word[0], *(prefix + character for character in word[1:])] for word in words]
    rows = [[*row[:-1], row[-1] + suffix] for row in rows]
    tokens = [symbol for symbol in dict.fromkeys(symbol for row in rows for symbol in row) if random.random() < 0.93]
    merges = []
    for row in random.choices(rows, k=random.choice([5, 30, 90])):
        place = random.randrange(len(row))
        pair = row[place : place + 2]
        if len(pair) == 2 and all(symbol in tokens for symbol in pair):
            merges.append(pair)
            tokens.append(pair[0] + pair[1][len(prefix) :])
            row[place : place + 2] = tokens[-1:]
    if random.random() < 0.3:
        random.shuffle(merges)
    return tokens, merges


def with_vocabulary(random, model, words):
    prefix, suffix = model.get("continuing_subword_prefix") or "", model.get("end_of_word_suffix") or ""
    tokens, merges = learn_merges(random, words, prefix, suffix)
    tokens += random.choices(words, k=5)
    if random.random() < 0.4:
        tokens += sorted(ByteLevel.alphabet())
    if model.get("byte_fallback") or random.random() < 0.1:
        share = random.choice([1, 1, 0.8])
        tokens += [f"<0x{byte:02X}>" for byte in range(256) if random.random() < share]
    tokens = list(dict.fromkeys(["<unk>", "<s>", "</s>", *tokens]))
    if model["type"] == "Unigram":
        # Whole scores give ties, tenths give sums that depend on the order of adding, and powers of two give seams.
        unit = random.choice([1, 1, 10, 1000, 2**22, 2**44])
        return model | {"vocab": [[token, -random.randint(unit, 4 * unit) / unit] for token in tokens]}
    vocab = {token: token_id for token_id, token in enumerate(tokens)}
    return model | {"vocab": vocab} | ({"merges": merges} if model["type"] == "BPE" else {})


def numbered(tokens, oracle):
    """Without tokens that normalize alike or to nothing, where the reference has no one answer."""
    kept, seen, next_id = [], {""}, oracle.get_vocab_size()
    for token in tokens:
        text = token["content"]
        if token["normalized"] and oracle.normalizer:
            text = outcome(oracle.normalizer.normalize_str, text)
        if text not in seen:
            seen.add(text)
            token_id = oracle.token_to_id(token["content"])
            kept.append(token | {"id": next_id if token_id is None else token_id})
            next_id += token_id is None
    return kept


def garbles_inserted_text(parts):
    """The reference's ByteLevel repeats a word that an empty match put before the text. See docs/patterns.md."""
    normalizer = str(parts["normalizer"])
    may_insert = any(str(pattern) in normalizer for pattern in ({"String": ""}, {"Regex": r"\b"}, {"Regex": "a*"}))
    return (may_insert or "'prepend': ''" in normalizer) and "ByteLevel" in str(parts["pre_tokenizer"])


class Case(NamedTuple):
    description: dict
    texts: list
    id_rows: list

    def __repr__(self):
        return f"Case({self.description!a})"


@st.composite
def cases(draw, stages, models=models):
    parts, model, added = draw(stages), draw(models), draw(added_tokens)
    parts = parts | {"post_processor": draw(post_processors)}
    assume(not garbles_inserted_text(parts))
    random = Random(draw(st.integers(0, 2**32)))
    letters = random_texts.alphabet(random)
    known = random_texts.words(random, letters) + [token["content"] for token in added] * 2
    lengths = [0, 1, 1, 2, 3, 5, 8, 12, 20, 30, 45, 70, 100, 140, 200, random.choice([200, 1000, 5000])]
    texts = [random_texts.text(random, letters, known, length) for length in lengths]

    oracle = oracle_for(tokenizer_json(**parts))

    def words_of(text):
        text = oracle.normalizer.normalize_str(text) if oracle.normalizer else text
        return [word for word, _ in oracle.pre_tokenizer.pre_tokenize_str(text)] if oracle.pre_tokenizer else [text]

    found = (outcome(words_of, text) for text in known + texts[:-2])
    words = [word[:40] for some in found if isinstance(some, list) for word in some if word] or ["a"]
    description = tokenizer_json(**parts, model=with_vocabulary(random, model, words))
    oracle = oracle_for(description)
    description["added_tokens"] = numbered(added, oracle)
    # Dense mixtures of a few parts try nearly every neighbourhood that a cut could have.
    parts = [*letters, *"ab \n▁1", *(token["content"] for token in added)]
    for _ in range(DENSE_TEXTS):
        few = random.choices(parts, k=random.randint(2, 6))
        texts.append("".join(random.choices(few, k=random.choice([2, 3, 4, 6, 12, 50]))))
    ids = range(oracle.get_vocab_size() + len(added) + 1)
    id_rows = [random.choices([*ids, *ids[-5:], *ids[:20]], k=length) for length in lengths[:10]]
    return Case(description, texts, id_rows)
