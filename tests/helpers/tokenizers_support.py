"""Takes two objects with the interface of `tokenizers.Tokenizer` through the same random steps, on any version."""

import asyncio
import copy
import functools
import json
import pickle
import random
import warnings

import numpy as np
import tokenizers
from comparing import GAPS, WORDS
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors, trainers

RealStream = decoders.DecodeStream
SPECIAL = ["<unk>", "<s>", "</s>", "<pad>"]
KINDS = ["bert", "roberta", "gpt2", "llama", "t5", "suffix", "bare"]
COLUMNS = "ids type_ids tokens offsets attention_mask special_tokens_mask word_ids sequence_ids n_sequences"
LOOK_UPS = "token_to_sequence token_to_word token_to_chars word_to_tokens word_to_chars char_to_token char_to_word"


@functools.cache
def small_json(kind):
    """The text of a small tokenizer.json."""
    tokenizer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=kind == "llama"))
    options = {"vocab_size": 330, "special_tokens": SPECIAL, "show_progress": False}
    ends = {"special_tokens": [("<s>", 1), ("</s>", 2)]}
    tokenizer.pre_tokenizer, trainer = pre_tokenizers.Whitespace(), trainers.BpeTrainer(**options)
    if kind == "bert":
        tokenizer.model, trainer = models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**options)
        tokenizer.normalizer, tokenizer.decoder = normalizers.BertNormalizer(), decoders.WordPiece()
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    elif kind in ("roberta", "gpt2"):
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(kind == "roberta"), decoders.ByteLevel()
        roberta = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
        tokenizer.post_processor = roberta if kind == "roberta" else processors.Sequence([processors.ByteLevel()])
    elif kind == "llama":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.pre_tokenizer = None
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
        tokenizer.decoder = decoders.Sequence(steps)
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", **ends)
    elif kind == "t5":
        tokenizer.model, trainer = models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **options)
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", "$B:2 </s> $A </s>", **ends)
    elif kind == "suffix":
        trainer, tokenizer.decoder = trainers.BpeTrainer(end_of_word_suffix="</w>", **options), decoders.BPEDecoder()
    tokenizer.train_from_iterator([word for word in WORDS if word.isascii() or kind != "llama"] * 2, trainer)
    data = json.loads(tokenizer.to_str())
    if kind == "llama":
        vocab = data["model"]["vocab"]
        vocab |= {f"<0x{byte:02X}>": len(vocab) + byte for byte in range(256)}
    return json.dumps(data)


def described(value):
    if isinstance(value, list):
        return [described(item) for item in value]
    if not isinstance(value, tokenizers.Encoding):
        return value
    found = {column: getattr(value, column) for column in COLUMNS.split()}
    spans = [(span["start"], span["end"]) for span in json.loads(value.__getstate__())["sequence_ranges"].values()]
    owners = [token for start, end in spans for token in range(start, end)]
    if len(owners) == len(set(owners)):  # else the reference picks one of a token's sequences at random
        found |= {name: [getattr(value, name)(at) for at in (0, 1, 4, len(value))] for name in LOOK_UPS.split()}
    found["in the second"] = value.word_to_tokens(1, 1), value.char_to_token(2, 1), repr(value)
    return found | {"overflowing": [described(window) for window in value.overflowing[:3]]}


def outcome(step, *arguments):
    """The result, or the class of the error."""
    try:
        return described(step(*arguments))
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return type(error)


def assert_same(step, ours, theirs):
    got, expected = outcome(step, ours), outcome(step, theirs)
    if "Panic" not in getattr(expected, "__name__", ""):  # a panic is no result to follow
        given = step.__code__.co_firstlineno, [cell.cell_contents for cell in step.__closure__ or ()]
        assert got == expected, (given, theirs.truncation, theirs.padding, got, expected)
    return not isinstance(expected, type)


def random_text(rng):
    words = rng.choices([*WORDS, *SPECIAL, "Zebra", "new token"], k=rng.choice([0, 1, 2, 4, 7]))
    return "".join(word + rng.choice(GAPS) for word in words)


def awaited(method, *arguments):
    async def call():
        return await method(*arguments)

    return asyncio.run(call())


def edited(encoding, method, *arguments, **options):
    getattr(encoding, method)(*arguments, **options)
    return encoding


def random_use(rng, size):
    is_split, adds, side = rng.random() < 0.25, rng.random() < 0.7, rng.choice(["left", "right"])
    a, b, c = (random_text(rng).split() if is_split else random_text(rng) for _ in range(3))
    pair, length = rng.choice([None, b]), rng.choice([0, 3, 8, 30])
    batch = rng.choice([[], [a, b, c], [(a, b), c, [b, c]], ((c, a),)])
    ids = rng.choices([*range(size + 2), *range(4), *range(size - 4, size)], k=rng.randrange(9))

    def encode(tok):
        return tok.encode(a, pair, is_split, adds)

    def merge(tok):
        return type(encode(tok)).merge([encode(tok), tok.encode(c, None, is_split)], adds)

    return rng.choice(
        [
            *[encode] * 3,
            merge,
            lambda tok: tok.encode_batch(batch, is_split, adds),
            lambda tok: tok.encode_batch(input=batch, is_pretokenized=is_split),
            lambda tok: tok.encode_batch_fast(batch, is_split, adds),
            lambda tok: awaited(tok.async_encode, a, pair, is_split, adds),
            lambda tok: awaited(tok.async_encode_batch, [(a, b), (c, c)], is_split, adds),
            lambda tok: awaited(tok.async_encode_batch_fast, [(a, b)], is_split, adds),
            lambda tok: awaited(tok.async_decode_batch, [ids], adds),
            lambda tok: tok.post_process(tok.encode(c, None, is_split, False), None, adds),
            lambda tok: tok.post_process(tok.encode(c, None, is_split), tok.encode(a, None, is_split, False), adds),
            lambda tok: edited(encode(tok), "pad", length, direction=side, pad_id=3, pad_type_id=4, pad_token="_"),
            lambda tok: edited(encode(tok), "truncate", length, length // 3, side),
            lambda tok: edited(encode(tok), "set_sequence_id", adds),
            lambda tok: pickle.loads(pickle.dumps(encode(tok))),
            lambda tok: copy.deepcopy(encode(tok)),
            lambda tok: (tok.decode(ids, adds), tok.decode(np.array(ids, int)), tok.decode_batch([ids, ()], adds)),
            lambda tok: ([tok.id_to_token(i) for i in ids], [tok.token_to_id(word) for word in ("a", "Zebra", "<s>")]),
            lambda tok: (tok.get_vocab(adds), tok.get_vocab_size(adds), tok.num_special_tokens_to_add(adds)),
            lambda tok: (tok.truncation, tok.padding, repr(tok.get_added_tokens_decoder()), tok.encode_special_tokens),
        ]
    )


def random_option(rng):
    side, flag, length = rng.choice(["left", "right"]), rng.random() < 0.5, rng.choice([0, 2, 3, 7, 12, 21, 2**62])
    strategy = rng.choice(["longest_first", "longest_first", "only_first", "only_second"])
    stride, multiple, fixed = rng.choice([0, 0, 1, 3]), rng.choice([None, 0, 8]), rng.choice([None, None, 5, 24])
    return rng.choice(
        [
            *[lambda tok: tok.enable_truncation(length, stride=stride, strategy=strategy, direction=side)] * 3,
            lambda tok: tok.enable_padding(direction=side, pad_id=3, pad_to_multiple_of=multiple, length=fixed),
            lambda tok: tok.enable_padding(pad_type_id=5, pad_token="<pad>", length=fixed),
            lambda tok: tok.no_truncation(),
            lambda tok: tok.no_padding(),
            lambda tok: setattr(tok, "encode_special_tokens", flag),
        ]
    )


ADDITIONS = [
    lambda tok: tok.add_special_tokens(["<s>", "<new>", AddedToken("<pad>", lstrip=True)]),
    lambda tok: tok.add_tokens([AddedToken("</s>", normalized=False), AddedToken("fox", normalized=False), ""]),
    lambda tok: tok.add_tokens(["Zebra", "Zebra", AddedToken("new token", single_word=True)]),
]
EDITS = [
    lambda tok: setattr(tok, "pre_tokenizer", pre_tokenizers.Sequence([pre_tokenizers.Digits()])),
    lambda tok: setattr(tok.pre_tokenizer[0], "individual_digits", True),
    lambda tok: setattr(tok, "post_processor", processors.ByteLevel()),
    lambda tok: setattr(tok, "decoder", None),
    lambda tok: tok.add_special_tokens(["brown"]),
    lambda tok: setattr(tok, "normalizer", normalizers.Lowercase()),
]


def compare(ours, theirs, changes, steps, seed=0):
    rng, successes = random.Random(seed), 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "tokenmill leaves")
        for change in [lambda _: None, *changes]:
            assert assert_same(change, ours, theirs)
            for _ in range(steps):
                step = random_option(rng) if rng.random() < 0.25 else random_use(rng, theirs.get_vocab_size())
                successes += assert_same(step, ours, theirs)
    assert successes > steps * (len(changes) + 1) / 2


def stream_outcome(stream, tokenizer, given):
    try:
        return stream.step(tokenizer, given)
    except Exception as error:
        return type(error), type(error) is Exception and str(error)


def compare_streams(stream_class, ours, theirs, streams, seed=0, texts=()):
    """Returns how many steps gave text."""
    rng, size, with_text = random.Random(seed), theirs.get_vocab_size(), 0
    ours.no_truncation(), theirs.no_truncation()
    for _ in range(streams):
        ids = theirs.encode(rng.choice(texts) if texts else random_text(rng) + random_text(rng)).ids[:40]
        for _ in range(rng.choice([0, 0, 2, 8])):
            ids.insert(rng.randint(0, len(ids)), rng.choice([rng.randrange(size + 1), *ids, 0, 1]))
        cut, skips = rng.choice([0, rng.randint(0, len(ids))]), rng.random() < 0.5
        got, expected = (cls(ids=ids[:cut] or None, skip_special_tokens=skips) for cls in (stream_class, RealStream))
        for at, token_id in enumerate(ids[cut:]):
            given = rng.choice([*[token_id] * 20, [token_id], [], (token_id, ids[0]), np.int64(token_id), -1, 1.0])
            text = stream_outcome(expected, theirs, given)
            assert stream_outcome(got, ours, given) == text, (ids, cut, at, given, skips)
            with_text += isinstance(text, str)
    return with_text
