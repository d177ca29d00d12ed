"""Components that turn tokens back into text."""

from dataclasses import dataclass

from tokenmill.spec.normalizers import Replace as Replace
from tokenmill.spec.pre_tokenizers import ByteLevel as ByteLevel, Metaspace as Metaspace


@dataclass(frozen=True)
class BPEDecoder:
    suffix: str = "</w>"


@dataclass(frozen=True)
class ByteFallback:
    pass


@dataclass(frozen=True)
class CTC:
    pad_token: str = "<pad>"
    word_delimiter_token: str = "|"
    cleanup: bool = True


@dataclass(frozen=True)
class Fuse:
    pass


@dataclass(frozen=True)
class Strip:
    content: str = " "
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class WordPiece:
    prefix: str = "##"
    cleanup: bool = True


Decoder = BPEDecoder | ByteFallback | ByteLevel | CTC | Fuse | Metaspace | Replace | Strip | WordPiece
