"""Names of transformers 4 that version 5 dropped and programs still use. They do what they did in version 4."""

from __future__ import annotations

from tokenmill.compat.transformers.attributes import alias

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from tokenmill.state import State


class Version4Attributes:
    _state: State

    additional_special_tokens = alias("extra_special_tokens")
    additional_special_tokens_ids = alias("extra_special_tokens_ids")

    @property
    def all_special_tokens_extended(self: Any) -> list[Any]:
        """`all_special_tokens`, each as an AddedToken if it is one."""
        added = {token.content: token for token in self.added_tokens_decoder.values()}
        return [added.get(text, text) for text in self.all_special_tokens]

    def encode_plus(self: Any, text: Any, text_pair: Any = None, *arguments: Any, **options: Any) -> Any:
        """A call on one sample."""
        return self(text, text_pair, None, None, *arguments, **options)

    def batch_encode_plus(self: Any, batch_text_or_text_pairs: Sequence[Any], *arguments: Any, **options: Any) -> Any:
        """A call on a list of texts or of pairs."""
        if not isinstance(batch_text_or_text_pairs, (list, tuple)):
            raise TypeError(f"a batch must be a list or a tuple, not {type(batch_text_or_text_pairs).__name__}")
        return self(batch_text_or_text_pairs, None, None, None, *arguments, **options)

    def build_inputs_with_special_tokens(
        self, token_ids_0: Sequence[int], token_ids_1: Sequence[int] | None = None
    ) -> list[int]:
        """The ids of one sequence or a pair, with the post-processor's special tokens."""
        return self._state.engine.fill_template(token_ids_0, token_ids_1)[0]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: Sequence[int], token_ids_1: Sequence[int] | None = None
    ) -> list[int]:
        """The type id of each id that `build_inputs_with_special_tokens` gives."""
        return self._state.engine.fill_template(token_ids_0, token_ids_1)[1]
