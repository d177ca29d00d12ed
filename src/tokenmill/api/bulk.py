"""The part of a tokenizer that transformers has no counterpart of: flat batches, counts and chunks."""

from __future__ import annotations

from tokenmill.api.holder import Holder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.api.flat import FlatBatch


class Bulk(Holder):
    truncation_side: str

    def encode_batch(
        self,
        texts: Any,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        split_special_tokens: bool | None = None,
        return_offsets: bool = False,
    ) -> FlatBatch:
        """Encode many texts into one flat array: the quickest way through a corpus.

        `texts` is a list, or a NumPy or Arrow array of strings. `max_length` truncates each row.
        """
        from tokenmill.api.flat import FlatBatch, native_texts

        options: dict[str, Any] = {}
        if max_length is not None:
            from tokenmill.api.lengths import checked_length, checked_side

            options = {
                "truncation": "longest_first",
                "max_length": checked_length("max_length", max_length),
                "truncation_side": checked_side("truncation_side", self.truncation_side),
            }
        plan = self._snapshot.plan(
            add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens, **options
        )
        ids, row_starts, offsets = plan.flat(native_texts(texts), bool(return_offsets))
        return FlatBatch(ids, row_starts.view("int64"), offsets)

    def count(self, text: Any, *, add_special_tokens: bool = True, split_special_tokens: bool | None = None) -> Any:
        """How many ids `encode` gives: an int for one text, and an array for anything that `encode_batch` takes."""
        plan = self._snapshot.plan(add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens)
        if isinstance(text, str):
            return int(plan.count([text])[0])
        from tokenmill.api.flat import native_texts

        return plan.count(native_texts(text)).view("int64")

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> list[str]:
        """Slices that cover the text, each of which encodes to at most `max_tokens` ids.

        Neighbours share about `overlap` tokens. With no overlap the slices join back into the text.
        """
        from tokenmill.api.chunks import chunk_spans

        snapshot = self._snapshot
        plan = snapshot.plan(add_special_tokens=False, split_special_tokens=split_special_tokens)
        reserved = snapshot.engine.num_special_tokens(False) if add_special_tokens else 0
        return [text[start:end] for start, end in chunk_spans(plan, text, max_tokens - reserved, overlap)]
