"""Proves where raw text may be cut, by carrying the safe windows back from the model through every stage."""

from __future__ import annotations

from collections.abc import Mapping

from tokenmill.added import AddedEntry
from tokenmill.compile import stages
from tokenmill.compile.cuts import rewrites, splits
from tokenmill.compile.cuts.cover import cover_tables
from tokenmill.compile.cuts.exact_sums import longest_exact_text
from tokenmill.compile.cuts.seams import Seams
from tokenmill.compile.cuts.windows import Windows
from tokenmill.compile.groups import group
from tokenmill.compile.lowering import Lowered
from tokenmill.compile.tables import Tables, scalars
from tokenmill.regex.proof import TooLargeError
from tokenmill.spec.models import BPE, Model, Unigram


def compile_cuts(
    lowered: Lowered, normalized_tokens: Mapping[AddedEntry, str], model: Model, base: Tables, *, with_seams: bool
) -> Tables:
    """The tables of each Cutter in core/fast/compiled.h, or none where nothing can be proved."""

    drops_text = any(isinstance(step, stages.Split) and step.automaton.drops for step in lowered.pre_tokenizers)
    spaces_are_tokens = lowered.model_reads_bytes and not drops_text

    def cutter(seamed_model: Model | None) -> Tables:
        seams = Seams(seamed_model, lowered.model_reads_bytes, base)
        try:
            always = _carry_back(seams.certain(), lowered, normalized_tokens, keep_neighbours=False)
            at_seam = seams.possible and _carry_back(seams.possible, lowered, normalized_tokens, keep_neighbours=True)
            tables = cover_tables(always, at_seam, seams.fragment_bits(), spaces_are_tokens=spaces_are_tokens)
        except TooLargeError:
            return {}
        return tables and tables | group("spanned", seams.spanned_tables())

    tables = group("cuts", cutter(model if with_seams and isinstance(model, BPE) else None))
    # Word ids need cuts without seams. A byte-level model has only seams that are looked up, which the core can skip.
    if with_seams and isinstance(model, BPE) and not lowered.model_reads_bytes:
        tables |= group("word_cuts", cutter(None)) | scalars(has_word_cuts=True)
    if with_seams and isinstance(model, Unigram) and (limit := longest_exact_text(lowered, base)):
        tables |= group("unigram_cuts", cutter(model)) | scalars(longest_exact_text=limit)
    return tables


def _carry_back(
    windows: Windows, lowered: Lowered, normalized_tokens: Mapping[AddedEntry, str], *, keep_neighbours: bool
) -> Windows:
    """With `keep_neighbours`, the two characters at a cut must reach the model as they are in the raw text."""
    for stage in reversed((*lowered.normalizers, None, *lowered.pre_tokenizers)):
        match stage:
            case None:
                windows = splits.before_added_tokens(windows, normalized_tokens)
            case stages.Split():
                windows = splits.before_split(windows, stage.automaton)
            case stages.Backtracking():  # Only an earlier split can make a cut, between the words that this one gets.
                windows = Windows.between([])
            case stages.Prefix():
                windows = splits.before_prefix(windows, stage)
            case stages.Strip():
                windows = splits.before_strip(windows, stage)
            case _:
                windows = rewrites.before_rewrite(windows, stage, keep_neighbours=keep_neighbours)
        windows = windows.simplified()
    return windows
