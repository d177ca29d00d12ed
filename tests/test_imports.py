"""Imports go one way, and the quick path stays clear of slow ones."""

import ast
import json
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

from differential import tokenizer_json

SOURCE = Path(__file__).resolve().parents[1] / "src" / "tokenmill"
# A part may import those of its own layer and of the layers before it.
LAYERS = [
    {"errors", "added", "settings", "lazy", "plain_data", "_core"},
    *({part} for part in ["spec", "unicode", "regex", "load", "compile", "engine", "state"]),
    *({part} for part in ["compat.transformers", "chat", "trainers", "api", "corpus", "training", "inspection"]),
    {"compat"},
    {"__init__", "tiktoken", "tokenizers"},
    {"cli"},
    {"__main__"},
]
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}
ORACLES = {"tokenizers", "sentencepiece", "tiktoken"}
SLOW = {"numpy", "dataclasses", "inspect", "logging", "jinja2", "huggingface_hub", "google.protobuf", "typer", "rich"}
SLOW |= {"typing", "tokenmill.spec", "transformers", "torch", *ORACLES}


def imports():
    """(file, imported name) for every import statement, those inside functions too."""
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(SOURCE), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path.relative_to(SOURCE), f"{node.module}.{alias.name}") for alias in node.names)


def layer_of(names):
    """`names` is a dotted name below the package, as a list."""
    return LAYER_OF.get(".".join(names[:2]), LAYER_OF.get(names[0], LAYER_OF["__init__"]))


def test_a_part_imports_only_from_the_layers_before_it():
    backwards = []
    for path, name in imports():
        package, *names = [*name.split("."), "__init__"]
        is_ours = package == "tokenmill" and names[0] != "__version__"
        if is_ours and layer_of(names) > layer_of(path.with_suffix("").parts):
            backwards.append(f"{path} imports {name}")
    assert backwards == []


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions, and those for the type checker alone, count too."""

    def module_of(path):
        return ".".join(("tokenmill", *path.with_suffix("").parts)).removesuffix(".__init__")

    graph = {module_of(path.relative_to(SOURCE)): set() for path in SOURCE.rglob("*.py")}
    for path, name in imports():
        imported = name if name in graph else name.rpartition(".")[0]
        if imported in graph and name not in ("tokenmill._core", "tokenmill.__version__"):
            graph[module_of(path)].add(imported)
    assert "tokenmill.state" in graph["tokenmill.api.tokenizer"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which lists the modules


def test_only_the_api_touches_a_tokenizers_private_names():
    private = {"_state", "_latest_state", "_from_state", "_set_state", "_change"}
    users = {
        path.relative_to(SOURCE).parts[0]
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr in private and getattr(node.value, "id", "") != "self"
    }
    assert users == {"api", "state.py"}


def test_another_tokenizer_is_imported_only_by_the_layers_that_stand_in_for_it():
    assert {path.parts[0] for path, name in imports() if name.split(".")[0] in ORACLES} == {"compat"}


def test_a_cached_load_and_an_encode_import_nothing_slow(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer_json()))
    program = """
import sys
at_start = set(sys.modules)
import tokenmill
assert tokenmill.AutoTokenizer.from_pretrained(sys.argv[1]).encode("text") == [0]
print(*set(sys.modules) - at_start)
"""
    first, second = (
        set(subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()) for _ in range(2)
    )
    assert first & {"transformers", "torch", *ORACLES} == set()
    assert second & SLOW == set()


def test_every_public_name_exists():
    import tokenmill

    assert [getattr(tokenmill, name).__name__ for name in tokenmill.__all__] == tokenmill.__all__
