"""Raising a model's opset, on request."""

from __future__ import annotations

from regraft import Context, Model, Pass, graph_pass
from regraft.dialects.onnx import raise_opset

_EXAMPLE = """<ir_version: 4, opset_import: ["": 9]>
g (float[n, 3, 4] x) => (float[n, 1, 4] y) {
    a = Softmax(x)  b = Clip<min = 0.05>(a)  y = ReduceMean<axes = [1]>(b) }"""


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


PASSES = [Pass.of(raised)]
