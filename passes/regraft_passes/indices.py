"""Stores an IR model's shapes and axes in 32 bits, so that those which other passes add do not grow its `.bin`."""

from __future__ import annotations

from regraft import Context, DType, Model, Node, Pass, TensorType, convert, graph_pass
from regraft.dialects.openvino import new_model
from regraft.dialects.openvino import op as ov_op

# Each input of these ops but the first may have any integer type, whatever that of the others.
_OPS = frozenset(
    """Broadcast Gather GatherElements GatherND MVN ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Reshape Squeeze
    Tile Transpose Unsqueeze VariadicSplit""".split()
)
_MOST_ELEMENTS = 1 << 20  # a changed constant stays in memory until the model is saved


def _example() -> Model:
    model = new_model()
    x = model.graph.add_input("x", TensorType(DType.F32, (2, 6)))
    model.graph.set_outputs([model.graph.add(ov_op.Transpose(ov_op.Reshape(x, [3, -1, 2]), [2, 0, 1]), name="y")])
    return model


@graph_pass(numerics="exact", formats=["openvino"], examples=[_example])
def narrow_indices(model: Model, context: Context) -> None:
    """Store constant sizes, axes and indices as int32, where they fit and every layer that reads them takes that."""
    for graph in model.graphs():
        for value in graph.constants:
            if value.const is None or value.dtype is not DType.I64 or not 1 < value.const.size <= _MOST_ELEMENTS:
                continue
            if value.uses and value not in model.kept and all(_takes_any_integers(*use) for use in value.uses):
                with context.rewrite("narrow_indices"):
                    narrow = graph.add_constant(convert(value.const.array, DType.I32))
                    for node, port in list(value.uses):
                        graph.set_input(node, port, narrow)
                    graph.prune([value])


def _takes_any_integers(node: Node, port: int) -> bool:
    if not node.facts.known or node.domain:
        return False
    if node.op.startswith("Scatter"):
        return port == 1  # the indices
    return port > 0 and node.op in _OPS


PASSES = [Pass("narrow-indices", [narrow_indices])]
