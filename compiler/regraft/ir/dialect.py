"""What the format-neutral code may ask of a file format."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

import attrs

from regraft.errors import Decline, RegraftError
from regraft.ir.ops import OpFacts
from regraft.ir.sizes import Dim

if TYPE_CHECKING:
    from regraft.ir.edits import Changes
    from regraft.ir.expr import Op
    from regraft.ir.graph import Graph
    from regraft.ir.inspection import Inspection
    from regraft.ir.model import Model
    from regraft.ir.nodes import Node, Value
    from regraft.ir.operands import OperandUse
    from regraft.ir.runtime import Runtime
    from regraft.ir.tensors import Tensor
    from regraft.ir.types import Array, Type

Sizes: TypeAlias = tuple[Dim | None, ...]
RunBody: TypeAlias = Callable[["Graph", Sequence[Any]], list[Any]]  # from a body and its inputs to its outputs
# Where weights are written: to a side file, into the model's own file, or where the format likes.
WeightsPlace: TypeAlias = Path | Literal["inline"] | None


@attrs.frozen
class Spelling:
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


@attrs.frozen
class Written:
    """The files that a model was written to, and what the user should be told about them."""

    files: Sequence[Path]
    notes: Sequence[str] = ()


class Dialect(Protocol):
    """A file format. The methods with a body are right for a format that lacks the feature."""

    name: str
    suffixes: tuple[str, ...]
    captures: bool  # whether a body may read values of the graphs around it
    branches: tuple[str, str]  # the attributes that hold an If's bodies for true and for false
    reshapeable: bool = False  # whether its users give a model other input sizes after loading it
    not_nodes: Collection[str]  # what the format's files call ops, though here they are values

    @property
    def runtime(self) -> Runtime:
        """What runs the format's models."""

    @property
    def inspection(self) -> Inspection:
        """What stepping and statistics need to know about its ops."""

    # Files.

    def read(self, path: Path, lazy: bool = False) -> Model:
        """If `lazy`, the weights inside the model's own file stay there too, as those in other files always do."""

    def side_files(self, path: Path) -> list[Path]:
        """The further files that the model at `path` may need, as far as that can be told without loading it."""
        return []

    def write(self, model: Model, path: Path, weights: WeightsPlace = None) -> Written:
        """Write whole or not at all. `check_weights` has let `weights` pass."""

    def check_weights(self, model: Model, path: Path, weights: WeightsPlace) -> None:
        """Raise if the weights of a model that is written to `path` cannot go there."""

    def new_model(self, opset: int | None = None) -> Model:
        """An empty model."""

    def problems(self, model: Model) -> list[str]:
        """What the format's own checker objects to."""
        return []

    def installation_notes(self, model: Model) -> list[str]:
        """What the user should know about the installed packages, when working on this model."""
        return []

    def reading_notes(self, model: Model) -> list[str]:
        """What the user should know about parts of the file that were passed over."""
        return []

    def has_fixed_name(self, value: Value) -> bool:
        """Whether the format would add a name of its own if the value became an output in the place of another."""
        return False

    def retyped(self, source: Any, type: Type) -> Any:
        """The `source` of a value or of a Declaration, changed to state `type`."""

    def stated_type(self, source: Any) -> Type | None:
        """The type in the `source` of a Declaration, if the format gives names to sizes there."""
        return None

    def with_notes_of(self, node: Node, other: Node) -> Any:
        """A `source` for a new node that has the other's metadata; None if that has none."""
        return None

    # Ops.

    def op_names(self) -> Collection[str]:
        """The standard ops."""

    def attribute_names(self, op: str) -> Collection[str] | None:
        """The attributes of a standard op in any version; None if that is not known."""

    def implied_attribute(self, node: Node, name: str) -> Any:
        """What an absent attribute amounts to, where that depends on the operands; None if that is not known."""
        return None

    def moved_attribute(self, node: Node, name: str) -> Any:
        """An operand of the node that was once this attribute: as that was, or the Value if it is not constant."""
        return None

    def spell(self, graph: Graph, op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Spelling:
        """Spell `op` for this graph: resolve a role, type the literals, and use the form of the model's version.

        An input is a Value, a Tensor, an array, a number, a list or None. Declines if the op is not available.
        """

    def op_problem(self, node: Node) -> str | None:
        """Why the node's op, number of inputs, attributes or input types do not exist in the model's version."""

    def objection(self, changes: Changes) -> str | None:
        """Why the format's runtime would refuse a valid rewrite, or give other results after it."""
        return None

    def recognised(self, model: Model) -> Mapping[Value, str]:
        """The values that the runtime's own fusions may need in just the form that they have, each with the reason."""
        return {}

    def opset_problem(self, node: Node, opset: int) -> str | None:
        """Why the node cannot be restated as one node of that opset, which may be earlier than the model's."""
        return None

    def fixes_type(self, node: Node, port: int) -> bool:
        """Whether the op takes only one element type at that input, as a Reshape may for its target."""
        return False

    def operands(self, node: Node) -> Sequence[Value | None]:
        """For facts with `implied_operands`: the inputs as the newest version takes them, old attributes included."""
        return node.inputs

    def constant(self, value: Value) -> Tensor | None:
        """The data of a value that the format counts as a weight though a node makes it (a decompressed one)."""
        return None

    def view(self, node: Node) -> View | None:
        """How the node moves the elements of its first input to its one output, if that is all it does."""

    def operand_use(self, node: Node, port: int) -> OperandUse | None:
        """What the node takes that input for, if not every value of its type will do."""

    def equal_sizes(self, node: Node) -> Iterable[tuple[Dim, Dim]]:
        """Pairs of sizes of a layer's operands that must be equal for it to run, such as the two that MatMul sums."""
        return ()

    def seed(self, node: Node, seed: int) -> None:
        """Give a random node a seed unless it has one. This is not logged, so the model must be a private copy."""

    # Types and values.

    def typed_alike(self, node: Node) -> list[list[Value]]:
        """Groups of the node's inputs and outputs that must have one element type."""
        return []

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

    # Bodies and functions.

    def with_bodies(
        self, spelling: Spelling, names: Sequence[str], build: Callable[[str, Sequence[Type]], Graph]
    ) -> Spelling:
        """The node with bodies as these attributes. `build` makes one from its name and the types of its inputs."""
        raise Decline(f"in {self.name}, a body cannot be built from a function")

    def handovers(self, node: Node) -> Iterator[tuple[Value, Value]]:
        """Pairs (source, target) for what passes into a node's bodies, out of them, and on to their next trip."""

    def body_arguments(
        self, body: Graph, operands: Sequence[Any], trip: int, results: Sequence[Any], is_forced: bool
    ) -> list[Any] | None:
        """What the body's inputs get on that trip, given its node's operands and its results on the trip before.

        None if it does not make that trip, or if that is not known. `is_forced` overrules the node's condition.
        """
        return None

    def run_bodies(self, node: Node, operands: Sequence[Any], run_body: RunBody) -> list[Any]:
        """The outputs of a node with bodies, given a way to run those. Raises RegraftError if that cannot be done."""
        raise RegraftError(f"the bodies of {node} cannot be run one by one")

    def expand_call(self, call: Node) -> list[Value | None]:
        """Copy a local function's nodes to just before the call, and return the values that equal its outputs."""
        raise RegraftError(f"{self.name} has no local functions")

    # State inside the model.

    def variable(self, node: Node) -> str:
        """The name of the state that a node reads or writes."""
        raise RegraftError(f"{self.name} has no state inside a model")

    def bound_to_write(self, node: Node) -> list[Node]:
        """The nodes that must stay in one model with this write of a state."""
        return []

    def state_problem(self, model: Model) -> tuple[Node, str] | None:
        """A state read without its write, or the reverse."""
        return None
