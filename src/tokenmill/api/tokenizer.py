"""The Tokenizer. Each method is a few lines that call the module which does the work."""

from __future__ import annotations

import json
import os
from _weakref import ref
from abc import ABCMeta
from functools import update_wrapper

from tokenmill import _core
from tokenmill.api import decoding
from tokenmill.api.added_token import AddedToken, tokens_by_id
from tokenmill.api.attributes import Setting, SpecialToken, SpecialTokenId, class_for, setting
from tokenmill.compat.transformers.arguments import check_ignored, open_state, options_of_call, take_load_arguments
from tokenmill.compat.transformers.attributes import TransformersAttributes, shown_options
from tokenmill.compat.transformers.instance_checks import passes_for
from tokenmill.compat.transformers.version4 import Version4Attributes
from tokenmill.engine import EncodeOptions
from tokenmill.engine.loader import pipeline_text
from tokenmill.engine.options import cached_options
from tokenmill.lazy import lazy_modules, overload
from tokenmill.load.logins import take_login
from tokenmill.load.source import locate
from tokenmill.state import State, change_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any, Literal, TypeVar

    from torch import Tensor
    from typing_extensions import Unpack

    from tokenmill.api import calls, changes, chats, chunks, collation, flat, saving, stream
    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.flat import FlatBatch
    from tokenmill.api.stream import DecodeStream
    from tokenmill.api.types import Array, Conversation, Conversations, EncodeKeywords, NoKeywords, Texts, Tools
    from tokenmill.chat import responses
    from tokenmill.chat.responses.parser import ResponseParser
    from tokenmill.compat.transformers import mirror
    from tokenmill.engine import Engine
    from tokenmill.load import post_processors
    from tokenmill.load.recipes.templates import TemplateContext
    from tokenmill.settings import Follow, Settings
    from tokenmill.spec import Spec
    from tokenmill.trainers import from_iterator

    Method = TypeVar("Method", bound=Callable[..., Any])
else:  # imported on first use, so that a cached load stays quick
    calls, changes, chats, chunks = lazy_modules("tokenmill.api", "calls", "changes", "chats", "chunks")
    collation, flat, saving, stream = lazy_modules("tokenmill.api", "collation", "flat", "saving", "stream")
    responses, mirror = lazy_modules("tokenmill", "chat.responses", "compat.transformers.mirror")
    post_processors, from_iterator = lazy_modules("tokenmill", "load.post_processors", "trainers.from_iterator")

PICKLE_VERSION = 1


def _native_when_plain(method: Method) -> Method:
    """Lets the core answer `encode(text)` without entering Python, once `state.encode_plans` has a plan for it."""
    return update_wrapper(_core.QuickEncode(method), method)  # type: ignore[arg-type,return-value]


class _StateAfterEdits:
    """Python asks this for `_state` only while the instance lacks one, which is after a change or an edit."""

    def __get__(self, tokenizer: Tokenizer | None, _: type | None = None) -> State:
        return self if tokenizer is None else tokenizer._take_edits()  # type: ignore[return-value]


class Tokenizer(TransformersAttributes, Version4Attributes, metaclass=ABCMeta):  # `patch` registers subclasses
    """A tokenizer with the methods of transformers' `TokenizersBackend`. Threads may share one.

    As in transformers, the methods that encode, decode, load and save ignore a keyword that they do not know.

    The examples below use these two:

    >>> tok = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    >>> smol = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    """

    __class__ = passes_for("PreTrainedTokenizerFast")

    name_or_path = ""
    model_max_length: int = setting()
    model_input_names: list[str] = setting()
    padding_side: str = setting()
    truncation_side: str = setting()
    split_special_tokens: bool = setting(bool)  # encode special tokens as ordinary text, unless a call says otherwise
    clean_up_tokenization_spaces: bool = setting()
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output: bool = setting()
    chat_template: str | dict[str, str] | None = setting()
    chat_control_tokens: Sequence[str] | None = setting()
    sanitize_control_tokens: bool = setting()
    response_template: dict[str, Any] | None = setting()
    init_kwargs: dict[str, Any] = setting()
    deprecation_warnings: dict[str, bool] = setting()

    bos_token, bos_token_id = SpecialToken("bos_token"), SpecialTokenId("bos_token")
    eos_token, eos_token_id = SpecialToken("eos_token"), SpecialTokenId("eos_token")
    unk_token, unk_token_id = SpecialToken("unk_token"), SpecialTokenId("unk_token")
    sep_token, sep_token_id = SpecialToken("sep_token"), SpecialTokenId("sep_token")
    pad_token, pad_token_id = SpecialToken("pad_token"), SpecialTokenId("pad_token")
    cls_token, cls_token_id = SpecialToken("cls_token"), SpecialTokenId("cls_token")
    mask_token, mask_token_id = SpecialToken("mask_token"), SpecialTokenId("mask_token")

    # Loading and saving

    def __init__(self) -> None:
        raise TypeError("make a tokenizer with AutoTokenizer.from_pretrained(name_or_path)")

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        follow: Follow = "auto",
        revision: str | None = None,
        token: str | bool | None = None,
        subfolder: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        use_fast: bool = True,
        trust_remote_code: bool | None = None,
        config: Any = None,
        gguf_file: str | None = None,
        **overrides: Any,
    ) -> Tokenizer:
        """Load a Hub name, a folder or a tokenizer.json. Other keyword arguments replace keys of the config.

        `follow="auto"` gives the ids that the model was trained on, `"transformers"` the results of transformers, and
        `"files"` obeys all that the files say. No code from the folder is ever run, whatever `trust_remote_code` says.

        >>> AutoTokenizer.from_pretrained("openai-community/gpt2", padding_side="left").padding_side
        'left'
        """
        if config is not None:  # a model's configuration, which takes the place of config.json in choosing the class
            chosen_by = {name: getattr(config, name, None) for name in ("model_type", "tokenizer_class", "model_name")}
            overrides = {name: value for name, value in chosen_by.items() if value} | overrides
        if follow not in ("auto", "transformers", "files"):
            raise ValueError(f"follow must be 'auto', 'transformers' or 'files', not {follow!r}")
        take_load_arguments(overrides)
        folder = locate(
            pretrained_model_name_or_path,
            revision=revision,
            token=take_login(token, overrides),
            subfolder=subfolder,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
            force_download=force_download,
            gguf_file=gguf_file,
        )
        tokenizer = cls._from_state(open_state(folder, follow, overrides))
        tokenizer.name_or_path = os.fspath(pretrained_model_name_or_path)
        return tokenizer

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        *,
        save_jinja_files: bool = True,
        **hub_options: Any,
    ) -> tuple[str, ...]:
        """Write a folder that tokenmill and transformers load with the same ids, and return the files' paths.

        With `push_to_hub=True`, other keyword arguments are those of that method. The folder's name is the default id.

        >>> tok.save_pretrained("mine")
        ('mine/tokenizer_config.json', 'mine/tokenizer.json')
        """
        if save_format not in (None, "hf"):
            raise NotImplementedError("tokenmill saves one format, in which tokenizer.json holds the vocabulary")
        return saving.save(self._state, save_directory, filename_prefix, save_jinja_files, push_to_hub, hub_options)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Commit the saved files to a repository on the Hub, made if need be, and return the commit's address.

        The options are `commit_message`, `commit_description`, `private`, `token`, `revision` and `create_pr`.
        The commit removes chat template files that this tokenizer does not have, and no other file.

        >>> tok.push_to_hub("my-name/my-tokenizer", private=True)  # doctest: +SKIP
        """
        return saving.push(self._state, self.save_pretrained, repo_id, options)

    # Encoding

    def __call__(
        self,
        text: Texts | None = None,
        text_pair: Texts | None = None,
        text_target: Texts | None = None,
        text_pair_target: Texts | None = None,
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
        **ignored: Unpack[NoKeywords],
    ) -> BatchEncoding:
        """Encode a text, a pair or a batch for a model. The arguments and the result are those of transformers.

        >>> tok(["Owls hunt.", "No"], padding=True)["input_ids"]
        [[101, 22388, 5690, 1012, 102], [101, 2053, 102, 0, 0]]
        """
        if ignored:
            check_ignored(ignored)
        if tokenizer_kwargs:
            arguments: dict[str, Any] = locals() | tokenizer_kwargs | {"tokenizer_kwargs": None}
            return Tokenizer.__call__(**arguments)
        options = cached_options(
            add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens, stride=stride,
            is_split_into_words=is_split_into_words, truncation=truncation, max_length=max_length, verbose=verbose,
            max_target_length=max_target_length, padding=padding, pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side, return_tensors=return_tensors, return_token_type_ids=return_token_type_ids,
            return_attention_mask=return_attention_mask, return_overflowing_tokens=return_overflowing_tokens,
            return_special_tokens_mask=return_special_tokens_mask, return_offsets_mapping=return_offsets_mapping,
            return_length=return_length,
        )  # fmt: skip
        # A processor asks for sanitizing when its text is a chat that went through `_mark_chat_inputs`.
        encode = chats.encode_for_processor if sanitize_control_tokens else calls.encode
        return encode(self._state, options, text, text_pair, text_target, text_pair_target)

    # fmt: off
    @overload
    def encode(self, text: str, text_pair: str | None = None, add_special_tokens: bool = True, *,
               return_tensors: None = None, **options: Unpack[EncodeKeywords]) -> list[int]: ...
    @overload
    def encode(self, text: Sequence[str], text_pair: Sequence[str] | None = None, add_special_tokens: bool = True, *,
               is_split_into_words: Literal[True], **options: Unpack[EncodeKeywords]) -> list[int]: ...
    @overload
    def encode(self, text: Texts, text_pair: Texts | None = None, add_special_tokens: bool = True, *,
               return_tensors: Literal["np"], **options: Any) -> Array: ...
    @overload
    def encode(self, text: Texts, text_pair: Texts | None = None, add_special_tokens: bool = True, *,
               return_tensors: Literal["pt"], **options: Any) -> Tensor: ...
    @overload
    def encode(self, text: Texts, *arguments: Any, **options: Any) -> list[int] | list[list[int]] | Array | Tensor: ...
    # fmt: on
    @_native_when_plain
    def encode(
        self,
        text: Texts,
        text_pair: Texts | None = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        **options: Any,
    ) -> Any:
        """The ids of a text, as a list. It takes the options of a call, and is quickest with none.

        >>> tok.encode("Hello world")
        [101, 7592, 2088, 102]
        """
        is_plain = text_pair is None and truncation is None and max_length is None and return_tensors is None
        if is_plain and padding is False and not options and type(text) is str:
            return self._state.encode_plan(bool(add_special_tokens)).encode(text)
        options["return_token_type_ids"] = options["return_attention_mask"] = False
        options["tokenizer_kwargs"] = None  # transformers obeys it only in a call
        return self(
            text, text_pair, add_special_tokens=add_special_tokens, padding=padding, truncation=truncation,
            max_length=max_length, stride=stride, padding_side=padding_side, return_tensors=return_tensors, **options,
        ).data["input_ids"]  # fmt: skip

    def tokenize(
        self,
        text: Texts,
        pair: Texts | None = None,
        add_special_tokens: bool = False,
        *,
        is_split_into_words: bool = False,
        split_special_tokens: bool | None = None,
        verbose: bool = True,
        **ignored: Any,
    ) -> list[str]:
        """The tokens of a text, as the vocabulary writes them. As in transformers, it never pads or truncates.

        >>> tok.tokenize("Tokenmill")
        ['token', '##mill']
        """
        check_ignored(ignored)
        options = EncodeOptions(add_special_tokens, split_special_tokens, is_split_into_words, verbose=verbose)
        return calls.tokenize(self._state, options, text, pair)

    def pad(
        self,
        encoded_inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad what is already encoded: one sample, a dict of columns, or a list of samples.

        >>> tok.pad([{"input_ids": [7, 8]}, {"input_ids": [9]}])
        {'input_ids': [[7, 8], [9, 0]], 'attention_mask': [[1, 1], [1, 0]]}
        """
        options = cached_options(
            padding=padding, truncation=False, max_length=max_length, pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side, return_attention_mask=return_attention_mask, return_tensors=return_tensors,
            verbose=verbose,
        )  # fmt: skip
        return collation.pad(self._state, options, encoded_inputs)

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        split_special_tokens: bool | None = None,
        return_offsets: bool = False,
    ) -> FlatBatch:
        """Encode a list, or a NumPy or Arrow array, of texts into one flat array: the quickest way through a corpus.

        >>> tok.encode_batch(["Owls hunt.", "No"], add_special_tokens=False).ids
        array([22388,  5690,  1012,  2053], dtype=uint32)
        """
        plan = self._state.plan(EncodeOptions(add_special_tokens, split_special_tokens, max_length=max_length))
        return flat.encode_flat(plan, texts, bool(return_offsets))

    # fmt: off
    @overload
    def count(self, text: str, *, add_special_tokens: bool = True,  # type: ignore[overload-overlap]
              split_special_tokens: bool | None = None) -> int: ...
    @overload
    def count(self, text: Iterable[str], *, add_special_tokens: bool = True,
              split_special_tokens: bool | None = None) -> Array: ...
    # fmt: on
    def count(self, text: Any, *, add_special_tokens: bool = True, split_special_tokens: bool | None = None) -> Any:
        """How many ids `encode` gives: an int for one text, and an array for anything that `encode_batch` takes.

        >>> tok.count("Owls hunt.")
        5
        """
        return flat.count(self._state.plan(EncodeOptions(add_special_tokens, split_special_tokens)), text)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> list[str]:
        """Slices that cover the text, each of at most `max_tokens` ids. Neighbours share about `overlap` tokens.

        >>> tok.chunk("one two three four five", 5)
        ['one two three', ' four five']
        """
        state = self._state
        plan = state.plan(EncodeOptions(add_special_tokens=False, split_special_tokens=split_special_tokens))
        reserved = state.engine.num_special_tokens(False) if add_special_tokens else 0
        return [text[start:end] for start, end in chunks.chunk_spans(plan, text, max_tokens - reserved, overlap)]

    # Decoding

    # fmt: off
    @overload
    def decode(self, token_ids: int | Sequence[int], skip_special_tokens: bool = False,
               clean_up_tokenization_spaces: bool | None = None, **ignored: Any) -> str: ...
    @overload
    def decode(self, token_ids: Sequence[Sequence[int]], skip_special_tokens: bool = False,
               clean_up_tokenization_spaces: bool | None = None, **ignored: Any) -> list[str]: ...
    @overload
    def decode(self, token_ids: object, skip_special_tokens: bool = False,  # an array's type does not tell its shape
               clean_up_tokenization_spaces: bool | None = None, **ignored: Any) -> str | list[str]: ...
    # fmt: on
    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> str | list[str]:
        """The text of an id or of a sequence of ids. A batch of sequences gives a list of texts.

        >>> tok.decode([101, 7592, 2088, 102], skip_special_tokens=True)
        'hello world'
        """
        if ignored:
            check_ignored(ignored)
        rows, is_batch = decoding.read_rows(token_ids)
        texts = self._decode_rows(rows, skip_special_tokens, clean_up_tokenization_spaces)
        return texts if is_batch else texts[0]

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> list[str]:
        """The text of each sequence, from lists, an array or a tensor. Bare ids count as one sequence.

        >>> tok.batch_decode([[7592], [2088, 102]])
        ['hello', 'world [SEP]']
        """
        if ignored:
            check_ignored(ignored)
        rows, is_batch = decoding.read_rows(sequences)
        rows = rows if is_batch or len(rows[0]) else []
        return self._decode_rows(rows, skip_special_tokens, clean_up_tokenization_spaces)

    def decode_stream(self, prompt_ids: Iterable[int] = (), *, skip_special_tokens: bool = False) -> DecodeStream:
        """A decoder that takes one id at a time, and continues after `prompt_ids` without repeating them.

        >>> tok.decode_stream([7592]).step(2088)
        ' world'
        """
        state = self._state
        skipped = {*self._left_out_of_streams(), *(state.skipped_ids if skip_special_tokens else ())}
        return stream.open_stream(state, skipped, prompt_ids)

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        """The text of a sequence of tokens.

        >>> tok.convert_tokens_to_string(["token", "##mill"])
        'tokenmill'
        """
        return self._state.engine.decode_tokens(tokens)

    def token_bytes(self, token_id: int) -> bytes:
        """What the token decodes to in the middle of a text, which may be part of a character.

        >>> tok.token_bytes(2088)
        b' world'
        """
        return decoding.token_bytes(self._state, token_id)

    def clean_up_tokenization(self, text: str) -> str:
        """Remove the spaces before English punctuation and contractions.

        >>> tok.clean_up_tokenization("it is n't .")
        "it isn't."
        """
        return decoding.clean_up(text)

    # Chats

    # fmt: off
    @overload
    def apply_chat_template(self, conversation: Conversations, tools: Tools | None = None, *,
                            tokenize: Literal[False], **options: Any) -> list[str]: ...
    @overload
    def apply_chat_template(self, conversation: Conversation, tools: Tools | None = None, *,
                            tokenize: Literal[False], **options: Any) -> str: ...
    @overload
    def apply_chat_template(self, conversation: Conversation, tools: Tools | None = None, *,
                            return_dict: Literal[False], return_tensors: Literal["np"], **options: Any) -> Array: ...
    @overload
    def apply_chat_template(self, conversation: Conversation, tools: Tools | None = None, *,
                            return_dict: Literal[False], return_tensors: Literal["pt"], **options: Any) -> Tensor: ...
    @overload
    def apply_chat_template(self, conversation: Conversations, tools: Tools | None = None, *,
                            return_dict: Literal[False], return_tensors: None = None,
                            **options: Any) -> list[list[int]]: ...
    @overload
    def apply_chat_template(self, conversation: Conversation, tools: Tools | None = None, *,
                            return_dict: Literal[False], return_tensors: None = None, **options: Any) -> list[int]: ...
    @overload
    def apply_chat_template(self, conversation: Conversation, tools: Tools | None = None, *,
                            tokenize: Literal[True] = True, return_dict: Literal[True] = True,
                            **options: Any) -> BatchEncoding: ...
    @overload
    def apply_chat_template(self, conversation: Any, *arguments: Any, **options: Any) -> Any: ...
    # fmt: on
    def apply_chat_template(
        self,
        conversation: Conversation | Conversations,
        tools: Tools | None = None,
        documents: Sequence[dict[str, str]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        sanitize_control_tokens: bool | None = None,
        padding: bool | str = False,
        truncation: bool | str = False,
        max_length: int | None = None,
        return_tensors: str | None = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: dict[str, Any] | None = None,
        *,
        return_message_ids: bool = False,
        **variables: Any,
    ) -> Any:
        r"""Render one conversation or a batch, and encode it. Other keyword arguments are the template's variables.

        By default a control token that a message spells, such as `<|im_end|>`, is encoded as ordinary text.
        `return_assistant_tokens_mask` adds a loss mask, and `return_message_ids` the index of each token's message.

        >>> smol.apply_chat_template([{"role": "system", "content": "Be brief."}], tokenize=False)
        '<|im_start|>system\nBe brief.<|im_end|>\n'
        """
        variables |= {"tools": tools, "documents": documents, "add_generation_prompt": add_generation_prompt}
        options = {
            "padding": padding,
            "truncation": truncation,
            "max_length": max_length,
            "return_tensors": return_tensors,
        }
        return chats.apply_template(
            self._state,
            self if tokenizer_kwargs or type(self).__call__ is not Tokenizer.__call__ else None,
            self.get_chat_template(chat_template, tools),
            conversation,
            variables,
            options | options_of_call(self.__call__, tokenizer_kwargs) if tokenizer_kwargs else options,
            continued=continue_final_message,
            tokenize=tokenize,
            sanitize=sanitize_control_tokens,
            with_masks=return_assistant_tokens_mask,
            with_ids=return_message_ids,
            return_dict=return_dict,
        )

    def extend_chat(
        self,
        ids: Sequence[int] | Array | Tensor,
        history: Conversation,
        new_messages: Conversation,
        *,
        tools: Tools | None = None,
        documents: Sequence[dict[str, str]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = True,
        sanitize_control_tokens: bool | None = None,
        **variables: Any,
    ) -> list[int]:
        r"""The next prompt: `ids` unchanged, the end of the reply if it was cut off, and the new messages.

        `ids` is the last prompt and what the model sampled. `history` holds their messages, that reply included.

        >>> history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
        >>> ids = smol.apply_chat_template(history, continue_final_message=True, return_dict=False)
        >>> smol.decode(smol.extend_chat(ids, history, [{"role": "user", "content": "Why?"}])[len(ids) :])
        '<|im_end|>\n<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n'
        """
        variables |= {"tools": tools, "documents": documents, "add_generation_prompt": add_generation_prompt}
        template = self.get_chat_template(chat_template, tools)
        return chats.extend(self._state, template, ids, history, new_messages, variables, sanitize_control_tokens)

    def get_chat_template(self, chat_template: str | None = None, tools: Tools | None = None) -> str:
        """The template that a chat would use. `chat_template` is a template's text, or the name of one.

        >>> smol.get_chat_template()[:29]
        '{% for message in messages %}'
        """
        if chat_template is None and type(own := self.chat_template) is str:
            return own
        return chats.choose_template(self.chat_template, chat_template, tools is not None)

    def encode_message_with_chat_template(
        self, message: dict[str, Any], conversation_history: Conversation | None = None, **options: Any
    ) -> list[int]:
        """The ids that one more message adds to a conversation.

        >>> history = [{"role": "system", "content": "Be brief."}]
        >>> smol.encode_message_with_chat_template({"role": "user", "content": "Hi"}, history)
        [1, 4093, 198, 26843, 2, 198]
        """
        return chats.encode_message(self.apply_chat_template, message, list(conversation_history or ()), options)

    def parse_response(
        self, response: Any, schema: dict[str, Any] | None = None, *, prefix: Any = None, tools: Tools | None = None
    ) -> Any:
        """The chat message in generated text or ids, or one for each of a batch. `prefix` is the prompt.

        >>> smol.response_template = {"start_anchor": "assistant", "fields": {"content": {"close": "<|im_end|>"}}}
        >>> smol.parse_response("Hello!<|im_end|>", prefix="")
        {'content': 'Hello!'}
        """
        return responses.parse_responses(self, response, schema, prefix, tools)

    def get_response_parser(
        self,
        response_template: dict[str, Any] | None = None,
        *,
        prefix: Any = None,
        tools: Tools | None = None,
        token_ids: bool = False,
    ) -> ResponseParser:
        """A parser to `feed` a response's text or ids as they arrive, and then to `finalize`.

        >>> parser = smol.get_response_parser({"start_anchor": "assistant", "fields": {"content": {}}}, prefix="")
        >>> parser.feed("Hel")[-1]["text"]
        'Hel'
        """
        return responses.open_parser(self, response_template, prefix, tools, token_ids)

    # The vocabulary

    def __len__(self) -> int:
        """The number of tokens, added ones included."""
        return self._state.size

    @property
    def vocab_size(self) -> int:
        """The number of the model's own tokens."""
        return self._state.engine.vocab_size

    def get_vocab(self) -> dict[str, int]:
        """The id of every token, added ones included.

        >>> tok.get_vocab()["hello"]
        7592
        """
        return self._state.engine.get_vocab()

    def get_added_vocab(self) -> dict[str, int]:
        """The id of every added token.

        >>> tok.get_added_vocab()["[SEP]"]
        102
        """
        return self._state.engine.get_added_vocab()

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        """Every added token by its id, with its flags."""
        return tokens_by_id(self._state.added_rows)

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int | None: ...  # type: ignore[overload-overlap]
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int | None]: ...
    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int | None] | None:
        """A token that is not in the vocabulary gives the unknown token's id, or None without one.

        >>> tok.convert_tokens_to_ids(["hello", "no such token"])
        [7592, 100]
        """
        state = self._state
        ids: int | list[int | None] | None = state.engine.ids_of(tokens, state.unknown_id)
        return ids

    def convert_ids_to_tokens(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> Any:
        """One id gives one token, and several a list. An id past the vocabulary gives None.

        >>> tok.convert_ids_to_tokens([101, 7592])
        ['[CLS]', 'hello']
        """
        if not skip_special_tokens and (type(ids) is int or type(ids) is list):
            return self._state.engine.tokens_of(ids)
        return decoding.tokens_of(self._state, ids, skip_special_tokens)

    def add_tokens(
        self, new_tokens: str | AddedToken | Sequence[str | AddedToken], special_tokens: bool = False
    ) -> int:
        """Add tokens, and return how many were new or changed their flags.

        >>> tok.add_tokens(["tokenmill"]), tok.tokenize("Tokenmill")
        (1, ['tokenmill'])
        """
        tokens = new_tokens if isinstance(new_tokens, (list, tuple)) else [new_tokens] if new_tokens else []
        with change_lock():
            state, count = changes.add_tokens(self._state, tokens, special_tokens)
            self._set_state(state)
        return count

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[str | Iterable[str]],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: Sequence[str | AddedToken] | None = None,
        special_tokens_map: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> Tokenizer:
        """A tokenizer with this one's pipeline and special tokens, and a vocabulary learned from the texts.

        >>> tok.train_new_from_iterator(["owl owl", "howl"], vocab_size=100).tokenize("Owl")
        ['owl']
        """
        trained = from_iterator.train_new_from_iterator(
            self._state, text_iterator, vocab_size, new_special_tokens, special_tokens_map, kwargs
        )
        return make_tokenizer(*trained)

    # Special tokens

    def add_special_tokens(
        self, special_tokens_dict: Mapping[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        """Name special tokens and add them. Returns how many were new or changed their flags.

        >>> tok.add_special_tokens({"eos_token": "[END]"}), tok.eos_token_id
        (1, 30522)
        """
        with change_lock():
            state, count = changes.add_special_tokens(
                self._state, special_tokens_dict or {}, replace_extra_special_tokens
            )
            self._set_state(state)
        return count

    @property
    def special_tokens_map(self) -> dict[str, str]:
        """The named special tokens that are set, such as `{"pad_token": "[PAD]"}`."""
        return self._state.special_tokens_map()

    @property
    def all_special_tokens(self) -> list[str]:
        """The named special tokens, and then the extra ones."""
        return list(self._state.all_special_tokens)

    @property
    def all_special_ids(self) -> list[int | None]:
        return list(self._state.all_special_ids)

    @property
    def extra_special_tokens(self) -> list[str]:
        """The special tokens that have no name. Setting them adds none to the vocabulary."""
        return list(self._state.extra_special_tokens)

    @extra_special_tokens.setter
    def extra_special_tokens(self, tokens: Sequence[str | AddedToken] | None) -> None:
        if tokens is not None and not isinstance(tokens, (list, tuple)):
            raise ValueError(f"extra_special_tokens must be a list or tuple, got {type(tokens).__name__}")
        self._change(extra_special_tokens=tuple(map(str, tokens or ())))

    @property
    def extra_special_tokens_ids(self) -> list[int | None]:
        return self.convert_tokens_to_ids(self.extra_special_tokens)

    @extra_special_tokens_ids.setter
    def extra_special_tokens_ids(self, ids: Sequence[int] | None) -> None:
        self.extra_special_tokens = self.convert_ids_to_tokens(() if ids is None else ids)

    def get_special_tokens_mask(
        self,
        token_ids_0: Iterable[int],
        token_ids_1: Iterable[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        """1 for each id in `all_special_ids`, and 0 for the others.

        >>> tok.get_special_tokens_mask([101, 7592, 102], already_has_special_tokens=True)
        [1, 0, 1]
        """
        if not already_has_special_tokens:
            raise NotImplementedError("pass already_has_special_tokens=True, or encode with return_special_tokens_mask")
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence: pass no second one")
        special = self._state.all_special_id_set
        return [1 if token_id in special else 0 for token_id in map(int, token_ids_0)]

    # The post-processor

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        """How many tokens the post-processor puts around one sequence, or around a pair.

        >>> tok.num_special_tokens_to_add(pair=True)
        3
        """
        return self._state.engine.special_token_counts[1 if pair else 0]

    @property
    def max_len_single_sentence(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=False)

    @property
    def max_len_sentences_pair(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=True)

    @property
    def add_bos_token(self) -> bool:
        """Setting this, or `add_eos_token`, replaces the post-processor."""
        return self.init_kwargs.get("add_bos_token") is True

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_template_options({"add_bos_token": bool(wanted and self.bos_token)}, class_template=False)

    @property
    def add_eos_token(self) -> bool:
        return self.init_kwargs.get("add_eos_token") is True

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_template_options({"add_eos_token": bool(wanted and self.eos_token)}, class_template=False)

    def update_post_processor(self) -> None:
        """Replace the post-processor with the one that `add_bos_token` and `add_eos_token` describe.

        >>> tok.update_post_processor(), tok.encode("Hello")
        (None, [7592])
        """
        with change_lock():
            lacking = [name for name in ("bos_token", "eos_token") if getattr(self, name) is None]
            switched_off = {f"add_{name}": False for name in lacking if getattr(self, f"add_{name}")}
            self._set_template_options(switched_off, class_template=False)

    # What other libraries reach for. The names with an underscore are private in transformers too.

    @property
    def backend_tokenizer(self) -> Any:
        """The same pipeline as a `tokenizers.Tokenizer`, for libraries that inspect or edit one. It never encodes."""
        if (backend := self._backend) is not None:
            return backend
        with change_lock():
            try:
                if self._backend is None:
                    self._tokenizer = mirror.make_backend(self._state.engine)
            except ImportError as error:  # so that `hasattr` answers
                raise AttributeError(str(error)) from error
            return self._backend

    @property
    def _tokenizer(self) -> Any:
        return self.backend_tokenizer

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        with change_lock():
            follower, alive = mirror.mirror_of(backend, self._state.follow == "auto"), ref(self)
            follower.engine(backend)  # refuses it now, and not in the next call
            follower.listeners.append(lambda: (tokenizer := alive()) and vars(tokenizer).pop("_state", None))
            self._backend = backend
            vars(self).pop("_state", None)

    def _mark_chat_inputs(
        self,
        chat_template: str,
        conversations: Any,
        tools: Any,
        documents: Any,
        template_kwargs: Any,
        tokenize: bool,
        assistant_mask: bool,
    ) -> Any:
        if assistant_mask or not tokenize:
            raise ValueError("in a processor, sanitize_control_tokens needs tokenize=True and no assistant masks")
        return chats.mark_for_processor(self._state, chat_template, conversations, tools, documents, template_kwargs)

    # What a class's own methods may use or override: see load/recipes/methods.py

    _changing = staticmethod(change_lock)

    def _decode_rows(self, rows: list[Any], skip_special_tokens: bool, clean_up: bool | None) -> list[str]:
        state = self._state
        texts = decoding.decode_rows(state, rows, skip_special_tokens)
        return list(map(self.clean_up_tokenization, texts)) if decoding.cleans_up(state, clean_up) else texts

    def _left_out_of_streams(self) -> Iterable[int | None]:
        return ()

    def _set_template_options(self, options: Mapping[str, Any], class_template: bool = True) -> None:
        with change_lock():
            self._set_state(changes.rebuild_post_processor(self._state, options, class_template=class_template))

    def _with_spec(self, key: object, change: Callable[[Spec, TemplateContext], Spec]) -> Tokenizer:
        """A tokenizer with a changed pipeline and none of the class's own methods. It is compiled once for a key."""
        state = self._state
        context = post_processors.template_context(state.settings(), state.id_or_unknown)
        variant = state.variant(key, lambda: state.engine.from_spec(change(state.engine.spec, context)))
        return Tokenizer._from_state(variant.replace(template_rule=None, decode_rule=None))

    # The state, and copies

    _state = _StateAfterEdits()
    _latest_state: State
    _backend: Any = None

    @classmethod
    def _from_state(cls, state: State) -> Tokenizer:
        tokenizer: Tokenizer = object.__new__(class_for(state, Tokenizer, cls))
        vars(tokenizer).update({name: getattr(state, name) for name in _SETTINGS}, _latest_state=state)
        vars(tokenizer).update(shown_options(state.init_kwargs))
        return tokenizer

    def _set_state(self, state: State) -> None:
        """The caller holds the change lock."""
        if self._backend is not None and state.engine is not self._latest_state.engine:
            mirror.mirror_of(self._backend).lead(self._backend, state.engine)
        self._latest_state = state
        vars(self).pop("_state", None)

    def _change(self, **attributes: Any) -> None:
        with change_lock():
            self._set_state(self._state.replace(**attributes))

    def _take_edits(self) -> State:
        with change_lock():
            if self._backend is not None:
                engine = mirror.mirror_of(self._backend).engine(self._backend)
                if engine is not self._latest_state.engine:
                    self._latest_state = self._latest_state.replace(engine=engine)
            vars(self)["_state"] = self._latest_state
            return self._latest_state

    def _user_attributes(self) -> dict[str, Any]:
        own = (*_SETTINGS, "_state", "_latest_state", "_backend")
        return {name: value for name, value in sorted(vars(self).items()) if name not in own}

    def __reduce__(self) -> tuple[Any, ...]:
        """Equal tokenizers give equal bytes, which the fingerprints of `datasets` rely on."""
        from pkgutil import resolve_name

        state, restore = self._state, resolve_name("tokenmill.api.pickling:restore")  # the name is part of the format
        return (
            restore,
            (PICKLE_VERSION, pipeline_text(state.engine), json.dumps(state.settings())),
            self._user_attributes(),
        )

    def __copy__(self) -> Tokenizer:
        twin = self._from_state(self._state.copy())
        vars(twin).update(self._user_attributes())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Tokenizer:
        from copy import deepcopy

        memo[id(self)] = twin = self._from_state(self._state.copy())
        vars(twin).update(deepcopy(self._user_attributes(), memo))
        return twin

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return (
            f"Tokenizer(name_or_path={self.name_or_path!r}, tokenizer_class={self._state.tokenizer_class!r}, "
            f"vocab_size={self.vocab_size}, model_max_length={self.model_max_length}, "
            f"padding_side={self.padding_side!r}, truncation_side={self.truncation_side!r}, "
            f"special_tokens={self.special_tokens_map})"
        )


_SETTINGS = [name for name, member in vars(Tokenizer).items() if isinstance(member, Setting)]


class AutoTokenizer:
    """Loads a `Tokenizer`, under the name that transformers uses."""

    from_pretrained = Tokenizer.from_pretrained

    def __init__(self) -> None:
        raise TypeError("make a tokenizer with AutoTokenizer.from_pretrained(name_or_path)")


def make_tokenizer(engine: Engine, settings: Settings) -> Tokenizer:
    """For the package's own tools. `state_of(tokenizer)` gives the two back."""
    return Tokenizer._from_state(State(engine, settings))
