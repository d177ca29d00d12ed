"""Times `tokenizers.Tokenizer` and `DecodeStream` with and without `tokenmill.patch()`, and checks that results agree.

    python bench/tokenizers_speed.py path/to/tokenizer.json ... --text corpus.jsonl

Both run on one thread, in turn, and the best CPU time of three counts. Each run gets text that no other has seen.
"""

import argparse
import gc
import os
import time
from itertools import islice

os.environ["TOKENIZERS_PARALLELISM"] = "false"

import tokenizers

import tokenmill
from tokenmill.corpus.reader import ReadOptions, find_sources, read_batches

RUNS = 3
TEXT_LENGTH = 1000
PROMPT_IDS = 100


def excerpts(path):
    options = ReadOptions()
    for batch in read_batches(find_sources([path], options), options):
        for text in batch.texts.to_pylist():
            yield from (text[at : at + TEXT_LENGTH] for at in range(0, len(text), TEXT_LENGTH))


def embed(tok, _, texts):
    """As fastembed prepares its batches."""
    tok.enable_truncation(128)
    tok.enable_padding()
    batches = (tok.encode_batch(texts[at : at + 64]) for at in range(0, len(texts), 64))
    rows = [(row.ids, row.attention_mask) for batch in batches for row in batch]
    tok.no_truncation()
    tok.no_padding()
    return rows


def windows(tok, _, texts):
    tok.enable_truncation(64, stride=16)
    rows = [[(window.ids, window.offsets) for window in (row, *row.overflowing)] for row in tok.encode_batch(texts)]
    tok.no_truncation()
    return rows


def stream(tok, stream_class, rows):
    """As vLLM decodes: a stream for each request, which starts from the prompt."""
    texts = []
    for ids in rows:
        decoder = stream_class(ids=ids[:PROMPT_IDS], skip_special_tokens=True)
        texts.append([decoder.step(tok, token_id) for token_id in ids[PROMPT_IDS:]])
    return texts


# Each job's input, and the job.
JOBS = {
    "encode, 100 characters": ("texts", lambda tok, _, texts: [tok.encode(text[:100]).ids for text in texts]),
    "encode_batch, ids": ("texts", lambda tok, _, texts: [row.ids for row in tok.encode_batch(texts)]),
    "encode_batch_fast, ids": ("texts", lambda tok, _, texts: [row.ids for row in tok.encode_batch_fast(texts)]),
    "encode_batch, offsets": ("texts", lambda tok, _, texts: [row.offsets for row in tok.encode_batch(texts)]),
    "encode_batch, tokens": ("texts", lambda tok, _, texts: [row.tokens for row in tok.encode_batch(texts)]),
    "truncated and padded": ("texts", embed),
    "overflowing windows": ("texts", windows),
    "decode": ("ids", lambda tok, _, rows: [tok.decode(ids) for ids in rows]),
    "DecodeStream.step": ("ids", stream),
    "id_to_token": ("ids", lambda tok, _, rows: [list(map(tok.id_to_token, ids)) for ids in rows]),
}


def timed(function, *arguments):
    gc.collect()
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def speed_ups(path, texts, count):
    theirs_load, theirs = timed(tokenizers.Tokenizer.from_file, path)
    with tokenmill.patch("tokenizers"):
        tokenizers.Tokenizer.from_file(path)  # fills the compiled cache
        ours_load, ours = timed(tokenizers.Tokenizer.from_file, path)
        our_stream = tokenizers.decoders.DecodeStream
    assert tokenmill.is_accelerated(ours), path
    yield "from_file, cached", theirs_load / ours_load
    for name, (kind, job) in JOBS.items():
        times = []
        for _ in range(RUNS):
            given = list(islice(texts, count))
            assert len(given) == count, "there is too little text"
            if kind == "ids":
                given = [row.ids for row in ours.encode_batch(given)]
            theirs_time, expected = timed(job, theirs, tokenizers.decoders.DecodeStream, given)
            ours_time, result = timed(job, ours, our_stream, given)
            assert result == expected, (path, name)
            times.append((theirs_time, ours_time))
        theirs_time, ours_time = map(min, zip(*times, strict=True))
        yield name, theirs_time / ours_time


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", help="tokenizer.json files")
    parser.add_argument("--text", required=True, help="a corpus, as `tokenmill count` takes")
    parser.add_argument("--count", type=int, default=300, help=f"texts of {TEXT_LENGTH} characters in each run")
    options = parser.parse_args()
    tokenmill.set_num_threads(1)
    columns = [dict(speed_ups(path, excerpts(options.text), options.count)) for path in options.tokenizers]
    print("| Times as fast |", " | ".join(os.path.basename(os.path.dirname(path)) for path in options.tokenizers), "|")
    print("|---|" + "--:|" * len(columns))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.1f}" for column in columns), "|")


if __name__ == "__main__":
    main()
