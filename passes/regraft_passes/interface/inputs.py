"""Passes that change a model's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from regraft import Context, Graph, Model, TensorType, UsageError, Value, graph_pass, shapes
from regraft_passes.interface.names import suggestion
from regraft_passes.interface.size_names import parts_of, with_numbers
from regraft_passes.prelude.branches import certain_fault, drop_failing_branches

_EXAMPLE = "g (float[n, 3] x, float[3] w = {1, 2, 3}) => (float[n, 3] y) { a = Mul(x, w)  b = Relu(a)  y = Neg(b) }"


@graph_pass(numerics="exact", changes_interface=True, examples=[_EXAMPLE])
def freeze_initializers(model: Model) -> None:
    """Turn each input that has a default into a constant with that value."""
    graph = model.graph
    graph.freeze([value for value in graph.inputs if value.default is not None and value not in model.kept])


@graph_pass(
    numerics="exact",
    changes_interface=True,
    examples=[(_EXAMPLE, {"input_shapes": {"x": [2, 3]}}), (_EXAMPLE, {"dims": {"n": 2}})],
)
def fix_input_shapes(
    model: Model,
    context: Context,
    *,
    shapes: Mapping[str, Sequence[Any]] | None = None,
    dims: Mapping[str, int] | None = None,
) -> None:
    """Give inputs fixed sizes. Each size is a number, a new name, or ? to leave it as it is.

    A named size that is fixed for one input is fixed for all. `dims` fixes sizes by their names, also inside a name
    such as `past + sequence`. A branch of an If that cannot run with these sizes is dropped.
    """
    if not shapes and not dims:
        return
    graph, shapes = model.graph, shapes or {}
    inputs = {value.name: value for value in graph.inputs}
    if unknown := [name for name in shapes if name not in inputs]:
        raise UsageError(f"'{unknown[0]}' is not an input; the model has {', '.join(inputs)}")
    types = _fixed_types(inputs, shapes)
    was_sound = certain_fault(graph) is None
    if dims:
        _fix_named_sizes(graph, context, types, dims)
    else:
        _retype(graph, types)
    if was_sound and certain_fault(graph) is None:
        drop_failing_branches(graph)
    if was_sound and (broken := certain_fault(graph)):
        raise UsageError(f"the model cannot run with these shapes: at {broken}, {broken.fault}")


def _retype(graph: Graph, types: Mapping[str, TensorType]) -> None:
    graph.set_input_types({v: types[v.name] for v in graph.inputs if types.get(v.name, v.type) != v.type})


def _fix_named_sizes(graph: Graph, context: Context, types: Mapping[str, TensorType], dims: Mapping[str, int]) -> None:
    """Give the inputs these types, with the numbers of `dims` in them and in what the outputs declare."""
    declared = {value: _size_names(graph.declared_type(value)) for value in graph.outputs}
    input_names = {name for value in graph.inputs for name in _size_names(value.type) if name}
    input_names.update(name for type in types.values() for name in _size_names(type) if name)
    names = input_names | {name for own in declared.values() for name in own if name}
    _check_dims(dims, names)
    numbers = dict(dims)
    for value in (value for value in graph.inputs if value.shape):
        for name, size in zip(_size_names(value.type), types[value.name].shape or (), strict=True):
            if name and isinstance(size, int) and numbers.setdefault(name, size) != size:
                raise UsageError(f"the size '{name}' cannot be both {size} and {numbers[name]}")
    changed: dict[str, shapes.Dim] = {}
    symbols = {dim.name: dim for type in types.values() for dim in type.shape or () if isinstance(dim, shapes.Size)}
    for name in sorted(names):
        if (new := with_numbers(name, numbers, names)) != name:
            changed[name] = new if isinstance(new, int) else symbols.setdefault(new, shapes.symbol(new))

    def fixed(type: TensorType) -> TensorType:
        sizes = zip(_size_names(type), type.shape or (), strict=True)
        return TensorType(type.dtype, tuple(changed.get(name, size) for name, size in sizes))

    _retype(graph, {name: fixed(type) for name, type in types.items()})
    unbound = dims.keys() - _with_parts(input_names)  # only outputs have these
    for value, own in declared.items():
        for name, size in zip(own, value.shape or (None,) * len(own), strict=False):
            if name in unbound and not isinstance(size, int):
                context.note(f"Output {value} now declares {dims[name]} for '{name}', which its inputs do not prove.")
            elif name in unbound and size != dims[name]:
                raise UsageError(f"the size '{name}' of output {value} is {size}, so it cannot be {dims[name]}")
        if isinstance(type := graph.declared_type(value), TensorType) and type.shape and fixed(type) != type:
            graph.declare_type(value, fixed(type))


def _size_names(type: object) -> list[str]:
    """For each axis; empty where the size has no name."""
    shape = type.shape if isinstance(type, TensorType) else None
    return [(dim.name or "") if isinstance(dim, shapes.Size) else "" for dim in shape or ()]


def _with_parts(names: set[str]) -> set[str]:
    return names | {part for name in names for part in parts_of(name, names)}


def _check_dims(dims: Mapping[str, int], names: set[str]) -> None:
    known = sorted(_with_parts(names))
    for name, number in dims.items():
        if not known:
            raise UsageError(f"no size of this model has a name, such as '{name}': use --input-shape")
        if name not in known:
            hint = suggestion(name, known) or f" The model has {', '.join(known)}."
            raise UsageError(f"there is no size named '{name}'.{hint}")
        if not 0 <= number < 2**31:
            raise UsageError(f"the size '{name}' cannot be {number}")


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
