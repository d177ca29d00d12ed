"""Read vocab.json with merges.txt."""

from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, in_file
from tokenmill.load.files import parse_object, read_text, split_lines
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.vocabulary import Merges, check_merges, checked_ids, merge_pairs, token_pairs
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE


def read(builder: Builder, name: str) -> Spec:
    vocab_path, merges_path = builder.folder.files[name], builder.folder.files["merges.txt"]
    with in_file(vocab_path):
        vocab = checked_ids(parse_object(read_text(vocab_path), vocab_path), "the vocabulary")
        if not vocab:
            raise BadFile("the vocabulary is empty")
    with in_file(merges_path):
        return builder.by_recipe(Vocabulary(vocab, _parse_merges(read_text(merges_path), vocab)))


def _parse_merges(text: str, vocab: dict[str, int]) -> Merges:
    lines = [line.strip(" ") for line in split_lines(text)]  # No token in this format can hold a space.
    if not any(lines):
        raise BadFile("the file is empty")
    kept = [index for index, line in enumerate(lines) if line and not line.startswith("#version")]

    def place(index: int) -> str:
        return f"line {kept[index] + 1}"

    if not text.endswith(("\n", "\r")) and _lacks_merges(lines, vocab):
        raise BadFile(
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
    return sum(map(bool, token_pairs(unmade, vocab))) > max(8, len(vocab) // 100)
