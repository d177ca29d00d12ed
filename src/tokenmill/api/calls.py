"""Runs one call of a tokenizer: from texts and options to a BatchEncoding."""

from __future__ import annotations

from typing import Any

from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.api.encoding import EncodedCall
from tokenmill.api.samples import read_samples
from tokenmill.api.tensors import tensor_of, tensor_of_column
from tokenmill.engine import IDS, OFFSETS, TOKENS, EncodeOptions
from tokenmill.state import State

_TOO_LONG = "sequence-length-is-longer-than-the-specified-maximum"

# More columns, by name: for each text its layers of (start, end, label) spans, and the label of the other tokens.
Labels = dict[str, tuple[list[list[list[tuple[int, int, int]]]], int]]


def encode(
    state: State,
    options: EncodeOptions,
    text: Any,
    text_pair: Any = None,
    target: Any = None,
    target_pair: Any = None,
    labels: Labels | None = None,
) -> BatchEncoding:
    if text is None and target is None:
        raise ValueError("You need to specify either `text` or `text_target`.")
    if text is None:
        return _encode(_for_targets(state), options, target, target_pair)
    for_text = options if options.max_target_length is None else options._replace(max_target_length=None)
    result = _encode(state, for_text, text, text_pair, labels)
    if target is not None:
        result["labels"] = _encode(_for_targets(state), options, target, target_pair)["input_ids"]
    return result


def tokenize(state: State, options: EncodeOptions, text: Any, text_pair: Any) -> list[str]:
    """The tokens of the first sample."""
    texts, pairs, _ = read_samples(text, text_pair, options.is_split_into_words)
    tokens = state.plan(options).rows(texts[:1], pairs and pairs[:1], TOKENS).tokens(0) if texts else []
    if options.verbose and len(tokens) > state.model_max_length:
        warn_of_length(state, len(tokens))
    return tokens


def _encode(
    state: State, given: EncodeOptions, text: Any, text_pair: Any, labels: Labels | None = None
) -> BatchEncoding:
    options, plan = state.prepare(given)
    texts, pairs, is_batch = read_samples(text, text_pair, options.is_split_into_words)
    # A look-up such as `tokens()` encodes again, unless a second run would sample other tokens.
    detail = TOKENS if state.engine.is_random else OFFSETS if labels or options.return_offsets_mapping else IDS
    rows, tensor_type = plan.rows(texts, pairs, detail), options.return_tensors
    result = BatchEncoding(None, EncodedCall(state, given, detail, rows))
    data, has_rows = result.data, is_batch or options.return_overflowing_tokens
    for column in _columns(options, state.model_input_names):
        if tensor_type is not None:
            data[column] = tensor_of_column(rows, column, tensor_type)
        else:
            data[column] = rows.lists(column) if has_rows else rows.row(column, 0)
    if options.return_length:
        data["length"] = tensor_of(rows.lengths(), "length", tensor_type)
    if options.return_overflowing_tokens:
        data["overflow_to_sample_mapping"] = tensor_of(rows.samples(), "overflow_to_sample_mapping", tensor_type)
    for name, (layers, fallback) in labels.items() if labels else ():
        values = rows.labels(layers, fallback)
        data[name] = tensor_of(values, name, tensor_type) if has_rows or tensor_type else values[0]
    if options.verbose and options.max_length is None and (longest := rows.longest()) > state.model_max_length:
        warn_of_length(state, longest)
    return result


def _columns(options: EncodeOptions, model_input_names: list[str]) -> list[str]:
    columns, type_ids, mask = ["input_ids"], options.return_token_type_ids, options.return_attention_mask
    if "token_type_ids" in model_input_names if type_ids is None else type_ids:
        columns.append("token_type_ids")
    if "attention_mask" in model_input_names if mask is None else mask:
        columns.append("attention_mask")
    if options.return_special_tokens_mask:
        columns.append("special_tokens_mask")
    if options.return_offsets_mapping:
        columns.append("offset_mapping")
    return columns


def _for_targets(state: State) -> State:
    """A translation model's target starts or ends with the code of `tgt_lang`, not of `src_lang`."""
    if state.template_rule != "languages":
        return state
    from tokenmill.load.post_processors import prefix_processors

    return state.variant(
        ("targets", state.init_kwargs.get("tgt_lang")),
        lambda: state.engine.with_post_processors(
            prefix_processors(state.settings(), state.id_or_unknown, target=True)
        ),
    )


def warn_of_length(state: State, length: int) -> None:
    if state.model_max_length > 0 and _TOO_LONG not in state.deprecation_warnings:
        import logging

        state.deprecation_warnings[_TOO_LONG] = True
        logging.getLogger("tokenmill").warning(
            "A sequence of %d tokens is longer than this model's maximum of %d", length, state.model_max_length
        )
