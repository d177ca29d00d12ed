"""Small BPE vocabularies whose merges are as awkward as merges can be, and texts for them."""

from differential import split, tokenizer_json

from tokenmill.spec.byte_alphabet import ALPHABET, to_alphabet

# Characters that share first, middle and last bytes, so that a merge of parts applies to several.
ALPHABETS = ["aéè中丸 ", "中丸席文縭", "aжз中ก ", "กขค中席😀", "ab é中,\n"]
WORDS_PATTERN = r" ?\p{L}+| ?[^\s\p{L}]+|\s+(?!\S)|\s+"


def byte_level(tokens, merges, pattern=WORDS_PATTERN, *, ignore_merges=False, **parts):
    """`tokens` follow the 256 bytes, in the order of their ids. They and the merges are bytes."""
    vocab = {token: index for index, token in enumerate([*ALPHABET, *map(to_alphabet, tokens)])}
    merges = [[to_alphabet(left), to_alphabet(right)] for left, right in merges]
    steps = [split(pattern)] if pattern else []
    steps.append({"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False})
    return tokenizer_json(
        model={"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": ignore_merges},
        pre_tokenizer={"type": "Sequence", "pretokenizers": steps},
        **parts,
    )


def merged_by(merges, pattern=None):
    return byte_level(dict.fromkeys(left + right for left, right in merges), merges, pattern)


def random_text(random, alphabet, size):
    return "".join(random.choices(alphabet, k=size))


def random_tokens(random, alphabet, count, crossing):
    """Each joins two that meet in some text. `crossing` is the chance that one may split a character."""
    rows = [[bytes([byte]) for byte in random_text(random, alphabet, 6).encode()] for _ in range(count)]
    tokens = {}
    for _ in range(20 * count):
        row = random.choice(rows)
        if len(row) == 1 or len(tokens) == count:
            continue
        at = random.randrange(len(row) - 1)
        token = row[at] + row[at + 1]
        is_inside = all(byte & 0xC0 == 0x80 for byte in token[1:])
        if is_inside or token.decode(errors="ignore").encode() == token or random.random() < crossing:
            tokens.setdefault(token, (row[at], row[at + 1]))
            row[at : at + 2] = [token]
    return tokens


def random_byte_level(random, alphabet, order, pattern=WORDS_PATTERN, *, crossing=None, **options):
    """`order` is that of the ranks: "rising" with the ids, "shuffled" with the ids, or "unrelated" to them."""
    crossing = random.choice([0.02, 0.2, 1]) if crossing is None else crossing
    made_of = random_tokens(random, alphabet, random.choice([8, 25, 80]), crossing)
    tokens, known = list(made_of), {*made_of, *(bytes([byte]) for byte in range(256))}
    if order == "shuffled":
        random.shuffle(tokens)
    # Vocabularies that come from tiktoken list every way to make a token.
    others = random.choice([0, 0.1, 1])
    merges = []
    for token in tokens:
        ways = [(token[:at], token[at:]) for at in range(1, len(token)) if {token[:at], token[at:]} <= known]
        ways = [way for way in ways if way == made_of[token] or random.random() < others]
        merges += random.sample(ways, len(ways))
    if order == "unrelated":
        merges += random.choices(merges, k=2)
        random.shuffle(merges)
    description = byte_level(tokens, merges, pattern, **options)
    return description, [text for token in tokens if (text := token.decode(errors="ignore"))]
