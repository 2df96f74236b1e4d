"""Constant subgraphs."""

from __future__ import annotations

from collections.abc import Sequence

from regraft import Array, Decline, Node, Pass, RegraftError, Replacement, Tensor, TensorType, Value, rule, shapes
from regraft_passes.prelude.constants import check_loads, known_sizes, rounds

_MOST_NODES = 256  # so that looking upstream from each refused node of a deep model takes bounded time
_MOST_BYTES = 2**31

_MASK = """
g (float[3, 3] x) => (float[3, 3] y) <int64[2] sizes = {3, 3}> {
    ones = ConstantOfShape<value = float[1] {1}>(sizes)
    mask = Trilu(ones)
    scale = Exp(mask)
    y = Mul(x, scale)
}"""


def _subgraph(root: Node) -> list[Node] | None:
    """The nodes that compute the root from constants and known sizes, in order; None if it needs anything else."""
    if not root.outputs or not all(isinstance(value.type, TensorType) for value in root.outputs):
        return None
    if all(known_sizes(value) is not None for value in root.outputs):
        return [] if root.is_pure else None
    nodes = [root]
    for node in nodes:
        if len(nodes) > _MOST_NODES or not (node.is_pure and node.facts.known and node.facts.matchable):
            return None
        for value in node.dependencies():
            if value.const is not None or known_sizes(value) is not None:
                continue
            if value.producer is None:
                return None
            if value.producer not in nodes:
                nodes.append(value.producer)
    return sorted(nodes, key=_place)


def _place(node: Node) -> tuple[int, float]:
    """What a body reads from outside comes before the body's own nodes."""
    owner = node.graph.owner
    return (0 if owner is None else _place(owner)[0] + 1), node.position


def _is_constant(node: Node) -> bool:
    return _subgraph(node) is not None


@rule(_is_constant, numerics="exact", lowers=True, examples=[_MASK])
def constant_result(node: Node) -> Replacement:
    """A node that depends only on constants and known sizes becomes its result, whatever that adds to the file.

    Where an op only approximates, as Log does, the result is the one that the format's runtime computes.
    """
    nodes = _subgraph(node)
    assert nodes is not None
    for member in nodes:
        _check_computable(member)
    results = _folded(nodes, node) or _run(nodes, node)
    for value, array in results.items():
        check_loads(value, array)
    return [Tensor.of(results[value], value.dtype) if value in results else None for value in node.outputs]


def _check_computable(node: Node) -> None:
    if node.fault:
        raise Decline(f"{node} cannot run: {node.fault}")
    for value in node.outputs:
        count = shapes.product(value.shape or ())
        if isinstance(count, int) and value.dtype and count * value.dtype.bits // 8 >= _MOST_BYTES:
            raise Decline(f"{value} would take 2 GiB or more")


def _given(value: Value) -> Array:
    array = known_sizes(value) if value.const is None else value.const.array
    assert array is not None
    return array


def _folded(nodes: Sequence[Node], root: Node) -> dict[Value, Array] | None:
    """The root's results by regraft's own kernels, if those are sure to give the runtime's bits."""
    if any(map(rounds, nodes)):
        return None
    computed: dict[Value, Array] = {}
    for node in nodes:
        known = {value: computed[value] if value in computed else _given(value) for value in node.dependencies()}
        results = node.graph.model.dialect.fold(node, known)
        if results is None or len(results) < len(node.outputs):
            return None
        computed.update(zip(node.outputs, results, strict=False))
    return {value: computed[value] if nodes else _given(value) for value in root.outputs if value.name}


def _run(nodes: Sequence[Node], root: Node) -> dict[Value, Array]:
    """The root's results by the runtime, from a model of these nodes alone."""
    from regraft.execute import open_model

    model = root.graph.model.dialect.new_model(root.graph.opsets.get(""))
    twins: dict[Value | None, Value | None] = {None: None}
    for node in nodes:
        if node.bodies:
            raise Decline(f"{node} has a body that cannot be computed ahead of time")
        for value in node.dependencies():
            if value not in twins:
                twins[value] = model.graph.add_constant(value.const or _given(value))
        call = node.with_inputs(*(twins[value] for value in node.inputs))
        made = model.graph.add(call.outputs(len(node.outputs))[0]).producer
        assert made is not None
        twins.update(zip(node.outputs, made.outputs, strict=True))
    wanted = {value: twin for value in root.outputs if value.name and (twin := twins[value])}
    model.graph.set_outputs(list(wanted.values()))
    try:
        results = open_model(model).run({})
    except RegraftError as error:
        raise Decline(f"it is constant, but {error}") from None
    return {value: results[twin.name] for value, twin in wanted.items()}


PASSES = [Pass("lower-constants", [constant_result])]
