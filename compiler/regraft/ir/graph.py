"""The graph, and the edits that passes make to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from regraft.errors import Decline, InvariantError, UsageError, suggestion
from regraft.ir import inference, order
from regraft.ir.building import Builder, as_tensor
from regraft.ir.expr import generic
from regraft.ir.inputs import cut_values, freeze_inputs, input_type, retype_inputs
from regraft.ir.marks import hand_on_marks
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.replacing import build_replacements, builder_for, substitute, take_name
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, TensorType, Type, contradicts

if TYPE_CHECKING:
    import networkx

    from regraft.ir.aliases import Data, Replacement
    from regraft.ir.model import Model


@attrs.frozen
class Declaration:
    """What a graph says about one of its outputs, which may be less or more than inference finds."""

    type: Type = UNKNOWN
    source: Any = attrs.field(default=None, eq=False)


class Graph:
    """A model's main graph, a body of a node, or a function. A new one is empty."""

    def __init__(self, model: Model, name: str = "", parent: Graph | None = None) -> None:
        self.model = model
        self.name = name
        self.parent = parent  # the graph around a body
        self.owner: Node | None = None  # the node that holds a body
        self.inputs: tuple[Value, ...] = ()
        self.declarations: tuple[Declaration, ...] = ()  # one for each output
        self.own_opsets: Mapping[str, int] | None = None  # a function's
        self.source: Any = None
        self._nodes: dict[Node, None] = {}
        self._holders: dict[Node, None] = {}  # the nodes that have bodies
        self._constants: dict[Value, None] = {}
        self._values: dict[str, Value] = {}
        self._results = Node(self, RESULTS, {})
        self._results.position = math.inf
        self._sorted: tuple[Node, ...] | None = None
        self._in_order = True
        self._end: float = 0
        self._stale: dict[Node, bool] = {}
        self._queue: list[tuple[float, int, Node]] = []

    @property
    def outputs(self) -> tuple[Value, ...]:
        return tuple(self._results.inputs)  # type: ignore[arg-type]

    @property
    def constants(self) -> list[Value]:
        """The stored tensors that are not inputs. A sparse one has a `default` in place of `const`."""
        return sorted(self._constants, key=lambda value: value.serial)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes, each after those that it reads, and otherwise in the order of the file."""
        if not self._in_order:
            order.restore_order(self)
        if self._sorted is None:
            self._sorted = tuple(sorted(self._nodes, key=order.by_position))
        return self._sorted

    @property
    def root(self) -> Graph:
        """The main graph or function that this graph is, or lies in."""
        return self.parent.root if self.parent else self

    @property
    def opsets(self) -> Mapping[str, int]:
        """The version of each domain that its nodes may use."""
        own = self.root.own_opsets
        return self.model.opsets if own is None else own

    def __iter__(self) -> Iterator[Node]:
        """The nodes in order, with current types. Edits are safe: removed nodes are skipped, new ones not visited."""
        stale = self._stale
        for node in self.nodes:
            if not node.removed:
                if node in stale:
                    inference.infer_node(node)
                yield node

    def walk(self) -> Iterator[Node]:
        """Like iterating, with the nodes of its bodies after each node."""
        for node in self:
            yield node
            for body in node.bodies:
                yield from body.walk()

    def graphs(self) -> Iterator[Graph]:
        """This graph, then the bodies in it at any depth."""
        yield self
        for node in sorted(self._holders, key=order.by_position):
            for body in node.bodies:
                if not node.removed:
                    yield from body.graphs()

    def layer_order(self, effects: bool = True) -> list[Node | Value]:
        """Inputs, constants and nodes, depth first from each output in turn, then from the nodes with effects."""
        return order.depth_first(self, [*self.outputs, *(node for node in self.nodes if effects and node.has_effects)])

    def value(self, name: str) -> Value:
        """The value of this graph with that name."""
        if name not in self._values:
            raise UsageError(f"there is no value named '{name}'.{suggestion(name, self._values)}")
        return self._values[name]

    def sees(self, value: Value) -> bool:
        """Whether the value exists, here or in a graph whose values this one may read."""
        graph: Graph | None = self
        while graph is not None and graph is not value.graph:
            graph = graph.parent if self.model.dialect.captures else None
        return graph is not None and graph._values.get(value.name) is value

    def add_input(self, name: str, type: Type, default: Tensor | None = None) -> Value:
        value = Value(self, name, input_type(self, type, {}))
        value.default = default
        self.model.log.add_value(value, constant=False)
        self.model.log.set(self, "inputs", (*self.inputs, value))
        return value

    def remove_input(self, value: Value) -> None:
        """Drop an input that nothing reads."""
        self.model.log.remove_value(value)
        self.model.log.set(self, "inputs", tuple(other for other in self.inputs if other is not value))

    def set_input_types(self, types: Mapping[Value, Type]) -> None:
        """Change the types of inputs. The model is inferred anew, and its outputs state the sizes that follow."""
        retype_inputs(self, types)

    def freeze(self, inputs: Sequence[Value]) -> None:
        """Turn inputs that have a default into constants."""
        freeze_inputs(self, inputs)

    def cut(self, values: Sequence[Value]) -> None:
        """Turn inner values into inputs of the same names. The nodes that made them stay, unread."""
        cut_values(self, values)

    def add_constant(self, data: Data, name: str | None = None) -> Value:
        """A constant from a Tensor, an array or Python numbers."""
        value = Value(self, name or self.model.fresh_name("const"), const=self.model._store(as_tensor(data, None)))
        self.model.log.add_value(value, constant=True)
        return value

    def store(self, value: Value, tensor: Tensor) -> None:
        """Hold the same data of a constant in another way, as `Tensor.plain` gives it."""
        if value.const is None or TensorType(tensor.dtype, tensor.shape) != value.type:
            raise UsageError(f"{value} is not a constant of type {tensor.dtype}{list(tensor.shape)}")
        self.model.log.set(value, "const", tensor)

    def set_outputs(self, values: Sequence[Value], declarations: Sequence[Declaration] | None = None) -> None:
        """Return these values. Those that were outputs already keep their declarations."""
        if declarations is None:
            old = dict(zip(self.outputs, self.declarations, strict=True))
            declarations = [old.get(value) or Declaration(value.type) for value in values]
        self.model.log.set_inputs(self._results, values)
        self.model.log.set(self, "declarations", tuple(declarations))
        self._edited(self._results, forget=True)

    def declared_type(self, output: Value) -> Type:
        """What the file says of an output. A size that it names is a new symbol of that name."""
        declaration = self.declarations[self.outputs.index(output)]
        return self.model.dialect.stated_type(declaration.source) or declaration.type

    def declare_type(self, value: Value, type: Type) -> None:
        """Have the file state this type for an output or an inner value. What is inferred stays as it is."""
        retyped, log = self.model.dialect.retyped, self.model.log
        if value.is_input:
            raise UsageError(f"{value} is an input, whose type set_input_types changes")
        if value.is_output:
            pairs = zip(self.outputs, self.declarations, strict=True)
            declarations = (Declaration(type, retyped(old.source, type)) if v is value else old for v, old in pairs)
            log.set(self, "declarations", tuple(declarations))
        elif (source := retyped(value.source, type)) != value.source:
            log.set(value, "source", source)

    def add(self, expr: Replacement, before: Node | None = None, name: str | None = None) -> Value:
        """Build an expression such as `op.Relu(x + 1)`, before a node or at the end, and return its value."""
        with self.model.transaction():
            value = Builder(self, before).build(expr)
            if name is not None and name != value.name:
                self.rename(value, name)
        return value

    def add_node(
        self,
        facts: OpFacts,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        outputs: int | Sequence[str] = 1,
        *,
        name: str | None = None,
        before: Node | None = None,
        source: Any = None,
    ) -> Node:
        """Add one node exactly as given; `outputs` is their number or their names. `add` is the usual way."""
        model = self.model
        node = Node(self, facts, dict(attributes), model.fresh_name(facts.name) if name is None else name)
        if name:
            self._claim_node_name(node, name)
        node.inputs, node.source = list(inputs), source
        if isinstance(outputs, int):
            outputs = [model.fresh_name(facts.name.lower()) for _ in range(outputs)]
        adopt(node, outputs)
        node.position = self._position_for(node, before)
        if facts.domain not in self.opsets and facts.domain:
            model.import_domain(self, facts.domain, facts.version or 1)
        model.log.add_node(node)
        inference.infer_node(node, spread=bool(node.bodies))
        return node

    def inline(self, body: Graph, arguments: Sequence[Value | None], before: Node) -> list[Value | None]:
        """Copy the nodes of a body to just before a node, and return its outputs for these arguments."""
        from regraft.ir.copying import inline

        return inline(body, arguments, before)

    def set_input(self, node: Node, index: int, value: Value | None) -> None:
        """Make one input of a node read another value."""
        old = node.inputs[index]
        self.model.log.set_input(node, index, value)
        self._edited(node, forget=old is None or value is None or old.type != value.type or old.sizes != value.sizes)

    def insert(self, node: Node, index: int, through: Callable[[Value], Replacement]) -> Value:
        """Put `through(old input)` on the edge into one input of a node."""
        old = node.inputs[index]
        if old is None:
            raise UsageError(f"{node} has no input {index}")
        value = node.graph.add(through(old), before=node)
        self.set_input(node, index, value)
        return value

    def redirect(self, old: Value, new: Value) -> None:
        """Make all that read `old` read the equal value `new`, except the node that makes `new`.

        If `old` is an output, `new` takes its name; where it cannot, through an Identity.
        """
        model = self.model
        if old is new:
            return
        if old in model.kept:
            raise Decline(f"{old} is to be kept")
        result = new
        if old.is_output or any(node.facts is RESULTS for node, _ in old.uses if not old.producer):
            if not old.graph.can_return(new) or (old.is_input and old.graph is model.graph):
                result = old if old.is_input else old.graph.add(generic.Identity(new))
            if result is not old:
                take_name(result, old)
        if old.marks:
            hand_on_marks(old, result)
            if any(node is not old.graph._results for node, _ in old.uses):
                hand_on_marks(old, new)
        forget = contradicts(old.type, new.type)
        informative = forget or new.const is not None or new.type != old.type or new._sizes != old._sizes
        for node, index in list(old.uses):
            if node is not new.producer:
                model.log.set_input(node, index, result if node is old.graph._results else new)
                if informative:
                    inference.mark_stale(node, forget)
        model.replaced(old, new)

    def can_return(self, value: Value) -> bool:
        """Whether the value is free to become an output of this graph under another name."""
        if value.graph is not self or value.is_input or value.is_output or value in self.model.kept:
            return False
        return not self.model.dialect.has_fixed_name(value)

    def replace(self, old: Value | Node | Sequence[Value], new: Replacement) -> None:
        """Put an equal value or expression in the place of `old`, and drop what that leaves unused.

        For a node or several values, `new` is a sequence, or one expression with that many outputs.
        A value that is built here takes over the old name, and its node the old node's.
        """
        olds = [old] if isinstance(old, Value) else list(old.outputs if isinstance(old, Node) else old)
        with self.model.transaction():
            builder = builder_for(olds)
            substitute(olds, build_replacements(builder, olds, new, not isinstance(old, Value)), builder)

    def remove(self, node: Node) -> None:
        """Drop a node. If its first output is still read, the readers get its first input."""
        if node.outputs and node.outputs[0].uses and node.inputs and node.inputs[0] is not None:
            self.redirect(node.outputs[0], node.inputs[0])
        self.model.log.remove_node(node)

    def prune(self, candidates: Iterable[Value | Node | None]) -> None:
        """Drop those of these nodes and values that nothing needs, and all that only they needed."""
        log, kept = self.model.log, self.model.kept
        pending = list(candidates)
        while pending:
            item = pending.pop()
            if isinstance(item, Value):
                if item.uses:
                    continue
                if item in item.graph._constants and item not in kept:
                    log.remove_value(item)
                item = item.producer
            if item is None or item.removed or any(value.uses for value in item.outputs):
                continue
            if item not in kept and not item.has_effects:
                pending += item.dependencies()
                log.remove_node(item)

    def rename(self, item: Value | Node, name: str) -> None:
        if isinstance(item, Value):
            self.model.log.rename(item, name)
        elif name != item.name:
            item.graph._claim_node_name(item, name)
            self.model.log.set(item, "name", name)
            self.model._names.add(name)

    def to_networkx(self) -> networkx.MultiDiGraph[Node]:
        """The nodes of this graph, with an edge (`value`, `out`, `in`) for each use; a capture has `in` None."""
        from regraft.ir.printer import to_networkx

        return to_networkx(self)

    def __str__(self) -> str:
        from regraft.ir.printer import format_graph

        return format_graph(self)

    def _claim_node_name(self, node: Node, name: str) -> None:
        if name and name in self.model._names and any(other.name == name for other in self._nodes):
            raise InvariantError("unique names", f"a node named '{name}' exists already", node)

    def _edited(self, node: Node, forget: bool) -> None:
        inference.mark_stale(node, forget)
        if not self.model.log.depth:
            self.model.settle()

    def _position_for(self, node: Node, before: Node | None) -> float:
        if before is None:
            self._end += 1
            return self._end
        low = before.position - 1
        for value in node.dependencies() if node.bodies else node.inputs:
            if value is not None and value.producer is not None and value.graph is self:
                low = max(low, value.producer.position)
        return low + abs(before.position - low) / 4


def adopt(node: Node, output_names: Iterable[str]) -> None:
    """Give a new node its outputs, and make it the owner of the graphs among its attributes."""
    for index, name in enumerate(output_names):
        value = Value(node.graph, name)
        value.producer, value.index = node, index
        node.outputs.append(value)
    for attribute in node.attributes.values():
        if isinstance(attribute, Graph):
            node.bodies += (attribute,)
        elif isinstance(attribute, tuple) and attribute and isinstance(attribute[0], Graph):
            node.bodies += attribute
    for body in node.bodies:
        if body.owner is not None:
            raise Decline(f"the body of {body.owner} cannot belong to a second node")
        body.owner, body.parent = node, node.graph
