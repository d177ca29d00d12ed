"""Speech models that are trained with CTC."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.plain_data import plain


class CtcMethods(Methods):
    """The model emits an id for each frame: repeats collapse, and the padding token is the blank."""

    def decode(self, token_ids: Any, *arguments: Any, group_tokens: bool = True, **options: Any) -> Any:
        return super().decode(self._without_blanks(plain(token_ids), group_tokens), *arguments, **options)

    def batch_decode(self, sequences: Any, *arguments: Any, group_tokens: bool = True, **options: Any) -> Any:
        rows = plain(sequences)
        rows = [rows] if rows and isinstance(rows[0], int) else rows
        return super().batch_decode(self._without_blanks(rows, group_tokens), *arguments, **options)

    def _without_blanks(self, ids: Any, group_tokens: bool) -> list[Any]:
        ids, blank = [ids] if isinstance(ids, int) else ids, self.pad_token_id
        if ids and isinstance(ids[0], list):
            return [self._without_blanks(row, group_tokens) for row in ids]
        kept = [token_id for token_id, _ in groupby(ids)] if group_tokens else ids
        return [token_id for token_id in kept if token_id != blank]

    def _left_out_of_streams(self) -> list[int | None]:
        return [self.pad_token_id]


RECIPES = (
    Recipe("ParakeetTokenizer", None, "tokenizer.model", runs_files=True, methods=CtcMethods, decode_rule="ctc"),
)
