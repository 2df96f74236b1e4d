"""The primitive edits, and the log that can undo them.

The same log tells the driver what to visit again, the report what a rewrite did, and the checks where to look.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from regraft.errors import InvariantError
from regraft.ir.dialect import Sizes
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Type

if TYPE_CHECKING:
    from regraft.ir.graph import Graph

# The function that undoes an edit, then its three arguments.
Entry: TypeAlias = tuple[Callable[[Any, Any, Any], None], Any, Any, Any]
_DEFINING_FIELDS = frozenset({"facts", "op", "attributes", "const"})


class Log:
    """Performs edits on one model, and remembers them while a transaction is open."""

    __slots__ = ("depth", "entries", "version")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.depth = 0
        self.version = 0  # counts the edits that change what would be saved

    def record(self, undo: Callable[[Any, Any, Any], None], subject: Any, a: Any = None, b: Any = None) -> None:
        if self.depth:
            self.entries.append((undo, subject, a, b))

    def undo(self, mark: int) -> None:
        entries = self.entries
        while len(entries) > mark:
            undo, subject, a, b = entries.pop()
            undo(subject, a, b)

    def redefines_values(self, start: int, stop: int) -> bool:
        """Whether these entries change what some value holds, as adding, dropping and renaming do not."""
        return any(
            undo in (_set_input, _set_inputs) or (undo is setattr and field in _DEFINING_FIELDS)
            for undo, _, field, _ in self.entries[start:stop]
        )

    def note(self, subject: Any, field: str, value: Any) -> None:
        """Set a field that only holds derived knowledge."""
        self.record(setattr, subject, field, getattr(subject, field))
        setattr(subject, field, value)

    def set(self, subject: Any, field: str, value: Any) -> None:
        self.version += 1
        self.note(subject, field, value)

    def set_type(self, value: Value, type: Type, sizes: Sizes | None) -> None:
        self.record(_restore_type, value, value.type, value._sizes)
        _restore_type(value, type, sizes)

    def rename(self, value: Value, name: str) -> None:
        if name in value.graph._values:
            raise InvariantError("unique names", f"a value named '{name}' exists already", value.producer)
        self.version += 1
        self.record(_rename, value, value.name)
        _rename(value, name, None)

    def set_input(self, node: Node, index: int, value: Value | None) -> None:
        self.version += 1
        self.record(_set_input, node, index, node.inputs[index])
        _set_input(node, index, value)
        self._check_order(node, value)

    def set_inputs(self, node: Node, values: Sequence[Value | None]) -> None:
        self.version += 1
        self.record(_set_inputs, node, node.inputs)
        _set_inputs(node, list(values), None)
        for value in values:
            self._check_order(node, value)

    def add_node(self, node: Node) -> None:
        for value in node.outputs:
            self._claim(value, node)
        self.version += 1
        self.record(_detach, node, node.graph)
        _attach(node, node.graph, None)
        for operand in node.dependencies() if node.bodies else node.inputs:
            self._check_order(node, operand)

    def remove_node(self, node: Node) -> None:
        self.version += 1
        self.record(_attach, node, node.graph)
        _detach(node, node.graph, None)

    def add_value(self, value: Value, constant: bool) -> None:
        self._claim(value, None)
        self.version += 1
        self.record(_drop_value, value, value.graph, constant)
        _put_value(value, value.graph, constant)

    def remove_value(self, value: Value) -> None:
        constant = value in value.graph._constants
        self.version += 1
        self.record(_put_value, value, value.graph, constant)
        _drop_value(value, value.graph, constant)

    def _claim(self, value: Value, node: Node | None) -> None:
        if value.name in value.graph._values:
            raise InvariantError("unique names", f"a value named '{value.name}' exists already", node)

    def _check_order(self, reader: Node, value: Value | None) -> None:
        producer = value.producer if value else None
        if producer is None or not producer.graph._in_order:
            return
        at: Node | None = reader
        while at is not None and at.graph is not producer.graph:
            at = at.graph.owner
        if at is not None and producer.position >= at.position:
            self.note(producer.graph, "_in_order", False)


class Changes:
    """The net effect of the edits since some place in the log."""

    __slots__ = (
        "added",
        "assigned",
        "new_constants",
        "released",
        "removed",
        "renamed",
        "replaced",
        "retyped",
        "rewired",
    )

    def __init__(self, log: Log, mark: int) -> None:
        added: dict[Node, None] = {}
        self.removed: list[Node] = []
        self.rewired: dict[Node, None] = {}
        self.retyped: list[tuple[Value, Type]] = []  # with the type that it had
        self.renamed: dict[Value, str] = {}  # to the name that it had
        self.released: list[Value | None] = []  # values that lost a reader, or were removed
        self.replaced: list[tuple[Value | None, Value | None]] = []  # what some port read, and what it reads now
        self.assigned: set[tuple[object, str]] = set()  # each field that was set, with its owner
        self.new_constants: list[Value] = []
        for undo, subject, a, b in log.entries[mark:]:
            if undo is setattr:
                self.assigned.add((subject, a))
            elif undo is _set_input or undo is _set_inputs:
                self.rewired[subject] = None
                olds, first = ([b], a) if undo is _set_input else (a, 0)
                self.released += olds
                self.replaced += zip(olds, subject.inputs[first : first + len(olds)], strict=False)
            elif undo is _detach:
                added[subject] = None
            elif undo is _attach:
                self.released += subject.dependencies() if subject.bodies else subject.inputs
                if subject in added:
                    del added[subject]
                else:
                    self.removed.append(subject)
            elif undo is _rename:
                self.renamed.setdefault(subject, a)
            elif undo is _restore_type:
                self.retyped.append((subject, a))
            elif undo is _drop_value and b:
                self.new_constants.append(subject)
            elif undo is _put_value:
                self.released.append(subject)
        self.added = [node for node in added if not node.removed]


def _restore_type(value: Value, type: Type, sizes: Sizes | None) -> None:
    value._set_type(type)
    value._sizes = sizes


def _rename(value: Value, name: str, _: None) -> None:
    values = value.graph._values
    if values.get(value.name) is value:
        del values[value.name]
        values[name] = value
    value.name = name
    value.graph.model._names.add(name)


def _set_input(node: Node, index: int, value: Value | None) -> None:
    old = node.inputs[index]
    if old is not None:
        old.uses.pop((node, index), None)
    node.inputs[index] = value
    if value is not None:
        value.uses[node, index] = None


def _set_inputs(node: Node, values: list[Value | None], _: None) -> None:
    _unlink(node)
    node.inputs = values
    _link(node)


def _link(node: Node) -> None:
    for index, value in enumerate(node.inputs):
        if value is not None:
            value.uses[node, index] = None


def _unlink(node: Node) -> None:
    for index, value in enumerate(node.inputs):
        if value is not None:
            value.uses.pop((node, index), None)


def _inner_readers(node: Node) -> Iterator[Node]:
    for holder in (node, *node.nested()):
        for body in holder.bodies:
            yield from body._nodes
            yield body._results


def _attach(node: Node, graph: Graph, _: None) -> None:
    node.graph, node.removed = graph, False
    graph._nodes[node] = None
    graph._sorted = None
    _link(node)
    names = graph.model._names
    names.add(node.name)
    for value in node.outputs:
        value.graph = graph
        if value.name:
            graph._values[value.name] = value
            names.add(value.name)
    if node.bodies:
        graph._holders[node] = None
        for inner in _inner_readers(node):
            inner.removed = False
            _link(inner)


def _detach(node: Node, graph: Graph, _: None) -> None:
    node.removed = True
    del graph._nodes[node]
    graph._sorted = None
    _unlink(node)
    for value in node.outputs:
        graph._values.pop(value.name, None)
    if node.bodies:
        del graph._holders[node]
        for inner in _inner_readers(node):
            inner.removed = True
            _unlink(inner)


def _put_value(value: Value, graph: Graph, constant: bool) -> None:
    value.graph = graph
    graph._values[value.name] = value
    graph.model._names.add(value.name)
    if constant:
        graph._constants[value] = None


def _drop_value(value: Value, graph: Graph, constant: bool) -> None:
    graph._values.pop(value.name, None)
    if constant:
        del graph._constants[value]


def ports_before(log: Log, mark: int) -> dict[tuple[Node, int], Value | None]:
    """For each input port that has been edited since the mark, what it read then."""
    found: dict[tuple[Node, int], Value | None] = {}
    for undo, node, a, b in log.entries[mark:]:
        if undo is _set_input:
            found.setdefault((node, a), b)
        elif undo is _set_inputs:
            for port in range(max(len(a), len(node.inputs))):
                found.setdefault((node, port), a[port] if port < len(a) else None)
    return found
