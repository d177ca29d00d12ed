"""Where the classes that transformers runs as Python all differ from `Tokenizer`.

Such a tokenizer inherits from its recipe's methods first, then from `PythonBackend`, and from `Tokenizer` last.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import filterfalse
from typing import Any, NoReturn

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.api import changes, decoding, python_calls, python_states
from tokenmill.api.added_token import entry_from
from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.api.python_calls import Ids, Layout
from tokenmill.compat.transformers.arguments import check_ignored
from tokenmill.compat.transformers.instance_checks import passes_for
from tokenmill.engine import TOKENS, EncodeOptions
from tokenmill.engine.options import cached_options
from tokenmill.load.python_json import recipe_of
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import PythonMethods
from tokenmill.plain_data import plain
from tokenmill.spec.models import ids_by_token
from tokenmill.spec.python_class import PythonClass
from tokenmill.state import State, change_lock

# The arguments of a call, in the order in which they may be given without their names.
_TEXTS = ("text", "text_pair", "text_target", "text_pair_target")
_OPTIONS = (
    *("add_special_tokens", "padding", "truncation", "max_length", "stride", "is_split_into_words"),
    *("pad_to_multiple_of", "padding_side", "return_tensors", "return_token_type_ids", "return_attention_mask"),
    *("return_overflowing_tokens", "return_special_tokens_mask", "return_offsets_mapping", "return_length", "verbose"),
)
_OBEYED = frozenset({*_OPTIONS, "split_special_tokens"} - {"return_offsets_mapping"})
_OBEYED_WITHOUT_OVERFLOW = _OBEYED - {"stride"}


@cache
def with_backend(name: str) -> type:
    """The methods of the class with this name."""
    methods = recipe_of(name).methods
    assert methods is not None
    return type(name, (methods, PythonBackend), {})


class PythonBackend(PythonMethods):
    __class__ = passes_for("PreTrainedTokenizer")
    is_fast = False
    special_tokens_pattern = property(lambda self: self.init_kwargs.get("special_tokens_pattern"))  # fixed at loading
    _state: State
    _latest_state: State

    @property
    def backend_tokenizer(self) -> NoReturn:
        raise AttributeError(f"{self._state.tokenizer_class} is not built on the tokenizers library")

    _tokenizer = backend_tokenizer

    # Encoding

    def __call__(self, *arguments: Any, **keywords: Any) -> BatchEncoding:
        given = dict(zip((*_TEXTS, *_OPTIONS, "tokenizer_kwargs"), arguments, strict=False), **keywords)
        given |= given.get("tokenizer_kwargs") or {}
        if given.get("sanitize_control_tokens"):
            return super().__call__(*arguments, **keywords)  # type: ignore[no-any-return]
        check_ignored(given)
        text, pair, target, target_pair = map(given.get, _TEXTS)
        if text is None and target is None:
            raise ValueError("You need to specify either `text` or `text_target`.")
        state, options = self._for_call(given), cached_options(**_obeyed(given))
        result = None if text is None else python_calls.encode(state, self._layout(state), options, text, pair)
        if target is None:
            assert result is not None
            return result
        state = self._for_targets(state)
        if (length := given.get("max_target_length")) is not None:
            usual = state.resolve(options)
            options = options._replace(max_length=length, padding=usual.padding, truncation=usual.truncation or False)
        labels = python_calls.encode(state, self._layout(state), options, target, target_pair)
        if result is None:
            return labels
        result["labels"] = labels["input_ids"]
        return result

    def tokenize(self, text: str, **options: Any) -> list[str]:
        return self._tokens_and_words(text, options)[0]

    def _tokens_and_words(self, text: str, given: Mapping[str, Any]) -> tuple[list[str], list[int]]:
        state = self._for_call(given)
        rows = state.plan(EncodeOptions(False, given.get("split_special_tokens"))).rows([text], None, TOKENS)
        added, tokens = self._added_ids, rows.tokens(0)
        # The core shows an added token with the white space that it strips.
        return [token.strip() if token.strip() in added else token for token in tokens], rows.row("word_ids", 0)

    def _for_call(self, given: Mapping[str, Any]) -> State:
        options = {key: bool(given[key]) for key in self._call_options if given.get(key) is not None}
        return python_states.with_options(self._state, options)

    def _for_targets(self, state: State) -> State:
        state = python_states.with_options(state, self._target_options)
        key = ("targets", state.init_kwargs.get("tgt_lang"))
        return state.variant(key, lambda: python_states.with_template(state, {}, target=True))

    def build_inputs_with_special_tokens(self, token_ids_0: Ids, token_ids_1: Ids | None = None) -> Ids:
        return Layout(self._state).ids(token_ids_0, token_ids_1)

    def create_token_type_ids_from_sequences(self, token_ids_0: Ids, token_ids_1: Ids | None = None) -> Ids:
        return Layout(self._state).type_ids(token_ids_0, token_ids_1)

    def get_special_tokens_mask(
        self, token_ids_0: Ids, token_ids_1: Ids | None = None, already_has_special_tokens: bool = False
    ) -> Ids:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return Layout(self._state).template_mask(token_ids_0, token_ids_1)

    def truncate_sequences(
        self,
        ids: Ids,
        pair_ids: Ids | None = None,
        num_tokens_to_remove: int = 0,
        truncation_strategy: str = "longest_first",
        stride: int = 0,
    ) -> tuple[Ids, Ids | None, Ids]:
        side = self._state.truncation_side
        return python_calls.truncated(ids, pair_ids, num_tokens_to_remove, truncation_strategy, stride, side)

    def prepare_for_model(
        self, ids: Ids, pair_ids: Ids | None = None, *, prepend_batch_axis: bool = False, **given: Any
    ) -> BatchEncoding:
        state, options = self._state, EncodeOptions(truncation=False)._replace(**_obeyed(given))
        return python_calls.lay_out(state, self._layout(state), options, [(ids, pair_ids)], False, prepend_batch_axis)

    def _layout(self, state: State) -> Layout:
        return Layout(state, None if self._masks_like_template else self.get_special_tokens_mask)

    # Decoding

    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **options: Any,
    ) -> Any:
        rows, is_batch = decoding.read_rows(token_ids)
        # A lone id is never skipped.
        skips = skip_special_tokens and not (isinstance(token_ids, int) or getattr(token_ids, "ndim", 1) == 0)
        texts = self._decode_rows(rows, skips, clean_up_tokenization_spaces, **options)
        return texts if is_batch else texts[0]

    def batch_decode(self, sequences: Any, *arguments: Any, **options: Any) -> Any:
        texts = self.decode(sequences, *arguments, **options) if len(sequences) else []
        return [texts] if isinstance(texts, str) else texts

    def _decode_rows(self, rows: list[Any], skips: bool, clean_up: bool | None, **given: Any) -> list[str]:
        options = {key: given[key] for key in self._decode_options if key in given}
        texts = [self.convert_tokens_to_string(self.convert_ids_to_tokens(row, skips), **options) for row in rows]
        return list(map(self.clean_up_tokenization, texts)) if decoding.cleans_up(self._state, clean_up) else texts

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> Any:
        return " ".join(tokens)

    # The vocabulary

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        state, ids = self._state, ids if type(ids) is list else plain(ids)
        if isinstance(ids, int):
            return self._listed_token(ids)
        if skip_special_tokens:
            ids = filterfalse(state.all_special_id_set.__contains__, map(int, ids))
        seen: dict[int, str | None] = state.derived("tokens by id", dict)
        ids = list(ids)
        try:
            return list(map(seen.__getitem__, ids))
        except KeyError:
            ids = list(map(int, ids))
            seen.update({index: self._listed_token(index) for index in set(ids).difference(seen)})
            return list(map(seen.__getitem__, ids))

    def _listed_token(self, index: int) -> str | None:
        state = self._state
        added = state.derived("added tokens", lambda: {entry.id: entry.content for entry in state.engine.added_tokens})
        return added[index] if index in added else self._convert_id_to_token(index)

    def _convert_id_to_token(self, index: int) -> str | None:
        token = self._state.engine.id_to_token(index) if 0 <= index < 1 << 32 else None
        return self._token_past_vocabulary(index) if token is None else token

    def _token_past_vocabulary(self, index: int) -> str | None:
        return self.unk_token

    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> Any:
        added = self._added_ids
        if isinstance(tokens, str):
            return self.convert_tokens_to_ids([tokens])[0]
        return [added[token] if token in added else self._convert_token_to_id(token) for token in tokens]

    def _convert_token_to_id(self, token: str) -> int | None:
        engine = self._state.engine
        token_id = engine.id_in_vocab(token)
        return engine.token_to_id(getattr(engine.spec.model, "unk_token", "")) if token_id is None else token_id

    @property
    def _added_ids(self) -> dict[str, int]:
        return self._state.derived("added ids", self.get_added_vocab)

    @property
    def encoder(self) -> dict[str, int]:
        """The vocabulary without the added tokens."""
        return dict(ids_by_token(self._state.engine.spec.model))

    @property
    def decoder(self) -> dict[int, str]:  # type: ignore[override]
        return {token_id: token for token, token_id in self.encoder.items()}

    def get_vocab(self) -> dict[str, int]:
        return python_states.numbering_of(self._state).all_tokens()

    @property
    def vocab(self) -> dict[str, int]:
        return self.get_vocab()

    def __len__(self) -> int:
        return self._state.derived("size", lambda: len(self.get_vocab()))

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """Returns how many took a new id."""
        tokens = new_tokens if isinstance(new_tokens, (list, tuple)) else [new_tokens] if new_tokens else []
        with change_lock():
            return self._add(self._state, list(map(_read_token, tokens)), special_tokens)

    def add_special_tokens(
        self, special_tokens_dict: Mapping[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        with change_lock():
            state, given = self._state, special_tokens_dict or {}
            kept = () if replace_extra_special_tokens else state.extra_special_tokens
            lists = (
                [token for token in value if str(token) not in kept] if isinstance(value, (list, tuple)) else [value]
                for value in given.values()
            )
            tokens = [_as_special(token) for each in lists for token in each]
            named = changes.add_special_tokens(state, given, replace_extra_special_tokens)[0]
            return self._add(named.replace(engine=state.engine), tokens, True)

    def _add(self, state: State, tokens: Iterable[Any], special: bool) -> int:
        state, count = python_states.renumbered(state, lambda numbering: numbering.add(tokens, special))
        self._set_state(state)
        return int(count)

    # The state

    @property
    def _class(self) -> PythonClass:  # type: ignore[override]
        return python_states.class_of(self._state)

    def _derived(self, key: object, make: Callable[[], Any]) -> Any:
        return self._state.derived(key, make)

    def _set_state(self, state: State) -> None:
        super()._set_state(python_states.following(state, self._latest_state))  # type: ignore[misc]

    def _set_template_options(self, options: Mapping[str, Any], class_template: bool = True) -> None:
        with change_lock():
            state = self._state
            engine = python_states.with_template(state, options)
            state.init_kwargs.update(options)
            self._set_state(state.replace(engine=engine))

    def _set_pipeline_options(
        self, options: Mapping[str, Any], renumber: Callable[[Numbering], None] | None = None
    ) -> None:
        with change_lock():
            state = self._state.replace(engine=python_states.rebuilt(self._state, options))
            state = python_states.renumbered(state, renumber)[0] if renumber else state
            state.init_kwargs.update(options)
            self._set_state(state)


def _obeyed(given: Mapping[str, Any]) -> dict[str, Any]:
    keys = _OBEYED if given.get("return_overflowing_tokens") else _OBEYED_WITHOUT_OVERFLOW
    return {key: value for key, value in given.items() if key in keys}


def _read_token(token: Any) -> str | AddedEntry:
    entry = token if isinstance(token, AddedEntry) else entry_from(token, special=False)
    return token if isinstance(token, str) else entry


def _as_special(token: Any) -> Any:
    """Anything but a token is left for `changes.add_special_tokens` to refuse."""
    if isinstance(token, str):
        return AddedEntry(NO_ID, token, normalized=False)
    return entry_from(token, special=False) if hasattr(token, "content") else token
