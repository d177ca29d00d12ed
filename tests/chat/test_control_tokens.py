"""Which tokens are control tokens, and that no text encodes to one on the text engine."""

import json
import random

import pytest
import tokenizers
from support import HUB, TARGETS, ZOO, source

from tokenmill import AutoTokenizer
from tokenmill.chat.control_tokens import control_tokens
from tokenmill.engine import EncodeOptions
from tokenmill.state import state_of

TOKENS = ["<", "s", "/", ">", "a", "?", "<s", "<s>", "<s>a", "</", "s>", "</s>", "<?", "<?>"]
VOCAB = {token: token_id for token_id, token in enumerate(TOKENS)}
MERGES = [("<", "s"), ("<s", ">"), ("<s>", "a"), ("<", "/"), ("s", ">"), ("</", "s>"), ("<", "?"), ("<?", ">")]
SPECIAL = ["<s>", "</s>", "<?>"]


def text_engine(tok):
    return state_of(tok).engine.without_matching(frozenset(control_tokens(state_of(tok)).values()))


def model_of(kind, hidden):
    """A model in which the `hidden` tokens keep their ids under a text that no test spells."""
    vocab = {f"hidden{token}" if token in hidden else token: token_id for token, token_id in VOCAB.items()}
    unknown = "hidden<?>" if hidden else "<?>"
    if kind == "Unigram":
        return tokenizers.models.Unigram([(token, -1 - token_id / 64) for token, token_id in vocab.items()], 13, False)
    if kind == "WordPiece":
        return tokenizers.models.WordPiece(vocab, unk_token=unknown, continuing_subword_prefix="")
    if kind == "WordLevel":
        return tokenizers.models.WordLevel(vocab, unknown)
    merges = [(left, right) for left, right in MERGES if {left, left + right}.isdisjoint(hidden)]
    return tokenizers.models.BPE(vocab, merges, unk_token=unknown)


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece", "WordLevel", "BPE"])
def test_the_model_acts_as_if_it_lacked_the_control_tokens(tmp_path, kind):
    whole, lacking = (tokenizers.Tokenizer(model_of(kind, hidden)) for hidden in ([], SPECIAL))
    whole.pre_tokenizer = lacking.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    whole.add_special_tokens(SPECIAL)
    (tmp_path / "tokenizer.json").write_text(whole.to_str())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    tok = AutoTokenizer.from_pretrained(tmp_path)
    encode, draw = text_engine(tok).plan().encode, random.Random(0)
    for _ in range(500):
        text = "".join(draw.choices([*TOKENS, " ", " ", "é"], k=draw.randrange(8)))
        assert encode(text) == lacking.encode(text).ids, text
        assert tok.encode(text) == whole.encode(text).ids, text


@pytest.mark.parametrize("name", TARGETS + HUB + ZOO)
def test_real_tokenizers(name):
    tok = AutoTokenizer.from_pretrained(source(name))
    tokens, engine = control_tokens(state_of(tok)), text_engine(tok)
    assert tokens.keys() >= set(tok.all_special_tokens)
    spelled = " ".join(f"{token} a{token}{token.upper()}" for token in tokens)
    assert set(engine.plan(EncodeOptions(add_special_tokens=False)).encode(spelled)) & set(tokens.values()) <= {
        tok.unk_token_id
    }
    ordinary = "Some <b>text</b>,\n\n        東京 \U00013000 [1]"
    assert engine.plan().encode(ordinary) == tok.encode(ordinary)


def test_which_added_tokens_are_control_tokens(toy):
    special = set(control_tokens(state_of(toy)))
    toy.add_tokens(["<｜User｜>", "<think>", "<b>", "  ", "user", "<turn>"])
    assert set(control_tokens(state_of(toy))) - special == {"<｜User｜>", "<think>"}
    for template in ("{{ '\\x3cturn>  user' }}", {"rag": "<turn>{% broken"}):
        toy.chat_template = template
        assert set(control_tokens(state_of(toy))) - special == {"<｜User｜>", "<think>", "<turn>"}
    toy.chat_control_tokens = ["<b>"]
    assert set(control_tokens(state_of(toy))) - special == {"<b>"}
