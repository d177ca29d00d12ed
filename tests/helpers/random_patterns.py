"""Seeded random patterns in Oniguruma's syntax, and texts that they are likely to match."""

LETTERS = "aabbcsSſKk"
ALPHABET = LETTERS + "ftßﬁAB12²٣   \n\n\r\t-]_.é中\x85\x1c😀"
LITERALS = [*LETTERS, " ", "-", "1", "é", "中", "ß", "f", "t", "]", "}", "{", r"\n", r"\.", r"\x61", r"\u00e9", r"\ "]
SETS = [r"\d", r"\s", r"\S", r"\w", r"\W", r"\h", r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{N}", r"\p{^Han}", r"\p{P}"]
CLASS_ITEMS = [
    *LETTERS,
    *SETS[:5],
    "a-c",
    "A-Z",
    "0-9",
    "-",
    " ",
    "^",
    r"\]",
    r"\n",
    r"\r",
    "ß",
    "[:punct:]",
    "[:^alpha:]",
]
ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B"]
REPEATS = ["?", "*", "+", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,3}", "{,2}", "{2,}", "{1,2}?", "{1,3}+"]
RARE_REPEATS = ["{1}", "{0}", "{2}?", "{3,1}", "{2,}?", "{,}", "{1,1}?", "+*", "+?+"]
OPENINGS = ["(", "(?:", "(?:", "(?i:", "(?-i:", "(?m:", "(?x:", "(?=", "(?!", "(?>", "(?<n>"]


def brackets(random, depth=2):
    items = random.choices(CLASS_ITEMS, k=random.randint(1, 3))
    if depth and random.random() < 0.2:
        items.insert(random.randint(0, len(items)), random.choice(["", "&&"]) + brackets(random, depth - 1))
    return "[" + random.choice(["", "", "^"]) + "".join(items) + "]"


def character(random):
    return random.choice([random.choice(LITERALS), random.choice(LITERALS), random.choice(SETS), brackets(random)])


def term(random, depth):
    draw = random.random()
    if draw < 0.08:
        return random.choice(ANCHORS)
    if draw < 0.13:
        options = [random.choice(["^", *[character(random)] * 5]) for _ in range(random.randint(1, 2))]
        return random.choice(["(?<=", "(?<!"]) + "|".join(options) + ")"
    if draw < 0.16:
        return random.choice(["(?i)", "(?-i)", "(?m)", "(?x)", "(?#c)"])
    if draw < 0.36 and depth:
        atom = random.choice(OPENINGS) + pattern(random, depth - 1) + ")"
    else:
        atom = random.choice([".", r"\R", r"\N", r"\O"]) if draw > 0.94 else character(random)
    draw = random.random()
    return atom + ("" if draw < 0.55 else random.choice(REPEATS if draw < 0.95 else RARE_REPEATS))


def pattern(random, depth=2):
    lengths = random.choices([0, 1, 2, 3], [1, 15, 15, 8], k=random.choice([1, 1, 2, 3]))
    return "|".join("".join(term(random, depth) for _ in range(length)) for length in lengths)


def text(random, longest=14):
    """Runs from a few characters, so that repeats and alternatives are really tried."""
    letters = random.choices(ALPHABET, k=random.randint(2, 8))
    return "".join(random.choice(letters) * random.choice([1, 1, 1, 2, 4]) for _ in range(random.randint(0, longest)))
