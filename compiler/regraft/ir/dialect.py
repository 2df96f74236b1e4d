"""What the format-neutral code may ask of a file format."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import attrs

from regraft.ir.ops import OpFacts
from regraft.ir.runtime import Session
from regraft.ir.sizes import Dim

if TYPE_CHECKING:
    from regraft.ir.expr import Op
    from regraft.ir.graph import Graph
    from regraft.ir.model import Model
    from regraft.ir.nodes import Node, Value
    from regraft.ir.tensors import Tensor
    from regraft.ir.types import Array, Type

Sizes: TypeAlias = tuple[Dim | None, ...]


@attrs.frozen
class NodePlan:
    """A node as the format wants it. An input is a Value, a Tensor to be added, or None for one left out."""

    facts: OpFacts
    inputs: Sequence[Value | Tensor | None]
    attributes: Mapping[str, Any]
    outputs: int = 1


@attrs.frozen
class Permute:
    """Output axis i is input axis perm[i]."""

    perm: tuple[int, ...]


@attrs.frozen
class Regroup:
    """The elements keep their order and get the output's shape: Reshape, Squeeze, Identity and the like."""


@attrs.frozen
class Crop:
    """A slice that keeps the rank. `cuts` maps an axis (from 0) to its start, end and step; None is unknown."""

    cuts: Mapping[int, tuple[Dim | None, Dim | None, int | None]]


View: TypeAlias = Permute | Regroup | Crop


class Dialect(Protocol):
    """A file format. The methods with a body are right for a format that lacks the feature."""

    name: str
    runtime: str  # the runtime's name, for messages
    suffixes: tuple[str, ...]
    captures: bool  # whether a body may read values of the graphs around it

    def read(self, path: Path) -> Model: ...

    def write(self, model: Model, path: Path) -> list[str]:
        """Write whole or not at all. Returns what the user should be told, such as a new side file."""

    def new_model(self, opset: int | None = None) -> Model:
        """An empty model."""

    def session(self, model: Model) -> Session:
        """Load the model in the format's runtime. This and `run` raise RegraftError when the runtime refuses."""

    def problems(self, model: Model) -> list[str]:
        """What the format's own checker objects to."""
        return []

    def retyped(self, source: Any, type: Type) -> Any:
        """The `source` of an input or of a Declaration, changed to state `type`."""

    def op_names(self) -> Collection[str]:
        """The standard ops."""

    def attribute_names(self, op: str) -> Collection[str] | None:
        """The attributes of a standard op in any version; None if that is not known."""

    def plan(self, graph: Graph, op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> NodePlan:
        """Spell `op` for this graph: resolve a role, type the literals, and use the form of the model's version.

        An input is a Value, a Tensor, an array, a number, a list or None. Declines if the op is not available.
        """

    def op_problem(self, node: Node) -> str | None:
        """Why the node's op, number of inputs, attributes or input types do not exist in the model's version."""

    def operands(self, node: Node) -> Sequence[Value | None]:
        """For facts with `implied_operands`: the inputs in the newest form, attributes turned into loose constants."""
        return node.inputs

    def constant(self, value: Value) -> Tensor | None:
        """The data of a value that the format counts as a weight though a node makes it (a decompressed one)."""
        return None

    def view(self, node: Node) -> View | None:
        """How the node moves the elements of its first input to its one output, if that is all it does."""

    def infer(self, node: Node) -> Sequence[Type]:
        """The types of the outputs, as far as they are proven. Raises ShapeError if the node cannot run."""

    def infer_sizes(self, node: Node) -> Sequence[Sizes | None]:
        """The elements of short integer and boolean outputs, flattened. Called once their types are set."""

    def body_input_types(self, node: Node, body: Graph) -> Sequence[Type]:
        """What holds for the inputs of `body` each time that it runs."""

    def evaluate(self, node: Node, operands: Sequence[Array | None]) -> Sequence[Array] | None:
        """The outputs for these `node.operands` by our own NumPy kernel; None if there is none for this case."""

    def fold(self, node: Node, known: Mapping[Value, Array]) -> Sequence[Array] | None:
        """Like `evaluate`, by any trustworthy means and within bounded work. `known` has inputs and captures."""

    def state_problem(self, model: Model) -> tuple[Node, str] | None:
        """A state read without its write, or the reverse."""
        return None
