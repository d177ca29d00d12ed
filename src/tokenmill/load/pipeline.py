"""Build the pipeline from whichever vocabulary a folder has. Special tokens and templates come afterwards."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.load.components import NORMALIZER, POST_PROCESSOR, read_stage
from tokenmill.load.config import ADDITIONAL, EXTRA, Config
from tokenmill.load.faults import Unsupported, blaming
from tokenmill.load.files import read_bytes
from tokenmill.load.folder import MODEL_FILES, RANKS, RANKS_SETTINGS, TOKENIZER_JSON, Folder, vocabulary_files
from tokenmill.load.own_pipeline import with_class_keys
from tokenmill.load.rank_files import spec_from_ranks
from tokenmill.load.recipes.recipe import Recipe, Vocabulary, when
from tokenmill.load.recipes.unigram import DROP_ACCENTS
from tokenmill.load.sentencepiece_model import PieceType, SentencePieceModel, merges_by_score, parse_model
from tokenmill.load.sentencepiece_pipelines import converted, faithful, split_into_words
from tokenmill.load.text_vocabularies import read_vocab_and_merges, read_word_list
from tokenmill.load.tokenizer_json import merge_place, numbered, read_model, spec_from_json, stored_defaults
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import check_merges, halves
from tokenmill.settings import STANDARD_SPECIAL_TOKENS, Follow
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE
from tokenmill.spec.normalizers import Lowercase
from tokenmill.spec.pre_tokenizers import Metaspace, PreTokenizer

_RANK_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/=]+[ \t]+\d+\s")


@dataclass
class Builder:
    """One loading. Each `from_` method also completes `config` with what its file and the class supply."""

    folder: Folder
    recipe: Recipe
    config: Config
    follow: Follow
    checks_merges: bool
    has_ranks: bool = False

    def from_json(self, data: dict[str, Any], path: str) -> Spec:
        recipe, options = self.recipe, self.config.options
        if recipe.runs_files or self.follow != "transformers":
            spec = self._as_written(data, path)
        else:
            with blaming(path):
                model = read_model(data)
                merges = model.merges if isinstance(model, BPE) else []
                vocabulary = Vocabulary(model.vocab, merges, _charsmap(data.get("normalizer")))
                if recipe.layout and recipe.lays_out_json:
                    vocabulary = replace(vocabulary, entries=recipe.layout(vocabulary.pieces, options))
                spec = self._by_recipe(vocabulary)
                if self.checks_merges and isinstance(spec.model, BPE):
                    check_merges(spec.model, merge_place)
                spec = replace(spec, post_processors=read_stage(POST_PROCESSOR, data.get("post_processor")))
        with blaming(path):
            for key, value in stored_defaults(data).items():
                options.setdefault(key, value)
        return spec

    def _as_written(self, data: dict[str, Any], path: str) -> Spec:
        extensions, declared = self.follow != "transformers", dict(self.config.options)
        # The generic class numbers added tokens in the file's order, and the others in the order of their ids.
        by_id = self.follow == "files" or not self.recipe.runs_files
        spec = spec_from_json(
            data,
            name=path,
            exact_scores=True,
            extensions=extensions,
            stated_ids=by_id,
            checks_merges=self.checks_merges,
        )
        if by_id:
            spec = replace(spec, added_tokens=numbered(spec.added_tokens, spec.model))
        if self.follow == "files":
            self._apply_class_within({entry.content for entry in spec.added_tokens})
            return spec
        self._apply_class()
        if self.recipe.runs_files:
            return spec
        with blaming(self.config.path):
            return with_class_keys(spec, self.recipe, self.config.options, declared)

    def from_other_files(self) -> Spec:
        files, wanted = self.folder.files, self.recipe.vocab_file
        if wanted is None:
            return self._by_recipe(Vocabulary({}))
        name = next(iter(vocabulary_files(list(files), wanted, is_generic=self.recipe.pipeline is None)), None)
        if name is None or (name == "vocab.json" and "merges.txt" not in files):
            raise self._missing_files()
        path = files[name]
        if name == "vocab.json":
            return self._by_recipe(Vocabulary(*read_vocab_and_merges(path, files["merges.txt"])))
        if name == "vocab.txt":
            return self._by_recipe(Vocabulary(read_word_list(path)))
        data = read_bytes(path)
        if name.endswith(("tiktoken.model", ".tiktoken")) or _RANK_LINE.match(data):
            return self._from_ranks(name)
        with blaming(path):
            return self._from_sentencepiece(parse_model(data, path))

    def _missing_files(self) -> LoadError:
        name, files, wanted = self.folder.name, self.folder.files, self.recipe.vocab_file
        if "tekken.json" in files:
            return UnsupportedError(f"{files['tekken.json']}: this format is not supported; use a {TOKENIZER_JSON}")
        needed = "vocab.json and merges.txt" if wanted == "vocab.json" else wanted
        message = f"{name}: no vocabulary. {self.recipe.name} needs {TOKENIZER_JSON}, or {needed}"
        if self.recipe.pipeline is None and ("vocab.json" in files or "vocab.txt" in files):
            message += f". To use the vocabulary that is there, name its tokenizer_class in {self.config.path}"
        return LoadError(f"{message}; found {', '.join(files) or 'no tokenizer files'}")

    def _apply_class(self) -> None:
        options = self.config.options
        for key, value in self.recipe.defaults.items():
            options.setdefault(key, value)
        for role, flags in self.recipe.flags.items():
            if isinstance(options[role], str):
                options[role] = flags._replace(content=options[role])
        if self.recipe.prepare:
            with blaming(self.config.path):
                self.recipe.prepare(options)

    def _apply_class_within(self, added: set[str]) -> None:
        """The class may name tokens that tokenizer.json has, but adds none."""
        options = self.config.options
        declared = dict(options)
        self._apply_class()
        for key, value in list(options.items()):
            if key in (EXTRA, ADDITIONAL) and value:
                listed = {str(token) for token in (declared.get(EXTRA) or declared.get(ADDITIONAL) or ())}
                options[key] = [token for token in value if str(token) in added or str(token) in listed]
            elif key in declared:
                if key in STANDARD_SPECIAL_TOKENS and declared[key] is not None:
                    options[key] = declared[key]
            elif key.endswith("_token") and not (isinstance(value, str | Token) and str(value) in added):
                del options[key]

    def _by_recipe(self, vocabulary: Vocabulary) -> Spec:
        assert self.recipe.pipeline is not None
        self._apply_class()
        with blaming(self.config.path):
            return self.recipe.pipeline(vocabulary, self.config.options)

    def _from_ranks(self, name: str) -> Spec:
        self.has_ranks, files = True, self.folder.files
        rank_files = [file for file in files if file.endswith(".tiktoken")]
        if name not in (*MODEL_FILES, RANKS) and len(rank_files) > 1:
            raise LoadError(f"{self.folder.name}: there are several rank files ({', '.join(rank_files)}); load one")
        as_transformers = self.follow == "transformers" and name in MODEL_FILES  # It reads no other name.
        spec = spec_from_ranks(files[name], files.get(RANKS_SETTINGS), self.config, as_transformers)
        self._apply_class()
        return spec

    def _from_sentencepiece(self, source: SentencePieceModel) -> Spec:
        recipe, options = self.recipe, self.config.options
        with blaming(self.config.path):
            pieces = recipe.layout(source.pieces, options) if recipe.layout else source.pieces
        listed = [PieceType.CONTROL]
        if recipe.merges_pieces and self.follow == "transformers":
            listed.append(PieceType.USER_DEFINED)
        options[ADDITIONAL] = [
            Token(piece, normalized=False, special=kind == PieceType.CONTROL)
            for (piece, _), kind in zip(source.pieces, source.types, strict=True)
            if kind in listed
        ]
        if recipe.runs_files:
            unknown = {} if self.follow == "transformers" else {"unk_token": source.unknown_piece}
            for role, piece in (source.named_tokens | unknown).items():
                options.setdefault(role, piece)
        if self.follow != "transformers":
            return self._as_sentencepiece(source, pieces)
        if recipe.runs_files:
            return self._as_generic(source)

        if "unk_id" in recipe.defaults:
            options["unk_id"] = source.unk_id
        merges = []
        if recipe.name == "ErgoTokenizer":
            merges = self._ergo_merges(source)
        elif recipe.merges_pieces:
            known = dict(source.pieces)
            merges = list(chain.from_iterable(halves(known, known)))
        return self._by_recipe(Vocabulary(pieces, merges, source.charsmap))

    def _ergo_merges(self, source: SentencePieceModel) -> list[tuple[str, str]]:
        """This class alone ranks merges by score, and adds the model's own tokens without listing them."""
        del self.config.options[ADDITIONAL]
        ids = {piece: token_id for token_id, (piece, _) in enumerate(source.pieces)}
        for token_id, kind in enumerate(source.types):
            if kind in (PieceType.UNKNOWN, PieceType.CONTROL, PieceType.USER_DEFINED):
                plain = kind == PieceType.USER_DEFINED
                self.config.added.setdefault(token_id, Token(source.pieces[token_id][0], special=not plain))
        merges = merges_by_score(source.of_type(PieceType.NORMAL, PieceType.USER_DEFINED, PieceType.UNUSED))
        places = {piece: place for place, piece in enumerate(dict.fromkeys(map("".join, merges)))}
        return sorted(merges, key=lambda pair: (places["".join(pair)], ids[pair[0]]))

    def _as_generic(self, source: SentencePieceModel) -> Spec:
        added = self.config.added
        if not source.is_unigram:  # The config may rename pieces, but not to a name that stays in use.
            kept = {piece for token_id, (piece, _) in enumerate(source.pieces) if token_id not in added}
            renamed = [
                (added[token_id].content if token_id in added and added[token_id].content not in kept else piece, score)
                for token_id, (piece, score) in enumerate(source.pieces)
            ]
            source = replace(source, pieces=renamed)
        if source.add_dummy_prefix:
            added |= {token_id: token._replace(normalized=False) for token_id, token in added.items()}
        legacy = bool(self.config.options.get("legacy", True))
        self._apply_class()
        return converted(source, legacy)

    def _as_sentencepiece(self, source: SentencePieceModel, pieces: list[tuple[str, float]]) -> Spec:
        config, takes = self.config, self.recipe.defaults
        if source.has_denormalizer and self.follow == "files":
            raise Unsupported("denormalization rules are not supported")
        # Of the keys that shape the prefix, "auto" obeys those that transformers does.
        obeyed = {"unk_token", *takes, *(["legacy"] if self.recipe.runs_files else [])}
        keys = {key: value for key, value in config.options.items() if key in obeyed or self.follow == "files"}
        spec = faithful(source, pieces, dict(takes, legacy=None) | keys)
        self._apply_class()
        if not self.recipe.runs_files and any(
            map(_splits_at_spaces, self.recipe.stages(config.options).pre_tokenizers)
        ):
            spec = split_into_words(spec, source)
        # As an added token, a user-defined piece would end the stretch of text that sentencepiece sees as one.
        user_defined = dict(source.of_type(PieceType.USER_DEFINED))
        for token_id, token in list(config.added.items()):
            if token.content in user_defined and token._replace(normalized=None) == Token(token.content):
                if token_id < len(pieces) and pieces[token_id][0] == token.content:
                    del config.added[token_id]
            else:  # Normalizing a token would put the dummy prefix in front of it.
                config.added[token_id] = token._replace(normalized=False)
        folding = when("keep_accents" in takes and not config.options["keep_accents"], *DROP_ACCENTS)
        folding += when("do_lower_case" in takes and config.options["do_lower_case"], Lowercase())
        return replace(spec, normalizers=folding + spec.normalizers)


def _splits_at_spaces(step: PreTokenizer) -> bool:
    return isinstance(step, Metaspace) and step.split


def _charsmap(normalizer: Any) -> bytes | None:
    """The first character map among the outermost normalizers: the one part of them that classes keep."""
    members = normalizer.get("normalizers", [normalizer]) if isinstance(normalizer, dict) else None
    for member in members if isinstance(members, list) else ():
        if isinstance(member, dict) and member.get("type") == "Precompiled":
            charsmap: bytes = read_stage(NORMALIZER, member)[0].charsmap
            return charsmap
    return None
