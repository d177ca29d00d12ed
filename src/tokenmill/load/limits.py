"""How much a reader accepts, so that no file can take all the memory or time. docs/loading.md lists these."""

MAX_NESTING = 64
MAX_JSON_PARTS = 16_000_000  # commas and opening brackets
MAX_LINES = 4_000_000
MAX_VOCABULARY = 2_000_000
MAX_MERGES = 4_000_000
MAX_ID = 2_097_150  # what the core takes for BPE; every id up to the largest costs memory, used or not
MAX_TOKEN_LENGTH = 16_000  # at four bytes a character, still within the core's limit
MAX_SQUARED_LENGTHS = 250_000_000  # of tokens whose merges have to be worked out
MAX_SENTENCEPIECE_BYTES = 32_000_000  # two bytes of the file can take fifty in memory
MAX_GGUF_KEYS = 100_000
MAX_GGUF_STRINGS = 6_100_000  # keys, tokens and merges together
MAX_COMPONENTS = 128  # in one stage
MAX_NUMBERED_TOKENS = 1_000_000  # tokens made from a count in a config, such as `extra_ids`
