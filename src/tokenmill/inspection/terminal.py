"""The panels of `show` as styled text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from tokenmill.inspection.display import counted, escaped, quoted
from tokenmill.inspection.highlights import TINTS, split_drawable
from tokenmill.inspection.panels import ChatPanel, ChatToken, Panel
from tokenmill.inspection.summary import summary_tables

# Dark on pale, in the colours from 16 up, which no terminal theme changes.
_TINT_STYLES = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 183, 229)]
_SYMBOLS = {" ": "·", "\n": "↵", "\t": "→"}
_WIDEST_COLUMN = 48  # a longer cell overflows, and does not widen its column


def _table(rows: Sequence[Sequence[str | Text]]) -> Iterator[Text]:
    lengths = [[cell_len(str(cell)) for cell in row] for row in rows]
    widths = [max((n for n in column if n <= _WIDEST_COLUMN), default=0) for column in zip(*lengths, strict=True)]
    for row, row_lengths in zip(rows, lengths, strict=True):
        line = Text("  ")
        for cell, length, width in zip(row, row_lengths, widths, strict=True):
            line.append(cell).append(" " * max(width - length, 0) + "  ")
        line.rstrip()
        yield line


def panel_lines(panel: Panel, text: str) -> Iterator[Text]:
    name = Text.assemble((escaped(panel.name), "bold"), "" if panel.follow == "auto" else f" (follow={panel.follow})")
    if panel.summary:
        yield name + f": {panel.summary.tokenizer_class}"
        for title, rows in summary_tables(panel.summary):
            yield from (Text(), Text(title, "bold"), *_table(rows))
        return
    tokens, titles = panel.tokens or [], ["id", "span", "token", "decodes to"]
    trained = panel._trained if isinstance(panel, ChatPanel) else None
    if isinstance(panel, ChatPanel):
        text, titles = panel.text, ["message", "trained", *titles]
    share = "" if trained is None else f", {len(trained):,} trained"
    yield name + f": {counted(len(tokens), 'token')} for {counted(len(text), 'character')}{share}"
    yield from (Text(), _tinted(panel, text, trained), Text())
    table: list[Sequence[str | Text]] = [[Text(title, "dim") for title in titles]]
    for position, token in enumerate(tokens):
        is_tinted = token.span and (trained is None or position in trained)
        shown = Text(quoted(token.token), _TINT_STYLES[position % TINTS] if is_tinted else "")
        span = "{}–{}".format(*token.span) if token.span else "template"
        cells: list[str | Text] = [str(token.id), span, shown, quoted(token._decoded)]
        if isinstance(token, ChatToken):
            cells[:0] = "" if token.message is None else str(token.message), "yes" * token.trained
        table.append(cells)
    yield from _table(table)
    if panel.stages:
        yield from (Text(), Text("Stages", "bold"))
        yield from _table([(s.stage, s.type, " ".join(quoted(p, len(p)) for p in s.pieces)) for s in panel.stages])


def _tinted(panel: Panel, text: str, trained: frozenset[int] | None) -> Text:
    """A character that several tokens share is underlined. In a chat, only what is trained is tinted, and bracketed."""
    line, is_open = Text("  "), False
    for run in panel._runs:
        is_trained = trained is not None and not trained.isdisjoint(run.tokens)
        if run.tokens and is_trained != is_open:
            line.append("⟦" if is_trained else "⟧", "bold")
            is_open = is_trained
        is_tinted = run.tokens and (trained is None or is_trained)
        style = _TINT_STYLES[run.tokens[0] % TINTS] + " underline" * (len(run.tokens) > 1) if is_tinted else "dim"
        for is_drawn, chunk in split_drawable(text[run.start : run.end]):
            line.append(chunk if is_drawn else _SYMBOLS.get(chunk) or escaped(chunk), style)
            if chunk == "\n":
                line.append("\n  ")
    line.append("⟧" * is_open, "bold")
    line.rstrip()
    return line
