"""Build the pipeline of a SentencePiece model: as sentencepiece runs it, or as transformers converts it."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from tokenmill.load.builder import Builder
from tokenmill.load.checks import Unsupported, in_file
from tokenmill.load.config import ADDITIONAL
from tokenmill.load.files import read_bytes
from tokenmill.load.formats.sentencepiece_pipelines import converted_pipeline, exact_pipeline, split_into_words
from tokenmill.load.formats.sentencepiece_proto import PieceType, SentencePieceModel, parse_model
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.recipes.steps import DROP_ACCENTS, when
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import ScoredTokens, token_pairs
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import Lowercase
from tokenmill.spec.pre_tokenizers import Metaspace


def read(builder: Builder, name: str) -> Spec:
    path = builder.folder.files[name]
    with in_file(path):
        return _pipeline(builder, parse_model(read_bytes(path)))


def _pipeline(builder: Builder, source: SentencePieceModel) -> Spec:
    recipe, options = builder.recipe, builder.config.options
    with in_file(builder.config.path):
        pieces = recipe.arrange(source.pieces, options) if recipe.arrange else source.pieces
    listed = [PieceType.CONTROL]
    if recipe.sentencepiece_bpe and builder.follow == "transformers":
        listed.append(PieceType.USER_DEFINED)
    options[ADDITIONAL] = [
        Token(piece, normalized=False, special=kind == PieceType.CONTROL)
        for (piece, _), kind in zip(source.pieces, source.types, strict=True)
        if kind in listed
    ]
    if recipe.runs_files:
        unknown = {} if builder.follow == "transformers" else {"unk_token": source.unknown_piece}
        for name, piece in (source.named_tokens | unknown).items():
            options.setdefault(name, piece)
    if builder.follow != "transformers":
        return _as_sentencepiece(builder, source, pieces)
    if recipe.runs_files:
        return _as_generic(builder, source)

    if "unk_id" in recipe.defaults:
        options["unk_id"] = source.unk_id
    if recipe.sentencepiece_merges:
        merges = recipe.sentencepiece_merges(source, builder.config)
    else:
        known = dict(source.pieces) if recipe.sentencepiece_bpe else {}
        merges = list(chain.from_iterable(token_pairs(known, known)))
    return builder.by_recipe(Vocabulary(pieces, merges, source.charsmap))


def _as_generic(builder: Builder, source: SentencePieceModel) -> Spec:
    added = builder.config.added
    if not source.is_unigram:  # The config may rename pieces, but not to a name that stays in use.
        kept = {piece for token_id, (piece, _) in enumerate(source.pieces) if token_id not in added}
        renamed = [
            (added[token_id].content if token_id in added and added[token_id].content not in kept else piece, score)
            for token_id, (piece, score) in enumerate(source.pieces)
        ]
        source = replace(source, pieces=renamed)
    if source.add_dummy_prefix:
        added |= {token_id: token._replace(normalized=False) for token_id, token in added.items()}
    legacy = bool(builder.config.options.get("legacy", True))
    builder.apply_class()
    return converted_pipeline(source, legacy)


def _as_sentencepiece(builder: Builder, source: SentencePieceModel, pieces: ScoredTokens) -> Spec:
    config, takes = builder.config, builder.recipe.defaults
    if source.has_denormalizer and builder.follow == "files":
        raise Unsupported("denormalization rules are not supported")
    # Of the keys that shape the prefix, "auto" obeys those that transformers does.
    obeyed = {"unk_token", *takes, *(["legacy"] if builder.recipe.runs_files else [])}
    keys = {key: value for key, value in config.options.items() if key in obeyed or builder.follow == "files"}
    spec = exact_pipeline(source, pieces, dict(takes, legacy=None) | keys)
    builder.apply_class()
    own_steps = () if builder.recipe.runs_files else builder.recipe.components(config.options).pre_tokenizers
    if any(isinstance(step, Metaspace) and step.split for step in own_steps):
        spec = split_into_words(spec, source)
    # As an added token, a user-defined piece would divide the text into sections, which sentencepiece does not do.
    user_defined = dict(source.of_type(PieceType.USER_DEFINED))
    for token_id, token in list(config.added.items()):
        if token.content in user_defined and token._replace(normalized=None) == Token(token.content):
            if token_id < len(pieces) and pieces[token_id][0] == token.content:
                del config.added[token_id]
        else:  # Normalizing a token would put the dummy prefix in front of it.
            config.added[token_id] = token._replace(normalized=False)
    case_and_accents = when("keep_accents" in takes and not config.options["keep_accents"], *DROP_ACCENTS)
    case_and_accents += when("do_lower_case" in takes and config.options["do_lower_case"], Lowercase())
    return replace(spec, normalizers=case_and_accents + spec.normalizers)
