"""The byte-level alphabet of GPT-2, which has one printable character for each byte: " é" is written "ĠÃ©"."""

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_SHIFTED = {byte: 0x100 + index for index, byte in enumerate(sorted(set(range(256)) - _PRINTABLE))}
ALPHABET = "".join(chr(_SHIFTED.get(byte, byte)) for byte in range(256))
LETTERS_OF_UTF8 = ALPHABET[:0xC0] + ALPHABET[0xC2:0xF5]  # the other bytes occur in no text


def to_alphabet(data: bytes) -> str:
    return data.decode("latin-1").translate(ALPHABET)
