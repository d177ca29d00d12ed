"""Read vocab.json with merges.txt, and vocab.txt."""

from __future__ import annotations

from tokenmill.load.faults import Fault, blaming
from tokenmill.load.files import parse_object, read_text, split_lines
from tokenmill.load.vocabulary import Merges, check_merges, check_tokens, checked_ids, halves, merge_pairs
from tokenmill.spec.models import BPE

# Unicode's White_Space. Python's own strip would also take U+001C to U+001F, which can be tokens.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def read_vocab_and_merges(vocab_path: str, merges_path: str) -> tuple[dict[str, int], Merges]:
    with blaming(vocab_path):
        vocab = checked_ids(parse_object(read_text(vocab_path), vocab_path), "the vocabulary")
        if not vocab:
            raise Fault("the vocabulary is empty")
    with blaming(merges_path):
        return vocab, _parse_merges(read_text(merges_path), vocab)


def _parse_merges(text: str, vocab: dict[str, int]) -> Merges:
    lines = [line.strip(" ") for line in split_lines(text)]  # No token in this format can hold a space.
    if not any(lines):
        raise Fault("the file is empty")
    kept = [index for index, line in enumerate(lines) if line and not line.startswith("#version")]

    def place(index: int) -> str:
        return f"line {kept[index] + 1}"

    if not text.endswith(("\n", "\r")) and _lacks_merges(lines, vocab):
        raise Fault(
            f"line {len(lines)} has no end and many tokens have no merge, so the file looks cut short; "
            "if it is whole, end it with a newline"
        )
    merges = merge_pairs([lines[index] for index in kept], place)
    check_merges(BPE(vocab, merges), place)
    return merges


def _lacks_merges(lines: list[str], vocab: dict[str, int]) -> bool:
    """A line that is cut can still be a sound merge. The sign is in the tokens that the lost lines would have made."""
    made = {line.replace(" ", "") for line in lines}
    unmade = [token for token in vocab if token not in made and len(token.removesuffix("</w>")) > 1]
    return sum(map(bool, halves(unmade, vocab))) > max(8, len(vocab) // 100)


def read_word_list(path: str) -> dict[str, int]:
    """vocab.txt. A line's number is its id, so a blank line counts, and of two equal lines the later wins."""
    with blaming(path):
        tokens = [line.rstrip(_WHITESPACE) for line in split_lines(read_text(path))]
        if not any(tokens):
            raise Fault("the file is empty")
        check_tokens(tokens, "the vocabulary")
    return {token: token_id for token_id, token in enumerate(tokens)}
