"""Any pattern is refused with LoadError, or compiles to a splitter that loses no text."""

import sys
import zlib

import atheris

with atheris.instrument_imports(include=["tokenmill.regex"]):
    import tokenmill.regex.parser

from tokenmill import LoadError
from tokenmill.engine import Engine
from tokenmill.spec import Spec, models, normalizers, pre_tokenizers
from tokenmill.spec.patterns import Pattern

TEXT = "aab Sß'll 12²\r\n\n  é中😀-_ "
MODEL = models.WordLevel({"<unk>": 0})


def check(data):
    source = data.decode(errors="replace")
    pattern = Pattern(source, is_regex=True)
    # The parser alone is hundreds of times quicker than the compiler, so most inputs stop there.
    try:
        tokenmill.regex.parser.parse_any(source)
        if zlib.crc32(data) % 64:
            return
        stages = {
            "normalizers": (normalizers.Replace(pattern, ""),),
            "pre_tokenizers": (pre_tokenizers.Split(pattern),),
        }
        engine = Engine.from_spec(Spec(MODEL, **stages))
    except LoadError:
        return
    text = TEXT + source
    try:
        assert "".join(word for word, _ in engine.pre_tokenize(text)) == text
        assert len(engine.plan().encode(text)) == len(engine.pre_tokenize(engine.normalize(text)))
    except ValueError as error:
        if "backtracks too much" not in str(error):
            raise


atheris.Setup(sys.argv, check)
atheris.Fuzz()
