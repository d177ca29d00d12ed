"""`diff`: what differs between two tokenizers, and whether it matters."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection import probes, terminal
from tokenmill.inspection.chats import CHATS, rendered
from tokenmill.inspection.differences import Example, Tally, Trial, outcome, probe, steady
from tokenmill.inspection.results import Result, Source, loaded, name_of
from tokenmill.inspection.structure import Change, changes
from tokenmill.inspection.summary import chat_templates
from tokenmill.state import state_of

if TYPE_CHECKING:
    from rich.text import Text

    from tokenmill.corpus.reading import Paths, ReadOptions
    from tokenmill.corpus.records import InputFormat, Split

_ID_EXAMPLES = 3
_MODEL_PARTS = {"vocabulary", "merges", "scores", "model", "pipeline"}
_CHANCE = {"dropout", "sampling", "seed"}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    a: str
    b: str
    differs: bool  # in behaviour
    changes: list[Change]
    examples: list[Example]
    probes: Tally
    corpus: Tally | None

    def __rich__(self) -> Text:
        return terminal.comparison_text(self)


def diff(
    a: Source,
    b: Source,
    corpus: Paths | None = None,
    *,
    field: str = "text",
    input_format: InputFormat | None = None,
    split: Split = "file",
    separator: str | None = None,
    skip_bad: bool = False,
) -> Comparison:
    """Compare two tokenizers' parts, then their behaviour on built-in probes and on the files of `corpus`."""
    if corpus is None and (field, input_format, split, separator, skip_bad) != ("text", None, "file", None, False):
        raise ValueError("the options for reading files need a corpus")
    first, second = loaded(a), loaded(b)
    found, pair = changes(first, second), (steady(first), steady(second))

    texts = probes.built_in(*pair)
    entries = _entry_texts(*pair) if any(change.part in _MODEL_PARTS for change in found) else []
    trial = probe(*pair, texts + entries)
    id_examples, tally = trial.id_examples()[:_ID_EXAMPLES], None
    if corpus is not None:
        from tokenmill.corpus.records import ReadOptions

        on_corpus = Trial(*pair)
        tally = _run_corpus(on_corpus, corpus, ReadOptions(field, input_format, split, separator, skip_bad))
        id_examples += [example for example in on_corpus.id_examples() if example not in id_examples][:_ID_EXAMPLES]
    examples = [
        *id_examples,
        *trial.template_examples(),
        *trial.other_examples("offsets", texts)[:1],
        *(trial.other_examples("decode", texts)[:1] or ([] if id_examples else _id_decoding(*pair))),
        *_chat_examples(*pair),
    ]
    differs = bool(examples) or any(map(_acts_on_calls, found))
    return Comparison(_label(first), _label(second), differs, found, examples, trial.tally(), tally)


def _label(tokenizer: Tokenizer) -> str:
    return name_of(tokenizer) + ("" if (follow := state_of(tokenizer).follow) == "auto" else f" (follow={follow})")


def _acts_on_calls(change: Change) -> bool:
    """Another padding token or length limit, or a dropout, is behaviour that needs no text to show it."""
    keys = {item.key for item in change.items}
    if change.part == "special_tokens":
        return keys != {"extra_special_tokens"}
    return change.part == "settings" or (change.part == "model" and bool(keys & _CHANCE))


def _entry_texts(*tokenizers: Tokenizer) -> list[str]:
    """The text of every entry, which finds a change to a rare token or merge that no general probe would."""
    texts: dict[str, None] = {}
    for tokenizer in tokenizers:
        token_bytes = state_of(tokenizer).engine.token_bytes
        ids = sorted(tokenizer.get_vocab().values())
        texts |= dict.fromkeys((token_bytes(token_id) or b"").decode("utf-8", "ignore") for token_id in ids)
    return list(texts)


def _id_decoding(a: Tokenizer, b: Tokenizer) -> list[Example]:
    """A model can generate ids that no text encodes to, so each id is decoded alone too."""
    rows = [[token_id] for token_id in sorted({*a.get_vocab().values(), *b.get_vocab().values()})]
    decoded = [outcome(lambda tokenizer, ids: tokenizer.batch_decode(ids), side, rows) for side in (a, b)]
    if decoded[0] == decoded[1]:
        return []
    for row in rows:
        first, second = (outcome(lambda tokenizer, ids: tokenizer.decode(ids), side, row) for side in (a, b))
        if first != second:
            return [Example("decode", row, first, second)]
    return []


def _chat_examples(a: Tokenizer, b: Tokenizer) -> Iterator[Example]:
    for name in chat_templates(a) | chat_templates(b):
        for chat in CHATS:
            # A template may write the time. If the clock moves on before B's turn, A's second prompt matches.
            first, second, again = (_prompt(tokenizer, name, chat) for tokenizer in (a, b, a))
            if second not in (first, again) and not all(
                str(prompt).startswith("error: ") for prompt in (first, second)
            ):
                named = {} if name == "default" else {"chat_template": name}
                yield Example("chat", copy.deepcopy(chat) | named, first, second)
                break


def _prompt(tokenizer: Tokenizer, name: str, chat: dict[str, Any]) -> str | None:
    template = chat_templates(tokenizer).get(name)
    return None if template is None else outcome(rendered, tokenizer, chat | {"chat_template": template})


def _run_corpus(trial: Trial, corpus: Paths, options: ReadOptions) -> Tally:
    import pyarrow.compute

    from tokenmill.corpus.reading import find_sources, read_batches

    skipped = 0
    for batch in read_batches(find_sources(corpus, options), options):
        skipped += len(batch.bad)
        if len(batch.texts):
            trial.run(batch.texts, int(pyarrow.compute.binary_length(batch.texts).to_numpy().sum()))
    return trial.tally(skipped)
