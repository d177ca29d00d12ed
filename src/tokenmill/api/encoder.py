"""The part of a tokenizer that turns text into ids, as transformers does."""

from __future__ import annotations

from functools import update_wrapper

from tokenmill import _core
from tokenmill.api.vocabulary import Vocabulary
from tokenmill.engine import TOKENS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.snapshot import Snapshot

    Method = TypeVar("Method", bound=Callable[..., Any])

_TOO_LONG = "sequence-length-is-longer-than-the-specified-maximum"
_NOT_FOR_MARKED_CHATS = ("self", "text", "sanitize_control_tokens")


def _with_quick_path(method: Method) -> Method:
    quick: Any = _core.QuickEncode(method)
    wrapper: Method = update_wrapper(quick, method)  # type: ignore[assignment]
    return wrapper


class Encoder(Vocabulary):
    model_max_length: int
    model_input_names: list[str]
    padding_side: str
    truncation_side: str
    deprecation_warnings: dict[str, bool]
    _encode_marked_chats: Callable[..., BatchEncoding]  # a method of `Chat`

    @property
    def pad_token_type_id(self) -> int:
        return 0

    @property
    def split_special_tokens(self) -> bool:
        """Whether special tokens in a text are encoded as ordinary text, unless a call says otherwise."""
        return self._snapshot.split_special_tokens

    @split_special_tokens.setter
    def split_special_tokens(self, value: bool) -> None:
        self._change(split_special_tokens=bool(value))

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._snapshot.engine.num_special_tokens(bool(pair))

    @property
    def max_len_single_sentence(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=False)

    @property
    def max_len_sentences_pair(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=True)

    @_with_quick_path
    def encode(
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        **options: Any,
    ) -> Any:
        """The ids of a text, as a list. It takes the options of a call, and is quickest with none."""
        if (
            text_pair is None
            and padding is False
            and truncation is None
            and max_length is None
            and return_tensors is None
            and not options
            and type(text) is str
        ):
            snapshot, adds = self._snapshot, bool(add_special_tokens)
            plan = snapshot.encode_plans[adds] = snapshot.plan(add_special_tokens=adds)
            return plan.encode(text)
        options["return_token_type_ids"] = options["return_attention_mask"] = False
        return self(
            text,
            text_pair,
            add_special_tokens=add_special_tokens,
            padding=padding,
            truncation=truncation,
            max_length=max_length,
            stride=stride,
            padding_side=padding_side,
            return_tensors=return_tensors,
            **options,
        ).data["input_ids"]

    def tokenize(
        self,
        text: Any,
        pair: Any = None,
        add_special_tokens: bool = False,
        *,
        is_split_into_words: bool = False,
        split_special_tokens: bool | None = None,
        verbose: bool = True,
    ) -> list[str]:
        """The tokens of a text, as the vocabulary spells them."""
        from tokenmill.api.samples import read_samples

        plan = self._snapshot.plan(
            add_special_tokens=add_special_tokens,
            split_special_tokens=split_special_tokens,
            is_split_into_words=is_split_into_words,
        )
        texts, pairs, _ = read_samples(text, pair, is_split_into_words)
        tokens = plan.rows(texts[:1], pairs and pairs[:1], TOKENS).tokens(0) if texts else []
        if verbose and len(tokens) > self.model_max_length:
            self._warn_of_length(len(tokens))
        return tokens

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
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
        tokenizer_kwargs: dict[str, Any] | None = None,
        *,
        split_special_tokens: bool | None = None,
        max_target_length: int | None = None,
        sanitize_control_tokens: bool | None = False,
    ) -> BatchEncoding:
        """Encode a text, a pair or a batch for a model. The arguments and the result are those of transformers."""
        if tokenizer_kwargs:
            arguments: dict[str, Any] = locals() | {"tokenizer_kwargs": None} | tokenizer_kwargs
            return Encoder.__call__(**arguments)
        if sanitize_control_tokens:  # from a processor, whose `text` is a chat with the untrusted tokens marked
            options = {name: value for name, value in locals().items() if name not in _NOT_FOR_MARKED_CHATS}
            return self._encode_marked_chats(text, options)
        if text is None and text_target is None:
            raise ValueError("You need to specify either `text` or `text_target`.")
        snapshot, names = self._snapshot, self.model_input_names
        key: tuple[Any, ...] = (  # the arguments of a Call
            add_special_tokens,
            split_special_tokens,
            is_split_into_words,
            truncation,
            max_length,
            self.model_max_length,
            self.truncation_side,
            stride,
            return_overflowing_tokens,
            padding,
            pad_to_multiple_of,
            self.padding_side if padding_side is None else padding_side,
            "token_type_ids" in names if return_token_type_ids is None else return_token_type_ids,
            "attention_mask" in names if return_attention_mask is None else return_attention_mask,
            return_special_tokens_mask,
            return_offsets_mapping,
            return_length,
            return_tensors,
            verbose,
        )
        longest = 0
        if text is not None:
            result, longest = (snapshot.calls.get(key) or snapshot.new_call(key)).run(snapshot, text, text_pair)
        if text_target is not None:
            snapshot, key = self._for_targets(snapshot), (*key, max_target_length)
            call = snapshot.calls.get(key) or snapshot.new_call(key)
            target, length = call.run(snapshot, text_target, text_pair_target)
            longest = max(longest, length)
            if text is None:
                result = target
            else:
                result["labels"] = target["input_ids"]
        if longest > self.model_max_length:
            self._warn_of_length(longest)
        return result

    def _for_targets(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def _warn_of_length(self, length: int) -> None:
        if self.model_max_length > 0 and _TOO_LONG not in self.deprecation_warnings:
            import logging

            self.deprecation_warnings[_TOO_LONG] = True
            logging.getLogger("tokenmill").warning(
                "A sequence of %d tokens is longer than this model's maximum of %d", length, self.model_max_length
            )

    def pad(
        self,
        encoded_inputs: Any,
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad what is already encoded: one sample, a dict of columns, or a list of samples."""
        from tokenmill.api.lengths import checked_length, checked_side, resolve_lengths
        from tokenmill.api.padding import Padder

        pads, _, length = resolve_lengths(padding, None, max_length, self.model_max_length, 3 if verbose else None)
        padder = Padder(
            main_column=self.model_input_names[0],
            strategy=pads,
            length=length or 0,
            multiple=checked_length("pad_to_multiple_of", pad_to_multiple_of),
            side=checked_side("padding_side", self.padding_side if padding_side is None else padding_side),
            pad_id=self._snapshot.pad_id() if pads else 0,
            with_mask=(
                "attention_mask" in self.model_input_names if return_attention_mask is None else return_attention_mask
            ),
        )
        return padder.pad(encoded_inputs, return_tensors)
