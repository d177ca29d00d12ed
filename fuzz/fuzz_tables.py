"""Damaged compiled tables are refused, or run within bounds. Their results may be wrong: the checksum guards those.

An input is a tokenizer's number, and then edits of eight bytes each.
"""

import struct
import sys

import atheris
import numpy as np
from common import REFUSED, all_results, attempt, drawn_specs

from tokenmill.engine import EncodeOptions, Engine

EDIT = struct.Struct("<BBHI")
MOST_EDITS = 6


def compiled(spec, texts):
    tables = Engine.from_spec(spec, part_size=64).to_tables()
    read_by_core = [name for name in tables if name.startswith(("base.", "overlay.", "decoder."))]
    return tables, sorted(read_by_core), [*texts[6:11], "<s>ab  a\n[X]é中e\u0301ﬁ😀\x01"]


COMPILED = [compiled(spec, texts) for spec, texts in drawn_specs()]


def edited(table, kind, position, value):
    data = bytearray(table)
    width = 1 << kind % 3
    # Small positions hold what ASCII text and low ids reach.
    at = (position >> kind // 64 * 3) * width % max(len(data), 1)
    match kind // 3 % 5:
        case 0:
            del data[max(0, len(data) - width * (1 + value % 256)) :]
        case 1:
            data[at : at + width] = data[value % (len(data) + 1) :][:width]
        case 2:
            nudged = int.from_bytes(data[at : at + width], "little") + value % 9 - 4
            data[at : at + width] = (nudged % 256**width).to_bytes(width, "little")
        case _:
            data[at : at + width] = value.to_bytes(4, "little")[:width]
    # Unlike bytes, an array has no spare byte behind it to hide a read past its end.
    return memoryview(np.array(data, np.uint8))


def check(data):
    if len(data) <= EDIT.size:
        return
    tables, names, texts = COMPILED[data[0] % len(COMPILED)]
    tables = dict(tables)
    for at in range(1, len(data) - EDIT.size + 1, EDIT.size)[:MOST_EDITS]:
        which, *edit = EDIT.unpack_from(data, at)
        name = names[which % len(names)]
        tables[name] = edited(tables[name], *edit)
    engine = attempt(Engine.from_tables, tables)
    if engine == REFUSED:
        return
    all_results(engine.plan(), texts)
    attempt(engine.plan(EncodeOptions(truncation="longest_first", max_length=6)).encode, "".join(texts))
    attempt(engine.pre_tokenize, texts[-1])
    attempt(engine.get_vocab)
    attempt(engine.decode, range(600), False)


atheris.Setup(sys.argv, check)
atheris.Fuzz()
