"""Compiles a template's expressions, with the budget's checks and with shortcuts past the sandbox.

Jinja's sandbox decides on each attribute and call when it happens. But the input is plain data, so `message.role` is
nearly always a dict's item. Each shortcut tests an exact type, and otherwise takes the sandbox's own way:

    (message['role'] if type(message) is dict and 'role' in message else environment.getattr(message, 'role'))

A tainted string is no exact `str`, so it takes no shortcut. What is not charged has a cost that the template's own
length bounds. `Sandbox.load` and `Compiler.write_commons` define the names that the code uses.
"""

from __future__ import annotations

from collections.abc import Sequence
from io import StringIO
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame, operators

from tokenmill.chat.sandbox.budget import SHORT

DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_COUNTS = frozenset(("index", "index0", "length"))
_LOOP_ATTRIBUTES = _LOOP_COUNTS | {"first", "last", "previtem", "nextitem"}
_TYPE_TESTS = frozenset(("defined", "undefined", "none", "string", "mapping", "iterable", "sequence", "true", "false"))
_QUICK_TESTS = {
    "string": "isinstance({}, str)",
    "defined": "(not isinstance({}, Undefined))",
    "none": "(None is (value := {}))",
}
_IS_IN_TIME = "monotonic() <= budget.next_time_check"
_LONGEST_PRINTED = 100_000  # a sum that goes straight to the output is counted there, once it is made


class ExpressionCompiler(CodeGenerator):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.namespaces: set[str] = set()  # the names that are set to a `namespace(...)` somewhere
        self.loop_variables: list[str | None] = []  # the code for `loop` in each loop around the current node
        self.loop_items: list[str] = []  # the loops' variables for which `get_of_` + the name is set; see `Compiler`
        self._only_tested: set[int] = set()  # ids of the nodes whose value is tested and then dropped
        self._printed: nodes.Node | None = None  # the sum that is being written straight to the output
        self._operands_in_use = 0

    def visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> None:
        self._only_tested.update(map(id, _tested_by(node, id(node) in self._only_tested)))
        check = self._check_of(node, arguments[0]) if isinstance(node, nodes.Expr) else None
        if check:
            self.write(check[0])
        super().visit(node, *arguments, **options)
        if check:
            self.write(check[1])

    def _code_of(self, node: nodes.Node, frame: Frame) -> str:
        self.write("")  # a pending new line belongs to the real stream
        outer, self.stream = self.stream, StringIO()
        self.visit(node, frame)
        code, self.stream = self.stream.getvalue(), outer
        return code

    # What the budget must see

    def _check_of(self, node: nodes.Expr, frame: Frame) -> tuple[str, str] | None:
        """The code to put before and after a node. A comparison takes time, and `[x, x]` or `x - 1` memory too."""
        if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
            return "environment.sliced(", ")"
        if isinstance(node, nodes.Compare) and not self._is_quick(node, frame):
            return "(value if type(value := ", f") is bool and {_IS_IN_TIME} else charge(value))"
        if isinstance(node, (nodes.Sub, nodes.FloorDiv, nodes.Neg)) and not self._is_count(node, frame):
            return "(value if type(value := ", f") is int and -999 < value < 9999 and {_IS_IN_TIME} else charge(value))"
        is_tuple = isinstance(node, nodes.Tuple) and node.ctx == "load"
        return ("charge(", ")") if is_tuple or isinstance(node, (nodes.List, nodes.Dict)) else None

    def _is_quick(self, node: nodes.Compare, frame: Frame) -> bool:
        """As `x == 'user'`, `x in ['user', 'system']` or `loop.index > x` are, however large `x` is."""
        if len(node.ops) > 1:
            return False
        if node.ops[0].op in ("in", "notin"):
            return _is_constant_list(node.ops[0].expr)
        sides = (node.expr, node.ops[0].expr)
        return any(isinstance(side, (nodes.Const, nodes.Compare)) or self._is_count(side, frame) for side in sides)

    def _is_count(self, node: nodes.Node, frame: Frame) -> bool:
        """Whether the value is certain to be a small integer."""
        if isinstance(node, (nodes.Add, nodes.Sub, nodes.Mod)):
            return self._is_count(node.right, frame) and self._is_count(node.left, frame)
        if isinstance(node, nodes.Neg):
            return self._is_count(node.node, frame)
        if isinstance(node, nodes.Getattr):
            return node.attr in _LOOP_COUNTS and self._is_loop(node.node, frame)
        if isinstance(node, nodes.Const):
            return type(node.value) is int and node.value.bit_length() < 64
        return isinstance(node, nodes.Filter) and node.name == "length"

    def _is_loop(self, node: nodes.Node, frame: Frame) -> bool:
        """A macro can outlive the loop around it, so nothing is certain where the output is collected."""
        return name_of(node) == "loop" and frame.buffer is None and frame.symbols.ref("loop") in self.loop_variables

    # Attributes, items and calls

    def _shortcut(self, subject: nodes.Node, frame: Frame, quick: str, kind: str, general: str) -> None:
        """Writes `quick` for a subject of the type `kind`, which may go on with `and`. In the codes it is `\\0`."""
        code = self._code_of(subject, frame)
        if name := name_of(subject):  # the variable itself, without the test whether it is defined
            first = again = frame.symbols.ref(name)
        else:
            first, again, code = f"value := {code}", "value", "value"
        quick, kind, general = quick.replace("\0", again), kind.replace("\0", again), general.replace("\0", code)
        self.write(f"({quick} if type({first}) is {kind} else {general})")

    def _item(self, node: nodes.Getattr | nodes.Getitem, frame: Frame, key: str, general: str) -> None:
        is_only_tested = id(node) in self._only_tested  # then no error will have to name what is undefined
        if frame.buffer is None and (item := frame.symbols.find_ref(name_of(node.node))) in self.loop_items:
            get, general = f"get_of_{item}", general.replace("\0", str(item))
            if is_only_tested:
                self.write(f"({get}({key!r}, shared_undefined) if {get} else {general})")
            else:
                self.write(f"({item}[{key!r}] if {get} and {key!r} in {item} else {general})")
        elif is_only_tested:
            self._shortcut(node.node, frame, f"\0.get({key!r}, shared_undefined)", "dict", general)
        else:
            self._shortcut(node.node, frame, f"\0[{key!r}]", f"dict and {key!r} in \0", general)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        name, key = name_of(node.node), node.attr
        general = f"environment.getattr(\0, {key!r})"
        if key in _LOOP_ATTRIBUTES and self._is_loop(node.node, frame):
            loop = frame.symbols.ref(name)
            self.write(f"({loop}.index0 == 0)" if key == "first" else f"{loop}.{key}")
        elif key in _LOOP_ATTRIBUTES and name == "loop":
            self._shortcut(node.node, frame, f"\0.{key}", "ListLoop", general)
        elif name and name in self.namespaces:
            kind = f"PlainNamespace and {key!r} in (value := \0.__dict__)"
            self._shortcut(node.node, frame, f"value[{key!r}]", kind, general)
        elif key not in DICT_ATTRIBUTES:
            self._item(node, frame, key, general)
        else:
            super().visit_Getattr(node, frame)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if (key := _text_of(node.arg)) is not None and key not in DICT_ATTRIBUTES:
            self._item(node, frame, key, f"environment.getitem(\0, {key!r})")
        elif isinstance(node.arg, nodes.Const) and repr(node.arg.value) == "0":
            self._shortcut(node.node, frame, "\0[0]", "list and \0", "environment.getitem(\0, 0)")
        else:
            super().visit_Getitem(node, frame)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        method, texts = node.node, [_text_of(argument) for argument in node.args]
        if isinstance(method, nodes.Getattr) and not (forward_caller or None in texts or _has_keywords(node)):
            arguments = ", ".join(map(repr, texts))
            quick = f"\0.{method.attr}({arguments})"
            general = f"environment.call(context, environment.getattr(\0, {method.attr!r}), {arguments})"
            if method.attr in ("startswith", "endswith"):
                return self._shortcut(method.node, frame, quick, "str", general)
            if method.attr in ("strip", "lstrip", "rstrip"):
                return self._shortcut(method.node, frame, _charged_if_new(quick), "unobserved_str", general)
            if method.attr == "split":
                return self._shortcut(method.node, frame, f"charge({quick})", "unobserved_str", general)
            if method.attr == "get":
                return self._shortcut(method.node, frame, quick, "dict", general)
        return super().visit_Call(node, frame, forward_caller=forward_caller)

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        if node.node is None or node.args or _has_keywords(node) or node.name not in ("length", "trim"):
            super().visit_Filter(node, frame)
        elif node.name == "trim":  # trimming makes no token, so an observer need not see it
            self._shortcut(node.node, frame, _charged_if_new("\0.strip()"), "str", f"{self.filters['trim']}(\0)")
        else:
            self._shortcut(node.node, frame, "len(\0)", "list", f"{self.filters['length']}(\0)")

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        if node.name in _QUICK_TESTS and not node.args and not _has_keywords(node):
            self.write(_QUICK_TESTS[node.name].format(self._code_of(node.node, frame)))
        else:
            super().visit_Test(node, frame)

    def visit_Operand(self, node: nodes.Operand, frame: Frame) -> None:
        if node.op in ("in", "notin") and _is_constant_list(node.expr):  # no list is kept, so none is charged
            items = "".join(f"{self._code_of(item, frame)}, " for item in node.expr.iter_child_nodes())
            self.write(f" {operators[node.op]} ({items})")
        else:
            super().visit_Operand(node, frame)

    # Sums and printing

    def visit_Mod(self, node: nodes.BinExpr, frame: Frame) -> None:
        if self._is_count(node, frame):
            self.write(f"({self._code_of(node.left, frame)} % {self._code_of(node.right, frame)})")
        else:
            super().visit_Mod(node, frame)

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        if self._is_count(node, frame):
            return super().visit_Add(node, frame)
        operands, left = [node.right], node.left
        while isinstance(left, nodes.Add):
            operands.append(left.right)
            left = left.left
        return self._join(node, [left, *reversed(operands)], frame, "add")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        # Jinja joins constants ahead of time, as plain text.
        is_constant = node.find(nodes.Name) is None and node.find(nodes.Call) is None
        keeps_markup = frame.eval_ctx.autoescape and not frame.eval_ctx.volatile and not is_constant
        self._join(node, node.nodes, frame, "join_markup" if keeps_markup else "join_text")

    def _join(self, node: nodes.Node, operands: Sequence[nodes.Node], frame: Frame, method: str) -> None:
        """Joins strings at once if the result is short, and leaves all else to the environment's `method`."""
        room, outer = _LONGEST_PRINTED if node is self._printed else SHORT, self._operands_in_use
        arguments, pieces, tests, lengths = [], [], [], []
        for operand in operands:
            if (text := _text_of(operand)) is None:
                self._operands_in_use += 1
                name = f"operand_{self._operands_in_use}"
                tests.append(f"(type({name} := {self._code_of(operand, frame)}) is str)")
                lengths.append(f"len({name})")
            else:
                room -= len(text)
            arguments.append(name if text is None else repr(text))
            pieces.append(f"f'{{{name}}}'" if text is None else repr(text))
        self._operands_in_use = outer
        # `&`, because `and` would leave some operands unset.
        condition = f"{' & '.join(tests) or True} and {' + '.join(lengths) or 0} <= {room}"
        general = f"environment.{method}({', '.join(arguments)})"
        if node is self._printed:
            general = f"str(environment.finalize({general}))"
        self.write(f"({' '.join(pieces)} if {condition} else {general})")

    def _output_child_pre(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        if frame.eval_ctx.volatile or frame.eval_ctx.autoescape:
            return super()._output_child_pre(node, frame, finalize)
        is_sum = isinstance(node, (nodes.Add, nodes.Concat)) and not self._is_count(node, frame)
        self._printed = node if is_sum and frame.buffer is None else None
        return self.write("" if self._printed else "(value if type(value := ")

    def _output_child_post(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        if frame.eval_ctx.volatile or frame.eval_ctx.autoescape:
            return super()._output_child_post(node, frame, finalize)
        return self.write("" if self._printed else ") is str else str(environment.finalize(value)))")


def name_of(node: nodes.Node) -> str:
    return node.name if isinstance(node, nodes.Name) else ""


def _text_of(node: nodes.Node) -> str | None:
    return node.value if isinstance(node, nodes.Const) and type(node.value) is str else None


def _has_keywords(node: nodes.Call | nodes.Filter | nodes.Test) -> bool:
    return bool(node.kwargs or node.dyn_args or node.dyn_kwargs)


def _is_constant_list(node: nodes.Node) -> bool:
    return isinstance(node, (nodes.List, nodes.Tuple)) and all(isinstance(item, nodes.Const) for item in node.items)


def _charged_if_new(stripping: str) -> str:
    """Python returns the same string if there is nothing to strip, and then it has looked at two characters."""
    return f"(\0 if (stripped := {stripping}) is \0 else charge(stripped))"


def _tested_by(node: nodes.Node, is_only_tested: bool) -> Sequence[nodes.Node]:
    """The children of which the node asks only whether they are true, of some type, or equal to something."""
    if isinstance(node, (nodes.If, nodes.CondExpr)):
        return (node.test,)
    if isinstance(node, nodes.Not) or (isinstance(node, nodes.Test) and node.name in _TYPE_TESTS):
        return (node.node,)
    if isinstance(node, nodes.Compare) and node.ops[0].op in ("eq", "ne"):
        return (node.expr,)
    return (node.left, node.right) if is_only_tested and isinstance(node, (nodes.And, nodes.Or)) else ()
