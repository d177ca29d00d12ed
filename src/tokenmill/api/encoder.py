"""The part of a tokenizer that turns text into ids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.api.encoding import EncodedCall
from tokenmill.api.lengths import checked_length, checked_side, resolve_call, resolve_lengths
from tokenmill.api.samples import read_samples
from tokenmill.api.snapshot import PlanOptions, Snapshot
from tokenmill.api.tensors import check_tensor_type, tensor_of, tensor_of_column
from tokenmill.api.vocabulary import Vocabulary
from tokenmill.engine import IDS, OFFSETS, WORDS

if TYPE_CHECKING:
    from tokenmill.api.flat import FlatBatch

_ENCODE_POSITIONALS = ("padding", "truncation", "max_length", "stride", "padding_side", "return_tensors")
_ONLY_IDS: dict[str, Any] = {"return_token_type_ids": False, "return_attention_mask": False}
_TOO_LONG = "sequence-length-is-longer-than-the-specified-maximum"


class Encoder(Vocabulary):
    model_max_length: int
    model_input_names: list[str]
    padding_side: str
    truncation_side: str
    deprecation_warnings: dict[str, bool]

    @property
    def pad_token_type_id(self) -> int:
        return 0

    @property
    def split_special_tokens(self) -> bool:
        """Whether special tokens in a text are encoded as ordinary text, unless a call says otherwise."""
        return self._snapshot.split_special_tokens

    @split_special_tokens.setter
    def split_special_tokens(self, value: bool) -> None:
        self._change(split_special_tokens=bool(value))

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._snapshot.engine.num_special_tokens(bool(pair))

    @property
    def max_len_single_sentence(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=False)

    @property
    def max_len_sentences_pair(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=True)

    def encode(
        self, text: Any, text_pair: Any = None, add_special_tokens: bool = True, *positional: Any, **options: Any
    ) -> Any:
        """The ids of a text, as a list. It takes the options of a call, and is quickest with none."""
        if text_pair is None and not options and not positional and type(text) is str:
            try:
                return self._snapshot.encoders[add_special_tokens](text)
            except KeyError:
                return self._snapshot.encoder(bool(add_special_tokens))(text)
        if len(positional) > len(_ENCODE_POSITIONALS):
            raise TypeError(f"encode() takes no positional argument after {_ENCODE_POSITIONALS[-1]}")
        named = dict(zip(_ENCODE_POSITIONALS, positional, strict=False)) if positional else {}
        return self(text, text_pair, add_special_tokens=add_special_tokens, **named, **_ONLY_IDS | options)["input_ids"]

    def tokenize(
        self,
        text: Any,
        pair: Any = None,
        add_special_tokens: bool = False,
        *,
        is_split_into_words: bool = False,
        split_special_tokens: bool | None = None,
        verbose: bool = True,
    ) -> list[str]:
        """The tokens of a text, as the vocabulary spells them."""
        snapshot = self._snapshot
        options = self._plan_options(snapshot, add_special_tokens, split_special_tokens, is_split_into_words)
        texts, pairs, _ = read_samples(text, pair, is_split_into_words)
        tokens = snapshot.plan(options).rows(texts[:1], pairs and pairs[:1], WORDS).tokens(0) if texts else []
        if verbose and len(tokens) > self.model_max_length > 0 and _TOO_LONG not in self.deprecation_warnings:
            self._warn_of_length(len(tokens))
        return tokens

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        verbose: bool = True,
        tokenizer_kwargs: dict[str, Any] | None = None,
        *,
        split_special_tokens: bool | None = None,
        max_target_length: int | None = None,
    ) -> BatchEncoding:
        """Encode a text, a pair or a batch for a model. The arguments and the result are those of transformers."""
        if tokenizer_kwargs:
            arguments: dict[str, Any] = locals() | {"tokenizer_kwargs": None} | tokenizer_kwargs
            return Encoder.__call__(**arguments)
        if text is None and text_target is None:
            raise ValueError("You need to specify either `text` or `text_target`.")
        if return_tensors is not None:
            check_tensor_type(return_tensors)

        columns = ["input_ids"]
        if "token_type_ids" in self.model_input_names if return_token_type_ids is None else return_token_type_ids:
            columns.append("token_type_ids")
        if "attention_mask" in self.model_input_names if return_attention_mask is None else return_attention_mask:
            columns.append("attention_mask")
        if return_special_tokens_mask:
            columns.append("special_tokens_mask")
        if return_offsets_mapping:
            columns.append("offset_mapping")

        snapshot = self._snapshot
        options, has_length = resolve_call(
            add_special_tokens,
            snapshot.split_special_tokens if split_special_tokens is None else split_special_tokens,
            is_split_into_words,
            truncation,
            max_length,
            self.model_max_length,
            self.truncation_side,
            stride,
            return_overflowing_tokens,
            padding,
            pad_to_multiple_of,
            self.padding_side if padding_side is None else padding_side,
            verbose,
        )
        warn = verbose and not has_length and _TOO_LONG not in self.deprecation_warnings
        if text is not None:
            result = self._result(snapshot, options, text, text_pair, columns, return_length, return_tensors, warn)
            if text_target is None:
                return result
            columns = ["input_ids"]
        if max_target_length is not None:
            options = options._replace(max_length=checked_length("max_target_length", max_target_length))
        target = self._result(
            self._for_targets(snapshot),
            options,
            text_target,
            text_pair_target,
            columns,
            return_length,
            return_tensors,
            warn,
        )
        if text is None:
            return target
        result["labels"] = target["input_ids"]
        return result

    def _for_targets(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def _result(
        self,
        snapshot: Snapshot,
        options: PlanOptions,
        text: Any,
        text_pair: Any,
        columns: list[str],
        with_length: bool,
        tensor_type: str | None,
        warn_if_long: bool,
    ) -> BatchEncoding:
        texts, pairs, is_batch = read_samples(text, text_pair, options.is_split_into_words)
        call = EncodedCall(snapshot, options, texts, pairs, OFFSETS if columns[-1] == "offset_mapping" else IDS)
        rows = call.rows
        if tensor_type is not None:
            data = {column: tensor_of_column(rows, column, tensor_type) for column in columns}
        elif is_batch or options.overflow:
            data = {column: rows.lists(column) for column in columns}
        else:
            data = {column: rows.lists(column)[0] for column in columns}
        if with_length:
            data["length"] = tensor_of(rows.lengths(), "length", tensor_type)
        if options.overflow:
            data["overflow_to_sample_mapping"] = tensor_of(rows.samples(), "overflow_to_sample_mapping", tensor_type)
        if warn_if_long and (longest := max(rows.lengths() or [0])) > self.model_max_length > 0:
            self._warn_of_length(longest)
        return BatchEncoding(data, call)

    def _warn_of_length(self, length: int) -> None:
        import logging

        self.deprecation_warnings[_TOO_LONG] = True
        logging.getLogger("tokenmill").warning(
            "A sequence of %d tokens is longer than this model's maximum of %d", length, self.model_max_length
        )

    def _plan_options(
        self, snapshot: Snapshot, add_special_tokens: bool, split_special_tokens: bool | None, words: bool = False
    ) -> PlanOptions:
        split = snapshot.split_special_tokens if split_special_tokens is None else bool(split_special_tokens)
        return PlanOptions(bool(add_special_tokens), split, bool(words))

    def pad(
        self,
        encoded_inputs: Any,
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad what is already encoded: one sample, a dict of columns, or a list of samples."""
        from tokenmill.api.padding import Padder

        pads, _, length = resolve_lengths(padding, None, max_length, self.model_max_length, verbose)
        padder = Padder(
            main_column=self.model_input_names[0],
            strategy=pads,
            length=length or 0,
            multiple=checked_length("pad_to_multiple_of", pad_to_multiple_of),
            side=checked_side("padding_side", self.padding_side if padding_side is None else padding_side),
            pad_id=self._snapshot.pad_id() if pads else 0,
            with_mask=(
                "attention_mask" in self.model_input_names if return_attention_mask is None else return_attention_mask
            ),
        )
        return padder.pad(encoded_inputs, return_tensors)

    def encode_batch(
        self,
        texts: Any,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        split_special_tokens: bool | None = None,
        return_offsets: bool = False,
    ) -> FlatBatch:
        """Encode many texts into one flat array: the quickest way through a corpus.

        `texts` is a list, or a NumPy or Arrow array of strings. `max_length` truncates each row.
        """
        from tokenmill.api.flat import FlatBatch, native_texts

        snapshot = self._snapshot
        options = self._plan_options(snapshot, add_special_tokens, split_special_tokens)
        if max_length is not None:
            options = options._replace(
                truncation="longest_first",
                max_length=checked_length("max_length", max_length),
                truncation_side=checked_side("truncation_side", self.truncation_side),
            )
        return FlatBatch(*snapshot.plan(options).flat(native_texts(texts), bool(return_offsets)))

    def count(self, text: Any, *, add_special_tokens: bool = True, split_special_tokens: bool | None = None) -> Any:
        """How many ids `encode` gives: an int for one text, and an array for anything that `encode_batch` takes."""
        snapshot = self._snapshot
        plan = snapshot.plan(self._plan_options(snapshot, add_special_tokens, split_special_tokens))
        if isinstance(text, str):
            return int(plan.count([text])[0])
        from tokenmill.api.flat import native_texts

        return plan.count(native_texts(text))

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> list[str]:
        """Slices that cover the text, each of which encodes to at most `max_tokens` ids.

        Neighbours share about `overlap` tokens. With no overlap the slices join back into the text.
        """
        from tokenmill.api.chunks import chunk_spans

        snapshot = self._snapshot
        plan = snapshot.plan(self._plan_options(snapshot, False, split_special_tokens))
        reserved = snapshot.engine.num_special_tokens(False) if add_special_tokens else 0
        return [text[start:end] for start, end in chunk_spans(plan, text, max_tokens - reserved, overlap)]
