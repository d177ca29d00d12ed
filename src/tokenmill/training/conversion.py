"""Writes any tokenizer that loads as a tokenizer.json folder, or as tiktoken's ranks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.arguments import check_choice
from tokenmill.load.checks import short_repr
from tokenmill.load.template_files import stage_templates
from tokenmill.settings import Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Unigram
from tokenmill.spec.normalizers import Precompiled
from tokenmill.trainers.progress import notice
from tokenmill.training.output import Destination, spec_and_settings
from tokenmill.training.ranks import write_ranks


def convert(
    tokenizer: Tokenizer | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    to: Literal["json", "tiktoken"] = "json",
    force: bool = False,
) -> None:
    """Write the tokenizer to the folder `out`. It keeps the reading (`follow`) that it was loaded with.

    Raises ValueError, with the reason, if tiktoken would not give the same ids.
    """
    check_choice("to", to, ("json", "tiktoken"))
    destination = Destination(out, force)
    spec, settings = spec_and_settings(tokenizer)

    def fill_with_ranks(folder: Path) -> list[str]:
        write_ranks(folder, spec)
        destination.renumber_model(folder, spec, settings, spec)
        return stage_templates(folder, destination.path, {})[1]

    if to == "tiktoken":
        destination.write(fill_with_ranks)
        return
    destination.save(spec, settings, spec, {})
    for difference in _differences_in_transformers(spec, settings):
        notice(f"transformers will {difference}; --follow {settings['follow']} reads the new folder exactly")


def _differences_in_transformers(spec: Spec, settings: Settings) -> Iterator[str]:
    """What a SentencePiece model or a config can say, and tokenizer.json cannot."""
    model = spec.model
    if any(isinstance(step, Precompiled) and (step.longest_match or spec.corrected) for step in spec.normalizers):
        yield "normalize a grapheme at a time, which differs from sentencepiece on some combining marks"
    if isinstance(model, Unigram):
        if model.sampling:
            yield "not sample"
        if matched := model.unmatched_ids - {entry.id for entry in spec.added_tokens}:
            yield f"match tokens such as {short_repr(model.vocab[min(matched)][0])} in a text that spells them out"
    if isinstance(model, BPE) and model.tied_tokens:
        yield "merge pieces of equal score in a fixed order, where sentencepiece takes the leftmost"
    if settings["errors"] != "replace":
        yield f"replace broken UTF-8 in decoding, and not use {short_repr(settings['errors'])}"
