"""Works out what a chain of post-processors does to a row, once for each way of calling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.spec.post_processors import (
    BertProcessing,
    ByteLevel,
    PostProcessor,
    RobertaProcessing,
    SequenceSlot,
    TemplateProcessing,
)

_SPECIAL = -1


class _Slot(NamedTuple):
    """As in TemplateSlot in core/run/row_options.h."""

    sequence: int
    id: int
    type_id: int
    overflow_type_id: int
    text: str


_Block = list[_Slot]  # what the reference's processors pass on as one encoding


def compile_templates(processors: Sequence[PostProcessor]) -> dict[str, Any]:
    """Plain JSON values: the slots "with" and "without" special tokens, and `add_prefix_space` of each trimmer."""
    trimmers = [p for p in processors if isinstance(p, RobertaProcessing | ByteLevel) and p.trim_offsets]
    return {
        "with": {"single": _slots(processors, 1, True), "pair": _slots(processors, 2, True)},
        "without": {"single": _slots(processors, 1, False), "pair": _slots(processors, 2, False)},
        "trims": [processor.add_prefix_space for processor in trimmers],
        "omits_repeats": any(isinstance(p, TemplateProcessing) and p.omits_repeats for p in processors),
    }


def _slots(processors: Sequence[PostProcessor], sequences: int, add_special: bool) -> list[_Slot]:
    blocks = [[_Slot(index, 0, index, index, "")] for index in range(sequences)]
    for processor in processors:
        match processor:
            case BertProcessing(sep, cls) if add_special:
                first, *others = blocks
                blocks = [[_special(*cls), *first, _special(*sep)], *([*block, _special(*sep, 1)] for block in others)]
            case RobertaProcessing(sep, cls) if add_special:
                inner = [[slot._replace(type_id=0, overflow_type_id=0) for slot in block] for block in blocks]
                blocks = [[_special(*(sep if i else cls)), *block, _special(*sep)] for i, block in enumerate(inner)]
            case RobertaProcessing():
                blocks = [_retyped(block, 0) for block in blocks]
            case TemplateProcessing():
                blocks = _fill(processor, blocks, add_special)
    return [slot for block in blocks for slot in block]


def _special(text: str, token_id: int, type_id: int = 0) -> _Slot:
    return _Slot(_SPECIAL, token_id, type_id, type_id, text)


def _retyped(block: _Block, type_id: int) -> _Block:
    return [slot._replace(type_id=type_id) for slot in block]


def _fill(template: TemplateProcessing, blocks: list[_Block], add_special: bool) -> list[_Block]:
    if len(blocks) not in (1, 2):
        raise UnsupportedError("a TemplateProcessing cannot follow another that adds special tokens")
    filled = []
    for item in template.single if len(blocks) == 1 else template.pair:
        if isinstance(item, SequenceSlot):
            if item.id == "B" and len(blocks) == 1:
                raise LoadError("the template for a single sequence uses $B")
            filled.append(_retyped(blocks[item.id == "B"], item.type_id))
        elif add_special:
            filled.append([_special(*token, item.type_id) for token in zip(item.tokens, item.ids, strict=True)])
    return filled
