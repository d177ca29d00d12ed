"""The one object through which the rest of the package encodes and decodes."""

from __future__ import annotations

import json
import os
from functools import partial

from tokenmill import _core
from tokenmill.compile.groups import group, ungroup
from tokenmill.engine.options import DEFAULT_OPTIONS, EncodeOptions
from tokenmill.lazy import cached_property, lazy_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    from tokenmill.added import AddedEntry
    from tokenmill.compile import decoders
    from tokenmill.compile.tables import Tables
    from tokenmill.spec import Spec
    from tokenmill.spec.decoders import Decoder
    from tokenmill.spec.post_processors import PostProcessor
else:  # imported on first use, so that a cached load stays quick
    (decoders,) = lazy_modules("tokenmill.compile", "decoders")

# How much `Plan.rows` works out about each token.
IDS, OFFSETS, WORDS, TOKENS = range(4)
# Each can be switched off, which changes no result. docs/design.md says why.
SHORTCUTS = frozenset(
    {
        *("cuts", "seams", "word_table", "cache", "one_word", "parts", "groups", "simd", "avx512"),
        *("whole_words", "byte_folding", "char_tokens", "windows", "decode_table"),
    }
)

_SPECIAL_SLOT = -1
# What depends on the added tokens, and is made again when they change.
_MADE_WITH_ADDED_TOKENS = (
    *("spec", "_added_texts", "_added_ids", "_added_names", "_texts_for_decoders"),
    *("_encoder", "_overlay", "_decoder", "_decoding", "ids_of", "tokens_of", "decode_tokens", "_finish"),
)


def _any_normalized(entries: tuple[AddedEntry, ...]) -> bool:
    return any(entry.normalized for entry in entries)


class Engine:
    """A compiled tokenizer. It never changes, so threads and copies share it; its tables are made on first use.

    `base` holds the tables that do not depend on the added tokens, and `metadata` a few JSON values beside them.
    """

    def __init__(self, base: Tables, metadata: dict[str, Any], get_spec: Callable[[], Spec]) -> None:
        self._base = base
        self._metadata = metadata
        self._get_spec = get_spec
        self._without = frozenset(metadata["without"])
        self._vocabulary = _core.Vocabulary(ungroup("vocabulary", base))
        self.model_type: str = metadata["model_type"]
        self.vocab_size: int = metadata["vocab_size"]
        self.is_random: bool = metadata["is_random"]

    @classmethod
    def from_spec(
        cls, spec: Spec, *, without: frozenset[str] = frozenset(), part_size: int | None = None, lazy: bool = False
    ) -> Engine:
        """Compiles all at once unless `lazy`. Tests pass a small `part_size`, so that short texts are divided too."""
        from tokenmill.compile import models, pipeline, post_processors, tables

        if unknown := set(without) - SHORTCUTS:
            raise ValueError(f"there is no shortcut named {sorted(unknown)}")
        base = pipeline.compile_base(spec, without) | (tables.scalars(part_size=part_size) if part_size else {})
        metadata = {
            "without": sorted(without),
            "model_type": type(spec.model).__name__,
            "vocab_size": len(spec.model.vocab),
            "is_random": models.is_random(spec.model),
            "corrected": spec.corrected,
            "runs_in_python": spec.python_class is not None,
            "seed": models.seed_of(spec.model),
            "templates": post_processors.compile_templates(spec.post_processors),
        }
        engine = cls(base, metadata, lambda: spec)
        engine.added_tokens, engine._decoders = spec.added_tokens, spec.decoders
        if not lazy:
            _ = engine._encoder, engine._decoder
        return engine

    @classmethod
    def from_tables(cls, tables: Tables) -> Engine:
        """The inverse of `to_tables`. Raises ValueError if the core refuses a table."""

        def get_spec() -> Spec:
            from tokenmill.engine import spec_blob

            spec: Spec = spec_blob.load(tables["stored.spec"])
            return spec

        base = ungroup("base", tables) | {key: table for key, table in tables.items() if key.startswith("stored.")}
        metadata = json.loads(bytes(tables["metadata"]))
        engine = cls(base, metadata, get_spec)
        engine._overlay = ungroup("overlay", tables)
        engine._decoding = ungroup("decoder", tables), metadata["decoders_left"]
        _ = engine._encoder, engine._decoder
        return engine

    def to_tables(self) -> Tables:
        from tokenmill.engine import spec_blob

        decoder_tables, decoders_left = self._decoding
        return {
            **group("base", {key: table for key, table in self._base.items() if not key.startswith("stored.")}),
            **group("overlay", self._overlay),
            **group("decoder", decoder_tables),
            "stored.spec": spec_blob.dump(self.spec),
            "stored.decoders": spec_blob.dump(self._decoders),
            "stored.added_tokens": json.dumps(self.added_tokens).encode(),
            "metadata": json.dumps(self._metadata | {"decoders_left": decoders_left}).encode(),
        }

    # Changed copies

    def _copy(self, *forgotten: str) -> Engine:
        copy = object.__new__(Engine)
        vars(copy).update({name: value for name, value in vars(self).copy().items() if name not in forgotten})
        return copy

    def with_added_tokens(self, entries: tuple[AddedEntry, ...]) -> Engine:
        """Shares the vocabulary's tables, and compiles the rest on first use."""
        if self._metadata["corrected"] and _any_normalized(entries) and not _any_normalized(self.added_tokens):
            import dataclasses

            from tokenmill.load.formats.sentencepiece_pipelines import with_late_prefix

            if (spec := with_late_prefix(self.spec)) is not self.spec:
                return Engine.from_spec(dataclasses.replace(spec, added_tokens=entries), without=self._without)
        copy = self._copy(*_MADE_WITH_ADDED_TOKENS)
        copy.added_tokens = entries
        if (loaded := vars(self).get("spec")) is not None:
            copy._get_spec = lambda: loaded  # not `self.spec`, which would keep this engine and its caches alive
        return copy

    def without_matching(self, ids: frozenset[int]) -> Engine:
        """A copy on which no text encodes to these ids, as added tokens or through the model. It decodes as before.

        The model keeps its single characters, which no other token could cover. `spec` does not show the change.
        """
        from tokenmill.compile.added_tokens import compile_passes
        from tokenmill.compile.pipeline import compile_word_table
        from tokenmill.compile.python_classes import searched_tokens
        from tokenmill.compile.unmatched import unmatch

        copy = self._copy("_encoder")
        # A cut that is safe beside more added tokens is safe beside fewer, so the cuts stay.
        searched = searched_tokens(self.spec) if self._metadata["runs_in_python"] else self.added_tokens
        matched = [entry for entry in searched if entry.id not in ids]
        copy._overlay = self._overlay | compile_passes(matched, self._added_texts)
        if in_model := [token_id for token_id in ids if len(self._vocabulary.token_of(token_id) or "") > 1]:
            copy._base = unmatch(self._base, in_model)
            copy._overlay |= compile_word_table(copy._base | copy._overlay, self._without)
        return copy

    def with_post_processors(self, processors: tuple[PostProcessor, ...]) -> Engine:
        import dataclasses

        from tokenmill.compile.post_processors import compile_templates

        spec = dataclasses.replace(self.spec, post_processors=processors)
        copy = self._copy("spec", "special_token_counts")
        copy._metadata = self._metadata | {"templates": compile_templates(processors)}
        copy._get_spec = lambda: spec
        return copy

    # Made on first use

    @cached_property
    def spec(self) -> Spec:
        import dataclasses

        return dataclasses.replace(self._get_spec(), added_tokens=self.added_tokens)

    @cached_property
    def added_tokens(self) -> tuple[AddedEntry, ...]:
        from tokenmill.added import AddedEntry

        return tuple(AddedEntry(*row) for row in json.loads(bytes(self._base["stored.added_tokens"])))

    @cached_property
    def _decoders(self) -> tuple[Decoder, ...] | None:
        from tokenmill.engine import spec_blob

        stored: tuple[Decoder, ...] | None = spec_blob.load(self._base["stored.decoders"])
        return stored

    @cached_property
    def _normalizer(self) -> _core.Rewriter:
        return _core.Rewriter(ungroup("normalizers", self._base))

    @cached_property
    def _added_texts(self) -> dict[int, str]:
        normalize = str if self._metadata["runs_in_python"] else self.normalize
        return {e.id: normalize(e.content) if e.normalized else e.content for e in self.added_tokens}

    @cached_property
    def _added_names(self) -> dict[int, str]:
        """What `id_to_token` gives. In tokenizers that is the normalized text, for a token with `normalized=True`."""
        return {e.id: e.content for e in self.added_tokens} if self._metadata["corrected"] else self._added_texts

    @cached_property
    def _texts_for_decoders(self) -> dict[int, str]:
        """What the decoders get in place of each added token."""
        texts = self._added_texts
        return decoders.texts_for_decoders(self.spec, texts) if self._metadata["corrected"] else texts

    @cached_property
    def _added_ids(self) -> dict[str, int]:
        return {entry.content: entry.id for entry in self.added_tokens}

    @cached_property
    def _overlay(self) -> Tables:
        from tokenmill.compile.pipeline import compile_overlay

        return compile_overlay(self.spec, self._base, self._added_texts, self._without)

    @cached_property
    def _encoder(self) -> _core.Encoder:
        encoder = _core.Encoder(self._base | self._overlay)
        seed = self._metadata["seed"]
        encoder.reseed(int.from_bytes(os.urandom(8), "little") if seed is None else seed % (1 << 64))
        return encoder

    @cached_property
    def _decoding(self) -> tuple[Tables, int | None]:
        """The decoder's tables, and how many decoders must still run on their result. None: run all in Python."""
        tokens, ids = decoders.tokens_by_id(self.spec.model, self._texts_for_decoders)
        # tokenizers skips a special token by comparing texts, and so keeps one that the normalizer has changed.
        special, names = {entry.content for entry in self.added_tokens if entry.special}, self._added_names
        special_ids = {int(ids[place]) for place, token in enumerate(tokens) if token in special} - names.keys()
        special_ids.update(token_id for token_id, name in names.items() if name in special)
        tables, remaining = decoders.compile_decoder(self._decoders, tokens, ids, special_ids)
        return tables, None if "decode_table" in self._without else remaining

    @cached_property
    def _decoder(self) -> _core.Decoder:
        return _core.Decoder(self._decoding[0])

    @cached_property
    def _finish(self) -> Callable[[str, str], str] | None:
        """Runs the decoders that the table leaves, on the joined text."""
        remaining = self._decoding[1]
        return decoders.for_joined_text((self._decoders or ())[-remaining:]) if remaining else None

    # The vocabulary

    @cached_property
    def ids_of(self) -> Callable[[str | Iterable[str], int | None], Any]:
        """`ids_of(tokens, unknown_id)` gives an id for a str, and else a list. No Python runs in the call."""
        return partial(self._vocabulary.ids_of, self._added_ids)

    @cached_property
    def tokens_of(self) -> Callable[[int | Iterable[int]], Any]:
        """`tokens_of(ids)` gives a token or None for an int, and else a list."""
        return partial(self._vocabulary.tokens_of, self._added_names)

    def id_in_vocab(self, token: str) -> int | None:
        return self._vocabulary.id_of(token)

    def token_to_id(self, token: str) -> int | None:
        added = self._added_ids.get(token)
        return self._vocabulary.id_of(token) if added is None else added

    def id_to_token(self, token_id: int) -> str | None:
        added = self._added_names.get(token_id)
        return self._vocabulary.token_of(token_id) if added is None else added

    def get_vocab(self) -> dict[str, int]:
        vocab = self._vocabulary.to_dict()
        vocab.update(self._added_ids)
        return vocab

    def get_added_vocab(self) -> dict[str, int]:
        return self._added_ids.copy()

    def token_bytes(self, token_id: int) -> bytes | None:
        """What the token decodes to in the middle of a text."""
        return self._decoder.token_bytes(token_id)

    # Encoding

    @property
    def has_normalizer(self) -> bool:
        return any(self._base["normalizers.count"])

    def normalize(self, text: str) -> str:
        return self._normalizer.apply(text)

    def pre_tokenize(self, normalized: str) -> list[tuple[str, tuple[int, int]]]:
        words = self._encoder.pre_tokenize(normalized)
        if not any(self._base.get("model.reads_bytes", b"")):
            return words
        from tokenmill.spec.byte_alphabet import to_alphabet

        return [(to_alphabet(word.encode()), span) for word, span in words]

    @cached_property
    def special_token_counts(self) -> tuple[int, ...]:
        """How many tokens the post-processor adds to one sequence, and to a pair."""
        templates = self._metadata["templates"]["with"]
        return tuple(sum(slot[0] == _SPECIAL_SLOT for slot in templates[kind]) for kind in ("single", "pair"))

    def num_special_tokens(self, pair: bool) -> int:
        return self.special_token_counts[bool(pair)]

    def fill_template(self, first: Sequence[int], second: Sequence[int] | None) -> tuple[list[int], list[int]]:
        """The ids and the type ids of sequences that are encoded already, with the special tokens around them."""
        ids: list[int] = []
        type_ids: list[int] = []
        slots = self._metadata["templates"]["with"]["single" if second is None else "pair"]
        for sequence, token_id, type_id, *_ in slots:
            part = [token_id] if sequence == _SPECIAL_SLOT else second if sequence and second is not None else first
            ids.extend(part)
            type_ids.extend([type_id] * len(part))
        return ids, type_ids

    @property
    def omits_repeats(self) -> bool:
        """Whether the template leaves a special token out behind a sequence that ends with it."""
        return bool(self._metadata["templates"]["omits_repeats"])

    def plan(self, options: EncodeOptions = DEFAULT_OPTIONS, pad_token: str = "", pad_id: int = 0) -> _core.Plan:
        """Prepares the core for one combination of resolved options. That takes microseconds, so keep the plan."""
        stride, room = options.stride, (options.max_length or 0) - self.num_special_tokens(pair=False)
        if options.truncation and 0 <= room < stride:
            raise ValueError(f"stride {stride} must be less than the {room} tokens that max_length leaves to the text")
        templates, pad_type = self._metadata["templates"], options.pad_type_id
        slots = templates["with" if options.add_special_tokens else "without"]
        pad, omits = (_SPECIAL_SLOT, pad_id, pad_type, pad_type, pad_token), templates["omits_repeats"]
        return self._encoder.plan(
            options,
            **slots,
            trims=templates["trims"],
            pad=pad,
            omits_repeats=omits and bool(options.add_special_tokens),
        )

    # Decoding

    def decode(self, ids: _core.Ids, skip_special_tokens: bool, errors: str = "replace") -> str:
        return self.decode_rows((ids,), skip_special_tokens, errors)[0]

    def decode_rows(self, rows: Sequence[_core.Ids], skip_special_tokens: bool, errors: str = "replace") -> list[str]:
        skip, remaining = bool(skip_special_tokens), self._decoding[1]
        if remaining is None:
            tokens = ([self.id_to_token(i) or "" for i in self._decoder.kept_ids(row, skip)] for row in rows)
            return [self.decode_tokens(row, errors) for row in tokens]
        texts = self._decoder.decode_rows(rows, skip, errors)
        finish = self._finish
        return texts if finish is None else [finish(text, errors) for text in texts]

    @cached_property
    def decode_tokens(self) -> Callable[..., str]:
        """`decode_tokens(tokens, errors="replace")` goes by the tokens' ids, if the decode table has them all."""
        by_decoders = self._copy("_encoder")._run_decoders  # a method of this engine would make a reference cycle
        if self._decoding[1] is None:
            return by_decoders
        # An added token takes over the entry of its id, even where the model has another text for that id.
        exceptions: dict[str | None, int | None] = dict.fromkeys(map(self._vocabulary.token_of, self._added_names))
        exceptions.update({name: token_id for token_id, name in self._added_names.items()})
        return _core.TokenDecoder(self._decoder, self._vocabulary, exceptions, self._finish, by_decoders).decode

    def _run_decoders(self, tokens: Sequence[str], errors: str = "replace") -> str:
        "".join(tokens).encode()  # refuses what is no text, which some decoders would hand on
        if self._metadata["corrected"]:
            added = self._added_ids
            tokens = [self._texts_for_decoders[added[token]] if token in added else token for token in tokens]
        return decoders.decode_tokens(self._decoders, tokens, errors)
