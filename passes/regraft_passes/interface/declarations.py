"""The pass that stores inferred types in the file."""

from __future__ import annotations

from regraft import Context, Model, TensorType, graph_pass
from regraft_passes.interface.names import values_of

_EXAMPLE = "g (float[n, 3] x) => (float[3, n] y) { a = Relu(x)  y = Transpose(a) }"


@graph_pass(numerics="exact", examples=[_EXAMPLE])
def write_shapes(model: Model, context: Context) -> None:
    """Store the inferred type of each inner value in the file, for viewers and for tools that infer none."""
    if model.dialect.name != "onnx":
        context.note("write-shapes changed nothing: an IR always states the type of every value.")
        return
    vague = []
    for graph in model.graph.graphs():  # the types in a function depend on the call
        for value in (value for value in values_of(graph) if not value.is_input and not value.is_output):
            is_tensor = isinstance(value.type, TensorType)
            if is_tensor and value.shape is None:
                vague.append(value)
            if value.default is None and (value.dtype or not is_tensor):  # a sparse constant has no tensor's type
                graph.declare_type(value, value.type)
    if vague:
        context.note(f"write-shapes does not know the rank of {len(vague):,} of the values. The first is {vague[0]}.")
