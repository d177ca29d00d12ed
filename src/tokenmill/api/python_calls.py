"""Runs one call of a class that transformers runs as Python: from texts and options to a BatchEncoding.

Single texts mostly give what they do in any class, and the core lays those out. For all else it only encodes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from tokenmill.api import calls, collation
from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.engine import IDS, EncodeOptions
from tokenmill.spec.post_processors import SpecialSlot, TemplateProcessing
from tokenmill.state import State

Ids = list[int]
_SEQUENCES = (list, tuple)


class Layout:
    """Puts a template's special tokens around one sequence or two."""

    def __init__(self, state: State, special_tokens_mask: Callable[[Ids, Ids | None], Ids] | None = None) -> None:
        """A class may have a `special_tokens_mask` of its own."""
        self._engine = state.engine
        self.special_tokens_mask = special_tokens_mask or self.template_mask

    def _slots(self, first: Ids, second: Ids | None) -> Iterator[tuple[Ids, bool, int]]:
        """The ids of each slot, whether they are special tokens, and their type."""
        (template,) = self._engine.spec.post_processors
        assert isinstance(template, TemplateProcessing)
        for slot in template.single if second is None else template.pair:
            if isinstance(slot, SpecialSlot):
                yield list(slot.ids), True, slot.type_id
            else:
                yield first if slot.id == "A" else second or [], False, slot.type_id

    def ids(self, first: Ids, second: Ids | None) -> Ids:
        row, ending = list[int](), list[int]()
        for ids, is_special, _ in self._slots(first, second):
            if not (is_special and ids == ending and self._engine.omits_repeats):
                row += ids
            ending = [] if is_special else list(ids[-1:])
        return row

    def template_mask(self, first: Ids, second: Ids | None) -> Ids:
        return list(chain.from_iterable([int(special)] * len(ids) for ids, special, _ in self._slots(first, second)))

    def type_ids(self, first: Ids, second: Ids | None) -> Ids:
        """Where there are two types, the first lasts as long as the first sequence would with its special tokens."""
        slots = list(self._slots(first, second))
        length = sum(len(ids) for ids, _, _ in slots)
        zeros = len(self.template_mask(first, None)) if any(type_id for _, _, type_id in slots) else length
        return [0] * zeros + [1] * (length - zeros)


def encode(state: State, layout: Layout, given: EncodeOptions, text: Any, text_pair: Any) -> BatchEncoding:
    """`given` has no stride, unless it asks for the overflow."""
    if text_pair is None and _suits_core(state, given, text):
        return BatchEncoding(calls.encode(state, given, text).data)
    is_batch = _is_batch(text, given.is_split_into_words)
    samples = _samples(text, text_pair, given.is_split_into_words) if is_batch else [(text, text_pair)]
    sequences = _encoded(
        state, given, [each for one, two in samples for each in ((one,) if two is None else (one, two))]
    )
    encoded = [(next(sequences), None if second is None else next(sequences)) for _, second in samples]
    return lay_out(state, layout, given, encoded, is_batch, prepend_batch_axis=not is_batch)


def lay_out(
    state: State,
    layout: Layout,
    given: EncodeOptions,
    samples: list[tuple[Ids, Ids | None]],
    is_batch: bool,
    prepend_batch_axis: bool,
) -> BatchEncoding:
    """Truncates, adds the special tokens, and pads."""
    options = state.resolve(given)
    rows = [_row(state, layout, options, *sample) for sample in samples]
    longest = max((len(row["input_ids"]) for row in rows), default=0)
    if options.verbose and options.max_length is None and longest > state.model_max_length:
        calls.warn_of_length(state, longest)

    for row in rows if is_batch and options.return_length else ():
        row["length"] = len(row["input_ids"])
    keys = dict.fromkeys(chain(["input_ids"], *rows))
    columns = {key: [row[key] for row in rows if key in row] for key in keys} if is_batch else rows[0]
    data = collation.pad(state, given._replace(return_tensors=None, verbose=False), columns).data
    if options.return_length and not is_batch:
        data["length"] = len(data["input_ids"])
    return BatchEncoding(data, tensor_type=options.return_tensors, prepend_batch_axis=prepend_batch_axis)


def _suits_core(state: State, given: EncodeOptions, text: Any) -> bool:
    is_text = type(text) is str
    if given.is_split_into_words or not (is_text or (type(text) in _SEQUENCES and set(map(type, text)) == {str})):
        return False
    if given.return_overflowing_tokens or given.return_length or given.return_special_tokens_mask:
        return False
    options = state.prepare(given)[0]
    specials = state.engine.num_special_tokens(False) if options.add_special_tokens else 0
    if options.truncation and (options.truncation == "only_second" or (options.max_length or 0) <= specials):
        return False
    if is_text and options.padding and not specials:  # a lone row with no token is not padded
        return False
    # Where the template leaves out a second EOS, the types still count it.
    return not (_wants_types(state, options) and state.engine.omits_repeats)


def _wants_types(state: State, options: EncodeOptions) -> bool:
    asked = options.return_token_type_ids
    return "token_type_ids" in state.model_input_names if asked is None else asked


def _is_batch(text: Any, is_split_into_words: bool) -> bool:
    if not isinstance(text, _SEQUENCES):
        return False
    if is_split_into_words:
        return bool(text) and isinstance(text[0], _SEQUENCES)
    return not text or isinstance(text[0], (str, *_SEQUENCES))


def _samples(texts: Any, pairs: Any, is_split_into_words: bool) -> list[tuple[Any, Any]]:
    """A batch may hold pairs in any of its places. Among lists of words, only a tuple is a pair."""
    if pairs is not None and (not isinstance(pairs, _SEQUENCES) or len(pairs) != len(texts)):
        raise ValueError("with a batch of texts, `text_pair` must be a list or tuple of the same length")
    samples = []
    for text, pair in zip(texts, pairs or [None] * len(texts), strict=True):
        if pair is None and isinstance(text, _SEQUENCES) and text and not isinstance(text[0], int):
            if len(text) == 2 and (isinstance(text, tuple) or not is_split_into_words):
                text, pair = text
            elif len(text) == 1:
                text = text[0]
            elif not is_split_into_words:
                raise ValueError(f"a sample of a batch is one text or two, not {len(text)}")
        samples.append((text, pair))
    return samples


def _encoded(state: State, options: EncodeOptions, sequences: list[Any]) -> Iterator[Ids]:
    """The ids of each text or list of words. A list of ids stays as it is."""
    texts = [_texts_in(sequence, options.is_split_into_words) for sequence in sequences]
    plan = state.plan(EncodeOptions(add_special_tokens=False, split_special_tokens=options.split_special_tokens))
    rows = iter(plan.rows(list(chain.from_iterable(texts)), None, IDS).lists("input_ids"))
    for sequence, own in zip(sequences, texts, strict=True):
        yield next(rows) if len(own) == 1 else list(chain.from_iterable(islice(rows, len(own))) if own else sequence)


def _texts_in(sequence: Any, is_split_into_words: bool) -> Any:
    if isinstance(sequence, str):
        return (sequence,)
    first = sequence[0] if isinstance(sequence, _SEQUENCES) and sequence else None
    if isinstance(first, int) or (is_split_into_words and isinstance(first, str)):
        return () if isinstance(first, int) else sequence
    raise ValueError(f"a text must be a str, a list of ids or a list of words, not {sequence!r:.60}")


def _row(state: State, layout: Layout, options: EncodeOptions, first: Ids, second: Ids | None) -> dict[str, Any]:
    if options.return_overflowing_tokens and options.truncation == "longest_first" and second is not None:
        raise ValueError("a pair has overflowing tokens only with truncation='only_first' or 'only_second'")
    adds, overflow = options.add_special_tokens, list[int]()
    length = len(first) + len(second or ()) + (state.engine.num_special_tokens(second is not None) if adds else 0)
    excess = length - options.max_length if options.truncation and options.max_length else 0
    if excess > 0:
        side = options.truncation_side or "right"
        first, second, overflow = truncated(first, second, excess, options.truncation, options.stride, side)

    ids = layout.ids(first, second) if adds else first + (second or [])
    row: dict[str, Any] = {"input_ids": ids}
    if _wants_types(state, options):
        row["token_type_ids"] = layout.type_ids(first, second) if adds else [0] * len(ids)
    if options.return_special_tokens_mask:
        row["special_tokens_mask"] = layout.special_tokens_mask(first, second) if adds else [0] * len(ids)
    if overflow and options.return_overflowing_tokens and not options.return_tensors:
        row |= {"overflowing_tokens": overflow, "num_truncated_tokens": excess}
    return row


def truncated(
    first: Ids, second: Ids | None, excess: int, strategy: str, stride: int, side: str
) -> tuple[Ids, Ids | None, Ids]:
    """The two without `excess` ids, or without as many as may go, and those ids with `stride` more that stay."""

    def cut(ids: Ids, count: int) -> tuple[Ids, Ids]:
        kept, shown = max(len(ids) - count, 0), max(len(ids) - count - stride, 0)
        return (ids[:kept], ids[shown:]) if side == "right" else (ids[len(ids) - kept :], ids[: len(ids) - shown])

    if excess <= 0 or strategy == "do_not_truncate" or (strategy == "only_second" and not second):
        return first, second, []
    if strategy == "only_first" or second is None:
        first, overflow = cut(first, excess)
        return first, second, overflow
    if strategy == "only_second":
        second, overflow = cut(second, excess)
        return first, second, overflow
    # The longer one shrinks to the other's length, and then both do. An odd token that is left goes to the first.
    from_first = min(max((excess + len(first) - len(second)) // 2, 0), excess)
    is_dropped = side == "left" and not second
    return cut(first, from_first)[0], None if is_dropped else cut(second, excess - from_first)[0], []
