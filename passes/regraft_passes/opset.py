"""Raising and lowering a model's opset, on request."""

from __future__ import annotations

from regraft import Context, Model, Pass, graph_pass
from regraft.dialects.onnx import lower_opset, raise_opset

_EXAMPLE = """<ir_version: 4, opset_import: ["": 9]>
g (float[n, 3, 4] x) => (float[n, 1, 4] y) {
    a = Softmax(x)  b = Clip<min = 0.05>(a)  y = ReduceMean<axes = [1]>(b) }"""

_LATER_EXAMPLE = """g (float[n, 3, 4] x) => (float[n, 4] y) <int64[1] axes = {1}> {
    a = Softmax(x)  b = ReduceMean(a, axes)  y = Squeeze(b, axes) }"""


@graph_pass(
    name="raise_opset",
    numerics="exact",
    formats=["onnx"],
    examples=[(_EXAMPLE, {"options": {"raise-opset": {"opset": 21}}})],
)
def raised(model: Model, context: Context, *, opset: int | None = None) -> None:
    """Restate the model in a later ONNX opset with the same meaning, so that newer ops become available."""
    if opset is None:
        context.note("raise-opset changed nothing: name the opset with --target-opset N")
        return
    functions = model.functions
    raise_opset(model, opset)
    for domain, name in functions:
        if (domain, name) not in model.functions:
            context.note(f"{domain}::{name} was inlined: in opset {opset} its form depends on each call's attributes.")


@graph_pass(
    name="lower_opset",
    numerics="exact",
    formats=["onnx"],
    examples=[(_LATER_EXAMPLE, {"options": {"lower-opset": {"opset": 11}}})],
)
def lowered(model: Model, context: Context, *, opset: int | None = None) -> None:
    """Restate the model in an earlier ONNX opset with the same meaning, once every node has an equal there."""
    if opset is None:
        context.note("lower-opset changed nothing: name the opset with --target-opset N")
        return
    nodes = (node for graph in (model.graph, *model.called_functions().values()) for node in graph.walk())
    for node in nodes:
        if problem := model.dialect.opset_problem(node, opset):
            context.note(f"The model keeps opset {model.opsets['']}: at {node}, {problem}.")
            return
    lower_opset(model, opset)


PASSES = [Pass.of(raised), Pass.of(lowered)]
