"""Makes a blueprint from what `--like` names, or from a preset."""

from __future__ import annotations

import json
import os
import string
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokenmill.added import NO_ID
from tokenmill.api.tokenizer import Tokenizer
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.load.classes import choose_recipe
from tokenmill.load.config import merge_config
from tokenmill.load.files import parse_object, read_object, read_text
from tokenmill.load.folder import CONFIG, MODEL_CONFIG, SETTINGS_FILES, TOKENIZER_JSON, Folder
from tokenmill.load.formats import PARTS_OF_A_FOLDER, format_of, is_gguf
from tokenmill.load.json_writer import spec_to_text
from tokenmill.load.post_processors import template_context
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.recipes.recipe import BERT_TOKENS, Recipe, Vocabulary, specials
from tokenmill.load.recipes.templates import BERT_TEMPLATE
from tokenmill.load.source import locate
from tokenmill.spec.pre_tokenizers import ByteLevel
from tokenmill.trainers.blueprint import PRESETS, Blueprint, kind_of, parse_special_token
from tokenmill.trainers.progress import notice
from tokenmill.training.output import spec_and_settings

_PRESET_CONFIGS = {
    "bpe": specials(eos="<|endoftext|>"),
    "unigram": specials(eos="</s>", unk="<unk>", pad="<pad>") | {"add_eos_token": True},
    "wordpiece": BERT_TOKENS,
}
_CONFIG_KEYS = ("tokenizer_class", "added_tokens_decoder", "model_max_length", "chat_template", "_token", "_tokens")
_END_KEYS = ("add_bos_token", "add_eos_token")
# Enough of a vocabulary for every class to build its pipeline and its template.
_DUMMY_VOCABULARY = Vocabulary([(letter, 0.0) for letter in string.ascii_letters + string.punctuation])


def blueprint_for(
    like: Tokenizer | str | os.PathLike[str] | None,
    model: str | None,
    special_tokens: Sequence[str],
    imposed: Recipe | None,
) -> Blueprint:
    """`imposed` is the class that a config.json in --out forces on any tokenizer there, as model_type qwen2 does."""
    if like is None:
        blueprint = _preset(model or "bpe", special_tokens, imposed)
    elif isinstance(like, Tokenizer):
        blueprint = Blueprint.of(*spec_and_settings(like))
    else:
        folder = _lone_config(os.fspath(like)) or locate(like)
        has_vocabulary = any(name not in SETTINGS_FILES and not name.endswith(".jinja") for name in folder.files)
        if has_vocabulary or not folder.files:
            blueprint = Blueprint.of(*read_tokenizer(folder, "auto", {}))
        else:
            blueprint = _from_config(folder)
    blueprint = (blueprint.with_model(model) if model else blueprint).with_special_tokens(special_tokens)
    if imposed and imposed.pipeline:
        kind = kind_of(imposed.pipeline(_DUMMY_VOCABULARY, dict(imposed.defaults)).model)
        if kind != kind_of(blueprint.spec.model):
            raise ValueError(
                f"the model_type in --out's {MODEL_CONFIG} makes any tokenizer there load as {imposed.name}, which is "
                f"{kind}. Write the tokenizer to a folder of its own"
            )
    return blueprint


def _lone_config(path: str) -> Folder | None:
    """If the file is a tokenizer_config.json, under any name, a Folder of that file without its neighbours."""
    name = os.path.basename(path)
    is_other_file = name.endswith((".model", ".tiktoken")) or name in PARTS_OF_A_FOLDER
    if not os.path.isfile(path) or (is_other_file and name != CONFIG):
        return None
    if is_gguf(path) or format_of("", path):  # a vocabulary that is known by its content
        return None
    data = parse_object(read_text(path), path)
    if isinstance(data.get("model"), dict):
        return None
    if not any(key.endswith(_CONFIG_KEYS) for key in data):
        raise LoadError(f"{path}: this is neither a {TOKENIZER_JSON} nor a {CONFIG}: it names no class and no token")
    return Folder(path, {CONFIG: path})


def _preset(kind: str, special_tokens: Sequence[str], imposed: Recipe | None) -> Blueprint:
    named = {name: text for name, text in map(parse_special_token, special_tokens) if name}
    if imposed and kind == "bpe":
        notice(f"the model_type in --out's {MODEL_CONFIG} demands {imposed.name}, so that class gives the pipeline")
        named["tokenizer_class"] = imposed.name
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, CONFIG)
        path.write_text(json.dumps(_PRESET_CONFIGS[kind] | named))
        return _from_config(Folder(f"the {kind} preset", {CONFIG: str(path)}))


def _from_config(folder: Folder) -> Blueprint:
    """Loads the config with a dummy vocabulary, so that its keys mean what they do in `from_pretrained`."""
    stored = read_object(folder.files.get(CONFIG))
    recipe = choose_recipe(folder, stored, {}, lambda: False)
    if recipe.vocab_file is None:
        reason = "runs as Python in transformers" if recipe.files else "has a fixed vocabulary"
        raise UnsupportedError(f"{folder.name}: {recipe.name} {reason}, so there is nothing to train")
    config = merge_config(folder, stored, {}, None)
    if recipe.pipeline is not None:
        dummy = recipe.pipeline(_DUMMY_VOCABULARY, {**recipe.defaults, **config.options})
    else:
        pre_tokenizer = ByteLevel(add_prefix_space=stored.get("add_prefix_space") is True)
        dummy = replace(PRESETS["bpe"], pre_tokenizers=(pre_tokenizer,))
    # Beside a tokenizer.json, the loader heeds these keys only as arguments.
    ends = {key: stored[key] for key in _END_KEYS if key in stored}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, TOKENIZER_JSON)
        path.write_bytes(spec_to_text(dummy).encode())
        files = folder.files | {TOKENIZER_JSON: str(path)}
        spec, settings = read_tokenizer(Folder(folder.name, files), "auto", ends)

    named = settings["special_tokens"]
    if recipe.pipeline is None and not any(ends.values()) and {"cls_token", "sep_token"} <= named.keys():
        ids = {entry.content: entry.id for entry in spec.added_tokens}
        spec = replace(spec, post_processors=(BERT_TEMPLATE(template_context(settings, ids.get)),))
    blueprint = Blueprint.of(spec, settings)
    declared = {token.content: token_id for token_id, token in config.added.items()}
    entries = tuple(entry._replace(id=declared.get(entry.content, NO_ID)) for entry in spec.added_tokens)
    return replace(
        blueprint,
        spec=replace(spec, added_tokens=entries),
        unknown=blueprint.unknown and named.get("unk_token", "<unk>"),
        size=None,
        class_ids={named[name]: token_id for name, token_id in recipe.fixed_ids.items() if name in named},
    )
