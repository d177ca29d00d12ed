"""The part of a tokenizer that applies chat templates. Jinja is imported only when one is rendered."""

from __future__ import annotations

from tokenmill.api.encoder import Encoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.chat.guard import Guard


class Chat(Encoder):
    chat_template: str | dict[str, str] | None
    chat_control_tokens: Sequence[str] | None
    sanitize_control_tokens: bool
    response_template: dict[str, Any] | None

    def get_chat_template(self, chat_template: str | None = None, tools: Sequence[Any] | None = None) -> str:
        """The template that a chat would use. `chat_template` is a template's text, or the name of one."""
        own = self.chat_template
        named = own if isinstance(own, dict) else {}
        if chat_template is not None:
            return named.get(chat_template, chat_template)
        if own is None:
            raise ValueError("This tokenizer has no chat template: set tokenizer.chat_template, or pass one")
        if isinstance(own, str):
            return own
        if tools is not None and "tool_use" in named:
            return named["tool_use"]
        if "default" not in named:
            raise ValueError(f"None of the chat templates is the default: pass one of {sorted(named)} as chat_template")
        return named["default"]

    def apply_chat_template(
        self,
        conversation: Any,
        tools: Sequence[dict[str, Any] | Callable[..., Any]] | None = None,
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
        **variables: Any,
    ) -> Any:
        """Render one conversation or a batch, and encode it. Other keyword arguments are the template's variables.

        By default a control token that a message spells, such as `<|im_end|>`, is encoded as ordinary text.
        """
        from tokenmill.api.chat import brackets, inputs, render
        from tokenmill.api.chat.guard import guard_of

        with_masks, as_transformers = return_assistant_tokens_mask, self._follows_transformers
        sanitizes = sanitize_control_tokens
        if sanitizes is None:
            sanitizes = self.sanitize_control_tokens and tokenize and not (with_masks and as_transformers)
        with_brackets = sanitizes and as_transformers
        for clashes, message in (
            (with_masks and not (tokenize and return_dict), "assistant masks need tokenize=True and return_dict=True"),
            (continue_final_message and add_generation_prompt, "continue_final_message excludes add_generation_prompt"),
            (continue_final_message and with_masks, "continue_final_message excludes assistant masks"),
            (with_brackets and with_masks, "with follow='transformers', sanitize_control_tokens excludes masks"),
            (sanitizes and not tokenize, "sanitize_control_tokens needs tokenize=True"),
        ):
            if clashes:
                raise ValueError(message)

        snapshot = self._snapshot
        template = self.get_chat_template(chat_template, tools)
        chats, is_batch = inputs.read_conversations(conversation)
        variables = inputs.read_variables(variables, tools, documents)
        if with_brackets:
            tokens = brackets.control_tokens(snapshot, template, self.chat_control_tokens)
            chats, variables = brackets.mark([chats, variables], tokens)
        guard = guard_of(self, snapshot, template) if sanitizes and not as_transformers else None
        variables["add_generation_prompt"] = add_generation_prompt
        named = self.special_tokens_map
        rendered = [render.render(template, chat, variables, named, continue_final_message, guard) for chat in chats]
        texts = [each.text for each in rendered]
        if not tokenize:
            return texts if is_batch else texts[0]

        options: dict[str, Any] = {"padding": padding, "max_length": max_length, "return_tensors": return_tensors}
        options |= tokenizer_kwargs or {}
        keeps_rows = is_batch or return_tensors is not None
        if with_brackets:
            rows = [brackets.encode_marked(snapshot, text) for text in texts]
            result = self._fit(rows, keeps_rows, truncation, **options)
        elif guard:
            options = dict(add_special_tokens=False, truncation=truncation, **options)
            result = self._encode_guarded(guard, texts, is_batch, options)
        else:
            result = self(texts if is_batch else texts[0], add_special_tokens=False, truncation=truncation, **options)
        if with_masks:
            render.check_generation_blocks(template, rendered, only_warn=as_transformers)
            masks = render.assistant_masks(result, [each.generated for each in rendered])
            result["assistant_masks"] = masks if keeps_rows or options.get("return_overflowing_tokens") else masks[0]
            result.convert_to_tensors(return_tensors)
        return result if return_dict else result["input_ids"]

    @property
    def _follows_transformers(self) -> bool:
        return self._loaded["follow"] == "transformers"

    def _encode_guarded(self, guard: Guard, texts: list[str], is_batch: bool, options: dict[str, Any]) -> BatchEncoding:
        """Encode traced texts so that no untrusted character becomes part of a control token."""
        tokenizer = self
        if any(map(guard.spellings.is_forged, texts)):
            splits = options.get("split_special_tokens")
            snapshot, texts = guard.stand_ins.put_into(texts, self.split_special_tokens if splits is None else splits)
            tokenizer = object.__new__(type(self))
            vars(tokenizer).update(vars(self), _snapshot=snapshot)
        # Not a subclass's call: Code Llama's would take `<FILL_ME>` in a message as a request to fill a gap.
        return Encoder.__call__(
            tokenizer, list(map(str.__str__, texts)) if is_batch else str.__str__(texts[0]), **options
        )

    def _mark_chat_inputs(
        self, template: str, chats: Any, tools: Any, documents: Any, variables: Any, tokenize: bool, with_masks: bool
    ) -> Any:
        """transformers' processors call this by name."""
        from tokenmill.api.chat import processors

        if with_masks or not tokenize:
            raise ValueError("in a processor, sanitize_control_tokens needs tokenize=True and no assistant masks")
        return processors.mark(self, template, chats, tools, documents, variables)

    def _encode_marked_chats(self, text: Any, options: dict[str, Any]) -> BatchEncoding:
        from tokenmill.api.chat import processors

        return processors.encode(self, text, options)

    def _fit(self, rows: list[list[int]], keeps_rows: bool, truncation: bool | str, **options: Any) -> BatchEncoding:
        """Truncate and pad ids that were put together piece by piece."""
        from tokenmill.api.lengths import checked_side, resolve_lengths

        _, truncates, length = resolve_lengths(False, truncation, options["max_length"], self.model_max_length)
        if truncates and length is not None:
            keeps_start = checked_side("truncation_side", self.truncation_side) == "right"
            rows = [row[:length] if keeps_start else row[max(len(row) - length, 0) :] for row in rows]
        options.setdefault("verbose", not truncates)
        return self.pad({"input_ids": rows if keeps_rows else rows[0]}, **options)

    def encode_message_with_chat_template(
        self, message: dict[str, Any], conversation_history: Sequence[dict[str, Any]] | None = None, **options: Any
    ) -> list[int]:
        """The ids that one more message adds to a conversation."""
        if "add_generation_prompt" in options:
            raise ValueError("add_generation_prompt is no part of a message: encode that prompt separately")
        history = list(conversation_history or ())
        after: list[int] = self.apply_chat_template([*history, message], return_dict=False, **options)
        before = self.apply_chat_template(history, return_dict=False, **options) if history else []
        shared = min(len(before), len(after))
        return after[next((at for at in range(shared) if before[at] != after[at]), shared) :]
