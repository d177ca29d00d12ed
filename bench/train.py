"""Times tokenmill's trainers and their peers on your text, and counts the tokens that each needs on held-out text.

    python bench/train.py corpus.jsonl --vocab-size 32000 --threads 2

Every trainer runs in a new process, reads the same plain text file a line at a time, and saves its result. The time is
that of the whole process, and the memory is its peak resident size. Peers that are not installed are left out.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

PEERS = {"bpe": ("gigabpe", "tokenizers"), "unigram": ("sentencepiece", "tokenizers"), "wordpiece": ("tokenizers",)}
# Those of tokenmill's presets, so that every vocabulary has as much room.
UNIGRAM_WORDS = r" ?[^\s<]+| ?<|\s+(?!\S)|\s+"  # the preset's split
SPECIAL_TOKENS = {
    "bpe": ["<|endoftext|>"],
    "unigram": ["</s>", "<unk>", "<pad>"],
    "wordpiece": ["[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"],
}


class Job(NamedTuple):
    trainer: str
    model: str
    text: str
    out: str
    vocab_size: int
    threads: int


def train_tokenmill(job: Job) -> None:
    import tokenmill

    tokenmill.set_num_threads(job.threads)
    tokenmill.train(job.text, split="line", model=job.model, vocab_size=job.vocab_size, out=job.out, force=True)


def train_gigabpe(job: Job) -> None:
    import gigabpe

    options = {"pretokenizer": "bytelevel", "special_tokens": SPECIAL_TOKENS["bpe"], "threads": job.threads}
    gigabpe.train_tokenizer([job.text], vocab_size=job.vocab_size, output=f"{job.out}/tokenizer.json", **options)


def train_sentencepiece(job: Job) -> None:
    import sentencepiece

    # Like the others, it keeps every character and every line, and may join letters to punctuation.
    sentencepiece.SentencePieceTrainer.train(
        input=job.text,
        model_prefix=f"{job.out}/spiece",
        vocab_size=job.vocab_size,
        num_threads=job.threads,
        character_coverage=1.0,
        max_sentence_length=1 << 20,
        # Lossless, as tokenmill's preset is.
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        add_dummy_prefix=False,
        split_by_unicode_script=False,
        split_by_number=False,
        minloglevel=2,
    )


def train_tokenizers(job: Job) -> None:
    os.environ["RAYON_NUM_THREADS"] = str(job.threads)
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

    options = {"vocab_size": job.vocab_size, "special_tokens": SPECIAL_TOKENS[job.model], "show_progress": False}
    if job.model == "bpe":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif job.model == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(UNIGRAM_WORDS), "isolated")
        options["vocab_size"] = job.vocab_size - 256  # This trainer makes no byte tokens, which take the others' room.
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        tokenizer = Tokenizer(models.WordPiece())
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    tokenizer.train([job.text], trainer)
    tokenizer.save(f"{job.out}/tokenizer.json")


def divide(files: list[str], field: str, every: int, folder: str) -> None:
    from tokenmill.corpus.reader import ReadOptions, find_sources, read_batches

    options = ReadOptions(field)
    documents = (
        text for batch in read_batches(find_sources(files, options), options) for text in batch.texts.to_pylist()
    )
    with open(f"{folder}/train.txt", "wb") as train, open(f"{folder}/held.txt", "wb") as held:
        for number, document in enumerate(documents, 1):
            (train if number % every else held).write(document.encode() + b"\n")


def count_tokens(job: Job, held: str) -> None:
    lines = [line for line in Path(held).read_text(encoding="utf-8").split("\n") if line]
    if job.trainer == "sentencepiece":
        import sentencepiece

        print(sum(map(len, sentencepiece.SentencePieceProcessor(f"{job.out}/spiece.model").encode(lines))))
    else:
        import tokenmill

        tokenizer = tokenmill.AutoTokenizer.from_pretrained(f"{job.out}/tokenizer.json")
        print(len(tokenizer.encode_batch(lines, add_special_tokens=False).ids))


def command(function: str, *arguments: object) -> list[str]:
    """All work is done in children: each inherits this process's peak memory, which must stay small."""
    script = Path(__file__).resolve()
    program = f"import runpy; globals().update(runpy.run_path({str(script)!r})); {function}(*{arguments!r})"
    return [sys.executable, "-c", program]


def measure(job: Job, limit: float | None) -> tuple[float, float] | None:
    """Seconds and megabytes, or None if it was stopped at the limit."""
    start = time.perf_counter()
    child = subprocess.Popen(command(f"train_{job.trainer}", job))
    timer = threading.Timer(limit or threading.TIMEOUT_MAX, child.kill)
    timer.start()
    try:
        _, status, usage = os.wait4(child.pid, 0)
    finally:
        timer.cancel()
    seconds = time.perf_counter() - start
    if status and limit and seconds >= limit:
        return None
    if status:
        sys.exit(f"{job.trainer} failed")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", help="anything that `tokenmill train` reads, with many documents")
    parser.add_argument("--field", default="text")
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--models", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--peers", nargs="*", default=["gigabpe", "sentencepiece", "tokenizers"])
    parser.add_argument("--hold-out", type=int, default=50, metavar="N", help="keep every Nth document out of training")
    parser.add_argument("--runs", type=int, default=3, help="the best counts; a trainer that takes over 10 s runs once")
    parser.add_argument("--give-up", type=float, metavar="TIMES", help="stop a peer at so many times tokenmill's time")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command("divide", options.files, options.field, options.hold_out, folder), check=True)
        text, held = f"{folder}/train.txt", f"{folder}/held.txt"
        print(f"{os.path.getsize(text) / 1e6:.1f} MB to train on, {os.path.getsize(held) / 1e6:.1f} MB held out\n")
        print("| Model | Trainer | Seconds | Peak MB | Held-out tokens |\n|---|---|--:|--:|--:|", flush=True)
        for model in options.models:
            limit = None
            peers = [peer for peer in PEERS[model] if peer in options.peers and importlib.util.find_spec(peer)]
            for trainer in ("tokenmill", *peers):
                job = Job(trainer, model, text, tempfile.mkdtemp(dir=folder), options.vocab_size, options.threads)
                results = [measure(job, limit)]
                if results[0] is None:
                    print(f"| {model} | {trainer} | over {limit:.1f} | | |", flush=True)
                    continue
                results += [measure(job, None) for _ in range(options.runs - 1 if results[0][0] < 10 else 0)]
                seconds, megabytes = min(result for result in results if result)
                tokens = int(subprocess.check_output(command("count_tokens", job, held)))
                print(f"| {model} | {trainer} | {seconds:.2f} | {megabytes:.0f} | {tokens:,} |", flush=True)
                if options.give_up and trainer == "tokenmill":
                    limit = options.give_up * seconds


if __name__ == "__main__":
    main()
