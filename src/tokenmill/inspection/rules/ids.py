"""Rules for ids that are not what the files say, or what the model expects."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise

from tokenmill.compile.post_processors import compile_templates
from tokenmill.inspection.display import counted, literal, quoted, some
from tokenmill.inspection.probes import ids_of, outcome
from tokenmill.inspection.rules.context import DeclaredToken, RuleContext
from tokenmill.inspection.rules.problem import Problem, likewise, listed
from tokenmill.load.folder import MODEL_CONFIG, TOKENIZER_JSON
from tokenmill.spec.models import ids_by_token


def transformers_wrong_id(context: RuleContext) -> Iterator[Problem]:
    tokenizer, engine, recipe = context.tokenizer, context.state.engine, context.recipe
    declared = {entry.token.content for entry in context.declared}
    for name, assumed in recipe.fixed_ids.items():
        token = tokenizer.special_tokens_map.get(name)
        if token is None or not (context.has_vocabulary or token in declared):
            continue
        real, owner = engine.token_to_id(token), engine.id_to_token(assumed)
        if real is None or real == assumed:
            continue
        example = effect = None
        for text in "ꙮ𐍈😀" if context.has_vocabulary else "":  # rare characters, to bring out the unknown token
            ids = outcome(tokenizer.encode, text)
            if isinstance(ids, list) and real in ids:
                theirs = [assumed if token_id == real else token_id for token_id in ids]
                example, effect = text, f"gives {literal(ids)}, but {literal(theirs)} in transformers"
                break
        yield Problem(
            "error",
            context.file_of(name),
            name,
            f"{name} {quoted(token)} has the id {real}, but transformers' {recipe.name} always uses {assumed}"
            + (f", which is {quoted(owner)}" if owner else "")
            + f". tokenmill uses {real}.",
            "Save the tokenizer with tokenmill's save_pretrained, and give transformers that folder. If the model was"
            f" trained through transformers 5, it has learned the id {assumed}.",
            example,
            effect,
            [token],
        )


def _clashes(context: RuleContext) -> Iterator[tuple[DeclaredToken, str]]:
    """Each declared token whose id contradicts the vocabulary or an earlier token of the same file, and how."""
    wanted = {entry.id for entry in context.declared}
    owners = {token_id: token for token, token_id in ids_by_token(context.spec.model).items() if token_id in wanted}
    for _, entries in groupby(context.declared, lambda entry: entry.file):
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


def id_clash(context: RuleContext) -> Iterator[Problem]:
    for file, found in groupby(_clashes(context), lambda clash: clash[0].file):
        (first, clash), *others = found
        content = first.token.content
        yield Problem(
            "error",
            file,
            first.key,
            f"{quoted(content)} is declared with the id {first.id}, and {clash}.{likewise(len(others))}",
            "Give each token one id of its own. To rename an entry, rename it in the vocabulary too.",
            *_text_and_effect(context, content),
            [content, *(entry.token.content for entry, _ in others)],
        )


def _text_and_effect(context: RuleContext, content: str) -> tuple[str | None, str | None]:
    if not context.has_vocabulary:
        return None, None
    return content, f"gives {literal(outcome(ids_of, context.tokenizer, content))}"


def id_mismatch(context: RuleContext) -> Iterator[Problem]:
    engine = context.state.engine
    clashing = {entry for entry, _ in _clashes(context)}
    moved = [
        entry
        for entry in context.declared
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
            f" transformers takes declared ids only as an order.{likewise(len(others))}",
            'Declare the real ids. If the declared ones are right, fill the gap before them, or use follow="files".',
            *_text_and_effect(context, content),
            [content, *(entry.token.content for entry in others)],
        )

    templates = compile_templates(context.spec.post_processors)["with"]
    slots = {(slot.text, slot.id): None for kind in templates.values() for slot in kind if slot.sequence < 0}
    for text, token_id in slots:
        real, owner = engine.token_to_id(text), engine.id_to_token(token_id)
        if owner is None or real not in (token_id, None):
            yield Problem(
                "error",
                context.real_name(TOKENIZER_JSON),
                "post_processor",
                f"The template writes {quoted(text)} as the id {token_id}, which is "
                + (quoted(owner) if owner else "no token")
                + ("." if real is None else f". The vocabulary has it at {real}."),
                "Put the vocabulary's ids in the post-processor.",
                "",
                f"gives {literal(context.tokenizer.encode(''))}",
                [text],
            )


def id_gap(context: RuleContext) -> Iterator[Problem]:
    vocab = context.spec.model.vocab
    used = set(range(len(vocab)) if isinstance(vocab, list) else vocab.values())
    used.update(context.tokenizer.get_added_vocab().values(), (entry.id for entry in context.declared))
    gaps = [(low + 1, high - 1) for low, high in pairwise([-1, *sorted(used)]) if high - low > 1]
    if gaps:
        after = next((entry for entry in context.declared if entry.id == gaps[0][1] + 1), None)
        yield Problem(
            "warning",
            after.file if after else context.vocabulary_file,
            after.key if after else None,
            f"The ids run to {max(used)}, but no token has {some([f'{a}–{b}' if a < b else str(a) for a, b in gaps])}."
            " So len(tokenizer) is too small a size for the embeddings.",
            "Fill the gaps with placeholder tokens, or size the embeddings by the largest id.",
        )


def id_beyond_model(context: RuleContext) -> Iterator[Problem]:
    key, size = "vocab_size", context.model_config.get("vocab_size")
    if isinstance(inner := context.model_config.get("text_config"), dict) and "vocab_size" in inner:
        key, size = "text_config.vocab_size", inner["vocab_size"]
    if type(size) is not int:
        return
    vocab = ids_by_token(context.spec.model) | context.tokenizer.get_added_vocab()
    if tokens := sorted((token for token, token_id in vocab.items() if token_id >= size), key=vocab.__getitem__):
        is_added = tokens[0] in context.tokenizer.get_added_vocab()
        yield Problem(
            "error",
            MODEL_CONFIG,
            key,
            f"The model has {size:,} embeddings, so it has none for {counted(len(tokens), 'token')}: {listed(tokens)}.",
            f"Call model.resize_token_embeddings({vocab[tokens[-1]] + 1}) and save the model, or remove the tokens.",
            *(_text_and_effect(context, tokens[0]) if is_added else (None, None)),
            tokens,
        )
