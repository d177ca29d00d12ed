"""Special tokens and their roles."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.inspection.visible import counted, quoted
from tokenmill.load.folder import TOKENIZER_JSON
from tokenmill.spec.models import Unigram
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.inspection.subject import Subject

# The customary names of the tokens for one purpose, without their brackets.
_PURPOSES = {
    **dict.fromkeys(("s", "cls", "bos"), "begin"),
    **dict.fromkeys(("/s", "sep", "eos"), "end"),
    **dict.fromkeys(("pad", "padding"), "pad"),
    **dict.fromkeys(("unk", "unknown"), "unk"),
    "mask": "mask",
}


def _purpose(token: str) -> str | None:
    bracketed = re.fullmatch(r"(?:<\|?|\[)(/?\w+)(?:\|?>|\])", token)
    return _PURPOSES.get(bracketed[1].lower()) if bracketed else None


def _without_a_role(subject: Subject) -> list[str]:
    in_use = set(subject.tokenizer.special_tokens_map.values())
    return [entry.content for entry in subject.spec.added_tokens if entry.special and entry.content not in in_use]


def _shared_padding(subject: Subject, role: str, harm: str) -> Iterator[Problem]:
    roles = subject.tokenizer.special_tokens_map
    if "pad_token" in roles and roles["pad_token"] == roles.get(role):
        spare = next(
            (token for token in _without_a_role(subject) if re.search("pad(?!.)|pad[]>|_]", token.lower())), ""
        )
        own = f"Set pad_token to {quoted(spare)}, which has no role" if spare else "Give padding a token of its own"
        yield Problem(
            "warning",
            subject.file_of("pad_token"),
            "pad_token",
            f"pad_token and {role} are both {quoted(roles[role])}. {harm}",
            f"{own}; or always find padding by attention_mask, never by id.",
            roles[role],
            "gives the same id as padding",
            [roles[role]],
        )


def pad_is_mask(subject: Subject) -> Iterator[Problem]:
    return _shared_padding(subject, "mask_token", "Code that looks for either by id finds the other too.")


def pad_is_eos(subject: Subject) -> Iterator[Problem]:
    harm = "A collator that leaves padding out of the loss by id leaves out every end too, and the model never stops."
    return _shared_padding(subject, "eos_token", harm)


def duplicate_special_tokens(subject: Subject) -> Iterator[Problem]:
    tokenizer = subject.tokenizer
    in_use = {_purpose(token): token for token in reversed(tokenizer.special_tokens_map.values())}
    spares = [token for token in _without_a_role(subject) if _purpose(token) and _purpose(token) in in_use]
    if spares:
        example = next((token for token in spares if _purpose(token) == "mask"), spares[0])
        rival = in_use[_purpose(example)]
        example_id, rival_id = tokenizer.convert_tokens_to_ids([example, rival])
        yield Problem(
            "warning",
            *subject.place_of(spares[0]),
            f"The roles use {listed([in_use[_purpose(token)] for token in spares])}, but text can still encode to"
            f" {listed(spares)}, with other ids.",
            "Write the tokens through their roles, as in tokenizer.mask_token, and remove the set that is not used.",
            example,
            f"gives the id {example_id}, while {quoted(rival)} is {rival_id}",
            spares,
        )


def missing_special_token(subject: Subject) -> Iterator[Problem]:
    engine, model = state_of(subject.tokenizer).engine, subject.spec.model
    declared = {entry.token.content for entry in subject.declared}
    for role, token in subject.tokenizer.special_tokens_map.items():
        file, token_id = subject.file_of(role), engine.token_to_id(token)
        fix = f"Set {role} to a token of the vocabulary, or add this one and resize the model's embeddings."
        if not token:
            continue
        if token_id is None:
            message = f"{quoted(token)} is not in the vocabulary, so {role}_id is the unknown token's id or None."
            yield Problem("error", file, role, message, fix, tokens=[token])
        elif subject.folder is None or token in declared or engine.id_in_vocab(token) is not None:
            continue
        elif subject.has_vocabulary:
            origin = "" if file else f", the default of {subject.recipe.name},"
            message = (
                f"{quoted(token)}{origin} is not in the vocabulary. Loading adds it with an id that no file states."
            )
            effect = f"gives the id {token_id}"
            yield Problem("error" if file else "warning", file, role, message, fix, token, effect, [token])
        elif declared and file:
            message = f"{quoted(token)} is not among the added tokens, where a saved config lists every special token."
            yield Problem("warning", file, role, message, fix, tokens=[token])

    unknown = None if isinstance(model, Unigram) else model.unk_token
    if unknown and unknown not in model.vocab and (example := _refused_text(subject)):
        yield Problem(
            "error",
            subject.vocabulary_file,
            "model.unk_token" if TOKENIZER_JSON in subject.files else None,
            f"The model's unknown token {quoted(unknown)} is not in its own vocabulary.",
            "Put it in the vocabulary, or name a token that is there.",
            example,
            "cannot be encoded",
            [unknown],
        )


def _refused_text(subject: Subject) -> str | None:
    for text in "aé中😀ꙮ":
        try:
            subject.tokenizer.encode(text)
        except ValueError:
            return text
    return None


def unlisted_special_token(subject: Subject) -> Iterator[Problem]:
    named = set(subject.tokenizer.all_special_tokens)
    if tokens := [token for token in _without_a_role(subject) if token not in named]:
        yield Problem(
            "note",
            *subject.place_of(tokens[0]),
            f"all_special_ids leaves out {counted(len(tokens), 'token')} with the special flag: {listed(tokens)}."
            " decode goes by the flag, and code that masks or filters by that list does not.",
            "List them in extra_special_tokens, or read the flags from added_tokens_decoder.",
            tokens[0],
            "vanishes with skip_special_tokens, though its id is not in all_special_ids",
            tokens,
        )
