"""Truncation and post-processing of rows that hold their own lists, for `post_process` and for overflow.

The core does the same as it encodes, but only from texts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from tokenmill.api.stored_row import StoredRow, merged, special_values
from tokenmill.compat.tokenizers.lengths import Truncation
from tokenmill.spec.post_processors import (
    BertProcessing,
    ByteLevel,
    PostProcessor,
    RobertaProcessing,
    SequenceSlot,
    TemplateProcessing,
)

# Unicode's White_Space, and a space in the byte-level alphabet.
_SPACES = frozenset("Ġ \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000").union(map(chr, range(0x2000, 0x200B)))


def truncate(rows: list[StoredRow], truncation: Truncation, special_tokens: int) -> list[StoredRow]:
    """`rows` holds one sequence or a pair."""
    budget, sizes = truncation.max_length - special_tokens, [row.size for row in rows]
    if budget < 0 or sum(sizes) <= budget:
        return rows
    if budget == 0 or (truncation.strategy != "only_second" and len(rows) == 1):
        sizes = [budget] * len(rows)
    elif len(rows) == 1:
        raise ValueError("the strategy 'only_second' needs a second sequence")
    elif truncation.strategy == "longest_first":
        shorter = sizes[0] > sizes[1]
        sizes[shorter] = min(sizes[shorter], budget // 2)
        sizes[not shorter] = budget - sizes[shorter]
    else:
        chosen = truncation.strategy == "only_second"
        sizes[chosen] = budget - sizes[not chosen]
        if sizes[chosen] <= 0:
            raise ValueError("the sequence that may be truncated is too short to bring the pair within max_length")
    left = truncation.direction == "left"
    return [row.truncated(size, truncation.stride, left) for row, size in zip(rows, sizes, strict=True)]


def join(rows: list[StoredRow], processors: Sequence[PostProcessor], add_special_tokens: bool) -> StoredRow:
    if not processors:
        return rows[0] if len(rows) == 1 else merged(map(StoredRow.as_sequence, rows, (0, 1)), False)
    rows = [_typed(_each_window(StoredRow.as_sequence, row, number), number) for number, row in enumerate(rows)]
    for processor in processors:
        if isinstance(processor, ByteLevel | RobertaProcessing) and processor.trim_offsets:
            rows = [_each_window(_trimmed, row, processor.add_prefix_space) for row in rows]
        match processor:
            case BertProcessing() | RobertaProcessing() if add_special_tokens:
                rows = [_each_window(_enclosed, row, processor, number) for number, row in enumerate(rows)]
            case RobertaProcessing():
                rows = [_typed(row, 0) for row in rows]
            case ByteLevel():
                rows = [row.as_sequence(number) for number, row in enumerate(rows)]
            case TemplateProcessing():
                rows = _filled(processor, rows, add_special_tokens)
    return merged(rows, False)


def _each_window(change: Callable[..., StoredRow], row: StoredRow, *arguments: object) -> StoredRow:
    return change(row, *arguments)._replace(overflow=tuple(change(one, *arguments) for one in row.overflow or ()))


def _typed(row: StoredRow, type_id: int) -> StoredRow:
    return row.with_cells(token_type_ids=[type_id] * row.size)


def _special(token: str, token_id: int, type_id: int) -> StoredRow:
    return StoredRow({column: [value] for column, value in special_values(token_id, type_id, token, 1).items()}, {})


def _filled(template: TemplateProcessing, rows: list[StoredRow], add_special_tokens: bool) -> list[StoredRow]:
    filled = []
    for slot in template.single if len(rows) == 1 else template.pair:
        if isinstance(slot, SequenceSlot):
            number = int(slot.id == "B")
            filled.append(_typed(rows[number], slot.type_id).as_sequence(number))
        elif add_special_tokens:
            tokens = zip(slot.tokens, slot.ids, strict=True)
            filled.append(merged((_special(*token, slot.type_id) for token in tokens), False))
    return filled


def _enclosed(row: StoredRow, processor: BertProcessing | RobertaProcessing, number: int) -> StoredRow:
    masks = {"special_tokens_mask": [0] * row.size, "attention_mask": [1] * row.size}
    inner = StoredRow({**row.cells, **masks}, {number: (0, row.size)})
    if isinstance(processor, RobertaProcessing):
        opening = processor.sep if number else processor.cls
        return merged([_special(*opening, 0), _typed(inner, 0), _special(*processor.sep, 0)], False)
    if number:
        return merged([inner, _special(*processor.sep, 1)], False)
    return merged([_special(*processor.cls, 0), inner, _special(*processor.sep, 0)], False)


def _trimmed(row: StoredRow, keeps_prefix_space: bool) -> StoredRow:
    """As `trimmed` in core/run/trim.h."""
    spans = list(row.cells["offset_mapping"])
    for at, token in enumerate(row.cells["tokens"]):
        if token[:1] in _SPACES or token[-1:] in _SPACES:
            leading, trailing = (len(list(takewhile(_SPACES.__contains__, text))) for text in (token, token[::-1]))
            start, end = spans[at]
            if not (keeps_prefix_space and leading == 1 and 0 in (at, start)):
                start = min(start + leading, end)
            spans[at] = start, max(end - trailing, start) if end >= trailing else end
    return row.with_cells(offset_mapping=spans)
