"""How each op is rebuilt on stand-ins. A rebuilder gives a stand-in for each output of the node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from regraft import Array, Crop, Decline, Expression, Node, Permute, Regroup, Value, generic, shapes
from regraft_passes.lowerings.ranks.region import Region, broadcast_runs, merged, padded, runs
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.indices import flat_indices, known_indices
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.regrouping import Shape
from regraft_passes.prelude.reshaping import fixed_shape

Rebuilder = Callable[[Region, Node], Sequence[Value]]
_SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
_FIRST_SINGLE_AXIS_SOFTMAX = 13  # earlier ones work on all axes from theirs on
_EXACT_REDUCTIONS = ("ReduceMax", "ReduceMin", "ReduceLogicalAnd", "ReduceLogicalOr")
_SUMS = "ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp".split()
_BY_CHANNEL = ("BatchNormalization", "InstanceNormalization")


def adds_up(node: Node) -> bool:
    """Whether the order in which a runtime adds may depend on the shapes. An op that goes row by row keeps its rows."""
    return node.op in (*_SUMS, "MatMul", "Einsum", *_BY_CHANNEL)


def rebuilder_of(node: Node) -> Rebuilder:
    if not node.domain and node.facts.known and node.facts.matchable and node.is_pure and not node.fault:
        if (found := _BY_VIEW.get(type(node.view))) is not None:
            return found
        tables = (_COMMON, _ONNX if _is_onnx(node) else _OPENVINO)
        found = _BY_ROLE.get(node.facts.role or "") or next((t[node.op] for t in tables if node.op in t), None)
        if found is not None:
            return found
        if node.facts.elementwise and len(node.outputs) == 1 and node.op != "PReLU":  # that one goes by channel
            return _elementwise
    raise Decline(f"the axes of {node} cannot be merged")


def _is_onnx(node: Node) -> bool:
    return node.graph.model.dialect.name == "onnx"


def _numbers(node: Node, port: int) -> tuple[int, ...] | None:
    """A constant operand, or None if it is left out."""
    value = node.operands[port] if port < len(node.operands) else None
    numbers = shapes.numbers(value)
    if value is not None and numbers is None:
        raise Decline(f"{node} takes {value}, which is not constant")
    return numbers


def _regroup(region: Region, node: Node) -> Sequence[Value]:
    return [region.stand_in(operand(node))]


def _transpose(region: Region, node: Node) -> Sequence[Value]:
    view, x = node.view, operand(node)
    assert isinstance(view, Permute)
    return [region.transposed(x, shape_of(x), view.perm)]


def _slice(region: Region, node: Node) -> Sequence[Value]:
    view, x = node.view, operand(node)
    assert isinstance(view, Crop)
    shape = list(shape_of(x))
    for axis, (start, end, step) in view.cuts.items():
        if start is None or end is None or step is None:
            raise Decline(f"the limits of {node} are not known")
        source, place = region.around(x, shape, axis)
        x = region.add(generic.Slice(source, region.sizes([start]), region.sizes([end]), [place], [step]))
        shape[axis] = shape_of(node.output)[axis]
    return [region.stand_in(x)]


def _shape(region: Region, node: Node) -> Sequence[Value]:
    sizes = shape_of(operand(node))[node.attribute("start", 0) : node.attribute("end")]
    return [region.add(generic.Cast(region.sizes(sizes), to=node.output.dtype))]


def _expand(region: Region, node: Node) -> Sequence[Value]:
    x, shape = operand(node), shape_of(node.output)
    return [region.expanded(x, padded(shape_of(x), len(shape)), shape)]


def _tile(region: Region, node: Node) -> Sequence[Value]:
    x, repeats = operand(node), _numbers(node, 1) or ()
    rank = len(shape_of(node.output))
    pairs = list(zip(padded(repeats, rank), padded(shape_of(x), rank), strict=True))
    return [region.expanded(x, [size for _, dim in pairs for size in (1, dim)], list(itertools.chain(*pairs)))]


def _concat(region: Region, node: Node) -> Sequence[Value]:
    axis = node.attribute("axis") % len(shape_of(node.output))
    parts = [region.around(part, shape_of(part), axis) for part in node.inputs if part is not None]
    return [region.add(node.with_inputs(*(part for part, _ in parts), axis=parts[0][1]))]


def _gather(region: Region, node: Node) -> Sequence[Value]:
    x, indices = operand(node), operand(node, 1)
    axis = node.attribute("axis") if _is_onnx(node) else (_numbers(node, 2) or (0,))[0]
    source, place = region.around(x, shape_of(x), axis % len(shape_of(x)))
    if shape_of(indices):
        indices = region.get(indices, [shapes.product(shape_of(indices))])
    return [region.add(generic.Gather(source, indices, axis=place))]


def _all_outputs(
    region: Region, node: Node, *inputs: Expression | Array | np.int64 | list[int] | None, **changed: int
) -> Sequence[Value]:
    made = region.add(node.with_inputs(*inputs, **changed).outputs(len(node.outputs))[0]).producer
    assert made is not None
    return made.outputs


def _along_axis(region: Region, node: Node) -> Sequence[Value]:
    """For an op with the attribute `axis`, whose other operands do not depend on the rank."""
    x = operand(node)
    shape = shape_of(x)
    axis = node.attribute("axis", 0) % len(shape)
    if _is_onnx(node) and node.op in _SOFTMAXES and node.version < _FIRST_SINGLE_AXIS_SOFTMAX:
        shape = (*shape[:axis], shapes.product(shape[axis:]))
    source, place = region.around(x, shape, axis)
    return _all_outputs(region, node, source, *node.inputs[1:], axis=place)


def _along_axis_operand(region: Region, node: Node) -> Sequence[Value]:
    x, axes = operand(node), _numbers(node, 1) or (0,)
    source, place = region.around(x, shape_of(x), axes[0] % len(shape_of(x)))
    return _all_outputs(region, node, source, np.int64(place), *node.inputs[2:])


def _normalization(region: Region, node: Node) -> Sequence[Value]:
    x = operand(node)
    axis = node.attribute("axis") % len(shape_of(x))
    outer, inner = shape_of(x)[:axis], shape_of(x)[axis:]
    weights = [value for value in node.inputs[1:] if value is not None]
    if any(value.shape != inner for value in weights):
        raise Decline(f"{node} broadcasts its scale or bias")
    rows = region.get(x, [shapes.product(outer), shapes.product(inner)])
    return _all_outputs(region, node, rows, *(region.get(v, [shapes.product(inner)]) for v in weights), axis=-1)


def _pad(region: Region, node: Node) -> Sequence[Value]:
    x, pads = operand(node), _numbers(node, 1) or ()
    shape, axes = list(shape_of(x)), _numbers(node, 3)
    axes = tuple(range(len(shape))) if axes is None else axes
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if before or after:
            source, place = region.around(x, shape, axis % len(shape))
            amounts = np.zeros((2, len(shape_of(source))), np.int64)
            amounts[:, place] = before, after
            x = region.add(node.with_inputs(source, amounts.ravel(), *node.operands[2:3]))
            shape[axis] += before + after
    return [region.stand_in(x)]


def _reduce(region: Region, node: Node) -> Sequence[Value]:
    x, axes = operand(node), _numbers(node, 1)
    shape = shape_of(x)
    if not axes and (node.attribute("noop_with_empty_axes") or not _is_onnx(node)):
        raise Decline(f"{node} reduces no axis")
    is_reduced = [not axes or axis in axes or axis - len(shape) in axes for axis in range(len(shape))]
    groups = runs(shape, is_reduced)
    places = [place for place, group in enumerate(groups) if is_reduced[group[0]]]
    if not places or len(groups) > region.limit:
        groups = [[axis for axis in range(len(shape)) if is_reduced[axis] == kind] for kind in (False, True)]
        x, places = region.transposed(x, shape, groups[0] + groups[1]), [1]
    return [region.add(node.with_inputs(region.get(x, merged(shape, groups)), places))]


def _broadcast(region: Region, values: Sequence[Value], result: Shape, own: int = 0) -> list[Value]:
    """Operands that broadcast to the same elements with fewer axes. The last `own` axes of each take no part."""
    values, wholes = list(values), [shape_of(value) for value in values]
    tails = [shape[-own:] if own else () for shape in wholes]
    heads = [padded(shape[: len(shape) - len(tail)], len(result)) for shape, tail in zip(wholes, tails, strict=True)]
    while len(groups := broadcast_runs(result, heads)) > region.limit - own:
        # Repeats take turns too often, so the shortest one is written out.
        repeats = [(i, run) for i, head in enumerate(heads) for run in groups if head[run[0]] != result[run[0]]]
        index, run = min(repeats, key=lambda repeat: _length(shapes.product(result[axis] for axis in repeat[1])))
        wider = [result[axis] if axis in run else dim for axis, dim in enumerate(heads[index])]
        values[index] = region.expanded(values[index], [*heads[index], *tails[index]], [*wider, *tails[index]])
        heads[index] = wider
    return [
        region.get(value, [*itertools.dropwhile(lambda dim: dim == 1, merged(head, groups)), *tail])
        for value, head, tail in zip(values, heads, tails, strict=True)
    ]


def _length(size: shapes.Dim) -> float:
    return size if isinstance(size, int) else np.inf


def _elementwise(region: Region, node: Node) -> Sequence[Value]:
    result = shape_of(node.output)
    values = list(dict.fromkeys(value for value in node.inputs if value is not None and shape_of(value)))
    shape = shape_of(region.stand_in(values[0]))
    if all(value.shape == result for value in values) and len(shape) <= region.limit:
        news = [region.get(value, shape) for value in values]
    else:
        news = _broadcast(region, values, result)
    replaced: dict[Value | None, Value] = dict(zip(values, news, strict=True))
    return [region.add(node.with_inputs(*(replaced.get(value, value) for value in node.inputs)))]


def _with_single_settings(region: Region, node: Node) -> Sequence[Value]:
    """For an op that is elementwise where its further operands are single numbers."""
    x, settings = operand(node), node.inputs[1:]
    if any(value is not None and value.shape not in ((), (1,)) for value in settings):
        raise Decline(f"{node} has settings for each channel")
    source = region.stand_in(x)
    if not 1 < len(shape_of(source)) <= region.limit:  # the op's `axis` is 1 by default
        source = region.get(x, [1, shapes.product(shape_of(x))])
    return [region.add(node.with_inputs(source, *settings, axis=None))]


def _product(region: Region, node: Node) -> Sequence[Value]:
    a, b = operand(node), operand(node, 1)
    batch = shape_of(node.output)[: -sum(len(shape_of(value)) > 1 for value in (a, b))]
    return [region.add(node.with_inputs(*_broadcast(region, [a, b], batch, own=2)))]


def _by_tuples(region: Region, node: Node) -> Sequence[Value]:
    """For a GatherND or ScatterND with constant indices: the indexed axes become one."""
    x, indices = operand(node), known_indices(operand(node, 1))
    if indices is None or node.attribute("batch_dims"):
        raise Decline(f"the indices of {node} are not constant, or it has batch axes")
    shape, depth = fixed_shape(x), indices.shape[-1]
    rows, width = flat_indices(indices, shape[:depth]).reshape(-1, 1), shapes.product(shape[depth:])
    updates = [region.get(value, [len(rows), width]) for value in node.inputs[2:] if value is not None]
    return [region.add(node.with_inputs(region.get(x, [shapes.product(shape[:depth]), width]), rows, *updates))]


def _einsum(region: Region, node: Node) -> Sequence[Value]:
    """Letters that always stand side by side become one."""
    left, arrow, result = node.attribute("equation").replace(" ", "").partition("->")
    terms, values = [*left.split(","), result], [value for value in node.inputs if value is not None]
    sizes = {pair for term, v in zip(terms, values, strict=False) for pair in zip(term, shape_of(v), strict=False)}
    if not arrow or "." in left or len(dict(sizes)) < len(sizes) or any(len(set(t)) < len(t) for t in terms):
        raise Decline(f"{node} broadcasts, takes a diagonal or does not state its result")
    size = dict(sizes)
    while pair := next((a + b for t in terms for a, b in itertools.pairwise(t) if _go_together(a, b, terms)), None):
        size[pair[0]] *= size[pair[1]]
        terms = [term.replace(pair, pair[0]) for term in terms]
    news = [region.get(value, [size[letter] for letter in term]) for value, term in zip(values, terms, strict=False)]
    return [region.add(node.with_inputs(*news, equation=f"{','.join(terms[:-1])}->{terms[-1]}"))]


def _go_together(first: str, second: str, terms: Sequence[str]) -> bool:
    return all(first + second in term or not {first, second} & set(term) for term in terms)


def _by_channel(region: Region, node: Node) -> Sequence[Value]:
    x = operand(node)
    batch, channels, *others = shape_of(x)
    return _all_outputs(region, node, region.get(x, [batch, channels, shapes.product(others)]), *node.inputs[1:])


def _triangle(region: Region, node: Node) -> Sequence[Value]:
    x = operand(node)
    *others, rows, columns = shape_of(x)
    return _all_outputs(region, node, region.get(x, [shapes.product(others), rows, columns]), *node.inputs[1:])


def _gather_elements(region: Region, node: Node) -> Sequence[Value]:
    x, indices = operand(node), operand(node, 1)
    shape, taken = shape_of(x), shape_of(indices)
    axis = node.attribute("axis") % len(shape)
    if (*taken[:axis], shape[axis], *taken[axis + 1 :]) != shape:
        raise Decline(f"{node} may cut other axes too")
    source, place = region.around(x, shape, axis)
    return _all_outputs(region, node, source, region.around(indices, taken, axis)[0], axis=place)


def _fill(region: Region, node: Node) -> Sequence[Value]:
    return _all_outputs(region, node, region.sizes([shapes.product(shape_of(node.output))]))


_BY_VIEW: dict[type, Rebuilder] = {Regroup: _regroup, Permute: _transpose, Crop: _slice}
_BY_ROLE: dict[str, Rebuilder] = {"Shape": _shape, "Expand": _expand, "Concat": _concat, "Gather": _gather}
_COMMON: dict[str, Rebuilder] = {
    **dict.fromkeys((*_SUMS, *_EXACT_REDUCTIONS), _reduce),
    **dict.fromkeys((*_SOFTMAXES, "SoftMax", "TopK"), _along_axis),
    "CumSum": _along_axis_operand,
    "MatMul": _product,
    "Tile": _tile,
}
_ONNX: dict[str, Rebuilder] = {
    **dict.fromkeys(("Split", "ArgMax", "ArgMin", "LpNormalization"), _along_axis),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _with_single_settings),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _normalization),
    **dict.fromkeys(("GatherND", "ScatterND"), _by_tuples),
    **dict.fromkeys(_BY_CHANNEL, _by_channel),
    "ConstantOfShape": _fill,
    "Einsum": _einsum,
    "GatherElements": _gather_elements,
    "Pad": _pad,
    "Trilu": _triangle,
}
_OPENVINO: dict[str, Rebuilder] = dict.fromkeys(("Split", "VariadicSplit"), _along_axis_operand)
