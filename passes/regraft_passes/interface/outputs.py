"""Passes that choose a model's outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from regraft import Context, Graph, Model, TensorType, UsageError, VerificationError, graph_pass
from regraft_passes.interface.names import suggestion, values_of

if TYPE_CHECKING:
    from regraft.execute import Trial

_EXAMPLE = "g (float[n, 3] x, float[3] w = {1, 2, 3}) => (float[n, 3] y) { a = Mul(x, w)  b = Relu(a)  y = Neg(b) }"
_TWO_HEADS = "g (float[n] x) => (float[n] y, float[n] z) { a = Relu(x)  y = Neg(a)  b = Abs(a)  z = Exp(b) }"


def _computes_the_same(before: Model, after: Model, trial: Trial) -> None:
    """Fed the whole model's values at the cut, the piece must give the same outputs."""
    from regraft.execute import difference

    whole = before.copy()
    names = dict.fromkeys(value.name for value in (*after.graph.inputs, *after.graph.outputs))
    ports = [whole.graph.value(name) for name in names]
    whole.graph.set_outputs([value for value in ports if not value.is_input])
    reference, piece = trial.open(whole), trial.open(after)
    for feed in trial.feeds(before, 2):
        values = {**feed, **reference.run(feed)}
        results = piece.run({value.name: values[value.name] for value in after.graph.inputs if value.name in values})
        for name, result in results.items():
            if problem := difference(values[name], result, "exact"):
                raise VerificationError(f"output '{name}' differs: {problem}")


@graph_pass(
    numerics="exact",
    changes_interface=True,
    check=_computes_the_same,
    examples=[(_EXAMPLE, {"options": {"extract": {"inputs": ["a"], "outputs": ["b"]}}})],
)
def extract(model: Model, context: Context, *, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
    """Cut the model at named values: `inputs` become its inputs, `outputs` its outputs, and the rest is dropped."""
    graph = model.graph
    if not inputs and not outputs:
        context.note("extract changed nothing: name the values with --set extract.inputs=A,B or extract.outputs=C")
        return
    results = [graph.value(name) for name in dict.fromkeys(outputs)] or graph.outputs
    starts = [graph.value(name) for name in dict.fromkeys(inputs)]
    for value in (*starts, *results):
        if value.dtype is None and isinstance(value.type, TensorType):
            raise UsageError(f"cannot cut at {value}: its type is not known")
    if tuple(results) != graph.outputs:
        graph.set_outputs(results)
    graph.cut(starts)
    needed = set(graph.layer_order(effects=False))
    for node in reversed(graph.nodes):
        stays_for_its_effect = not outputs and node.has_effects and node.facts.known
        if node not in needed and not stays_for_its_effect:
            graph.remove(node)
    graph.prune(graph.constants)
    for value in graph.inputs:
        if not value.uses:
            if value.name in inputs:
                context.note(f"extract dropped the input {value}, on which no output depends")
            graph.remove_input(value)


@graph_pass(
    numerics="exact",
    changes_interface=True,
    check=_computes_the_same,
    examples=[(_EXAMPLE, {"options": {"add-outputs": {"names": ["a"]}}})],
)
def add_outputs(model: Model, context: Context, *, names: Sequence[str] = ()) -> None:
    """Make inner values outputs too, after the present ones."""
    graph = model.graph
    if not names:
        context.note("add-outputs changed nothing: name the values with --set add-outputs.names=A,B")
    for name in names:
        _refuse_lookalike(graph, name)
        value = graph.value(name)
        if value.is_input:
            raise UsageError(f"{value} is an input, which the caller has already")
        if value.is_output:
            continue
        if isinstance(value.type, TensorType) and value.dtype is None:
            raise UsageError(f"{value} cannot be an output: its type is not known")
        if isinstance(value.type, TensorType) and value.shape is None and model.dialect.name == "onnx":
            context.note(f"The rank of the new output {value} is not known. Runtimes take that; onnx.checker does not.")
        graph.set_outputs([*graph.outputs, value])


def _refuse_lookalike(graph: Graph, name: str) -> None:
    """Say so if the name is not that of a value of the main graph, but of a node or of a value in a body."""
    if any(value.name == name for value in values_of(graph)):
        return
    for node in graph.walk():
        if any(value.name == name for value in node.outputs):
            raise UsageError(f"'{name}' lies in a body of {node.graph.owner}, so it cannot be an output of the model")
        if node.name == name and node.outputs and node.graph is graph:
            raise UsageError(f"'{name}' is a node; name its result: {' or '.join(map(str, node.outputs))}")


@graph_pass(
    numerics="exact", changes_interface=True, examples=[(_TWO_HEADS, {"options": {"drop-outputs": {"names": ["z"]}}})]
)
def drop_outputs(model: Model, context: Context, *, names: Sequence[str] = ()) -> None:
    """Drop outputs, with the nodes and weights that only they needed. The inputs stay."""
    graph = model.graph
    if not names:
        context.note("drop-outputs changed nothing: name the outputs with --set drop-outputs.names=A,B")
        return
    present = [value.name for value in graph.outputs]
    if unknown := [name for name in names if name not in present]:
        hint = suggestion(unknown[0], present) or f" The model has {', '.join(present)}."
        raise UsageError(f"'{unknown[0]}' is not an output.{hint}")
    staying = [value for value in graph.outputs if value.name not in names]
    if not staying:
        raise UsageError("a model needs an output, so not all of them can be dropped")
    needed, read = set(graph.layer_order(effects=False)), [value for value in graph.inputs if value.uses]
    graph.set_outputs(staying)
    for node in reversed(graph.nodes):
        is_unread = node in needed and not any(value.uses for value in node.outputs)
        # An unknown op counts as having effects, but it was there for the output.
        if is_unread and node not in model.kept and not (node.has_effects and node.facts.known):
            graph.remove(node)
    graph.prune(value for value in graph.constants if value in needed)
    if unread := [str(value) for value in read if not value.uses]:
        context.note(f"These inputs stay, though nothing reads them any more: {', '.join(unread)}.")
