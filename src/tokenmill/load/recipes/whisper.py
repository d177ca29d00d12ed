"""Whisper: GPT-2's pipeline, with a template that names the language and the task."""

from __future__ import annotations

import re
from typing import Any

from tokenmill.load.checks import BadFile, short_repr, wrong_type
from tokenmill.load.recipes.byte_level import END_OF_TEXT, gpt2
from tokenmill.load.recipes.methods import Methods, template_option
from tokenmill.load.recipes.recipe import Recipe, specials
from tokenmill.load.recipes.templates import TemplateContext, fill
from tokenmill.plain_data import plain
from tokenmill.spec.post_processors import PostProcessor

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")
# Each language code with the names that stand for it, in the order of their ids.
_LISTED = """
    en:english zh:chinese:mandarin de:german es:spanish:castilian ru:russian ko:korean fr:french ja:japanese
    pt:portuguese tr:turkish pl:polish ca:catalan:valencian nl:dutch:flemish ar:arabic sv:swedish it:italian
    id:indonesian hi:hindi fi:finnish vi:vietnamese he:hebrew uk:ukrainian el:greek ms:malay cs:czech
    ro:romanian:moldavian:moldovan da:danish hu:hungarian ta:tamil no:norwegian th:thai ur:urdu hr:croatian
    bg:bulgarian lt:lithuanian la:latin mi:maori ml:malayalam cy:welsh sk:slovak te:telugu fa:persian lv:latvian
    bn:bengali sr:serbian az:azerbaijani sl:slovenian kn:kannada et:estonian mk:macedonian br:breton eu:basque
    is:icelandic hy:armenian ne:nepali mn:mongolian bs:bosnian kk:kazakh sq:albanian sw:swahili gl:galician mr:marathi
    pa:punjabi:panjabi si:sinhala:sinhalese km:khmer sn:shona yo:yoruba so:somali af:afrikaans oc:occitan ka:georgian
    be:belarusian tg:tajik sd:sindhi gu:gujarati am:amharic yi:yiddish lo:lao uz:uzbek fo:faroese
    ht:haitian_creole:haitian ps:pashto:pushto tk:turkmen nn:nynorsk mt:maltese sa:sanskrit
    lb:luxembourgish:letzeburgesch my:myanmar:burmese bo:tibetan tl:tagalog mg:malagasy as:assamese tt:tatar
    haw:hawaiian ln:lingala ha:hausa ba:bashkir jw:javanese su:sundanese yue:cantonese
"""
_NAMES = [entry.replace("_", " ").split(":") for entry in _LISTED.split()]
_LANGUAGES = tuple(code for code, *_ in _NAMES)
_ALIASES = {name: code for code, *names in _NAMES for name in names}


class WhisperMethods(Methods):
    """Starts a text with its language and task, and leaves prompts and timestamps out of a decode."""

    language = template_option("language")
    task = template_option("task")
    predict_timestamps = template_option("predict_timestamps")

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

    def _left_out_of_streams(self) -> list[int]:
        return [token_id for token, token_id in self.get_added_vocab().items() if _TIMESTAMP.fullmatch(token)]


def _template(context: TemplateContext) -> PostProcessor:
    language, task = context.options.get("language"), context.options.get("task")
    prefix = {"start": context.known_token("<|startoftranscript|>")}
    if language is not None:
        name = str(language).lower()
        code = _ALIASES.get(name, name)
        if code not in _LANGUAGES:
            raise BadFile(f"Whisper does not know the language {short_repr(language)}")
        # The languages follow the start token in a fixed order.
        prefix["language"] = f"<|{code}|>", prefix["start"][1] + 1 + _LANGUAGES.index(code)
    if task is not None:
        if task not in ("transcribe", "translate"):
            raise wrong_type("task", "transcribe or translate", task)
        prefix["task"] = context.known_token(f"<|{task}|>")
    if not context.options.get("predict_timestamps"):
        prefix["untimed"] = context.known_token("<|notimestamps|>")
    head = " ".join(prefix)
    return fill(context, f"{head} $A eos", f"{head} $A $B:1 eos:1", **prefix)


RECIPES = (
    Recipe(
        "WhisperTokenizer",
        gpt2,
        "vocab.json",
        specials(unk=END_OF_TEXT, bos=END_OF_TEXT, eos=END_OF_TEXT)
        | {"add_prefix_space": False, "language": None, "task": None, "predict_timestamps": False},
        _template,
        methods=WhisperMethods,
        decode_rule="whisper",
        template_rule="whisper",
    ),
)
