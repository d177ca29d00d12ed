"""Seeded texts made of the characters that tokenizers get wrong."""

GROUPS = [
    "abc",
    "aAbB",
    "ab ",
    "sStdmlrve'",
    "012²٣½",
    ".,!?-_'’$#/|",
    " \t\n\r",
    "\x0b\x1c\x85\xa0\u1680\u2003\u2028\u3000",
    "\x00\x01\x7f\xad\u200b\u200e\ufeff\ufffd\ue000",
    "eé\u0301\u0323\u0328\u0334\u0345\u0344",
    "ßẞſİıΣςǅﬁKÅł",
    "中文。，あカ\u3099ｶﾞー豈𠀀",
    "한하\u1112\u1161\u11abㄱ",
    "😀👍🏽\u200d\ufe0f©🇵🇱",
    "कष\u094d\u093f\u093cำ\u0600яا",
    "▁ĠĊ<>",
    "¨…™㍿ﷺ≠=\u0338①",
]
GAPS = ["", "", " ", " ", " ", " ", "  ", "\n", "\r\n", " \n", "\n\n", "\t", "'s", "'LL", ". ", ", ", "123"]


def alphabet(random):
    """Few characters, so that the same neighbours meet again and again."""
    groups = ["ab ", *random.sample(GROUPS, random.randint(1, 4))]
    return [character for group in groups for character in random.sample(group, min(len(group), random.randint(2, 5)))]


def words(random, letters, count=12):
    return ["".join(random.choices(letters, k=random.choice([1, 1, 2, 3, 4, 6, 9, 17]))) for _ in range(count)]


def text(random, letters, known, length):
    """`known` holds whole words and added tokens, which also turn up cut short."""
    result = ""
    while len(result) < length:
        draw = random.random()
        if draw < 0.45:
            result += random.choice(known) + random.choice(GAPS)
        elif draw < 0.5:
            result += random.choice(known)[:-1]
        elif draw < 0.53:
            result += random.choice([*letters, " ", " ", "\n"]) * random.choice([2, 3, 4, 8, 15, 16, 17, 24, 33, 101])
        elif draw < 0.56:
            result += random.choice(random.choice(GROUPS))
        else:
            result += "".join(random.choices(letters, k=random.randint(1, 4)))
    return result


def code_point_blocks(unused_planes=True):
    """Every code point but the surrogates, 1,024 at a time. Planes 4 to 16 are empty or private but for one block."""
    for start in range(0, 0x110000, 1024):
        if not 0xD800 <= start < 0xE000 and (unused_planes or start < 0x34000 or start in (0xE0000, 0x10FC00)):
            yield "".join(map(chr, range(start, start + 1024)))
