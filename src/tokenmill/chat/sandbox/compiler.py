"""Compiles a template to Python. Jinja does most of that; this file adds the budget's checks, shortcuts and tracing.

Jinja's sandbox decides on each attribute and call when it happens. But the input is plain data, so `message.role` is
nearly always a dict's item. Each shortcut tests an exact type, and otherwise takes the sandbox's own way:

    (value['role'] if type(value := message) is dict and 'role' in value else environment.getattr(value, 'role'))

A tainted string is no exact `str`, so it takes no shortcut. A shortcut that is not charged has a small, fixed cost.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from tokenmill.chat.sandbox.budget import SHORT

# Filters that no template can name, because of the space. One of them wraps the items of each loop.
LOOPED, TIMED = "plain loop", "timed loop"
DICT_ATTRIBUTES = frozenset(dir(dict))

_LOOP_ATTRIBUTES = frozenset(("first", "last", "index", "index0", "length", "previtem", "nextitem"))
_SHORTENING_METHODS = frozenset(("strip", "lstrip", "rstrip", "split"))
_TYPE_TESTS = frozenset(("defined", "undefined", "none", "string", "mapping", "iterable", "sequence", "true", "false"))
_LONGEST_PRINTED = 100_000  # a sum that goes straight to the output is counted there, once it is made


class Compiler(CodeGenerator):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._namespaces: set[str] = set()  # the names that are set to a `namespace(...)` somewhere
        self._loops: list[nodes.For] = []  # those around the current node
        self._only_tested: set[int] = set()  # ids of the nodes whose value is tested and then dropped
        self._printed: nodes.Node | None = None
        self._operands_in_use = 0

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("budget, monotonic, unobserved_str, shared_undefined, PlainNamespace = environment.helpers()")
        self.writeline("charge = budget.charge")

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for loop in list(node.find_all(nodes.For)):
            name = TIMED if loop.test else LOOPED  # a loop checks the time in its body, which `if` may skip
            loop.iter = nodes.Filter(loop.iter, name, [], [], None, None, lineno=loop.lineno)
        for assignment in node.find_all(nodes.Assign):
            if isinstance(assignment.node, nodes.Call) and _name_of(assignment.node.node) == "namespace":
                self._namespaces.add(_name_of(assignment.target))
        super().visit_Template(node, frame)

    def visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> None:
        self._only_tested.update(map(id, _tested_by(node, id(node) in self._only_tested)))
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        hook = "environment.sliced(" if is_slice else "charge(" if _is_costly(node) else ""
        if hook:
            self.write(hook)
        super().visit(node, *arguments, **options)
        if hook:
            self.write(")")

    # Loops

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        self._loops.append(node)
        super().visit_For(node, frame)
        self._loops.pop()

    def blockvisit(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        if self._loops and body is self._loops[-1].body:
            self._start_iteration(self._loops[-1], frame)
        super().blockvisit(body, frame)

    def _start_iteration(self, loop: nodes.For, frame: Frame) -> None:
        self.writeline("if monotonic() > budget.next_time_check: budget.check_time()")

    # Attributes, items and calls

    def _shortcut(self, subject: nodes.Node, frame: Frame, quick: str, condition: str, general: str) -> None:
        """The three codes call the subject `value`. `condition` goes on from "type(value) is"."""
        self.write(f"({quick} if type(value := ")
        self.visit(subject, frame)
        self.write(f") is {condition} else {general})")

    def _item(self, node: nodes.Getattr | nodes.Getitem, frame: Frame, key: str, general: str) -> None:
        if id(node) in self._only_tested:  # then no error will have to name what is undefined
            self._shortcut(node.node, frame, f"value.get({key!r}, shared_undefined)", "dict", general)
        else:
            self._shortcut(node.node, frame, f"value[{key!r}]", f"dict and {key!r} in value", general)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        name, key = _name_of(node.node), node.attr
        general = f"environment.getattr(value, {key!r})"
        if name == "loop" and key in _LOOP_ATTRIBUTES:
            self._shortcut(node.node, frame, f"value.{key}", "LoopContext", general)
        elif name and name in self._namespaces:
            condition = f"PlainNamespace and {key!r} in value.__dict__"
            self._shortcut(node.node, frame, f"value.__dict__[{key!r}]", condition, general)
        elif key not in DICT_ATTRIBUTES:
            self._item(node, frame, key, general)
        else:
            super().visit_Getattr(node, frame)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if (key := _text_of(node.arg)) is not None and key not in DICT_ATTRIBUTES:
            self._item(node, frame, key, f"environment.getitem(value, {key!r})")
        else:
            super().visit_Getitem(node, frame)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        method, texts = node.node, [_text_of(argument) for argument in node.args]
        if isinstance(method, nodes.Getattr) and not (forward_caller or None in texts or _has_keywords(node)):
            arguments = ", ".join(map(repr, texts))
            quick = f"value.{method.attr}({arguments})"
            general = f"environment.call(context, environment.getattr(value, {method.attr!r}), {arguments})"
            if method.attr in ("startswith", "endswith"):
                return self._shortcut(method.node, frame, quick, "str", general)
            if method.attr in _SHORTENING_METHODS:
                return self._shortcut(method.node, frame, f"charge({quick})", "unobserved_str", general)
            if method.attr == "get":
                return self._shortcut(method.node, frame, quick, "dict", general)
        return super().visit_Call(node, frame, forward_caller=forward_caller)

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        if node.node is None or node.args or _has_keywords(node) or node.name not in ("length", "trim"):
            super().visit_Filter(node, frame)
        elif node.name == "trim":  # white space at the edges hides no token, so the observer need not know
            self._shortcut(node.node, frame, "charge(value.strip())", "str", f"{self.filters['trim']}(value)")
        else:
            self._shortcut(node.node, frame, "len(value)", "list", f"{self.filters['length']}(value)")

    # Joining and printing

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        operands, left = [node.right], node.left
        while isinstance(left, nodes.Add):
            operands.append(left.right)
            left = left.left
        self._join(node, [left, *reversed(operands)], frame, "add")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        # Jinja joins constants ahead of time, as plain text.
        is_constant = node.find(nodes.Name) is None and node.find(nodes.Call) is None
        keeps_markup = frame.eval_ctx.autoescape and not frame.eval_ctx.volatile and not is_constant
        self._join(node, node.nodes, frame, "join_markup" if keeps_markup else "join_text")

    def _join(self, node: nodes.Node, operands: Sequence[nodes.Node], frame: Frame, method: str) -> None:
        """Joins strings at once if the result is short, and leaves all else to the environment's `method`."""
        room, outer = _LONGEST_PRINTED if node is self._printed else SHORT, self._operands_in_use
        codes, variables = [], {}
        for operand in operands:
            if (text := _text_of(operand)) is None:
                self._operands_in_use += 1
                codes.append(f"operand_{self._operands_in_use}")
                variables[codes[-1]] = operand
            else:
                codes.append(repr(text))
                room -= len(text)
        self.write(f"(''.join(({', '.join(codes)},)) if True")
        for name, operand in variables.items():  # `&`, because `and` would leave some of them unset
            self.write(f" & (type({name} := ")
            self.visit(operand, frame)
            self.write(") is str)")
        length = " + ".join(f"len({name})" for name in variables) or "0"
        self.write(f" and {length} <= {room} else environment.{method}({', '.join(codes)}))")
        self._operands_in_use = outer

    def _output_child_pre(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        if frame.eval_ctx.volatile or frame.eval_ctx.autoescape:
            return super()._output_child_pre(node, frame, finalize)
        self._printed = node if frame.buffer is None else None
        return self.write("(value if type(value := ")

    def _output_child_post(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        if frame.eval_ctx.volatile or frame.eval_ctx.autoescape:
            return super()._output_child_post(node, frame, finalize)
        return self.write(") is str else str(environment.finalize(value)))")


class TracingCompiler(Compiler):
    """The program also yields `(depth, item)` as a loop starts on an item, and `(depth,)` when the loop is over.

    A loop over positions, which reads `messages[i]`, yields that as its item. A loop whose output is collected first,
    as in a macro, is not traced.
    """

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        super().visit_For(node, frame)
        if _is_traced(node, frame):
            self.writeline(f"yield ({len(self._loops)},)")

    def _start_iteration(self, loop: nodes.For, frame: Frame) -> None:
        super()._start_iteration(loop, frame)
        if not _is_traced(loop, frame):
            return
        target = _name_of(loop.target)
        item = frame.symbols.ref(target)
        for read in loop.find_all(nodes.Getitem):
            if _name_of(read.arg) == target and (items := frame.symbols.find_ref(_name_of(read.node))):
                item = f"environment.getitem({items}, {item}) if type({item}) is int else {item}"
                break
        self.writeline(f"yield ({len(self._loops) - 1}, {item})")


def _is_traced(loop: nodes.For, frame: Frame) -> bool:
    prints = loop.find((nodes.Output, nodes.CallBlock)) is not None  # type: ignore[arg-type]
    return (
        prints and frame.buffer is None and frame.block is None and not loop.recursive and _name_of(loop.target) != ""
    )


def _name_of(node: nodes.Node) -> str:
    return node.name if isinstance(node, nodes.Name) else ""


def _text_of(node: nodes.Node) -> str | None:
    return node.value if isinstance(node, nodes.Const) and type(node.value) is str else None


def _has_keywords(node: nodes.Call | nodes.Filter) -> bool:
    return bool(node.kwargs or node.dyn_args or node.dyn_kwargs)


def _tested_by(node: nodes.Node, is_only_tested: bool) -> Sequence[nodes.Node]:
    """The children of which the node asks only whether they are true, of some type, or equal to a constant."""
    if isinstance(node, (nodes.If, nodes.CondExpr)):
        return (node.test,)
    if isinstance(node, nodes.Not) or (isinstance(node, nodes.Test) and node.name in _TYPE_TESTS):
        return (node.node,)
    if isinstance(node, nodes.Compare) and not _is_costly(node):
        return (node.expr,)
    return (node.left, node.right) if is_only_tested and isinstance(node, (nodes.And, nodes.Or)) else ()


def _is_costly(node: nodes.Node) -> bool:
    """`[x, x]` and `x - 1` may take much memory. A comparison takes time, unless it is as in `x == 'user'`."""
    if isinstance(node, nodes.Compare):
        return not all(step.op in ("eq", "ne") and isinstance(step.expr, nodes.Const) for step in node.ops)
    if isinstance(node, nodes.Tuple):
        return node.ctx == "load"
    return isinstance(node, (nodes.List, nodes.Dict, nodes.Sub, nodes.FloorDiv, nodes.Neg))
