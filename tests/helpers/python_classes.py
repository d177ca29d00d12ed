"""Small folders for the classes that transformers runs as Python, and a comparison with it on random calls."""

import random
import warnings

import random_texts
import sentencepiece
from toy_folders import TEXTS, _trained, sentencepiece_model, write_config, write_json, write_word_list

from tokenmill.load.recipes import RECIPES

NAMES = [name for name, recipe in RECIPES.items() if recipe.runs_in_python]
AWKWARD = [
    *(
        "ΟΔΟΣ",
        "Σ",
        "Α'Σ.",
        "ΑΣ'Α",
        "İ",
        "ß",
        "ǅ",
        "\x1c",
        "\x85",
        "\u2028",
        "\xa0",
        "\u3000",
        "\0",
        "\ufffd",
        "▁",
        "▁▁",
    ),
    *("\n", "\n\n", "'\n", " ", "  ", "\t", ">>fr<<", ">>xx<<", ">>", "<<", "|", "@@", "</w>", "<x>", "<0x41>", "ț"),
    *("e\u0301", "a\u1dfa\u0316", "\U00011935\U00011930", "\U0002b820", "\u0378", "⹃", "MKTAYIAK", "JJ", "<null_1>"),
]


def _pieces(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [processor.id_to_piece(index) for index in range(len(processor))]


def _numbered(tokens):
    return {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}


def _own_vocabulary(model, *first):
    """Lacks some of the model's pieces, and has some characters that the model lacks."""
    pieces = [piece for index, piece in enumerate(_pieces(model)) if index % 9 != 8]
    return _numbered([*first, *pieces[::-1], "ß", "Σ", "JJ", "▁only"])


def _write_subwords(folder, fairseq):
    trained = _trained("ends")
    symbols = [symbol for index, symbol in enumerate(trained["vocab"]) if index % 9 != 8 and index > 13]
    tokens = [symbol.removesuffix("</w>") if symbol.endswith("</w>") else f"{symbol}@@" for symbol in symbols]
    # One line comes twice, so that a merge ranks behind those that build on it.
    merges = [f"{left} {right}" for left, right in (*trained["merges"], trained["merges"][0])]
    if fairseq:
        (folder / "vocab.txt").write_text("".join(f"{token} 7\n" for token in (*tokens, "ß@@")), encoding="utf-8")
        (folder / "bpe.codes").write_text("".join(f"{merge} 7\n" for merge in merges), encoding="utf-8")
    else:
        write_json(folder / "vocab.json", _numbered(["__null__", "__unk__", "<unk>", "__newln__", "ς", "\n", *tokens]))
        (folder / "merges.txt").write_text("".join(f"{line}\n" for line in ("#version", *merges)), encoding="utf-8")


def write_folder(folder, name, model_options=(), **config):
    """`model_options` are for training a SentencePiece model."""
    folder.mkdir(exist_ok=True)
    files, family = RECIPES[name].files, name.removesuffix("Tokenizer")
    usual = {
        "SpeechT5": {"model_type": "char"},
        "GPTSw3": {"model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False},
        "M2M100": {"model_type": "bpe"},
        "PLBart": {"model_type": "bpe"},
        "Speech2Text": {"user_defined_symbols": ("<lang:pt>", "<lang:de>")},
    }
    options = {"user_defined_symbols": ("<x>", "▁▁")} | usual.get(family, {}) | dict(model_options)
    for file in files:
        if file.endswith((".model", ".spm")):
            model = sentencepiece_model(**options | ({"model_type": "bpe"} if file == "target.spm" else {}))
            (folder / file).write_bytes(model)
    letters = sorted(set("".join(TEXTS)) - {" ", "\n", "\t"})
    if family == "Marian":
        source = (folder / "source.spm").read_bytes()
        write_json(folder / "vocab.json", _own_vocabulary(source, "</s>", "<unk>", ">>fr<<", *_pieces(model)[:60]))
        write_json(folder / "target_vocab.json", _own_vocabulary(model, "</s>", "<unk>", "<pad>"))
    elif family in ("M2M100", "Speech2Text"):
        write_json(folder / "vocab.json", _own_vocabulary(model, "<s>", "<pad>", "</s>", "<unk>"))
    elif family == "Bartpho":
        tokens = list(_own_vocabulary(model).keys() - {"<s>", "</s>", "<unk>"})
        (folder / "dict.txt").write_text("".join(f"{token} 1\n" for token in sorted(tokens)), encoding="utf-8")
    elif family == "Esm":
        (folder / "vocab.txt").write_text(
            "\n".join(["<cls>", "<pad>", "<eos>", "<unk>", *"MKTAYI.-", "Hel", "<null_1>"])
        )
    elif family == "Wav2Vec2CTC":
        vocab = _numbered(["<pad>", "<s>", "</s>", "<unk>", "|", *"STHE_", *letters, "ow"])
        other = _numbered(["<pad>", "<unk>", "ck", *letters[::-1], "|", "</s>", "<s>"])
        write_json(folder / "vocab.json", {"eng": vocab, "pol": other} if config.get("target_lang") else vocab)
    elif family == "Vits":
        write_json(folder / "vocab.json", _numbered(["_", " ", "ţ", "σ", "T", *(each.lower() for each in letters)]))
        config = {"phonemize": False} | config
    elif "bpe.codes" in files or "merges.txt" in files:
        _write_subwords(folder, fairseq="bpe.codes" in files)
    elif family in ("BertTokenizerLegacy", "ProphetNet"):
        write_word_list(folder)
        more = "[PAD]\n[MASK]\n[X_SEP]\nοδος\n##ς\nσ\nDon't\n\U0002b820\n"
        (folder / files[0]).write_text((folder / "vocab.txt").read_text(encoding="utf-8") + more, encoding="utf-8")
    return write_config(folder, tokenizer_class=name, **config)


def random_text(draw, reference, words=()):
    own = [*reference.all_special_tokens[:9], *list(reference.get_added_vocab())[-4:]]
    pools = [" ".join(TEXTS).split(), words or TEXTS, AWKWARD, own or [""], [" "], [" "]]
    if draw.random() < 0.1:
        return random_texts.text(draw, random_texts.alphabet(draw), pools[0], draw.randint(1, 12))
    return "".join(draw.choice(draw.choice(pools)) for _ in range(draw.randint(0, 12)))


def random_call(draw, text):
    """Arguments and keywords for a call. `text` makes a text."""
    count = draw.randint(1, 3)
    shapes = [
        *[lambda: ([text()], {})] * 2,
        *[lambda: ([[text() for _ in range(count)]], {})] * 2,
        lambda: ([text(), text()], {}),
        lambda: ([[text() for _ in range(count)], [text() for _ in range(count)]], {}),
        lambda: ([[(text(), text()), text(), [text()], [5, 1]]], {}),
        lambda: ([[text() for _ in range(count)]], {"is_split_into_words": True}),
        lambda: ([[[text(), text()], ([text()], [text()])]], {"is_split_into_words": True}),
        lambda: ([text()], {"text_target": text(), "max_target_length": draw.choice([None, 4])}),
        lambda: ([], {"text_target": [text(), text()]}),
    ]
    arguments, keywords = draw.choice(shapes)()
    choices = {
        "add_special_tokens": [False],
        "padding": [True, "max_length"],
        "truncation": [True, True, "only_first", "only_second"],
        "max_length": [0, 1, 2, 5, 8, 9, 16],
        "stride": [2],
        "pad_to_multiple_of": [4],
        "padding_side": ["left"],
        "return_tensors": ["np"],
        "return_attention_mask": [False],
        **{f"return_{key}": [True] for key in ("token_type_ids", "overflowing_tokens", "special_tokens_mask")},
        **{key: [True] for key in ("return_length", "return_offsets_mapping", "split_special_tokens")},
    }
    for key, values in choices.items():
        if draw.random() < (0.5 if key in ("truncation", "max_length") else 0.15):
            keywords[key] = draw.choice(values)
    return arguments, keywords


def _plain(value):
    if hasattr(value, "items"):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return value if set(map(type, value)) <= {int, str} else list(map(_plain, value))
    return ("array", _plain(value.tolist())) if getattr(value, "ndim", 0) else value


def assert_same_result(ours, reference, method, *arguments, **keywords):
    """Where the reference raises, or gives None for an id, there is no right result. Returns whether there was one."""
    if getattr(ours, "add_blank", False):  # It refuses this one.
        keywords.pop("split_special_tokens", None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = _plain(getattr(reference, method)(*arguments, **keywords))
        except (ValueError, TypeError, LookupError, AssertionError):
            getattr(reference, "_switch_to_input_mode", bool)()  # it may have failed among the targets
            return False
        found = _plain(getattr(ours, method)(*arguments, **keywords))
    assert found == expected, f"{method}{arguments}{keywords}\n{found}\n{expected}"
    return True


def assert_same_tokens(ours, reference):
    for name in (
        *("vocab_size", "special_tokens_map", "all_special_tokens", "all_special_ids", "added_tokens_decoder"),
        *("model_max_length", "model_input_names", "clean_up_tokenization_spaces", "is_fast"),
    ):
        assert getattr(ours, name) == getattr(reference, name), name
    same_vocabulary = ours.get_vocab() == reference.get_vocab()  # kept out of the assert, which would diff them
    assert same_vocabulary
    assert (len(ours), ours.get_added_vocab()) == (len(reference), reference.get_added_vocab())


def assert_same_results(ours, reference, count, seed=0, words=()):
    draw, compared = random.Random(seed), 0

    def text():
        return random_text(draw, reference, words)

    for _ in range(count):
        one = text()
        ids = reference.encode(one)
        assert_same_result(ours, reference, "encode", one)
        assert ours.encode_batch([one]).ids.tolist() == ids, repr(one)
        assert_same_result(ours, reference, "tokenize", one, split_special_tokens=draw.random() < 0.2)
        assert_same_result(ours, reference, "convert_tokens_to_ids", [*reference.tokenize(one), "a"])
        arguments, keywords = random_call(draw, text)
        compared += assert_same_result(ours, reference, "__call__", *arguments, **keywords)
        mixed = draw.choices([*ids, *reference.all_special_ids[:5], *draw.choices(range(len(ours) + 2), k=3)], k=8)
        flags = {"skip_special_tokens": draw.random() < 0.5, "clean_up_tokenization_spaces": draw.choice([None, True])}
        assert assert_same_result(ours, reference, "decode", ids) or ours.init_kwargs.get("separate_vocabs")
        assert_same_result(ours, reference, "batch_decode", [mixed, ids], **flags)
        assert_same_result(ours, reference, "decode", mixed[0], **flags)
        assert_same_result(ours, reference, "convert_ids_to_tokens", mixed, flags["skip_special_tokens"])
    assert compared >= count // 4
