"""Compiles a template to Python. Jinja does most of that; this file adds to its scopes and loops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jinja2 import nodes
from jinja2.compiler import Frame
from jinja2.idtracking import VAR_LOAD_PARAMETER, VAR_LOAD_RESOLVE

from tokenmill.chat.sandbox.expressions import ExpressionCompiler, name_of

TIMED = "timed loop"  # a filter that no template can name, because of the space. It wraps the items of each loop.


class Compiler(ExpressionCompiler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._loops: list[nodes.For] = []  # those around the current node

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("budget = current_budget()")
        self.writeline("charge = budget.charge")
        self.writeline("unobserved_str = None if current_observer() else str")  # an observer must see each edit
        self.writeline("variables = budget.variables")

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for loop in list(node.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, TIMED, [], [], None, None, lineno=loop.lineno)
        for assignment in node.find_all(nodes.Assign):
            if isinstance(assignment.node, nodes.Call) and name_of(assignment.node.node) == "namespace":
                self.namespaces.add(name_of(assignment.target))
        super().visit_Template(node, frame)

    def enter_frame(self, frame: Frame) -> None:
        """Only in a `{% block %}` can a name be anywhere but in the given variables."""
        if self.blocks:
            return super().enter_frame(frame)
        for target, (action, name) in frame.symbols.loads.items():
            if action != VAR_LOAD_PARAMETER:
                default = f"environment.globals[{name!r}]" if name in self.environment.globals else "missing"
                source = f"variables.get({name!r}, {default})" if action == VAR_LOAD_RESOLVE else name or "missing"
                self.writeline(f"{target} = {source}")
        return None

    def pop_assign_tracking(self, frame: Frame) -> None:
        if not self.blocks:  # nothing else reads a copy of what the template has set
            self._assign_stack[-1].clear()
        super().pop_assign_tracking(frame)

    def visit_Assign(self, node: nodes.Assign, frame: Frame) -> None:
        target = node.target
        if not isinstance(target, nodes.NSRef) or target.attr.startswith("_"):
            return super().visit_Assign(node, frame)
        namespace = frame.symbols.ref(target.name)
        self.writeline(f"if type({namespace}) is not PlainNamespace:", node)
        self.write(" raise TemplateRuntimeError('cannot assign attribute on non-namespace object')")
        self.writeline(f"{namespace}.__dict__[{target.attr!r}] = ")
        self.visit(node.node, frame)
        return None

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        self._loops.append(node)
        super().visit_For(node, frame)
        self._loops.pop()

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        if node.name == TIMED and node.node and not self._loops[-1].test:  # then the body's check of the time will do
            self._shortcut(node.node, frame, "\0", "list", f"{self.filters[TIMED]}(\0)")
        else:
            super().visit_Filter(node, frame)

    def visit_Macro(self, node: nodes.Macro, frame: Frame) -> None:
        if not self.blocks:
            frame = frame.copy()
            frame.toplevel = False  # so that the macro is not stored in the context
        super().visit_Macro(node, frame)

    def blockvisit(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        if not self._loops or body is not self._loops[-1].body:
            return super().blockvisit(body, frame)
        variable = frame.symbols.refs.get("loop")
        is_declared = frame.symbols.loads.get(variable or "") == (VAR_LOAD_PARAMETER, None)
        self.loop_variables.append(variable if is_declared else None)
        loop, item_count = self._loops[-1], len(self.loop_items)
        self._start_iteration(loop, frame)
        target = name_of(loop.target)
        stores = sum(name.name == target and name.ctx != "load" for name in loop.find_all(nodes.Name))
        if stores == 1 and not loop.find(nodes.Macro):
            # The body never sets the item, so one test of its type serves for all its attributes.
            self.loop_items.append(item := frame.symbols.ref(target))
            self.writeline(f"get_of_{item} = {item}.get if type({item}) is dict else None")
        super().blockvisit(body, frame)
        self.loop_variables.pop()
        del self.loop_items[item_count:]
        return None

    def _start_iteration(self, loop: nodes.For, frame: Frame) -> None:
        self.writeline("if monotonic() > budget.next_time_check: budget.check_time()")


class TracingCompiler(Compiler):
    """Between its texts, the program yields the index of the message that the innermost loop is at, or -1.

    A loop over positions is at the message that it reads as `messages[i]`. A loop whose output is collected first, as
    in a macro, is not traced.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._owners = ["-1"]  # the code for that index outside any loop, and in each traced loop around the node

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("index_of = dict(zip(map(id, variables['messages']), range(len(variables['messages'])))).get")

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        super().visit_For(node, frame)
        if _is_traced(node, frame):
            self.writeline(f"yield {self._owners[-1]}")

    def blockvisit(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        depth = len(self._owners)
        super().blockvisit(body, frame)
        del self._owners[depth:]

    def _start_iteration(self, loop: nodes.For, frame: Frame) -> None:
        super()._start_iteration(loop, frame)
        target = name_of(loop.target)
        if not _is_traced(loop, frame):
            return
        item = frame.symbols.ref(target)
        for read in loop.find_all(nodes.Getitem):
            if name_of(read.arg) == target and (items := frame.symbols.find_ref(name_of(read.node))):
                item = f"environment.getitem({items}, {item}) if type({item}) is int else {item}"
                break
        owner = f"owner_{len(self._owners)}"
        self.writeline(f"yield ({owner} := index_of(id({item}), {self._owners[-1]}))")
        self._owners.append(owner)


def _is_traced(loop: nodes.For, frame: Frame) -> bool:
    if frame.buffer is not None or frame.block is not None or loop.recursive or not name_of(loop.target):
        return False
    # A loop that only looks through the messages may still write the white space between its tags.
    printed = (child for output in loop.find_all(nodes.Output) for child in output.nodes)
    return any(loop.find_all(nodes.CallBlock)) or any(
        not isinstance(child, nodes.TemplateData) or child.data.strip() for child in printed
    )
