"""Read vocab.txt, which has one token on each line."""

from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, in_file
from tokenmill.load.files import read_text, split_lines
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.vocabulary import check_tokens
from tokenmill.spec import Spec

# Unicode's White_Space. Python's own strip would also take U+001C to U+001F, which can be tokens.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def read(builder: Builder, name: str) -> Spec:
    return builder.by_recipe(Vocabulary(read_word_list(builder.folder.files[name])))


def read_word_list(path: str) -> dict[str, int]:
    """A line's number is its id, so a blank line counts, and of two equal lines the later wins."""
    with in_file(path):
        tokens = [line.rstrip(_WHITESPACE) for line in split_lines(read_text(path))]
        if not any(tokens):
            raise BadFile("the file is empty")
        check_tokens(tokens, "the vocabulary")
    return {token: token_id for token_id, token in enumerate(tokens)}
