"""What `patch` replaces in tokenizers."""

from __future__ import annotations

import sys
from functools import wraps

from tokenmill.compat.patching.notices import leave_to
from tokenmill.compat.tokenizers import patched
from tokenmill.compat.tokenizers.stream import DecodeStream
from tokenmill.compat.tokenizers.tokenizer import download
from tokenmill.compat.tokenizers.versions import KNOWN_VERSIONS, installed_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType
    from typing import Any

# These hand what they load to native code, or are built on the real class in other ways.
_NEED_THE_REAL_CLASS = ("tokenizers", "transformers", "tokenmill")


def replacements(module: ModuleType, follow: str) -> Iterator[tuple[object, str, object]]:
    if installed_version() not in KNOWN_VERSIONS:
        reason = f"it knows versions {' and '.join(KNOWN_VERSIONS)}, and this is {module.__version__}"
        leave_to("tokenizers", "tokenizers.Tokenizer", reason)
        return
    real, real_stream, corrected = module.Tokenizer, module.decoders.DecodeStream, follow == "auto"
    from_file = real.from_file

    def read_file(path: str) -> Any:
        from tokenmill.load.files import read_bytes

        return patched.Tokenizer._open(read_bytes(str.__str__(path)), path, corrected)

    def read_str(json: str) -> Any:
        return patched.Tokenizer._open(str.encode(json), "the JSON", corrected)

    def read_buffer(buffer: bytes) -> Any:
        return patched.Tokenizer._open(bytes.__bytes__(buffer), "the buffer", corrected)

    def read_repository(identifier: str, revision: str = "main", token: str | None = None) -> Any:
        return _or_real(read_file, from_file)(download(identifier, revision, token))

    yield real, "from_file", _for_programs(_or_real(read_file, from_file), from_file)
    yield real, "from_str", _for_programs(_or_real(read_str, real.from_str), real.from_str)
    yield real, "from_buffer", _for_programs(_or_real(read_buffer, real.from_buffer), real.from_buffer)
    yield real, "from_pretrained", _for_programs(read_repository, real.from_pretrained)
    yield module.decoders, "DecodeStream", DecodeStream

    # The native functions that take a tokenizer or an encoding. A program may have imported the stream's class already.
    processor = module.processors.PostProcessor
    yield real_stream, "step", _step_taking_ours(real_stream.step, real)
    yield real, "post_process", patched.taking_ours(real.post_process)
    yield processor, "process", patched.taking_ours(processor.process)
    yield module.Encoding, "merge", staticmethod(patched.taking_ours(module.Encoding.merge))


def _or_real(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    def load(*arguments: Any, **options: Any) -> Any:
        try:
            return ours(*arguments, **options)
        except Exception as error:
            reason = str(error)
        tokenizer = theirs(*arguments, **options)  # raises the real error for a broken file
        leave_to("tokenizers", "a tokenizer", reason)
        return tokenizer

    return load


def _for_programs(ours: Callable[..., Any], theirs: Callable[..., Any]) -> object:
    @wraps(theirs)
    def load(*arguments: Any, **options: Any) -> Any:
        package = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        return (theirs if package in _NEED_THE_REAL_CLASS else ours)(*arguments, **options)

    return staticmethod(load)


def _step_taking_ours(step: Callable[..., Any], real: type) -> Callable[..., Any]:
    """Quicker than `taking_ours`, as it runs for every token."""

    @wraps(step)
    def converting(self: object, tokenizer: object, id: object) -> Any:
        return step(self, tokenizer if type(tokenizer) is real else patched.as_real(tokenizer), id)

    return converting
