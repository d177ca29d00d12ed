"""The `tokenmill` command."""

from __future__ import annotations

import sys

from tokenmill.cli.streams import flush_output, report

_INTERRUPTED = 130


def main() -> None:
    try:
        # Imported here so that an early Ctrl-C is quiet too. Typer handles a later one.
        from tokenmill.cli.app import app

        try:
            app(prog_name="tokenmill")
        finally:
            flush_output()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        sys.exit(1)
    except (OSError, ValueError, OverflowError, MemoryError, ImportError) as error:
        report(str(error) or type(error).__name__)
        sys.exit(1)
