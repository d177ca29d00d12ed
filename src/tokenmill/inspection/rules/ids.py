"""Ids that are not what the files say, or what the model expects."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from tokenmill.compile.templates import compile_templates
from tokenmill.inspection.differences import ids_of, outcome
from tokenmill.inspection.rules.problem import Problem, likewise, listed
from tokenmill.inspection.visible import counted, literal, quoted, some
from tokenmill.load.folder import MODEL_CONFIG, TOKENIZER_JSON
from tokenmill.spec.models import ids_by_token
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.inspection.subject import Declared, Subject

_ORDER_ONLY = "transformers takes declared ids only as an order"


def transformers_wrong_id(subject: Subject) -> Iterator[Problem]:
    tokenizer, recipe = subject.tokenizer, subject.recipe
    engine = state_of(tokenizer).engine
    declared = {entry.token.content for entry in subject.declared}
    for role, assumed in recipe.fixed_ids.items():
        token = tokenizer.special_tokens_map.get(role)
        if token is None or not (subject.has_vocabulary or token in declared):
            continue
        real, owner = engine.token_to_id(token), engine.id_to_token(assumed)
        if real is None or real == assumed:
            continue
        example = effect = None
        for text in "ꙮ𐍈😀" if subject.has_vocabulary else "":
            ids = outcome(lambda given, text: given.encode(text), tokenizer, text)
            if isinstance(ids, list) and real in ids:
                theirs = [assumed if token_id == real else token_id for token_id in ids]
                example, effect = text, f"gives {literal(ids)}, but {literal(theirs)} in transformers"
                break
        yield Problem(
            "error",
            subject.file_of(role),
            role,
            f"{role} {quoted(token)} has the id {real}, but transformers' {recipe.name} always uses {assumed}"
            + (f", which is {quoted(owner)}" if owner else "")
            + f". tokenmill uses {real}.",
            "Save the tokenizer with tokenmill's save_pretrained, and give transformers that folder. If the model was"
            f" trained through transformers 5, it has learned the id {assumed}.",
            example,
            effect,
            [token],
        )


def _clashes(subject: Subject) -> Iterator[tuple[Declared, str]]:
    """Each declaration that cannot hold together with the vocabulary or with an earlier one of its file."""
    wanted = {entry.id for entry in subject.declared}
    owners = {token_id: token for token, token_id in ids_by_token(subject.spec.model).items() if token_id in wanted}
    for _, entries in groupby(subject.declared, lambda entry: entry.file):
        texts: dict[int, str] = {}
        ids: dict[str, int] = {}
        for entry in entries:
            content = entry.token.content
            if (other := owners.get(entry.id, content)) != content:
                yield entry, f"that id is {quoted(other)} in the vocabulary"
            elif (other := texts.setdefault(entry.id, content)) != content:
                yield entry, f"so is {quoted(other)}"
            elif (other_id := ids.setdefault(content, entry.id)) != entry.id:
                yield entry, f"with the id {other_id} too"


def id_clash(subject: Subject) -> Iterator[Problem]:
    for file, found in groupby(_clashes(subject), lambda clash: clash[0].file):
        (first, clash), *others = found
        content = first.token.content
        yield Problem(
            "error",
            file,
            first.key,
            f"{quoted(content)} is declared with the id {first.id}, and {clash}.{likewise(len(others))}",
            "Give each token one id of its own. To rename an entry, rename it in the vocabulary too.",
            *_own_ids(subject, content),
            [content, *(entry.token.content for entry, _ in others)],
        )


def _own_ids(subject: Subject, content: str) -> tuple[str | None, str | None]:
    if not subject.has_vocabulary:
        return None, None
    return content, f"gives {literal(outcome(ids_of, subject.tokenizer, content))}"


def id_mismatch(subject: Subject) -> Iterator[Problem]:
    engine = state_of(subject.tokenizer).engine
    clashing = {entry for entry, _ in _clashes(subject)}
    moved = [
        entry
        for entry in subject.declared
        if entry not in clashing and engine.token_to_id(entry.token.content) not in (entry.id, None)
    ]
    for file, found in groupby(moved, lambda entry: entry.file):
        first, *others = found
        content = first.token.content
        yield Problem(
            "error",
            file,
            first.key,
            f"{quoted(content)} is declared with the id {first.id}, and really has {engine.token_to_id(content)}:"
            f" {_ORDER_ONLY}.{likewise(len(others))}",
            'Declare the real ids. If the declared ones are right, fill the gap before them, or use follow="files".',
            *_own_ids(subject, content),
            [content, *(entry.token.content for entry in others)],
        )

    templates = compile_templates(subject.spec.post_processors)["with"]
    slots = {(slot.text, slot.id): None for kind in templates.values() for slot in kind if slot.sequence < 0}
    for text, token_id in slots:
        real, owner = engine.token_to_id(text), engine.id_to_token(token_id)
        if owner is None or real not in (token_id, None):
            yield Problem(
                "error",
                subject.label(TOKENIZER_JSON),
                "post_processor",
                f"The template writes {quoted(text)} as the id {token_id}, which is "
                + (quoted(owner) if owner else "no token")
                + ("." if real is None else f". The vocabulary has it at {real}."),
                "Put the vocabulary's ids in the post-processor.",
                "",
                f"gives {literal(subject.tokenizer.encode(''))}",
                [text],
            )


def id_gap(subject: Subject) -> Iterator[Problem]:
    vocab = subject.spec.model.vocab
    used = set(range(len(vocab)) if isinstance(vocab, list) else vocab.values())
    used.update(subject.tokenizer.get_added_vocab().values(), (entry.id for entry in subject.declared))
    gaps = [(low + 1, high - 1) for low, high in pairwise([-1, *sorted(used)]) if high - low > 1]
    if gaps:
        after = next((entry for entry in subject.declared if entry.id == gaps[0][1] + 1), None)
        yield Problem(
            "warning",
            after.file if after else subject.vocabulary_file,
            after.key if after else None,
            f"The ids run to {max(used)}, but no token has {some([f'{a}–{b}' if a < b else str(a) for a, b in gaps])}."
            " So len(tokenizer) is too small a size for the embeddings.",
            "Fill the gaps with placeholder tokens, or size the embeddings by the largest id.",
        )


def id_beyond_model(subject: Subject) -> Iterator[Problem]:
    key, size = "vocab_size", subject.model_config.get("vocab_size")
    if isinstance(inner := subject.model_config.get("text_config"), dict) and "vocab_size" in inner:
        key, size = "text_config.vocab_size", inner["vocab_size"]
    if type(size) is not int:
        return
    vocab = ids_by_token(subject.spec.model) | subject.tokenizer.get_added_vocab()
    if tokens := sorted((token for token, token_id in vocab.items() if token_id >= size), key=vocab.__getitem__):
        is_added = tokens[0] in subject.tokenizer.get_added_vocab()
        yield Problem(
            "error",
            MODEL_CONFIG,
            key,
            f"The model has {size:,} embeddings, so it has none for {counted(len(tokens), 'token')}: {listed(tokens)}.",
            f"Call model.resize_token_embeddings({vocab[tokens[-1]] + 1}) and save the model, or remove the tokens.",
            *(_own_ids(subject, tokens[0]) if is_added else (None, None)),
            tokens,
        )
