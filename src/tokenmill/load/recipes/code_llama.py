"""Code Llama: Llama's pipeline, and requests to fill a gap in a text."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tokenmill.load.config import ADDITIONAL, Options
from tokenmill.load.recipes.character_bpe import DECODERS, GEMMA, LLAMA_OPTIONS, fused_bpe, llama
from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.recipe import Vocabulary, specials
from tokenmill.load.recipes.steps import DROP_FIRST_SPACE, MARK_SPACES
from tokenmill.load.recipes.templates import TemplateContext, fill, wanted_bos_eos
from tokenmill.spec import Spec

_INFILLING_TOKENS = specials(prefix="▁<PRE>", middle="▁<MID>", suffix="▁<SUF>", eot="▁<EOT>", fill="<FILL_ME>")


class InfillingMethods(Methods):
    """A text with a gap in it, or with a `suffix`, becomes a request to fill that gap."""

    def encode(self, text: Any, text_pair: Any = None, add_special_tokens: bool = True, *rest: Any, **more: Any) -> Any:
        more.setdefault("suffix", None)  # with any option, `encode` goes through `__call__`, which finds the gap
        return super().encode(text, text_pair, add_special_tokens, *rest, **more)

    def tokenize(self, text: Any, suffix: Any = None, suffix_first: bool = False, **options: Any) -> list[str]:
        text, suffix = self._around_gap(text, suffix)
        if not suffix:
            return list(super().tokenize(text, **options))
        return list(self._filler(suffix_first, False).tokenize(f" {text}", suffix, **options))

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        *rest: Any,
        suffix: Any = None,
        suffix_first: bool = False,
        **options: Any,
    ) -> Any:
        if text_pair is None:
            text, suffix = self._around_gap(text, suffix)
        if not suffix:
            return super().__call__(text, text_pair, *rest, **options)
        filler = self._filler(suffix_first, bool(options.pop("add_special_tokens", True)))
        return filler(f" {text}" if isinstance(text, str) else [f" {each}" for each in text], suffix, *rest, **options)

    def _around_gap(self, text: Any, suffix: Any) -> tuple[Any, Any]:
        gap = self.special_tokens_map.get("fill_token") or self.init_kwargs.get("fill_token")
        if suffix is not None or not gap or not isinstance(text, str) or gap not in text:
            return text, suffix
        before, *after = text.split(gap)
        if len(after) > 1:
            raise ValueError(f"a text can hold {gap} only once")
        return before, after[0]

    def _filler(self, suffix_first: bool, add_special_tokens: bool) -> Any:
        """An ordinary tokenizer whose template turns the pair of a prefix and a suffix into the request."""

        def infilling(spec: Spec, context: TemplateContext) -> Spec:
            bos, eos = wanted_bos_eos(context) if add_special_tokens else ("", "")
            body = "prefix suffix $B middle $A" if suffix_first else "prefix $A suffix $B middle"
            return replace(
                spec, normalizers=(MARK_SPACES,), post_processors=(fill(context, "$A", f"{bos} {body} {eos}"),)
            )

        return self._with_spec((bool(suffix_first), add_special_tokens), infilling)


def _code_llama(vocabulary: Vocabulary, options: Options) -> Spec:
    spec = llama(vocabulary, options | {"legacy": False})
    model = fused_bpe(vocabulary, options["unk_token"], byte_fallback=True)
    return replace(spec, model=model, decoders=(*DECODERS, DROP_FIRST_SPACE))


def _infilling_tokens(options: Options) -> None:
    own = [options[name] for name in _INFILLING_TOKENS if options[name] is not None]
    options[ADDITIONAL] = [*(options.get(ADDITIONAL) or ()), *own]


RECIPES = (
    replace(
        GEMMA,
        name="CodeLlamaTokenizer",
        pipeline=_code_llama,
        defaults=LLAMA_OPTIONS | _INFILLING_TOKENS | {"add_prefix_space": True, "add_bos_token": True},
        prepare=_infilling_tokens,
        methods=InfillingMethods,
        template_rule="infilling",
    ),
)
