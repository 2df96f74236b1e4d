"""Shapes and axes in 32 bits, so that those which other passes add leave a `.bin` no larger than it was."""

from __future__ import annotations

import numpy as np

from regraft import Context, DType, Model, Pass, TensorType, Value, graph_pass, shapes
from regraft.dialects.openvino import new_model
from regraft.dialects.openvino import op as ir

# Each input of these ops but the first may have any integer type, whatever that of the others.
_OPS = frozenset(
    """Broadcast Gather MVN ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Reshape Squeeze Tile Transpose Unsqueeze
    VariadicSplit""".split()
)


def _example() -> Model:
    model = new_model()
    x = model.graph.add_input("x", TensorType(DType.F32, (2, 6)))
    model.graph.set_outputs([model.graph.add(ir.Transpose(ir.Reshape(x, [3, -1, 2]), [2, 0, 1]), name="y")])
    return model


@graph_pass(numerics="exact", formats=["openvino"], examples=[_example])
def narrow_indices(model: Model, context: Context) -> None:
    """Store a list of sizes, axes or indices as int32, where every layer that reads it takes that."""
    for graph in model.graphs():
        for value in filter(_is_wide_list, graph.constants):
            with context.rewrite("narrow_indices"):
                graph.replace(value, np.array(value.sizes, np.int32).reshape(value.shape))  # type: ignore[arg-type]


def _is_wide_list(value: Value) -> bool:
    numbers = shapes.numbers(value) if value.dtype is DType.I64 else None
    if numbers is None or len(numbers) < 2 or max(map(abs, numbers)) >= 2**31 or not value.uses:
        return False
    return all(port and node.op in _OPS and node.facts.known and not node.domain for node, port in value.uses)


PASSES = [Pass("narrow-indices", [narrow_indices])]
