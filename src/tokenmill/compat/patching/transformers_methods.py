"""The methods that put tokenmill's engine beneath one of transformers' classes.

They replace only those that encode and decode. All else stays the installed version's own code, and works on the
`tokenizers.Tokenizer` that it built, so each version keeps its own results. The engine mirrors that object.
"""

from __future__ import annotations

from typing import Any

import tokenizers
from transformers import BatchEncoding

from tokenmill.api import calls
from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compat.patching.notices import leave_to
from tokenmill.compat.transformers.mirror import ATTRIBUTE, check_added_tokens, mirror_of
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.engine.options import cached_options
from tokenmill.errors import LoadError
from tokenmill.load.classes import ALIASES
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.settings import NO_LENGTH_LIMIT, Settings
from tokenmill.state import State

CLIP_WRAPS_DECODE = "_wrap_decode_method_backend_tokenizer"
_CLEANS_UP_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_PLAIN_OPTIONS = frozenset(EncodeOptions._fields) - {"max_target_length"}
_NO_PADDING = ("", 0)
# Every call passes all its options, so that a changed attribute of the tokenizer cannot be missed.
_BARE_SETTINGS = Settings(
    tokenizer_class="", follow="transformers", special_tokens={}, extra_special_tokens=[], errors="replace", config={},
    model_max_length=NO_LENGTH_LIMIT, padding_side="right", truncation_side="right", model_input_names=[],
    clean_up_tokenization_spaces=False, clean_up_applies=True, split_special_tokens=False, chat_template=None,
)  # fmt: skip


class _CallState(State):
    def __init__(self, engine: Engine, pad_token: str, pad_id: int) -> None:
        super().__init__(engine, _BARE_SETTINGS | {"special_tokens": {"pad_token": pad_token}})
        self._pad_id = pad_id

    def pad_id(self) -> int:
        return self._pad_id


def call_state(tokenizer: Any, pad: tuple[str, int] = _NO_PADDING) -> State | None:
    """None, and one warning, while the tokenizer's pipeline is one that tokenmill cannot run."""
    backend = tokenizer._tokenizer
    try:
        state: State | None = getattr(backend, ATTRIBUTE).derived[pad]
        return state
    except (AttributeError, KeyError):
        if type(backend) is not tokenizers.Tokenizer:
            return None  # the program put in a backend of its own
    corrected = getattr(tokenizer, "_follow", None) == "auto"
    derived: dict[object, State | None] = {}
    try:
        engine, derived = mirror_of(backend, corrected).version(backend)
        if pad not in derived:
            if not corrected:
                check_added_tokens(backend, engine)
            derived[pad] = _CallState(engine, *pad)
    except LoadError as error:
        leave_to("transformers", tokenizer.name_or_path or type(tokenizer).__name__, error)
    return derived.setdefault(pad)


class Accelerated:
    """Comes after a model's class, such as `BertTokenizer`, and before the base class that calls `tokenizers`."""

    _follow = "transformers"
    _tokenizer: Any

    # What tokenmill's own class has beyond transformers'.
    chunk, count, encode_batch = Tokenizer.chunk, Tokenizer.count, Tokenizer.encode_batch
    decode_stream, extend_chat, token_bytes = Tokenizer.decode_stream, Tokenizer.extend_chat, Tokenizer.token_bytes
    _left_out_of_streams = Tokenizer._left_out_of_streams

    def _runs_on_tokenmill(self) -> bool:
        return call_state(self) is not None

    @property
    def _state(self: Any) -> State:
        """For those methods, and for `tokenmill.pack` and the other tools."""
        engine, derived = mirror_of(self._tokenizer, self._follow == "auto").version(self._tokenizer)
        settings = _settings_of(self, engine)
        known: tuple[Settings, State] | None = derived.get(State)
        if known is None or known[0] != settings:
            known = derived[State] = (settings, State(engine, settings))
        return known[1]

    def decode(self: Any, token_ids: Any, *arguments: Any, **options: Any) -> Any:
        # transformers would first test the type of every id, which takes longer than decoding them.
        if type(token_ids) is list and token_ids and type(token_ids[0]) is int and not arguments:
            return self._decode(token_ids=token_ids, **options)
        return super().decode(token_ids, *arguments, **options)  # type: ignore[misc]

    def _decode(
        self: Any,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> Any:
        state = call_state(self)
        wrapper = state and self._tokenizer.__dict__.get("decode")  # CLIP's class, or the program, may have set one
        if state is None or (wrapper and CLIP_WRAPS_DECODE not in getattr(wrapper, "__qualname__", "")):
            return super()._decode(token_ids, skip_special_tokens, clean_up_tokenization_spaces, **ignored)  # type: ignore[misc]
        if type(token_ids) is not list:
            token_ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
            token_ids = [token_ids] if isinstance(token_ids, int) else token_ids
        text = state.engine.decode_rows((token_ids,), skip_special_tokens)[0]
        if wrapper:
            text = text.replace(self._tokenizer.model.end_of_word_suffix, " ").strip()
        asked = clean_up_tokenization_spaces
        is_wanted = self.clean_up_tokenization_spaces if asked is None else asked
        # The versions that lack that attribute clean up after every kind of model.
        if is_wanted and (state.engine.model_type != "BPE" or vars(self).get(_CLEANS_UP_BPE, True)):
            return self.clean_up_tokenization(text)
        return text

    def convert_tokens_to_string(self, tokens: Any) -> Any:
        state = call_state(self)
        if state is None:
            return super().convert_tokens_to_string(tokens)  # type: ignore[misc]
        return state.engine.decode_tokens(tokens)


class Accelerated4(Accelerated):
    """transformers 4 encodes one text as a batch of one."""

    def _batch_encode_plus(self, batch_text_or_text_pairs: Any, **options: Any) -> Any:
        if call_state(self) is None or not isinstance(batch_text_or_text_pairs, (list, tuple)):
            return super()._batch_encode_plus(batch_text_or_text_pairs, **options)  # type: ignore[misc]
        return _encode(self, batch_text_or_text_pairs, None, **options)


class Accelerated5(Accelerated):
    """The public methods are shortcuts for the commonest calls, on which transformers' take most of the time."""

    def __call__(self: Any, text: Any = None, *arguments: Any, **options: Any) -> Any:
        if text is None or arguments or not (_PLAIN_OPTIONS.issuperset(options) and _has_no_own_steps(self)):
            return super().__call__(text, *arguments, **options)  # type: ignore[misc]
        asked = options.pop("padding", False), options.pop("truncation", None), options.pop("max_length", None)
        padding, truncation, length, _ = self._get_padding_truncation_strategies(
            *asked, options.get("pad_to_multiple_of"), options.get("verbose", True)
        )
        return self._encode_plus(
            text, padding_strategy=padding, truncation_strategy=truncation, max_length=length, **options
        )

    def _encode_plus(self, text: Any, text_pair: Any = None, *arguments: Any, **options: Any) -> Any:
        # To sanitize a chat, transformers cuts it up and then calls `encode` and `_encode_without_added_tokens`.
        if call_state(self) is None or options.get("sanitize_control_tokens"):
            return super()._encode_plus(text, text_pair, *arguments, **options)  # type: ignore[misc]
        return _encode(self, text, text_pair, *arguments, **options)

    def batch_decode(self: Any, sequences: Any, *arguments: Any, **options: Any) -> Any:
        if _is_list_of_lists(sequences) and not arguments:
            return self.decode(token_ids=sequences, **options)
        return super().batch_decode(sequences, *arguments, **options)  # type: ignore[misc]

    def decode(self: Any, token_ids: Any, *arguments: Any, **options: Any) -> Any:
        if _is_list_of_lists(token_ids) and not arguments:
            return [self._decode(token_ids=row, **options) for row in token_ids]
        return super().decode(token_ids, *arguments, **options)

    def _encode_without_added_tokens(self, text: str) -> Any:
        if (state := call_state(self)) is None:
            return super()._encode_without_added_tokens(text)  # type: ignore[misc]
        return state.plan(EncodeOptions(add_special_tokens=False, match_added_tokens=False)).encode(text)

    def encode(self: Any, text: Any, *arguments: Any, add_special_tokens: Any = None, **options: Any) -> Any:
        backend, state = self._tokenizer, call_state(self)
        if (
            state
            and type(text) is str
            and not (arguments or options or self.split_special_tokens or backend.truncation or backend.padding)
            and _has_no_own_steps(self)
        ):
            adds = add_special_tokens is None or bool(add_special_tokens)
            ids = (state.encode_plans.get(adds) or state.encode_plan(adds)).encode(text)
            if len(ids) > self.model_max_length:
                self._eventual_warn_about_too_long_sequence(ids, None, True)
            return ids
        if add_special_tokens is not None:
            options["add_special_tokens"] = add_special_tokens
        return super().encode(text, *arguments, **options)  # type: ignore[misc]


def _has_no_own_steps(tokenizer: Any) -> bool:
    """Code Llama has an `_encode_plus`, and translation models switch their post-processor before it."""
    cls = type(tokenizer)
    return cls._encode_plus is Accelerated5._encode_plus and not hasattr(cls, "_switch_to_input_mode")


def _is_list_of_lists(ids: Any) -> bool:
    return type(ids) is list and bool(ids) and type(ids[0]) is list and all(type(row) is list for row in ids)


def _encode(
    tokenizer: Any,
    text: Any,
    text_pair: Any,
    add_special_tokens: bool = True,
    padding_strategy: str = "do_not_pad",
    truncation_strategy: str = "do_not_truncate",
    max_length: int | None = None,
    stride: int = 0,
    is_split_into_words: bool = False,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_tensors: str | None = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    verbose: bool = True,
    split_special_tokens: bool | None = None,
    **_: Any,
) -> Any:
    # The backend keeps a call's settings, and `save_pretrained` writes them.
    tokenizer.set_truncation_and_padding(
        padding_strategy, truncation_strategy, max_length, stride, pad_to_multiple_of, padding_side
    )
    pads, names = padding_strategy != "do_not_pad", tokenizer.model_input_names
    state = call_state(tokenizer, (tokenizer.pad_token, tokenizer.pad_token_id) if pads else _NO_PADDING)
    assert state is not None
    is_other_framework = return_tensors not in (None, "np", "pt")
    options = cached_options(
        add_special_tokens=add_special_tokens, is_split_into_words=is_split_into_words, verbose=False,
        split_special_tokens=tokenizer.split_special_tokens if split_special_tokens is None else split_special_tokens,
        truncation=truncation_strategy, truncation_side=tokenizer.truncation_side, max_length=max_length, stride=stride,
        padding=padding_strategy, padding_side=padding_side or tokenizer.padding_side,
        pad_to_multiple_of=pad_to_multiple_of, pad_type_id=tokenizer.pad_token_type_id if pads else 0,
        return_tensors="np" if is_other_framework else return_tensors,
        return_token_type_ids="token_type_ids" in names if return_token_type_ids is None else return_token_type_ids,
        return_attention_mask="attention_mask" in names if return_attention_mask is None else return_attention_mask,
        return_overflowing_tokens=return_overflowing_tokens, return_special_tokens_mask=return_special_tokens_mask,
        return_offsets_mapping=return_offsets_mapping, return_length=return_length,
    )  # fmt: skip
    result: Any = calls.encode(state, options, text, text_pair)
    warn_of_length(tokenizer, result.data["input_ids"], max_length, verbose)
    if is_other_framework:
        return BatchEncoding({name: array.tolist() for name, array in result.items()}, result.encodings, return_tensors)
    theirs = BatchEncoding(None, result.encodings)
    theirs.data = result.data  # the constructor would copy it, slowly
    return theirs


def warn_of_length(tokenizer: Any, ids: Any, max_length: int | None, verbose: bool) -> None:
    """Through transformers' own logger, which the program may have set up. `ids` is one row or several."""
    if max_length is None and len(ids):
        first = ids[0]
        longest = ids if type(first) is int else max(ids, key=len) if type(first) is list else first
        tokenizer._eventual_warn_about_too_long_sequence(longest, max_length, verbose)


def recipe_named(name: str) -> Recipe | None:
    plain = name.removesuffix("Fast")
    return RECIPES.get(ALIASES.get(plain, plain))


def _settings_of(tokenizer: Any, engine: Engine) -> Settings:
    recipe = next(filter(None, (recipe_named(cls.__name__) for cls in type(tokenizer).__mro__)))
    named = {name: token for name, token in tokenizer.special_tokens_map.items() if isinstance(token, str)}
    settings: Settings = _BARE_SETTINGS | {
        "tokenizer_class": recipe.name,
        "follow": tokenizer._follow,
        "special_tokens": named,
        "extra_special_tokens": [token for token in tokenizer.all_special_tokens if token not in named.values()],
        "model_max_length": int(tokenizer.model_max_length),
        "padding_side": tokenizer.padding_side,
        "truncation_side": tokenizer.truncation_side,
        "model_input_names": list(tokenizer.model_input_names),
        "clean_up_tokenization_spaces": bool(tokenizer.clean_up_tokenization_spaces),
        "clean_up_applies": engine.model_type != "BPE",
        "split_special_tokens": bool(tokenizer.split_special_tokens),
        "chat_template": tokenizer.chat_template,
        "config": {"chat_control_tokens": tokens} if (tokens := vars(tokenizer).get("chat_control_tokens")) else {},
    }
    return settings | {"decode_rule": recipe.decode_rule} if recipe.decode_rule else settings
