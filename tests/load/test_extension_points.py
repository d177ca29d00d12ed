"""A new class is one recipe, and a new vocabulary format is one reader and one row."""

import pickle
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from toy_folders import write_class_folder, write_config

from tokenmill import AutoTokenizer
from tokenmill.load import builder, formats
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.recipes.templates import template


class ShoutingMethods(Methods):
    def shout(self, text):
        return self.decode(self.encode(text), skip_special_tokens=True).upper()


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
@pytest.mark.parametrize("more", [{}, {"methods": ShoutingMethods, "decode_rule": "shouting"}])
def test_a_new_class_is_one_recipe(more, follow, tmp_path, monkeypatch):
    ending = template("$A eos", "$A $B eos")
    recipe = replace(RECIPES["GPT2Tokenizer"], name="NovelTokenizer", template=ending, loads_in_4=False, **more)
    monkeypatch.setitem(RECIPES, recipe.name, recipe)
    tok = AutoTokenizer.from_pretrained(write_class_folder(tmp_path / "first", recipe), follow=follow)
    tok.save_pretrained(tmp_path / "saved")
    for twin in (
        tok,
        pickle.loads(pickle.dumps(tok)),
        AutoTokenizer.from_pretrained(tmp_path / "saved", follow=follow),
    ):
        assert twin.encode("fox") == [*tok.encode("fox", add_special_tokens=False), tok.eos_token_id]
        assert twin.shout("fox") == "FOX" if more else not hasattr(twin, "shout")


def test_methods_without_a_rule_are_refused():
    with pytest.raises(ValueError, match="GPT2Tokenizer needs a decode_rule or a template_rule"):
        replace(RECIPES["GPT2Tokenizer"], methods=ShoutingMethods)


def test_a_new_format_is_one_reader_and_one_row(tmp_path, monkeypatch):
    def read(builder, name):
        tokens = Path(builder.folder.files[name]).read_text().split(",")
        return builder.by_recipe(Vocabulary({token: token_id for token_id, token in enumerate(tokens)}))

    table = (*formats.FORMATS, formats.Format("commas", "*.commas", any_class=True))
    for module in (formats, builder):
        monkeypatch.setattr(module, "FORMATS", table)
    monkeypatch.setitem(sys.modules, "tokenmill.load.formats.commas", SimpleNamespace(read=read))
    (tmp_path / "words.commas").write_text("[UNK],[CLS],[SEP],owl")
    tok = AutoTokenizer.from_pretrained(write_config(tmp_path, tokenizer_class="BertTokenizer"))
    assert tok.encode("Owl hen") == [1, 3, 0, 2]


def test_every_row_has_its_reader_and_every_class_its_row():
    for row in formats.FORMATS:
        assert callable(import_module(f"tokenmill.load.formats.{row.reader}").read)
    assert all(formats.format_of(recipe.vocab_file) for recipe in RECIPES.values() if recipe.vocab_file)
