"""How each library does each job, by its quickest call.

An opener takes the tokenizer's folder and the tokenizer.json that transformers runs. It returns the library's jobs, and
leaves out those that it cannot do. A job is the timed call, and an untimed one that turns its result into plain rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

PADDED = {"padding": True, "truncation": True, "max_length": 256, "return_tensors": "np"}


class Job(NamedTuple):
    run: Callable[[Any], Any]
    rows: Callable[[Any], Iterable[Any]] = iter


Jobs = dict[str, Job]


def _each(function: Callable[[Any], Any]) -> Callable[[Iterable[Any]], list[Any]]:
    return lambda items: [function(item) for item in items]


def _slices(flat: Any, starts: Iterable[int]) -> Iterable[list[Any]]:
    return (flat[start:end].tolist() for start, end in pairwise(starts))


def _padded_calls(tokenizer: Any) -> Job:
    return Job(
        _each(lambda texts: tokenizer(texts, **PADDED)),
        lambda batches: ({name: column.tolist() for name, column in sorted(batch.items())} for batch in batches),
    )


def _list_calls(tokenizer: Any) -> Job:
    return Job(_each(tokenizer), lambda batches: (sorted(batch.items()) for batch in batches))


def _word_ids(tokenizer: Any, sentences: list[list[str]]) -> list[Any]:
    batch = tokenizer(sentences, is_split_into_words=True)
    return [batch["input_ids"], [batch.word_ids(row) for row in range(len(sentences))]]


def _with_pad_token(tokenizer: Any) -> Any:
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def _auto_tokenizer_jobs(tokenizer: Any) -> Jobs:
    return {
        "call": _padded_calls(_with_pad_token(tokenizer)),
        "lists": _list_calls(tokenizer),
        "words": Job(_each(lambda sentences: _word_ids(tokenizer, sentences))),
        "short": Job(_each(lambda text: tokenizer.encode(text, add_special_tokens=False))),
        "decode": Job(lambda rows: tokenizer.batch_decode(rows, clean_up_tokenization_spaces=False)),
    }


def open_tokenmill(folder: str, file: str) -> Jobs:
    from tokenmill import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, follow="transformers")  # The results are checked against those.
    return _auto_tokenizer_jobs(tokenizer) | {
        "bulk": Job(
            lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False),
            lambda batch: _slices(batch.ids, batch.row_starts),
        ),
        "offsets": Job(
            lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False, return_offsets=True),
            lambda batch: _slices(batch.offsets, batch.row_starts),
        ),
    }


def reference(folder: str) -> Any:
    """transformers' tokenizer, with the unknown id that the config states: its T5 class fixes that at 2."""
    import json

    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    if not tokenizer.is_fast:  # a class that runs as Python
        return tokenizer
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    if type(tokenizer).__name__ == "T5Tokenizer" and tokenizer.unk_token_id != 2:
        scored = json.loads(backend.to_str())["model"]["vocab"]
        backend.model = type(backend.model)(list(map(tuple, scored)), tokenizer.unk_token_id)
    return tokenizer


def open_transformers(folder: str, file: str) -> Jobs:
    tokenizer = reference(folder)
    if not tokenizer.is_fast:
        bulk = Job(_each(lambda text: tokenizer.encode(text, add_special_tokens=False, verbose=False)))
        return _auto_tokenizer_jobs(tokenizer) | {"bulk": bulk}
    return _auto_tokenizer_jobs(tokenizer) | {
        "bulk": Job(lambda texts: tokenizer.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False), _ids),
        "offsets": Job(
            lambda texts: tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True),
            lambda batch: batch["offset_mapping"],
        ),
    }


def _ids(encodings: Iterable[Any]) -> Iterable[list[int]]:
    return (encoding.ids for encoding in encodings)


def _short_encodings(tokenizer: Any) -> Job:
    return Job(_each(lambda text: tokenizer.encode(text, add_special_tokens=False).ids))


def open_tokenizers(folder: str, file: str) -> Jobs:
    """Version 1.0 or later: the earlier ones are the engine of transformers."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(file).compile()
    return {
        "bulk": Job(lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False), _ids),
        "short": _short_encodings(tokenizer),
        "decode": Job(_each(lambda row: tokenizer.decode(row, skip_special_tokens=False))),
    }


def open_tokie(folder: str, file: str) -> Jobs:
    from tokie import Tokenizer

    tokenizer = Tokenizer.from_json(file)
    return {
        "bulk": Job(
            lambda texts: tokenizer.encode_batch_flat(texts, add_special_tokens=False),
            lambda result: _slices(result[0], accumulate(result[1].tolist(), initial=0)),
        ),
        "short": _short_encodings(tokenizer),
        "decode": Job(tokenizer.decode_batch),
    }


def open_fastokens(folder: str, file: str) -> Jobs:
    from fastokens import Tokenizer

    return _flat_batch_jobs(Tokenizer.from_file(file))


def open_snaptokens(folder: str, file: str) -> Jobs:
    from snaptokens import Tokenizer

    return _flat_batch_jobs(Tokenizer.from_file(file, tkz_cache=True))


def _flat_batch_jobs(tokenizer: Any) -> Jobs:
    return {
        "bulk": Job(
            lambda texts: tokenizer.encode_batch_flat(texts, add_special_tokens=False),
            lambda result: _slices(memoryview(result[0]).cast("I"), memoryview(result[1]).cast("Q")),
        ),
        "short": _short_encodings(tokenizer),
        "decode": Job(lambda rows: tokenizer.decode_batch(rows, skip_special_tokens=False)),
    }


def _lists(arrays: Sequence[Any]) -> Iterable[list[int]]:
    return (array.tolist() for array in arrays)


def open_gigatoken(folder: str, file: str) -> Jobs:
    from gigatoken import Tokenizer

    tokenizer = Tokenizer(file)
    return {
        "bulk": Job(tokenizer.encode_batch, _lists),
        "short": Job(_each(lambda text: tokenizer.encode(text).tolist())),
        "decode": Job(_each(lambda row: tokenizer.decode(row).decode(errors="replace"))),
    }


def open_nanotoken(folder: str, file: str) -> Jobs:
    from nanotoken import Tokenizer

    tokenizer = Tokenizer(file)
    return {
        "bulk": Job(lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False), _lists),
        "short": Job(_each(lambda text: tokenizer.encode(text, add_special_tokens=False).tolist())),
        "decode": Job(tokenizer.decode_batch),
    }


def open_library(library: str, job: str, folder: str, file: str) -> Job:
    """Raises where the library is missing, or cannot do this job with this tokenizer."""
    if job in ("call", "lists") and library in ("gigatoken", "nanotoken"):  # these wrap a tokenizer of transformers
        wrapped = __import__(library).Tokenizer(_with_pad_token(reference(folder))).as_hf()
        return _padded_calls(wrapped) if job == "call" else _list_calls(wrapped)
    return OPENERS[library](folder, file)["short" if job == "prompt" else job]


OPENERS = {
    "transformers": open_transformers,
    "tokenmill": open_tokenmill,
    "tokenizers": open_tokenizers,
    "gigatoken": open_gigatoken,
    "tokie": open_tokie,
    "fastokens": open_fastokens,
    "nanotoken": open_nanotoken,
    "snaptokens": open_snaptokens,
}
