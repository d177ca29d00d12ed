"""The methods of a Whisper tokenizer. Those that need more than a few lines import their module on first use."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from tokenmill.lazy import lazy_modules
from tokenmill.load.recipes.methods import Methods, template_option
from tokenmill.load.spellings import SPELLINGS_KEY
from tokenmill.plain_data import plain

if TYPE_CHECKING:
    from tokenmill.load.recipes.whisper import normalizers, timestamps, transcript
else:
    normalizers, timestamps, transcript = lazy_modules(__package__, "normalizers", "timestamps", "transcript")


class WhisperMethods(Methods):
    """Starts a text with its language and task, and reads prompts and timestamps in a decode."""

    all_special_ids: list[int]
    all_special_tokens: list[str]
    eos_token_id: int
    convert_ids_to_tokens: Any

    timestamp_pat = re.compile(r"<\|(\d+\.\d+)\|>")

    # The prefix

    task = template_option("task")
    predict_timestamps = template_option("predict_timestamps")

    @property
    def language(self) -> str | None:
        language: str | None = self.init_kwargs.get("language")
        return language and language.lower()

    @language.setter
    def language(self, language: str | None) -> None:
        self._set_template_options({"language": language})

    def set_prefix_tokens(
        self, language: str | None = None, task: str | None = None, predict_timestamps: bool | None = None
    ) -> None:
        given = {"language": language, "task": task, "predict_timestamps": predict_timestamps}
        self._set_template_options({name: value for name, value in given.items() if value is not None})

    @property
    def prefix_tokens(self) -> list[int]:
        return list(self.encode("")[:-1])

    def get_decoder_prompt_ids(
        self, task: str | None = None, language: str | None = None, no_timestamps: bool = True
    ) -> list[tuple[int, int]]:
        self.set_prefix_tokens(language, task, not no_timestamps)
        return list(enumerate(self.prefix_tokens))[1:]

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [*self.prefix_tokens, *token_ids_0, *(token_ids_1 or ()), self.eos_token_id]

    def get_special_tokens_mask(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)  # type: ignore[misc,no-any-return]
        return [1] * len(self.prefix_tokens) + [0] * (len(token_ids_0) + len(token_ids_1 or ())) + [1]

    # Prompts

    def get_prompt_ids(self, text: str, return_tensors: str | None = "np") -> Any:
        """The `prompt_ids` for a model's `generate`: text that it takes to have come before the audio."""
        encoded = self("<|startofprev|>", f" {text.strip()}", add_special_tokens=False)
        first_special = self.all_special_ids[0]
        for token_id in encoded["input_ids"][1:]:
            if token_id >= first_special:
                token = self.convert_ids_to_tokens(token_id)
                raise ValueError(f"the prompt spells a disallowed special token: {token}")
        return encoded.convert_to_tensors(return_tensors)["input_ids"]

    def _without_prompt(self, token_ids: Any) -> Any:
        """As in transformers, the rows of a batch keep their prompts."""
        ids = token_ids if getattr(token_ids, "ndim", 1) > 1 else plain(token_ids)
        prompt, start = self.convert_tokens_to_ids(["<|startofprev|>", "<|startoftranscript|>"])
        if not isinstance(ids, list) or ids[:1] != [prompt]:
            return ids
        return ids[ids.index(start) :] if start is not None and start in ids else []

    # Decoding

    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        output_offsets: bool = False,
        time_precision: float = 0.02,
        decode_with_timestamps: bool = False,
        normalize: bool = False,
        basic_normalize: bool = False,
        remove_diacritics: bool = False,
        **options: Any,
    ) -> Any:
        """The text without its timestamps, or `{"text": ..., "offsets": ...}` with the times of its segments.

        `time_precision` is the seconds between two timestamp tokens. A text with timestamps is never normalized.
        """
        ids = self._without_prompt(token_ids) if skip_special_tokens else token_ids
        decode = partial(super().decode, skip_special_tokens=skip_special_tokens, **options)

        def finish(text: str) -> str:
            if normalize or basic_normalize:
                text = self.normalize(text) if normalize else self.basic_normalize(text, remove_diacritics)
            return self.timestamp_pat.sub("", text)

        text: str | list[str]
        if decode_with_timestamps:
            rows, is_batch = _rows(ids)
            zero = self.all_special_ids[-1] + 1
            texts = [timestamps.timed_text(row, zero, time_precision, decode) for row in rows]
            text = texts if is_batch else texts[0]
        else:
            decoded = decode(ids, clean_up_tokenization_spaces=clean_up_tokenization_spaces)
            text = finish(decoded) if isinstance(decoded, str) else list(map(finish, decoded))
        return {"text": text, "offsets": self._offsets(token_ids, time_precision)} if output_offsets else text

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **options: Any,
    ) -> Any:
        if hasattr(sequences, "__len__") and not len(sequences):
            return []
        decoded = self.decode(sequences, skip_special_tokens, clean_up_tokenization_spaces, **options)
        return [decoded] if isinstance(decoded, str) else decoded

    def _offsets(self, token_ids: Any, precision: float) -> list[dict[str, Any]]:
        rows, is_batch = _rows(token_ids)
        if len(rows) > 1:
            raise ValueError("output_offsets takes one sequence at a time")
        if is_batch:  # transformers finds no segments in a batch of one
            return []
        segments = timestamps.segments(rows[0], self.all_special_ids[-1] + 1, precision)
        return [{"text": self.decode(ids), "timestamp": times} for ids, times in segments]

    def timestamp_ids(self, time_precision: float = 0.02) -> list[int]:
        tokens = [timestamps.token(step * time_precision) for step in range(timestamps.WINDOW_STEPS + 1)]
        return list(self.convert_tokens_to_ids(tokens))

    def _left_out_of_streams(self) -> list[int]:
        return [token_id for token, token_id in self.get_added_vocab().items() if self.timestamp_pat.fullmatch(token)]

    def _decode_asr(
        self,
        model_outputs: Iterable[Mapping[str, Any]],
        *,
        return_timestamps: bool | str | None,
        return_language: bool | None,
        time_precision: float,
    ) -> tuple[str, dict[str, Any]]:
        """For transformers' speech pipeline: the text of a recording's chunks, and the other keys of its result."""
        result = transcript.Transcript(self, time_precision, return_timestamps)
        for output in model_outputs:
            ids = self._without_prompt(output["tokens"][0])
            token_ends = output["token_timestamps"][0].tolist() if return_timestamps == "word" else None
            result.add_chunk(ids, token_ends, output.get("stride", (0, 0, 0)))
        return result.finish(bool(return_language))

    # Normalizers, for comparing transcripts

    @property
    def english_spelling_normalizer(self) -> dict[str, str] | None:
        """The folder's normalizer.json: American spellings, by British ones."""
        return self.init_kwargs.get(SPELLINGS_KEY)

    @english_spelling_normalizer.setter
    def english_spelling_normalizer(self, spellings: dict[str, str] | None) -> None:
        self.init_kwargs[SPELLINGS_KEY] = spellings

    def normalize(self, text: str) -> str:
        """English in lower case and American spelling, with numbers as digits, and no contractions or punctuation."""
        if (spellings := self.english_spelling_normalizer) is None:
            raise ValueError(
                "normalizing English needs a normalizer.json in the tokenizer's folder. To leave spellings as they "
                "are, set `tokenizer.english_spelling_normalizer = {}`"
            )
        return normalizers.english(text, spellings)

    @staticmethod
    def basic_normalize(text: str, remove_diacritics: bool = False) -> str:
        """Any language in lower case, with no punctuation or symbols, and nothing that stood in brackets."""
        return normalizers.basic(text, remove_diacritics)


def _rows(token_ids: Any) -> tuple[list[list[int]], bool]:
    """The sequences in an id, a sequence or a batch, and whether it was a batch."""
    ids = plain(token_ids)
    ids = [ids] if isinstance(ids, int) else list(ids)
    return (ids, True) if ids and isinstance(ids[0], list) else ([ids], False)
