"""Random small pipelines give the results of tokenizers, with every shortcut on and with each one off."""

import json
from functools import partial

import pytest
from differential import (
    FULL,
    PANICKED,
    assert_same,
    assert_same_encodings,
    engine_for,
    oracle_for,
    our_outcome,
    outcome,
)
from hypothesis import assume, given, settings
from pipeline_strategies import any_stages, cases, prefixed_stages, seamed_models, usual_stages

from tokenmill.engine import OFFSETS, SHORTCUTS

both_kinds = pytest.mark.parametrize("stages", [any_stages, usual_stages], ids=["any", "usual"])


def loaded_oracle(case):
    oracle = outcome(oracle_for, case.description)
    assume(oracle != PANICKED)
    return oracle


def check_encoding_and_decoding(case):
    oracle, engine = loaded_oracle(case), engine_for(case.description)
    assert_same_encodings(engine, oracle, case.texts)
    encodings = [outcome(oracle.encode, text) for text in case.texts]
    rows = case.id_rows + [encoding.ids for encoding in encodings if not isinstance(encoding, str)]
    for skip in (False, True):
        ours, theirs = (partial(side.decode, skip_special_tokens=skip) for side in (engine, oracle))
        assert_same(ours, theirs, rows, f"skip_special_tokens={skip}")


def check_without_shortcuts(case):
    oracle = loaded_oracle(case)
    assert_same_encodings(engine_for(case.description, part_size=8), oracle, case.texts, "part_size=8")
    # Compiling takes most of the time, so outside a full run each case tries a third of the shortcuts.
    shortcuts = sorted(SHORTCUTS) if FULL else sorted(SHORTCUTS)[len(json.dumps(case.description)) % 3 :: 3]
    for without in [SHORTCUTS, *([shortcut] for shortcut in shortcuts)]:
        assert_same_encodings(engine_for(case.description, without), oracle, case.texts, f"without {sorted(without)}")


@both_kinds
def test_results_equal_the_reference(stages):
    settings(max_examples=5000 if FULL else 70)(given(cases(stages))(check_encoding_and_decoding))()


@both_kinds
def test_no_shortcut_changes_a_result(stages):
    settings(max_examples=1000 if FULL else 12)(given(cases(stages))(check_without_shortcuts))()


def check_corrected(case):
    exact = engine_for(case.description, SHORTCUTS, corrected=True).plan()
    fast = engine_for(case.description, corrected=True, part_size=8).plan()
    oracle, has_charsmap = loaded_oracle(case), "Precompiled" in json.dumps(case.description)

    def tokens(plan, text):
        rows = plan.rows([text], None, OFFSETS)
        return plan.encode(text), rows.lists("input_ids")[0], rows.lists("offset_mapping")[0]

    assert_same(partial(tokens, fast), partial(our_outcome, tokens, exact), case.texts)
    if not has_charsmap:
        assert_same(fast.encode, lambda text: oracle.encode(text).ids, case.texts)


@both_kinds
def test_corrections_change_no_id_and_suit_the_shortcuts(stages):
    settings(max_examples=3000 if FULL else 50)(given(cases(stages))(check_corrected))()


def test_seams_under_prefixes_equal_the_reference():
    """A cut inside a word must not earn the rest of it a prefix, and a cut between words must not lose one."""
    strategy = cases(prefixed_stages, seamed_models)
    settings(max_examples=3000 if FULL else 80)(given(strategy)(check_encoding_and_decoding))()


def check_decoding_of_tokens(case):
    """Tokens go through the decode table too, unless one of them is not in the vocabulary."""
    oracle, engine = loaded_oracle(case), engine_for(case.description, lazy=True)
    rows = [[token for token in map(oracle.id_to_token, row) if token is not None] for row in case.id_rows]
    rows += [[*row, *case.texts[:1]] for row in rows]
    assert_same(engine.decode_tokens, oracle.decoder.decode if oracle.decoder else " ".join, rows)


@both_kinds
def test_decoded_tokens_equal_the_reference(stages):
    settings(max_examples=3000 if FULL else 40)(given(cases(stages))(check_decoding_of_tokens))()
