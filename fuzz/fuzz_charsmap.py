"""Any bytes as a SentencePiece character map are refused, or rewrite text into valid text."""

import sys

import atheris
from common import REFUSED, attempt

from tokenmill import _core
from tokenmill.compile.stages import Charsmap
from tokenmill.compile.tables import numbered
from tokenmill.engine import OFFSETS, Engine
from tokenmill.spec import Spec, models, normalizers, pre_tokenizers

TEXT = "ab a\tb e\u0301\x01ﬁ\r\n中😀 \x00"
MODEL = models.WordLevel({"<unk>": 0})
NO_KEYS = (4).to_bytes(4, "little") + bytes(4)


def tables_that_try_every_character(longest_match):
    tables = Charsmap(NO_KEYS, longest_match, ()).tables()
    return tables | {"properties.values": bytes(value | 0x20 for value in tables["properties.values"])}


BOTH_MAPS = [tables_that_try_every_character(longest_match) for longest_match in (False, True)]


def check(blob):
    summary = attempt(_core.summarize_charsmap, blob)
    if summary == REFUSED:
        return
    # A map that was accepted must not fail later.
    text = TEXT + "".join(map(chr, [*summary[0], *summary[1]][:100]))
    for tables in BOTH_MAPS:
        _core.Rewriter(numbered([tables | {"charsmap": blob}])).apply(text)
    # Compiling takes a hundred times as long.
    if (draw := _core.checksum(blob) % 200) < 2:
        stage = normalizers.Precompiled(blob, longest_match=draw == 1)
        engine = Engine.from_spec(Spec(MODEL, normalizers=(stage,), pre_tokenizers=(pre_tokenizers.WhitespaceSplit(),)))
        assert engine.plan().rows([text], None, OFFSETS).lengths() == [len(engine.pre_tokenize(engine.normalize(text)))]


atheris.Setup(sys.argv, check)
atheris.Fuzz()
