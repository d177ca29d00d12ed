"""Compares tokenmill's ids with those of llama.cpp and mistral-common, which CI does not have.

    python tools/compare_formats.py a.gguf b.gguf tekken.json --text corpus.jsonl.xz
    python tools/compare_formats.py --pre

A GGUF file needs `llama-tokenize` on the PATH, and a tekken file needs `pip install mistral-common`.
"""

import argparse
import json
import lzma
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import tokenmill
from tokenmill.load.formats.gguf.splits import RULES

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS / "helpers"))

from format_files import SPLIT_PARTS, digest, split_probe, write_gguf  # noqa: E402

RECORD = TESTS / "load" / "llama_cpp_splits.json"


def llama_ids(path: Path, text: str, *, parses_special: bool = True) -> list[int]:
    command = ["llama-tokenize", "-m", path, "--stdin", "--ids", "--no-escape"]
    flags = [] if parses_special else ["--no-parse-special"]
    output = subprocess.run([*command, *flags], input=text.encode(), capture_output=True, check=True).stdout
    return json.loads(output)


def start_of(path: Path, size: int) -> str:
    """The first documents of a JSON Lines file, as one text of at most `size` bytes."""
    data = bytearray()
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            data += json.loads(line)["text"].encode()[: size // 20] + b"\n"
            if len(data) >= size:
                break
    return data[:size].decode(errors="ignore")


def awkward_text(tok: tokenmill.Tokenizer) -> str:
    """Odd characters, added tokens, and the texts of random tokens, side by side."""
    draw, added = random.Random(1), sorted(tok.get_added_vocab())
    kinds = [
        lambda: draw.choice(SPLIT_PARTS),
        lambda: draw.choice([*map(chr, range(1, 256)), "▁"]),
        lambda: chr(
            draw.choice([draw.randrange(0x3400), draw.randrange(0xE000, 0x20000), draw.randrange(0x40000, 0x40100)])
        ),
        lambda: tok.decode([draw.randrange(len(tok))]),
        lambda: f"a{draw.choice(added or ['a'])}{draw.choice(['a', ' a', chr(10) + 'a', '.'])}",
    ]
    return "".join(kind() for kind in draw.choices(kinds, [8, 2, 2, 8, 1], k=40_000))


def comparisons(path: Path, corpus: str) -> Iterator[tuple[str, tokenmill.Tokenizer, list[int], list[int]]]:
    tok = tokenmill.AutoTokenizer.from_pretrained(path, model_max_length=None)
    awkward = awkward_text(tok)
    if path.suffix == ".json":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        text = corpus + awkward
        yield "all text", tok, tok.encode(text), Tekkenizer.from_file(path).encode(text, bos=True, eos=False)
        return
    # llama-tokenize adds no special token unless the model starts its texts with one.
    adds = tok.encode("")[:1] == [tok.bos_token_id if tok.bos_token else tok.cls_token_id]
    yield "all text", tok, tok.encode(corpus + awkward, add_special_tokens=adds), llama_ids(path, corpus + awkward)
    unparsed = tok.encode(awkward, add_special_tokens=adds, split_special_tokens=True)
    yield "special tokens as text", tok, unparsed, llama_ids(path, awkward, parses_special=False)


def report(title: str, tok: tokenmill.Tokenizer, ours: list[int], theirs: list[int]) -> bool:
    if ours == theirs:
        print(f"{title}: the same {len(ours):,} ids", flush=True)
        return True
    at = next((at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs)))
    print(f"{title}: DIFFERENT at id {at:,}")
    for name, ids in (("ours", ours), ("theirs", theirs)):
        near = ids[max(at - 3, 0) : at + 5]
        print(f"  {name}: {tok.convert_ids_to_tokens(near)} {tok.decode(near)!a}", flush=True)
    return False


def compare_pre_tokenizers(names: list[str], record: bool) -> bool:
    digests, agree = json.loads(RECORD.read_text()) if RECORD.exists() else {}, True
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            text, keys = split_probe(RULES[name].marks_spaces, RULES[name].is_byte_level)
            path = write_gguf(Path(folder) / "probe.gguf", keys | {"pre": name})
            try:
                theirs = llama_ids(path, text)
            except subprocess.CalledProcessError as error:
                if b"unknown pre-tokenizer" not in error.stderr:
                    raise
                print(f"{name}: this build of llama.cpp does not know it")
                continue
            tok = tokenmill.AutoTokenizer.from_pretrained(path)
            agree &= report(name, tok, tok.encode(text), theirs)
            digests[name] = digest(theirs)
    if record:
        RECORD.write_text(json.dumps(digests, indent=0, sort_keys=True) + "\n")
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="GGUF files, and tekken files (*.json)")
    parser.add_argument("--text", nargs="+", type=Path, default=[], help='JSON Lines with a "text" key, or .xz of that')
    parser.add_argument("--megabytes", type=float, default=0.5, help="of each text")
    parser.add_argument("--pre", nargs="*", metavar="NAME", help="try these pre-tokenizers, or all, on a made-up file")
    parser.add_argument("--record", action="store_true", help=f"with --pre, write llama.cpp's results to {RECORD.name}")
    options = parser.parse_args()
    if not options.files and options.pre is None:
        parser.error("give files, or --pre")
    warnings.simplefilter("ignore")
    agree = options.pre is None or compare_pre_tokenizers(options.pre or list(RULES), options.record)
    corpus = "".join(start_of(path, int(options.megabytes * 1e6)) for path in options.text)
    for path in options.files:
        for title, *results in comparisons(path, corpus):
            agree &= report(f"{path.name}, {title}", *results)
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
