"""The arguments and options that several commands share, each declared once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, get_type_hints

import typer

import tokenmill
from tokenmill.corpus.arguments import InputFormat, Split
from tokenmill.settings import Follow

TokenizerArgument = Annotated[
    str,
    typer.Argument(metavar="TOKENIZER", help="A Hub name, a folder, or a file such as a .gguf.", show_default=False),
]
FilesArgument = Annotated[
    list[str], typer.Argument(metavar="FILES...", help="Files, folders, globs or URLs.", show_default=False)
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AddSpecialTokensOption = Annotated[bool, typer.Option(help="Apply the template, such as [CLS] ... [SEP].")]


@dataclass(frozen=True)
class OptionGroup:
    """Options that go together. A command takes them all as one parameter, such as `load_options: LoadOptions`."""


@dataclass(frozen=True)
class LoadOptions(OptionGroup):
    """Where a tokenizer's files are, and how to read them."""

    follow: Annotated[
        Follow,
        typer.Option(
            help="Give the ids that the model was trained on, those of transformers, or obey every config key."
        ),
    ] = "auto"
    revision: Annotated[str | None, typer.Option(help="A branch, tag or commit on the Hub.")] = None
    subfolder: Annotated[str | None, typer.Option(help="Where the files are inside TOKENIZER.")] = None
    local_files_only: Annotated[bool, typer.Option("--local-files-only", help="Download nothing.")] = False

    def load(self, name: str) -> tokenmill.Tokenizer:
        return tokenmill.AutoTokenizer.from_pretrained(name, **vars(self))


@dataclass(frozen=True)
class CorpusOptions(OptionGroup):
    """How to read documents from files."""

    field: Annotated[str, typer.Option(help="The key or column that holds the text.")] = "text"
    input_format: Annotated[
        InputFormat | None, typer.Option(help="The files' format. By default, as their names say.")
    ] = None
    split: Annotated[Split, typer.Option(help="What one document of plain text is.")] = "file"
    separator: Annotated[
        str | None, typer.Option(help=r"The text between documents of plain text. \n is a line end.")
    ] = None
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Go on after a bad record, and count it.")] = False


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with a parameter for each field of an OptionGroup, in place of the group.

    If the command has a parameter of its own with a field's name, that field keeps its default.
    """
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, list[str]] = {}  # for each group's parameter, the names of its options
    parameters = []
    for name, parameter in own.items():
        if parameter.annotation in OptionGroup.__subclasses__():
            types = get_type_hints(parameter.annotation, include_extras=True)
            options = [field for field in fields(parameter.annotation) if field.name not in own]
            groups[name] = [option.name for option in options]
            parameters += [parameter.replace(name=o.name, default=o.default, annotation=types[o.name]) for o in options]
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for name, option_names in groups.items():
            arguments[name] = own[name].annotation(**{option: arguments.pop(option) for option in option_names})
        command(**arguments)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
