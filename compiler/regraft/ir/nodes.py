"""Nodes and values. Their fields are for reading: every change goes through a method of Graph."""

from __future__ import annotations

import functools
import itertools
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from regraft.errors import suggestion
from regraft.ir.dialect import Sizes, View
from regraft.ir.expr import Call, Expression, Op
from regraft.ir.ops import OpFacts
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, DType, Shape, TensorType, Type

if TYPE_CHECKING:
    from regraft.ir.aliases import Operand
    from regraft.ir.graph import Graph
    from regraft.ir.marks import Mark

# Integer and boolean tensors up to this length carry their elements as sizes.
MAX_SIZES = 64
SIZE_DTYPES = frozenset({DType.I64, DType.I32, DType.BOOL})
NO_ATTRIBUTES: Mapping[str, Any] = MappingProxyType({})

# Their code serves many ops in both formats, and so asks on purpose for attributes that some lack.
_OWN_PACKAGES = ("regraft", "regraft_passes")
_serials = itertools.count()


class Value(Expression):
    """A graph input, a constant, or an output of a node."""

    __slots__ = (
        *("_sizes", "const", "default", "dtype", "graph", "index", "marks", "name"),
        *("producer", "serial", "shape", "source", "type", "uses"),
    )

    def __init__(self, graph: Graph, name: str, type: Type = UNKNOWN, const: Tensor | None = None) -> None:
        self.graph = graph
        self.name = name
        self.const = const
        self.default: Tensor | None = None  # stored data that a caller may override, so not a constant
        self.producer: Node | None = None
        self.index = 0
        self.uses: dict[tuple[Node, int], None] = {}  # an ordered set of (reader, input port)
        self.source: Any = None  # what the file said about this name; it moves with the name
        self.marks: tuple[Mark, ...] = ()  # what it said about this value; they go to one that replaces it
        self.serial = next(_serials)
        self._sizes: Sizes | None = None
        self._set_type(type if const is None else TensorType(const.dtype, const.shape))

    def _set_type(self, type: Type) -> None:
        self.type = type
        self.dtype: DType | None = getattr(type, "dtype", None)
        self.shape: Shape | None = getattr(type, "shape", None)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def sizes(self) -> Sizes | None:
        """The elements of a short integer or boolean tensor, flattened; None stands for an unknown one."""
        const = self.const
        if self._sizes is None and const is not None and const.dtype in SIZE_DTYPES and const.size <= MAX_SIZES:
            self._sizes = tuple(map(int, const.array.ravel().tolist()))
        return self._sizes

    @property
    def weight(self) -> Tensor | None:
        """Its data if it is a constant, also when the format stores that compressed."""
        if self.const is not None or self.producer is None:
            return self.const
        return self.graph.model.dialect.constant(self)

    @property
    def consumers(self) -> list[Node]:
        """The nodes that read it, in bodies too, each once."""
        return [node for node in dict.fromkeys(node for node, _ in self.uses) if node.facts is not RESULTS]

    @property
    def is_input(self) -> bool:
        return self.producer is None and self.const is None and self not in self.graph._constants

    @property
    def is_output(self) -> bool:
        """Whether its own graph returns it."""
        results = self.graph._results
        if len(self.uses) < len(results.inputs):
            return any(node is results for node, _ in self.uses)
        return self in results.inputs

    def __repr__(self) -> str:
        return f"'{self.name}'"


class Node:
    """One application of an op. Its op and attributes never change: replace the node instead."""

    __slots__ = (
        *("attributes", "bodies", "facts", "fault", "graph", "inputs", "name"),
        *("op", "outputs", "position", "removed", "serial", "source"),
    )

    def __init__(self, graph: Graph, facts: OpFacts, attributes: Mapping[str, Any], name: str = "") -> None:
        self.graph = graph
        self.facts = facts
        self.op = facts.name
        self.name = name
        self.attributes = MappingProxyType(attributes) if attributes else NO_ATTRIBUTES
        self.inputs: list[Value | None] = []  # None: an optional input that is left out
        self.outputs: list[Value] = []  # one with the name "" is an optional output that is left out
        self.bodies: tuple[Graph, ...] = ()  # the attributes that are graphs
        self.position = 0.0  # grows along every edge while the graph is in order
        self.removed = False
        self.fault: str | None = None  # why inference found that it cannot run
        self.source: Any = None  # what the file held; valid for any node with the same op and attributes
        self.serial = next(_serials)

    @property
    def domain(self) -> str:
        return self.facts.domain

    @property
    def version(self) -> int:
        return self.facts.version

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def label(self) -> str:
        """Its name, or for a node without one the name of its first output."""
        return self.name or next((value.name for value in self.outputs if value.name), "")

    @property
    def operands(self) -> Sequence[Value | None]:
        """The inputs as the newest version of the op takes them: an old `axes` attribute appears as a constant."""
        return self.graph.model.dialect.operands(self) if self.facts.implied_operands else self.inputs

    @property
    def view(self) -> View | None:
        """How it moves the elements of its first input, if that is all it does."""
        return self.graph.model.dialect.view(self)

    @property
    def has_effects(self) -> bool:
        """Whether it must stay even if nothing reads it."""
        return self.facts.effects or (bool(self.bodies) and any(node.facts.effects for node in self.nested()))

    @property
    def is_pure(self) -> bool:
        """Whether its outputs depend on its inputs and captures alone."""
        if self.bodies and any(node.facts.effects or node.facts.random for node in self.nested()):
            return False
        return not (self.facts.effects or self.facts.random)

    def attribute(self, name: str, default: Any = None) -> Any:
        """An attribute; if it is absent, the op's default for it, and failing that `default`.

        It warns of a name that the op never had, but which is much like one of its own.
        """
        value = self.attributes.get(name)
        if value is not None:
            return value
        facts = self.facts
        if name in facts.defaults:
            return facts.defaults[name]
        is_own = (sys._getframe(1).f_globals.get("__package__") or "").partition(".")[0] in _OWN_PACKAGES
        if not is_own and (doubt := _misspelling(self.graph.model.dialect.attribute_names, facts, name)):
            warnings.warn(doubt, stacklevel=2)
        return default

    def with_inputs(self, *inputs: Operand | None, **changed: object) -> Call:
        """An expression for the same op on other operands, with the `changed` attributes; None drops one."""
        attributes = dict(self.attributes)
        if self.facts.implied_operands and len(inputs) > len(self.inputs):
            attributes = {name: value for name, value in attributes.items() if name not in self.facts.implied_operands}
        op = Op(self.op, self.domain, self.graph.model.dialect.name)
        return Call((op,), inputs, attributes | changed, like=self)

    def nested(self) -> Iterator[Node]:
        """The nodes in its bodies, at any depth and in no particular order."""
        pending = list(self.bodies)
        while pending:
            for node in pending.pop()._nodes:
                pending += node.bodies
                yield node

    def captures(self) -> list[Value]:
        """The values from outside that its bodies read."""
        graphs = list(self.bodies)
        for graph in graphs:
            graphs += (body for node in graph._nodes for body in node.bodies)
        inside = set(graphs)
        read = (value for graph in graphs for node in (*graph._nodes, graph._results) for value in node.inputs)
        return list(dict.fromkeys(value for value in read if value is not None and value.graph not in inside))

    def dependencies(self) -> list[Value]:
        """Every value that it reads: inputs, then captures."""
        values = [value for value in self.inputs if value is not None]
        return values + self.captures() if self.bodies else values

    def __repr__(self) -> str:
        return "the graph's outputs" if self.facts is RESULTS else f"{self.op} '{self.label}'"


@functools.cache
def _misspelling(names_of: Callable[[str], Collection[str] | None], facts: OpFacts, name: str) -> str | None:
    known = names_of(facts.name) if facts.known and not facts.domain else None
    hint = suggestion(name, known) if known and name not in known else ""
    return f"{facts.name} has no attribute '{name}'.{hint}" if hint else None


# Each graph has one hidden node of this kind, which reads its outputs. That makes an output an ordinary use.
RESULTS = OpFacts("<results>", effects=True, matchable=False)
