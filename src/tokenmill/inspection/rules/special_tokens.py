"""Rules for special tokens, and for the names, such as pad_token, that point to them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tokenmill.inspection.display import counted, quoted
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.spec.models import Unigram

# What a token is customarily for, by its text without the brackets: <s>, [CLS] and <|bos|> all begin a text.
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


def _unnamed(context: RuleContext) -> list[str]:
    """The added tokens that have the `special` flag, but are not the pad_token, the eos_token or the like."""
    in_use = set(context.tokenizer.special_tokens_map.values())
    return [entry.content for entry in context.spec.added_tokens if entry.special and entry.content not in in_use]


def _shared_padding(context: RuleContext, name: str, harm: str) -> Iterator[Problem]:
    named = context.tokenizer.special_tokens_map
    if "pad_token" in named and named["pad_token"] == named.get(name):
        spare = next((token for token in _unnamed(context) if re.search("pad(?!.)|pad[]>|_]", token.lower())), "")
        own = f"Set pad_token to {quoted(spare)}, which is not in use" if spare else "Give padding a token of its own"
        yield Problem(
            "warning",
            context.file_of("pad_token"),
            "pad_token",
            f"pad_token and {name} are both {quoted(named[name])}. {harm}",
            f"{own}; or always find padding by attention_mask, never by id.",
            named[name],
            "gives the same id as padding",
            [named[name]],
        )


def pad_is_mask(context: RuleContext) -> Iterator[Problem]:
    return _shared_padding(context, "mask_token", "Code that looks for either by id finds the other too.")


def pad_is_eos(context: RuleContext) -> Iterator[Problem]:
    harm = "A collator that leaves padding out of the loss by id leaves out every end too, and the model never stops."
    return _shared_padding(context, "eos_token", harm)


def duplicate_special_tokens(context: RuleContext) -> Iterator[Problem]:
    tokenizer = context.tokenizer
    in_use = {_purpose(token): token for token in reversed(tokenizer.special_tokens_map.values())}
    spares = [token for token in _unnamed(context) if _purpose(token) and _purpose(token) in in_use]
    if spares:
        example = next((token for token in spares if _purpose(token) == "mask"), spares[0])
        rival = in_use[_purpose(example)]
        example_id, rival_id = tokenizer.convert_tokens_to_ids([example, rival])
        yield Problem(
            "warning",
            *context.location_of(spares[0]),
            f"special_tokens_map has {listed([in_use[_purpose(token)] for token in spares])}, but text can still"
            f" encode to {listed(spares)}, with other ids.",
            "Refer to the tokens by name, as in tokenizer.mask_token, and remove the set that is not used.",
            example,
            f"gives the id {example_id}, while {quoted(rival)} is {rival_id}",
            spares,
        )


def missing_special_token(context: RuleContext) -> Iterator[Problem]:
    engine, model = context.state.engine, context.spec.model
    declared = {entry.token.content for entry in context.declared}
    for name, token in context.tokenizer.special_tokens_map.items():
        file, token_id = context.file_of(name), engine.token_to_id(token)
        fix = f"Set {name} to a token of the vocabulary, or add this one and resize the model's embeddings."
        if not token:
            continue
        if token_id is None:
            message = f"{quoted(token)} is not in the vocabulary, so {name}_id is the unknown token's id or None."
            yield Problem("error", file, name, message, fix, tokens=[token])
        elif context.folder is None or token in declared or engine.id_in_vocab(token) is not None:
            continue
        elif context.has_vocabulary:
            origin = "" if file else f", the default of {context.recipe.name},"
            message = (
                f"{quoted(token)}{origin} is not in the vocabulary. Loading adds it with an id that no file states."
            )
            effect = f"gives the id {token_id}"
            yield Problem("error" if file else "warning", file, name, message, fix, token, effect, [token])
        elif declared and file:
            message = f"{quoted(token)} is not among the added tokens, where a saved config lists every special token."
            yield Problem("warning", file, name, message, fix, tokens=[token])

    unknown = None if isinstance(model, Unigram) else model.unk_token
    if unknown and unknown not in model.vocab and (example := _refused_text(context)):
        yield Problem(
            "error",
            context.vocabulary_file,
            context.json_key("model.unk_token"),
            f"The model's unknown token {quoted(unknown)} is not in its own vocabulary.",
            "Put it in the vocabulary, or name a token that is there.",
            example,
            "cannot be encoded",
            [unknown],
        )


def _refused_text(context: RuleContext) -> str | None:
    for text in "aé中😀ꙮ":
        try:
            context.tokenizer.encode(text)
        except ValueError:
            return text
    return None


def unlisted_special_token(context: RuleContext) -> Iterator[Problem]:
    named = set(context.tokenizer.all_special_tokens)
    if tokens := [token for token in _unnamed(context) if token not in named]:
        yield Problem(
            "note",
            *context.location_of(tokens[0]),
            f"all_special_ids leaves out {counted(len(tokens), 'token')} with the special flag: {listed(tokens)}."
            " decode goes by the flag, and code that masks or filters by that list does not.",
            "List them in extra_special_tokens, or read the flags from added_tokens_decoder.",
            tokens[0],
            "vanishes with skip_special_tokens, though its id is not in all_special_ids",
            tokens,
        )
