"""Compiles a Spec to two sets of tables: the base, and the overlay, which is made again when added tokens change.

`without` names the shortcuts to leave out (see `engine.SHORTCUTS`).
"""

from __future__ import annotations

from collections.abc import Mapping

from tokenmill import _core
from tokenmill.compile import stages
from tokenmill.compile.added_tokens import compile_passes, normalized_texts
from tokenmill.compile.cuts import compile_cuts
from tokenmill.compile.groups import group
from tokenmill.compile.lowering import Lowered, lower
from tokenmill.compile.models import compile_model, is_random
from tokenmill.compile.one_word import compile_one_word
from tokenmill.compile.python_classes import compile_lookup_overlay, searched_tokens
from tokenmill.compile.tables import Tables, numbered, scalars
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.spec import Spec

PART_SIZE = 1 << 16
_UNDIVIDED = 1 << 32


def compile_base(spec: Spec, without: frozenset[str]) -> Tables:
    try:
        lowered = lower(spec, without)
        model = compile_model(
            spec.model, without, reads_bytes=lowered.model_reads_bytes, corrects_offsets=spec.corrected
        )
    except UnicodeEncodeError:
        raise LoadError("a token or a component holds a lone surrogate, which is not a character") from None
    except LoadError:
        raise
    except ValueError as error:  # a limit of the core's builders
        raise UnsupportedError(str(error)) from None
    return {
        **model,
        **group("kinds", stages.char_kinds(of_python=spec.python_class is not None)),
        **group("normalizers", numbered([stage.tables() for stage in lowered.normalizers])),
        **group("pre_tokenizers", numbered([stage.tables() for stage in lowered.pre_tokenizers])),
        **_edge_flags(lowered),
        **scalars(corrects_offsets=spec.corrected),
        **group("one_word", {} if "one_word" in without or _has_opening_tag(spec) else compile_one_word(lowered)),
        **scalars(use_avx512="avx512" not in without, may_learn_words="word_table" not in without),
        **scalars(use_simd="simd" not in without, may_cache="cache" not in without and not is_random(spec.model)),
        **scalars(part_size=_UNDIVIDED if "parts" in without else PART_SIZE, may_group="groups" not in without),
    }


def compile_overlay(spec: Spec, base: Tables, added_texts: Mapping[int, str], without: frozenset[str]) -> Tables:
    """`added_texts` holds each added token's content, normalized if the token asks for that."""
    searched = searched_tokens(spec)
    normalized = normalized_texts(searched, added_texts)
    tables = compile_passes(searched, added_texts) | compile_lookup_overlay(spec)
    tables |= scalars(largest_id=max(len(base["vocabulary.index_by_id"]) // 4 - 1, *added_texts, 0))
    tables |= compile_word_table(base | tables, without)
    if "cuts" in without or is_random(spec.model) or _has_opening_tag(spec):
        return tables
    return tables | compile_cuts(lower(spec, without), normalized, spec.model, base, with_seams="seams" not in without)


def compile_word_table(tables: Tables, without: frozenset[str]) -> Tables:
    """The table of core/fast/word_table.h, if pieces reach the model unchanged and so can be its tokens."""
    has_words = "one_word.next" in tables and "model.is_whole" in tables
    return {"word_table": _core.build_word_table(tables)} if has_words and "word_table" not in without else {}


def _has_opening_tag(spec: Spec) -> bool:
    """The core looks for one at the start of each piece, before any stage runs."""
    return bool(spec.python_class and spec.python_class.opening_tag)


def _edge_flags(lowered: Lowered) -> Tables:
    """Whether it changes a piece's tokens that it starts or ends its section, or starts the text."""
    chain = (*lowered.normalizers, *lowered.pre_tokenizers)
    strips = [stage for stage in chain if isinstance(stage, stages.Strip)]
    prefixes_section = any(isinstance(stage, stages.Prefix) and not stage.only_at_offset_zero for stage in chain)
    return scalars(
        section_start_matters=prefixes_section or any(strip.left for strip in strips),
        section_end_matters=any(strip.right for strip in strips),
        text_start_matters=any(isinstance(stage, stages.Prefix) and stage.only_at_offset_zero for stage in chain),
        alignment_may_shift=any(isinstance(stage, stages.Charsmap) and not stage.longest_match for stage in chain),
    )
