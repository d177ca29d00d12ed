"""Any bytes as a GGUF file are refused with a LoadError that names the file, or load as a tokenizer that runs."""

import os
import sys
import tempfile
import warnings
import zlib

import atheris
from common import attempt

with atheris.instrument_imports(include=["tokenmill.load.formats.gguf"]):
    import tokenmill.load.formats.gguf  # noqa: F401

from tokenmill import LoadError
from tokenmill.engine import Engine
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.source import locate

TEXT = "the ab<s> a\n\né中 12"


def check(data):
    with open(PATH, "wb") as file:
        file.write(data)
    draw = zlib.crc32(data)
    try:
        spec, _ = read_tokenizer(locate(PATH), "auto" if draw % 2 else "transformers", {})
    except LoadError as error:
        assert str(error).startswith(f"{PATH}: "), error
        return
    # Compiling takes a hundred times as long.
    if draw % 101 == 0:
        attempt(lambda: Engine.from_spec(spec).plan().encode(TEXT))


warnings.simplefilter("ignore")
with tempfile.TemporaryDirectory(dir=os.environ["FUZZ_SEEDS"]) as folder:
    PATH = os.path.join(folder, "input.gguf")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
