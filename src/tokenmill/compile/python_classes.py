"""The tables that only a class which transformers runs as Python needs."""

from __future__ import annotations

from tokenmill import _core
from tokenmill.added import AddedEntry
from tokenmill.compile.groups import group
from tokenmill.compile.lowering import lower_normalizers
from tokenmill.compile.models import lexicon_of
from tokenmill.compile.tables import Tables, numbered, scalars
from tokenmill.spec import Spec
from tokenmill.spec.models import Lookup
from tokenmill.spec.normalizers import Lead


def searched_tokens(spec: Spec) -> tuple[AddedEntry, ...]:
    """The tokens that are found in a text before the model sees it, with the flags that say how."""
    if (rules := spec.python_class) is None:
        return spec.added_tokens
    unlisted = (AddedEntry(token_id, text) for text, token_id in rules.unlisted_tokens.items())
    by_text = {entry.content: entry for entry in (*unlisted, *spec.added_tokens)}
    return tuple(entry._replace(normalized=rules.normalizes_first, special=True) for entry in by_text.values())


def compile_lookup_overlay(spec: Spec) -> Tables:
    """The rest of a Lookup's tables. A part that its vocabulary lacks may be an added token, as may the unknown one."""
    if not isinstance(model := spec.model, Lookup):
        return {}
    added = {entry.content: entry.id for entry in spec.added_tokens}
    unknown = model.vocab.get(model.unk_token, added.get(model.unk_token))
    tables = group("model", group("added", lexicon_of(added)) | scalars(unknown=unknown, lead=_normalized_lead(spec)))
    if spec.python_class and (tag := spec.python_class.opening_tag):
        tables |= group("opening_tag", scalars(open=tag[0], close=tag[1], unknown=unknown))
    return tables


def _normalized_lead(spec: Spec) -> str:
    for at, step in enumerate(spec.normalizers):
        if isinstance(step, Lead):
            later = lower_normalizers(spec.normalizers[at + 1 :])
            return _core.Rewriter(numbered([stage.tables() for stage in later])).apply(step.text)
    return ""
