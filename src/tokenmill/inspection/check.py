"""`check`: a linter for tokenizers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

from rich.text import Text

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection.display import counted, escaped, quoted
from tokenmill.inspection.results import Result, Source
from tokenmill.inspection.rules import RULES
from tokenmill.inspection.rules.context import RuleContext, from_files, in_memory
from tokenmill.inspection.rules.problem import Severity
from tokenmill.load.reader import collector_paused
from tokenmill.load.source import locate
from tokenmill.settings import Follow

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    file: str | None
    key: str | None
    message: str
    fix: str
    example: str | None  # a text that shows the fault
    effect: str | None  # what becomes of that text
    tokens: list[str]  # all the tokens concerned; the message names only a few


@dataclass(frozen=True, repr=False)
class Report(Result):
    name: str
    findings: list[Finding]  # errors first, then warnings, then notes
    skipped: list[str]  # the rules that had nothing to run on

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    def _lines(self) -> Iterator[Text]:
        for finding in self.findings:
            location = escaped(": ".join(filter(None, (finding.file, finding.key))))
            title = f"{finding.severity}[{finding.rule}]"
            yield Text.assemble((title, _SEVERITY_STYLES[finding.severity]), f" {location}")
            yield Text(f"  {escaped(finding.message)}")
            if finding.example is not None:
                effect = escaped(finding.effect or "")
                yield Text.assemble(("  example: ", "dim"), f"{quoted(finding.example)} {effect}")
            yield from (Text.assemble(("  fix: ", "dim"), escaped(finding.fix)), Text())
        counts = Counter(finding.severity for finding in self.findings)
        totals = ", ".join(counted(counts[severity], severity) for severity in ("error", "warning", "note"))
        yield Text.assemble((escaped(self.name), "bold"), f": {totals}")
        if self.skipped:
            yield Text(f"Not checked, for want of the files that they need: {', '.join(self.skipped)}", "dim")


def check(
    tokenizer: Source,
    *,
    ignore: Iterable[str] = (),
    follow: Follow | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    local_files_only: bool = False,
) -> Report:
    """Find the faults of a Hub name, a folder, a tokenizer.json, a lone config file or a loaded tokenizer.

    A loaded tokenizer is checked as it is now, so without the rules that read files.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := sorted(ignored - RULES.keys()):
        raise ValueError(f"there is no rule {unknown[0]!r}; the rules are {', '.join(RULES)}")
    location: dict[str, Any] = {"revision": revision, "subfolder": subfolder, "local_files_only": local_files_only}
    if isinstance(tokenizer, Tokenizer):
        if follow or any(location.values()):
            raise TypeError("follow, revision, subfolder and local_files_only are for a name: this tokenizer is loaded")
        return _report(in_memory(tokenizer), ignored)
    if follow not in (None, *get_args(Follow)):
        raise ValueError(f"follow must be 'auto', 'transformers' or 'files', not {follow!r}")
    folder = locate(tokenizer, **location)
    with collector_paused():
        return _report(from_files(folder, follow or "auto"), ignored)


def _report(context: RuleContext, ignored: set[str]) -> Report:
    has = {"files": context.folder is not None, "settings": context.loaded is not None}
    has["vocabulary"] = context.has_vocabulary
    wanted = {name: rule for name, rule in RULES.items() if name not in ignored}
    skipped = [name for name, rule in wanted.items() if not all(has[need] for need in rule.needs)]
    findings = [
        Finding(name, **problem._replace(tokens=list(problem.tokens))._asdict())
        for name, rule in wanted.items()
        if name not in skipped
        for problem in rule.find(context)
    ]
    findings.sort(key=lambda finding: get_args(Severity).index(finding.severity))
    return Report(context.name, findings, skipped)
