"""Encodes chats: those of `apply_chat_template`, and those that transformers' processors render themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import index
from typing import Any

from tokenmill.api import calls, collation
from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.chat import inputs
from tokenmill.chat.render import Renderer
from tokenmill.chat.sanitizing import markers
from tokenmill.chat.sanitizing.sanitizer import Sanitizer, sanitizer_for
from tokenmill.chat.sanitizing.tainted import Tainted
from tokenmill.chat.turns import extension, labels
from tokenmill.chat.turns.layout import layout_for
from tokenmill.chat.turns.samples import UnclearTurnsError
from tokenmill.engine import EncodeOptions
from tokenmill.engine.options import cached_options
from tokenmill.state import State

_OTHER_TEXTS = ("text_pair", "text_target", "text_pair_target")
_NO_OTHERS = (None, None, None)
_OPTIONS_WITH_MARKERS = {
    *("padding", "truncation", "max_length", "pad_to_multiple_of", "padding_side"),
    *("return_tensors", "return_attention_mask", "verbose"),
}
# Options of `apply_chat_template` that would change its result, with the values that `extend` can obey.
_NOT_FOR_EXTENDING = dict.fromkeys(("padding", "truncation", "max_length", "return_tensors", "tokenizer_kwargs"), False)
_NOT_FOR_EXTENDING |= dict.fromkeys(("return_dict", "return_assistant_tokens_mask", "return_message_ids"), False)
_NOT_FOR_EXTENDING |= {"continue_final_message": False, "tokenize": True}
_LONGEST_CLOSING = 64  # in tokens


def choose_template(own: str | dict[str, str] | None, given: str | None, has_tools: bool) -> str:
    """`given` is a template's text, or the name of one of the tokenizer's `own`."""
    named = own if isinstance(own, dict) else {}
    if given is not None:
        return named.get(given, given)
    if own is None:
        raise ValueError("This tokenizer has no chat template: set tokenizer.chat_template, or pass one")
    if isinstance(own, str):
        return own
    if has_tools and "tool_use" in named:
        return named["tool_use"]
    if "default" not in named:
        raise ValueError(f"None of the chat templates is the default: pass one of {sorted(named)} as chat_template")
    return named["default"]


def apply_template(
    state: State,
    call: Callable[..., BatchEncoding] | None,
    template: str,
    conversation: Any,
    variables: dict[str, Any],
    options: dict[str, Any],
    *,
    continued: bool | str,
    tokenize: bool,
    sanitize: bool | None,
    with_masks: bool,
    with_ids: bool,
    return_dict: bool,
) -> Any:
    """`options` are for encoding the text. `call` is the tokenizer, or None if `calls.encode` can do that."""
    as_transformers = state.follow == "transformers"
    with_labels = with_masks or with_ids
    if sanitize is None:
        sanitize = state.sanitize_control_tokens and tokenize and not (with_labels and as_transformers)
    with_markers = sanitize and as_transformers
    if continued and variables["add_generation_prompt"]:
        raise ValueError("continue_final_message excludes add_generation_prompt")
    if sanitize and not tokenize:
        raise ValueError("sanitize_control_tokens needs tokenize=True")
    if with_labels:
        wanted = "assistant masks" if with_masks else "message ids"
        if not (tokenize and return_dict):
            raise ValueError(f"{wanted} need tokenize=True and return_dict=True")
        if continued:
            raise ValueError(f"continue_final_message excludes {wanted}")
        if with_markers:
            raise ValueError(f"with follow='transformers', sanitize_control_tokens excludes {wanted}")

    chats, is_batch = inputs.read_conversations(conversation)
    renderer, chats = _renderer(state, template, chats, variables, sanitize)
    traced = with_ids or (with_masks and labels.needs_trace(state, template))
    rendered, texts = [], []
    for chat in chats:
        rendered.append(each := renderer.render(chat, continued, traced))
        texts.append(each.text)
    if not tokenize:
        return texts if is_batch else texts[0]

    if with_markers and (unknown := options.keys() - _OPTIONS_WITH_MARKERS):
        raise TypeError(f"with follow='transformers', sanitize_control_tokens excludes {min(unknown)!r}")
    if call is not None and not (sanitize or with_labels):
        result = call(texts if is_batch else texts[0], add_special_tokens=False, **options)
        return result if return_dict else result["input_ids"]
    others = (
        _NO_OTHERS if options.keys().isdisjoint(_OTHER_TEXTS) else [options.pop(name, None) for name in _OTHER_TEXTS]
    )
    given = cached_options(add_special_tokens=False, **options)
    columns: calls.Labels = {}
    if with_masks:
        columns["assistant_masks"] = (labels.mask_layers(state, renderer, chats, rendered), 0)
    if with_ids:
        columns["message_ids"] = (labels.message_layers(state, renderer, chats, rendered), -1)
    if with_markers:
        result = _encode_marked(state, given, texts, is_batch)
    else:
        result = _encode(state, renderer.sanitizer, given, texts, is_batch, others, columns)
    return result if return_dict else result["input_ids"]


def extend(
    state: State,
    template: str,
    ids: Any,
    history: Sequence[Any],
    new_messages: Sequence[Any],
    variables: dict[str, Any],
    sanitize: bool | None,
) -> list[int]:
    for name, value in _NOT_FOR_EXTENDING.items():
        if bool(variables.pop(name, value)) != value:
            raise TypeError(f"extend_chat returns a list of ids, and cannot obey {name!r}")
    if not isinstance(history, (list, tuple)) or not isinstance(new_messages, (list, tuple)):
        raise TypeError("history and new_messages must be lists of messages")
    if not history:
        raise ValueError("the history is empty: encode the first prompt with apply_chat_template")
    extended: list[int] = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    try:
        last_ids = list(map(index, extended[-_LONGEST_CLOSING:]))
    except TypeError:
        raise TypeError("ids must be the ids of one chat, as a list or an array of one dimension") from None
    sanitize = state.sanitize_control_tokens if sanitize is None else sanitize
    new = list(map(inputs.read_message, new_messages))
    layout = layout_for(state, Renderer(template, inputs.read_variables(variables), state.special_tokens_map()))
    earlier = list(map(inputs.read_message, extension.needed_history(layout, history, new)))
    renderer, (earlier, new) = _renderer(state, template, [earlier, new], variables, sanitize)
    options = cached_options(add_special_tokens=False, verbose=False, return_attention_mask=False)
    plan = state.plan(options)

    def encode(text: str) -> list[int]:
        if sanitize and not renderer.sanitizer:
            return markers.encode_marked(state, text)
        if type(text) is str:  # and so not tainted
            return plan.encode(text)
        encoded: list[int] = _encode(state, renderer.sanitizer, options, [text], False, _NO_OTHERS)["input_ids"]
        return encoded

    try:
        found = extension.continuation(layout, renderer, earlier, new)
        extended += extension.ids_to_add(
            layout, found, last_ids, encode, partial(state.engine.decode, skip_special_tokens=False)
        )
    except UnclearTurnsError as error:
        raise ValueError(f"Cannot tell where the reply ends with this chat template: {error}.") from None
    return extended


def _renderer(
    state: State, template: str, chats: list[list[inputs.Message]], variables: dict[str, Any], sanitize: bool
) -> tuple[Renderer, list[list[inputs.Message]]]:
    """Also returns the chats, with markers in them if they are sanitized as transformers does it."""
    variables, sanitizer = inputs.read_variables(variables), None
    if sanitize and state.follow == "transformers":
        chats, variables = markers.mark([chats, variables], markers.control_tokens(state, template))
    elif sanitize:
        sanitizer = sanitizer_for(state, template)
    return Renderer(template, variables, state.derived("special tokens", state.special_tokens_map), sanitizer), chats


def encode_message(apply: Callable[..., Any], message: Any, history: list[Any], options: dict[str, Any]) -> list[int]:
    """`apply` is the tokenizer's `apply_chat_template`."""
    if "add_generation_prompt" in options:
        raise ValueError("add_generation_prompt is no part of a message: encode that prompt separately")
    after: list[int] = apply([*history, message], return_dict=False, **options)
    before = apply(history, return_dict=False, **options) if history else []
    shared = min(len(before), len(after))
    return after[next((at for at in range(shared) if before[at] != after[at]), shared) :]


def mark_for_processor(state: State, template: str, chats: Any, tools: Any, documents: Any, variables: Any) -> Any:
    """Puts markers around the control tokens in the messages. The processor then renders them."""
    chats = [getattr(chat, "messages", chat) for chat in chats]
    if state.follow == "transformers":
        return markers.mark((chats, tools, documents, variables), markers.control_tokens(state, template))
    _processor_templates(state).add(template)
    sanitizer = sanitizer_for(state, template)
    tools, documents = sanitizer.taint_variables({"tools": tools, "documents": documents}).values()
    tainted = list(map(sanitizer.taint_chat, chats)), tools, documents, sanitizer.taint_variables(variables)
    return markers.from_tainted(tainted, sanitizer.tokens)


def encode_for_processor(state: State, options: EncodeOptions, text: Any, *others: Any) -> BatchEncoding:
    """Encodes what a processor rendered from the result of `mark_for_processor`."""
    is_batch = not isinstance(text, str)
    texts = list(text) if is_batch else [text]
    if state.follow == "transformers":
        return _encode_marked(state, options, texts, is_batch)
    sanitizer = sanitizer_for(state, "", *sorted(_processor_templates(state)))
    return _encode(state, sanitizer, options, list(map(markers.to_tainted, texts)), is_batch, others)


def _processor_templates(state: State) -> set[str]:
    """The templates seen so far. They decide what is a control token, but a processor's call to encode names none."""
    return state.derived("processors' templates", set[str])


def _encode_marked(state: State, options: EncodeOptions, texts: list[str], is_batch: bool) -> BatchEncoding:
    rows = [markers.encode_marked(state, text) for text in texts]
    limit = state.resolve(EncodeOptions(truncation=options.truncation, max_length=options.max_length))
    if limit.truncation and (length := limit.max_length) is not None:
        rows = [row[:length] if limit.truncation_side == "right" else row[max(len(row) - length, 0) :] for row in rows]
        options = options._replace(verbose=False)
    has_rows = is_batch or options.return_tensors is not None
    return collation.pad(state, options, {"input_ids": rows if has_rows else rows[0]})


def _encode(
    state: State,
    sanitizer: Sanitizer | None,
    options: EncodeOptions,
    texts: list[str],
    is_batch: bool,
    others: Sequence[Any],
    columns: calls.Labels | None = None,
) -> BatchEncoding:
    """With a sanitizer the texts may be tainted, and then no untrusted text becomes a control token."""
    if sanitizer and Tainted in map(type, texts):
        if any(map(sanitizer.finder.is_forged, texts)):
            splits = bool(state.prepare(options)[0].split_special_tokens)
            state, texts = sanitizer.aliases.substitute(state, texts, splits)
        texts = list(map(str.__str__, texts))
    pair, target, target_pair = others
    return calls.encode(state, options, texts if is_batch else texts[0], pair, target, target_pair, columns)
