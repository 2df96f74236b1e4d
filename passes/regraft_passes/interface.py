"""Passes that change a model's inputs or outputs, on request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from regraft import Context, Model, Pass, TensorType, UsageError, Value, VerificationError, graph_pass, shapes
from regraft_passes.prelude.branches import certain_fault, drop_failing_branches

if TYPE_CHECKING:
    from regraft.execute import Trial

_EXAMPLE = "g (float[n, 3] x, float[3] w = {1, 2, 3}) => (float[n, 3] y) { a = Mul(x, w)  b = Relu(a)  y = Neg(b) }"


@graph_pass(numerics="exact", changes_interface=True, examples=[_EXAMPLE])
def freeze_initializers(model: Model) -> None:
    """Turn each input that has a default into a constant with that value."""
    graph = model.graph
    graph.freeze([value for value in graph.inputs if value.default is not None and value not in model.kept])


@graph_pass(numerics="exact", changes_interface=True, examples=[(_EXAMPLE, {"input_shapes": {"x": [2, 3]}})])
def fix_input_shapes(model: Model, *, shapes: Mapping[str, Sequence[Any]] | None = None) -> None:
    """Give inputs fixed sizes. Each size is a number, a new name, or ? to leave it as it is.

    A named size that is fixed for one input is fixed for all. A branch of an If that cannot run with these sizes is
    dropped.
    """
    if not shapes:
        return
    graph = model.graph
    inputs = {value.name: value for value in graph.inputs}
    if unknown := [name for name in shapes if name not in inputs]:
        raise UsageError(f"'{unknown[0]}' is not an input; the model has {', '.join(inputs)}")
    types = _fixed_types(inputs, shapes)
    was_sound = certain_fault(graph) is None
    graph.set_input_types({inputs[name]: type for name, type in types.items() if type != inputs[name].type})
    if was_sound and certain_fault(graph) is None:
        drop_failing_branches(graph)
    if was_sound and (broken := certain_fault(graph)):
        raise UsageError(f"the model cannot run with these shapes: at {broken}, {broken.fault}")


def _fixed_types(inputs: Mapping[str, Value], wanted: Mapping[str, Sequence[Any]]) -> dict[str, TensorType]:
    """The type of each input once it has the wanted sizes."""
    named = {
        dim.name: dim for v in inputs.values() for dim in v.shape or () if isinstance(dim, shapes.Size) and dim.name
    }
    fixed: dict[shapes.Dim, shapes.Dim] = {}
    apart: dict[tuple[str, shapes.Dim], shapes.Dim] = {}  # an input's own name for a size that it has shared
    given: dict[str, tuple[shapes.Dim, ...]] = {}
    for name, sizes in wanted.items():
        value = inputs[name]
        if not isinstance(value.type, TensorType) or value.rank not in (None, len(sizes)):
            raise UsageError(f"input {value} is {value.type}, so it cannot have the shape {list(sizes)}")
        given[name] = tuple(shapes.symbol() for _ in sizes) if value.shape is None else value.shape
        for old, size in zip(given[name], map(str, sizes), strict=True):
            if size in ("?", "-1", "None"):
                continue
            if not size.isdecimal() and not size[:1].isalpha():
                raise UsageError(f"'{size}' is not a size: give a number, a name or ?")
            new = int(size) if size.isdecimal() else named.setdefault(size, shapes.symbol(size))
            if (isinstance(old, int) and old != new) or (isinstance(new, int) and new != 0 and shapes.differ(old, new)):
                raise UsageError(f"input {value} is {value.type}, so it cannot have the shape {list(sizes)}")
            if fixed.setdefault(old, new) != new and not isinstance(new, int) and not isinstance(fixed[old], int):
                apart[name, old] = new
            elif fixed[old] != new:
                raise UsageError(f"the size '{old}' cannot be both {fixed[old]} and {new}")
    dims = {name: given.get(name, value.shape) for name, value in inputs.items()}
    return {
        n: TensorType(inputs[n].dtype, tuple(apart.get((n, d), fixed.get(d, d)) for d in shape))
        for n, shape in dims.items()
        if shape is not None
    }


def _computes_the_same(before: Model, after: Model, trial: Trial) -> None:
    """The check of `extract`: fed the whole model's values at the cut, the piece must give the same outputs."""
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
                raise VerificationError(f"output '{name}' of the extracted model differs: {problem}")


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


PASSES = [
    Pass("freeze-initializers", [freeze_initializers]),
    Pass("fix-input-shapes", [fix_input_shapes]),
    Pass("extract", [extract]),
]
