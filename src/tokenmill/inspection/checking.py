"""`check`: a linter for tokenizers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection import terminal
from tokenmill.inspection.results import Result, Source
from tokenmill.inspection.rules import RULES
from tokenmill.inspection.rules.problem import Severity
from tokenmill.inspection.subject import Subject, from_files, in_memory
from tokenmill.load.folder import locate
from tokenmill.load.reader import collector_paused
from tokenmill.settings import Follow

if TYPE_CHECKING:
    from rich.text import Text


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    file: str | None
    key: str | None
    message: str
    fix: str
    example: str | None  # a text that shows it
    effect: str | None  # what becomes of that text
    tokens: list[str]  # all that it is about, where the message names only a few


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

    def __rich__(self) -> Text:
        return terminal.report_text(self)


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


def _report(subject: Subject, ignored: set[str]) -> Report:
    has = {"files": subject.folder is not None, "settings": subject.loaded is not None}
    has["vocabulary"] = subject.has_vocabulary
    wanted = {name: rule for name, rule in RULES.items() if name not in ignored}
    skipped = [name for name, rule in wanted.items() if not all(has[need] for need in rule.needs)]
    findings = [
        Finding(name, **problem._replace(tokens=list(problem.tokens))._asdict())
        for name, rule in wanted.items()
        if name not in skipped
        for problem in rule.find(subject)
    ]
    findings.sort(key=lambda finding: get_args(Severity).index(finding.severity))
    return Report(subject.name, findings, skipped)
