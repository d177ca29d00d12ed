"""`diff`: what differs between two tokenizers, and whether it matters."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.text import Text

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection import probes
from tokenmill.inspection.changes import Change, changes
from tokenmill.inspection.conversations import CHATS, rendered
from tokenmill.inspection.differences import Example, Tally, Trial, probe
from tokenmill.inspection.display import counted, escaped, literal
from tokenmill.inspection.probes import deterministic, outcome
from tokenmill.inspection.results import Result, Source, as_tokenizer, name_of
from tokenmill.inspection.summary import chat_templates
from tokenmill.load.folder import GGUF
from tokenmill.state import state_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tokenmill.corpus.reader import Paths
    from tokenmill.corpus.records import ReadKeywords, ReadOptions

_ID_EXAMPLES = 3
_ITEMS_SHOWN = 5
_LONGEST_SIDE = 400  # characters printed, as of a long pattern. JSON has them all.
_PARTS_THAT_DECIDE_IDS = {"vocabulary", "merges", "scores", "model", "pipeline"}
_SAMPLING_OPTIONS = {"dropout", "sampling", "seed"}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    a: str
    b: str
    differs: bool  # in behaviour
    changes: list[Change]
    examples: list[Example]
    probes: Tally
    corpus: Tally | None

    def _lines(self) -> Iterator[Text]:
        yield Text.assemble(("A", "bold"), f"  {escaped(self.a)}")
        yield Text.assemble(("B", "bold"), f"  {escaped(self.b)}")
        for change in self.changes:
            yield from (Text(), Text.assemble((change.part, "bold"), f": {change.summary}"))
            for item in change.items[:_ITEMS_SHOWN]:
                yield from _pair_lines(escaped(item.key), item.a, item.b, bare=change.part == "pipeline")
            if change.count > _ITEMS_SHOWN:
                yield Text(f"  and {change.count - _ITEMS_SHOWN:,} more", "dim")
        if self.examples:
            yield from (Text(), Text("Smallest examples", "bold"))
        for example in self.examples:
            yield from _pair_lines(f"{example.aspect} of {literal(example.input)}", example.a, example.b)
        yield Text()
        yield _tally_line("Probes", self.probes)
        if self.corpus:
            yield _tally_line("Corpus", self.corpus)
        if self.differs:
            yield Text("Behaviour differs.", "bold red")
        else:
            yield Text("No difference in behaviour was found.", "bold green")


def diff(a: Source, b: Source, corpus: Paths | None = None, **read_options: Unpack[ReadKeywords]) -> Comparison:
    """Compare two tokenizers' parts, then their behaviour on built-in probes and on the files of `corpus`."""
    from tokenmill.corpus.records import ReadOptions

    options = ReadOptions(**read_options)
    if corpus is None and options != ReadOptions():
        raise ValueError("the options for reading files need a corpus")
    first, second = as_tokenizer(a), as_tokenizer(b)
    found, pair = changes(first, second), (deterministic(first), deterministic(second))

    texts = probes.built_in(*pair)
    entries = _entry_texts(*pair) if any(change.part in _PARTS_THAT_DECIDE_IDS for change in found) else []
    trial = probe(*pair, texts + entries)
    id_examples, tally = trial.id_examples()[:_ID_EXAMPLES], None
    if corpus is not None:
        on_corpus = Trial(*pair)
        tally = _run_corpus(on_corpus, corpus, options)
        id_examples += [example for example in on_corpus.id_examples() if example not in id_examples][:_ID_EXAMPLES]
    # A GGUF file says nothing of pairs, offsets, decoding or padding, so it cannot differ in them from its original.
    is_conversion = _is_gguf(first) != _is_gguf(second)
    examples = [*id_examples, *trial.template_examples(with_pair=not is_conversion)]
    if not is_conversion:
        examples += trial.other_examples("offsets", texts)[:1]
        examples += trial.other_examples("decode", texts)[:1] or ([] if id_examples else _decode_examples(*pair))
    examples += _chat_examples(*pair)
    differs = bool(examples) or any(map(_is_conversion_fault if is_conversion else _is_behaviour, found))
    return Comparison(_label(first), _label(second), differs, found, examples, trial.tally(), tally)


def _label(tokenizer: Tokenizer) -> str:
    return name_of(tokenizer) + ("" if (follow := state_of(tokenizer).follow) == "auto" else f" (follow={follow})")


def _is_behaviour(change: Change) -> bool:
    """Whether a change alters behaviour that no probe shows, as another pad_token, length limit or dropout does."""
    keys = {item.key for item in change.items}
    if change.part == "special_tokens":
        return keys != {"extra_special_tokens"}
    return change.part == "settings" or (change.part == "model" and bool(keys & _SAMPLING_OPTIONS))


def _is_gguf(tokenizer: Tokenizer) -> bool:
    origin = state_of(tokenizer).origin
    return origin is not None and GGUF in origin[0].files


def _is_conversion_fault(change: Change) -> bool:
    """Another EOS makes a model run on, or stop early. A converter may well leave other tokens unnamed."""
    return change.part == "special_tokens" and any(item.key == "eos_token" for item in change.items)


def _entry_texts(*tokenizers: Tokenizer) -> list[str]:
    """The text of every entry, which finds a change to a rare token or merge that no general probe would."""
    texts: dict[str, None] = {}
    for tokenizer in tokenizers:
        token_bytes = state_of(tokenizer).engine.token_bytes
        ids = sorted(tokenizer.get_vocab().values())
        texts |= dict.fromkeys((token_bytes(token_id) or b"").decode("utf-8", "ignore") for token_id in ids)
    return list(texts)


def _decode_examples(a: Tokenizer, b: Tokenizer) -> list[Example]:
    """A model can generate ids that no text encodes to, so each id is decoded alone too."""
    rows = [[token_id] for token_id in sorted({*a.get_vocab().values(), *b.get_vocab().values()})]
    decoded = [outcome(side.batch_decode, rows) for side in (a, b)]
    if decoded[0] == decoded[1]:
        return []
    for row in rows:
        first, second = (outcome(side.decode, row) for side in (a, b))
        if first != second:
            return [Example("decode", row, first, second)]
    return []


def _chat_examples(a: Tokenizer, b: Tokenizer) -> Iterator[Example]:
    for name in chat_templates(a) | chat_templates(b):
        for chat in CHATS:
            # A template may write the time. So render A before and after B: if the clock ticks, one still matches.
            first, second, again = (_prompt(tokenizer, name, chat) for tokenizer in (a, b, a))
            both_fail = str(first).startswith("error: ") and str(second).startswith("error: ")
            if second not in (first, again) and not both_fail:
                named = {} if name == "default" else {"chat_template": name}
                yield Example("chat", copy.deepcopy(chat) | named, first, second)
                break


def _prompt(tokenizer: Tokenizer, name: str, chat: dict[str, Any]) -> str | None:
    template = chat_templates(tokenizer).get(name)
    return None if template is None else outcome(rendered, tokenizer, chat | {"chat_template": template})


def _run_corpus(trial: Trial, corpus: Paths, options: ReadOptions) -> Tally:
    import pyarrow.compute

    from tokenmill.corpus.reader import find_sources, read_batches

    skipped = 0
    for batch in read_batches(find_sources(corpus, options), options):
        skipped += len(batch.bad)
        if len(batch.texts):
            trial.run(batch.texts, int(pyarrow.compute.binary_length(batch.texts).to_numpy().sum()))
    return trial.tally(skipped)


def _pair_lines(title: str, a: object, b: object, bare: bool = False) -> Iterator[Text]:
    if isinstance(a, str) and isinstance(b, str) and not bare:
        shared = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
        if shared > 60:  # skip the common start, as `literal` shows only the first 80 characters
            a, b = f"…{a[shared - 20 :]}", f"…{b[shared - 20 :]}"
    first, second = ("none" if side is None else escaped(str(side)) if bare else literal(side) for side in (a, b))
    first, second = (side if len(side) <= _LONGEST_SIDE else f"{side[:_LONGEST_SIDE]}…" for side in (first, second))
    if len(title + first + second) < 70:
        yield Text.assemble(f"  {title}: ", (first, "red"), " → ", (second, "green"))
    else:
        yield from (Text(f"  {title}"), Text(f"    A  {first}", "red"), Text(f"    B  {second}", "green"))


def _tally_line(title: str, tally: Tally) -> Text:
    skipped = f"; {counted(tally.skipped, 'bad record')} skipped" if tally.skipped else ""
    return Text.assemble(
        (title, "bold"),
        f": {tally.changed:,} of {counted(tally.documents, 'document')} get other ids ({tally.share_changed:.2%});"
        f" tokens a byte {tally.tokens_per_byte_a:.4f} → {tally.tokens_per_byte_b:.4f}{skipped}",
    )
