"""What a few of transformers' classes do outside their pipeline. The settings' rules choose among these."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from tokenmill.api.stream import DecodeStream
from tokenmill.api.tensors import plain
from tokenmill.api.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.snapshot import Snapshot

_WORD_END = "</w>"
_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


class _TemplateOption:
    """An attribute that is a key of the config, and that rebuilds the template when it is set."""

    def __set_name__(self, _: type, key: str) -> None:
        self.key = key

    def __get__(self, tokenizer: Tokenizer | None, _: type | None = None) -> Any:
        return self if tokenizer is None else tokenizer.init_kwargs.get(self.key)

    def __set__(self, tokenizer: Tokenizer, value: Any) -> None:
        _set_template_options(tokenizer, {self.key: value})


def _set_template_options(tokenizer: Tokenizer, options: dict[str, Any]) -> None:
    from tokenmill.load.retemplate import prefix_processors

    tokenizer._retemplate(prefix_processors, options)


class TranslationTokenizer(Tokenizer):
    """Puts the code of `src_lang` on a text, and that of `tgt_lang` on a target."""

    src_lang = _TemplateOption()
    legacy_behaviour = _TemplateOption()

    @property
    def tgt_lang(self) -> str | None:
        return self.init_kwargs.get("tgt_lang")

    @tgt_lang.setter
    def tgt_lang(self, language: str | None) -> None:
        with self._changing():
            self.init_kwargs["tgt_lang"] = language
            self._change()

    @property
    def lang_code_to_id(self) -> dict[str, int | None]:
        return dict(zip(self.extra_special_tokens, self.extra_special_tokens_ids, strict=True))

    def __call__(self, *arguments: Any, **options: Any) -> BatchEncoding:
        if self._loaded["tokenizer_class"] != "SeamlessM4TTokenizer":  # the one class that takes languages in a call
            return super().__call__(*arguments, **options)
        with self._changing():  # they stay set, so no other thread may come between
            for name in ("src_lang", "tgt_lang"):
                if (language := options.pop(name, None)) is not None:
                    setattr(self, name, language)
            return super().__call__(*arguments, **options)

    def _for_targets(self, snapshot: Snapshot) -> Snapshot:
        from tokenmill.load.retemplate import prefix_processors

        if "targets" not in snapshot.variants:
            template = prefix_processors(self._parts()[1], snapshot.id_or_unknown, target=True)
            snapshot.variants["targets"] = snapshot.replace(engine=snapshot.engine.with_post_processors(template))
        return snapshot.variants["targets"]


class WhisperTokenizer(Tokenizer):
    """Starts a text with its language and task, and leaves prompts and timestamps out of a decode."""

    language = _TemplateOption()
    task = _TemplateOption()
    predict_timestamps = _TemplateOption()

    def set_prefix_tokens(
        self, language: str | None = None, task: str | None = None, predict_timestamps: bool | None = None
    ) -> None:
        given = {"language": language, "task": task, "predict_timestamps": predict_timestamps}
        _set_template_options(self, {name: value for name, value in given.items() if value is not None})

    @property
    def prefix_tokens(self) -> list[int]:
        return list(self.encode("")[:-1])

    def get_decoder_prompt_ids(
        self, task: str | None = None, language: str | None = None, no_timestamps: bool = True
    ) -> list[tuple[int, int]]:
        self.set_prefix_tokens(language, task, not no_timestamps)
        return list(enumerate(self.prefix_tokens))[1:]

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, *arguments: Any, **options: Any) -> Any:
        ids = self._without_prompt(token_ids) if skip_special_tokens else token_ids
        return super().decode(ids, skip_special_tokens, *arguments, **options)

    def _decode_rows(self, rows: Any, skip_special_tokens: bool, clean_up: bool | None) -> list[str]:
        return [_TIMESTAMP.sub("", text) for text in super()._decode_rows(rows, skip_special_tokens, clean_up)]

    def _without_prompt(self, token_ids: Any) -> Any:
        """As in transformers, the rows of a batch keep their prompts."""
        ids = plain(token_ids)
        prompt, transcript = self.convert_tokens_to_ids(["<|startofprev|>", "<|startoftranscript|>"])
        if not isinstance(ids, list) or ids[:1] != [prompt]:
            return ids
        return ids[ids.index(transcript) :] if transcript is not None and transcript in ids else []

    def _left_out_of_streams(self, snapshot: Snapshot) -> Iterable[int | None]:
        return (entry.id for entry in snapshot.engine.added_tokens if _TIMESTAMP.fullmatch(entry.content))


class InfillingTokenizer(Tokenizer):
    """Code Llama: a text with a gap in it, or with a `suffix`, becomes a request to fill that gap."""

    def encode(self, text: Any, text_pair: Any = None, add_special_tokens: bool = True, *rest: Any, **more: Any) -> Any:
        more.setdefault("suffix", None)  # any option keeps `encode` off its quick path, which looks for no gap
        return super().encode(text, text_pair, add_special_tokens, *rest, **more)

    def tokenize(self, text: Any, suffix: Any = None, suffix_first: bool = False, **options: Any) -> list[str]:  # type: ignore[override]
        text, suffix = self._around_gap(text, suffix)
        if not suffix:
            return super().tokenize(text, **options)
        return self._filler(suffix_first, False).tokenize(f" {text}", suffix, **options)

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        *rest: Any,
        suffix: Any = None,
        suffix_first: bool = False,
        **options: Any,
    ) -> BatchEncoding:
        if text_pair is None:
            text, suffix = self._around_gap(text, suffix)
        if not suffix:
            return super().__call__(text, text_pair, *rest, **options)
        filler = self._filler(suffix_first, bool(options.pop("add_special_tokens", True)))
        return filler(f" {text}" if isinstance(text, str) else [f" {each}" for each in text], suffix, *rest, **options)

    def _around_gap(self, text: Any, suffix: Any) -> tuple[Any, Any]:
        gap = self._snapshot.roles.get("fill_token") or self.init_kwargs.get("fill_token")
        if suffix is not None or not gap or not isinstance(text, str) or gap not in text:
            return text, suffix
        before, *after = text.split(gap)
        if len(after) > 1:
            raise ValueError(f"a text can hold {gap} only once")
        return before, after[0]

    def _filler(self, suffix_first: bool, add_special_tokens: bool) -> Tokenizer:
        """An ordinary tokenizer whose pair template is the request."""
        from tokenmill.load.retemplate import infilling_spec

        snapshot, (engine, settings) = self._snapshot, self._parts()
        key = (bool(suffix_first), add_special_tokens)
        if key not in snapshot.variants:
            spec = infilling_spec(engine.spec, settings, snapshot.id_or_unknown, *key)
            snapshot.variants[key] = snapshot.replace(engine=engine.from_spec(spec))
        del settings["template_rule"]
        return Tokenizer._from_parts(snapshot.variants[key].engine, settings)


class _TrimmedStream(DecodeStream):
    _has_begun = False
    _spaces = ""

    def step(self, token_id: int) -> str:
        return self._trimmed(super().step(token_id).replace(_WORD_END, " "))

    def finish(self) -> str:
        return self._trimmed(super().finish())

    def _trimmed(self, text: str) -> str:
        """Whitespace waits until something follows it."""
        if not text.strip():
            self._spaces += text
            return ""
        shown = self._spaces + text.rstrip() if self._has_begun else text.strip()
        self._has_begun, self._spaces = True, text[len(text.rstrip()) :]
        return shown


class WordEndTokenizer(Tokenizer):
    """CLIP: its decoder leaves the mark at each word's end in the text."""

    _stream_class = _TrimmedStream

    def token_bytes(self, token_id: int) -> bytes:
        return super().token_bytes(token_id).replace(_WORD_END.encode(), b" ")

    def _decode_rows(self, rows: Any, skip_special_tokens: bool, clean_up: bool | None) -> list[str]:
        marked = super()._decode_rows(rows, skip_special_tokens, False)
        return self._cleaned([text.replace(_WORD_END, " ").strip() for text in marked], clean_up)


class _CollapsingStream(DecodeStream):
    _previous = -1

    def step(self, token_id: int) -> str:
        is_repeat, self._previous = token_id == self._previous, token_id
        return "" if is_repeat else super().step(token_id)


class CtcTokenizer(Tokenizer):
    """Speech models emit an id for each frame: repeats collapse, and the padding token is the blank."""

    _stream_class = _CollapsingStream

    def decode(self, token_ids: Any, *arguments: Any, group_tokens: bool = True, **options: Any) -> Any:
        return super().decode(self._without_blanks(plain(token_ids), group_tokens), *arguments, **options)

    def batch_decode(self, sequences: Any, *arguments: Any, group_tokens: bool = True, **options: Any) -> list[str]:
        rows = plain(sequences)
        rows = [rows] if rows and isinstance(rows[0], int) else rows
        return super().batch_decode(self._without_blanks(rows, group_tokens), *arguments, **options)

    def _without_blanks(self, ids: Any, group_tokens: bool) -> list[Any]:
        ids, blank = [ids] if isinstance(ids, int) else ids, self.pad_token_id
        if ids and isinstance(ids[0], list):
            return [self._without_blanks(row, group_tokens) for row in ids]
        kept = [token_id for token_id, _ in groupby(ids)] if group_tokens else ids
        return [token_id for token_id in kept if token_id != blank]

    def _left_out_of_streams(self, snapshot: Snapshot) -> Iterable[int | None]:
        return [snapshot.role_id("pad_token")]


FAMILY_OF_RULE: dict[str, type[Tokenizer]] = {
    "ctc": CtcTokenizer,
    "end_of_word": WordEndTokenizer,
    "infilling": InfillingTokenizer,
    "languages": TranslationTokenizer,
    "whisper": WhisperTokenizer,
}
