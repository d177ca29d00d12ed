"""The results as styled text. It is built span by span, so nothing in a text or a token is ever read as markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from tokenmill.inspection.summary import sections
from tokenmill.inspection.tinting import TINTS, parts
from tokenmill.inspection.visible import counted, escaped, literal, quoted

if TYPE_CHECKING:
    from tokenmill.inspection.checking import Report
    from tokenmill.inspection.comparing import Comparison
    from tokenmill.inspection.differences import Tally
    from tokenmill.inspection.showing import Panel, View

# Dark on pale, in the fixed part of the 256 colours: readable whatever the terminal's theme.
_TINT_STYLES = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 183, 229)]
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_STAND_INS = {" ": "·", "\n": "↵", "\t": "→"}
_WIDEST_COLUMN = 48
_ITEMS_SHOWN = 5


def _lines(lines: Iterator[Text]) -> Text:
    return Text("\n").join(lines)


def _table(rows: Sequence[Sequence[str | Text]], indent: str = "  ") -> Iterator[Text]:
    lengths = [[cell_len(str(cell)) for cell in row] for row in rows]
    widths = [max((n for n in column if n <= _WIDEST_COLUMN), default=0) for column in zip(*lengths, strict=True)]
    for row, row_lengths in zip(rows, lengths, strict=True):
        line = Text(indent)
        for cell, length, width in zip(row, row_lengths, widths, strict=True):
            line.append(cell).append(" " * max(width - length, 0) + "  ")
        line.rstrip()
        yield line


def view_text(view: View) -> Text:
    return Text("\n\n").join(_lines(_panel(panel, view.text or "")) for panel in view.tokenizers)


def _panel(panel: Panel, text: str) -> Iterator[Text]:
    name = Text.assemble((escaped(panel.name), "bold"), "" if panel.follow == "auto" else f" (follow={panel.follow})")
    if panel.summary:
        yield name + f": {panel.summary.tokenizer_class}"
        for title, rows in sections(panel.summary):
            yield from (Text(), Text(title, "bold"), *_table(rows))
        return
    tokens = panel.tokens or []
    yield name + f": {counted(len(tokens), 'token')} for {counted(len(text), 'character')}"
    yield from (Text(), _tinted(panel, text), Text())
    table: list[Sequence[str | Text]] = [[Text(title, "dim") for title in ("id", "span", "token", "decodes to")]]
    for position, token in enumerate(tokens):
        spelling = Text(quoted(token.token), _TINT_STYLES[position % TINTS] if token.span else "")
        span = "{}–{}".format(*token.span) if token.span else "template"
        table.append((str(token.id), span, spelling, quoted(token._decoded)))
    yield from _table(table)
    if panel.stages:
        yield from (Text(), Text("Stages", "bold"))
        yield from _table([(s.stage, s.type, " ".join(quoted(p, len(p)) for p in s.pieces)) for s in panel.stages])


def _tinted(panel: Panel, text: str) -> Text:
    """A character that several tokens share is underlined."""
    line = Text("  ")
    for run in panel._runs:
        style = _TINT_STYLES[run.tokens[0] % TINTS] + " underline" * (len(run.tokens) > 1) if run.tokens else "dim"
        for is_drawn, part in parts(text[run.start : run.end]):
            line.append(part if is_drawn else _STAND_INS.get(part) or escaped(part), style)
            if part == "\n":
                line.append("\n  ")
    line.rstrip()
    return line


def report_text(report: Report) -> Text:
    return _lines(_report(report))


def _report(report: Report) -> Iterator[Text]:
    for finding in report.findings:
        place = escaped(": ".join(filter(None, (finding.file, finding.key))))
        yield Text.assemble((f"{finding.severity}[{finding.rule}]", _SEVERITY_STYLES[finding.severity]), f" {place}")
        yield Text(f"  {escaped(finding.message)}")
        if finding.example is not None:
            yield Text.assemble(("  example: ", "dim"), f"{quoted(finding.example)} {escaped(finding.effect or '')}")
        yield from (Text.assemble(("  fix: ", "dim"), escaped(finding.fix)), Text())
    counts = Counter(finding.severity for finding in report.findings)
    totals = ", ".join(counted(counts[severity], severity) for severity in ("error", "warning", "note"))
    yield Text.assemble((escaped(report.name), "bold"), f": {totals}")
    if report.skipped:
        yield Text(f"Not checked, for want of the files that they need: {', '.join(report.skipped)}", "dim")


def comparison_text(comparison: Comparison) -> Text:
    return _lines(_comparison(comparison))


def _comparison(comparison: Comparison) -> Iterator[Text]:
    yield from _table(
        [(Text(side, "bold"), escaped(name)) for side, name in (("A", comparison.a), ("B", comparison.b))], ""
    )
    for change in comparison.changes:
        yield from (Text(), Text.assemble((change.part, "bold"), f": {change.summary}"))
        for item in change.items[:_ITEMS_SHOWN]:
            yield from _pair(escaped(item.key), item.a, item.b, bare=change.part == "pipeline")
        if change.count > _ITEMS_SHOWN:
            yield Text(f"  and {change.count - _ITEMS_SHOWN:,} more", "dim")
    if comparison.examples:
        yield from (Text(), Text("Smallest examples", "bold"))
    for example in comparison.examples:
        yield from _pair(f"{example.aspect} of {literal(example.input)}", example.a, example.b)
    yield Text()
    yield _tally("Probes", comparison.probes)
    if comparison.corpus:
        yield _tally("Corpus", comparison.corpus)
    if comparison.differs:
        yield Text("Behaviour differs.", "bold red")
    else:
        yield Text("No difference in behaviour was found.", "bold green")


def _pair(title: str, a: object, b: object, bare: bool = False) -> Iterator[Text]:
    if isinstance(a, str) and isinstance(b, str) and not bare:
        shared = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
        if shared > 60:  # or the difference would be cut off
            a, b = f"…{a[shared - 20 :]}", f"…{b[shared - 20 :]}"
    first, second = ("none" if side is None else escaped(str(side)) if bare else literal(side) for side in (a, b))
    if len(title + first + second) < 70:
        yield Text.assemble(f"  {title}: ", (first, "red"), " → ", (second, "green"))
    else:
        yield from (Text(f"  {title}"), Text(f"    A  {first}", "red"), Text(f"    B  {second}", "green"))


def _tally(title: str, tally: Tally) -> Text:
    skipped = f"; {counted(tally.skipped, 'bad record')} skipped" if tally.skipped else ""
    return Text.assemble(
        (title, "bold"),
        f": {tally.changed:,} of {counted(tally.documents, 'document')} get other ids ({tally.share_changed:.2%});"
        f" tokens a byte {tally.tokens_per_byte_a:.4f} → {tally.tokens_per_byte_b:.4f}{skipped}",
    )
