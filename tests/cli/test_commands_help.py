"""Every command prints its help and names a missing argument. These broke with typer and click out of step."""

import pytest
from typer.testing import CliRunner

from tokenmill.cli.app import app


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_help_and_a_missing_argument(command):
    helped, bare = CliRunner().invoke(app, [command, "--help"]), CliRunner().invoke(app, [command])
    assert (helped.exit_code, bare.exit_code) == (0, 2)
    assert helped.output.startswith("Usage: ")
    assert "Missing argument" in bare.output
