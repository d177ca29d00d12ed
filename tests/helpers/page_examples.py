"""Runs the examples of one Markdown page, in order, in the current folder: `python page_examples.py PAGE`.

The ```python blocks share their variables. One with `>>>` lines is a doctest. In a ```console block each `$ ` line,
continued by a final backslash, gets a shell of its own, and the lines after it are its output and errors together.
Output is compared where some is shown: `...` stands for anything, and all runs of whitespace are alike.
"""

import doctest
import re
import subprocess
import sys
import textwrap
import types
from pathlib import Path

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def examples(page):
    """The language, the number of lines above, and the text of each block that can run."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[2] in ("python", "console"):
            yield block[2], text.count("\n", 0, block.start(3)), textwrap.dedent(block[3])


def run_python(code, page, line, variables):
    if not re.search("^>>> ", code, re.MULTILINE):
        exec(compile("\n" * line + code, page, "exec"), variables)
        return
    session = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
    session.globs = variables
    if doctest.DocTestRunner(optionflags=FLAGS).run(session, clear_globs=False).failed:
        sys.exit(1)


def run_console(transcript, page, line):
    before, *parts = COMMAND.split(transcript)
    if before.strip():
        sys.exit(f"{page}:{line}: a console block starts with `$ `")
    for command, shown in zip(parts[::2], parts[1::2], strict=True):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        differs = shown.strip() and not doctest.OutputChecker().check_output(shown, done.stdout, FLAGS)
        # A command may fail on purpose, and then the page shows what it says.
        failed = done.returncode and (not shown.replace("...", "").strip() or "Traceback" in done.stdout)
        if differs or failed:
            sys.exit(f"{page}:{line}: $ {command}\nShown:\n{shown}\nGot, with status {done.returncode}:\n{done.stdout}")


def run_page(page):
    script = sys.modules["page"] = types.ModuleType("page")  # a real module, so that its functions can be pickled
    for language, line, text in examples(page):
        if language == "python":
            run_python(text, page, line, vars(script))
        else:
            run_console(text, page, line)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
