"""quantize-int8 from start to end: what it refuses, the opset that it needs, and what it tells the user."""

from __future__ import annotations

import numpy as np

from regraft import Context, Decline, Model, Node, RegraftError, UsageError
from regraft.dialects.onnx import op, raise_opset
from regraft.execute import Budget
from regraft_passes.precision.int8.parts import parts_of, target_takes, weights_of
from regraft_passes.precision.int8.plan import Plan
from regraft_passes.precision.int8.search import Search
from regraft_passes.precision.int8.steps import is_layer
from regraft_passes.precision.weights import tie_transposed_copies

_FIRST_OPSET, _CHANNEL_OPSET = 11, 13  # with Gemm and Clip as they are written here; with a scale for each channel


def quantize(model: Model, context: Context) -> None:
    if model.dialect.name != "onnx":
        raise UsageError("int8 is for ONNX models; IR takes --precision float16 or weights")
    budget, opset = Budget.of(context, needs_inputs=True), model.opsets.get("", 0)
    if any(map(_is_quantized, model.graph.walk())):
        raise Decline("the model is quantized already")
    if not any(map(is_layer, model.graph.walk())) and not weights_of(model):
        raise Decline("the model has no convolution, matrix product or large float32 weight")
    lack = _raise_opset(model, budget)
    scale = np.float32(1)
    if not target_takes(model, context, lambda x: op.DequantizeLinear(op.QuantizeLinear(x, scale), scale)):
        raise UsageError("the target does not take QuantizeLinear and DequantizeLinear, which int8 needs")
    tie_transposed_copies(model, context)
    plan = Plan(model, budget, by_channel=not lack, may_multiply=target_takes(model, context, lambda x: x * x))
    parts = parts_of(model, context, plan)
    if not parts:
        reasons = dict.fromkeys(plan.obstacles.values()) or ["the target takes no form of it"]
        raise Decline(f"no layer can be quantized: {'; '.join(reasons)}")
    Search(model, context, budget, plan, parts).run()
    _note_missed_branches(model, context, plan)
    if lack:
        context.note(f"Each weight has one scale, as one for each channel needs opset {_CHANNEL_OPSET}: {lack}.")
    if model.opsets[""] != opset:
        context.note(f"The opset was raised from {opset} to {model.opsets['']}, which a scale for each channel needs.")


def _is_quantized(node: Node) -> bool:
    source = node.inputs[0].const if node.facts.converts and node.inputs[0] else None
    has_codes = source is not None and source.dtype.is_integer and source.dtype.bits <= 8
    return node.facts.quantizes or node.facts.dequantizes or bool(source and has_codes and source.size > 16)


def _raise_opset(model: Model, budget: Budget) -> str | None:
    """Why a weight cannot have a scale for each channel."""
    if model.opsets[""] >= _CHANNEL_OPSET:
        return None
    why = f"{model.opsets['']} was asked for"
    if budget.may_raise_opset:
        try:
            raise_opset(model, _CHANNEL_OPSET)
            return None
        except RegraftError as error:
            why = str(error).rstrip(".")
    if model.opsets[""] < _FIRST_OPSET:
        raise UsageError(f"int8 needs opset {_FIRST_OPSET} or later: {why}")
    return why


def _note_missed_branches(model: Model, context: Context, plan: Plan) -> None:
    for graph in model.graph.graphs():
        is_missed = graph.parent in plan.reached and graph not in plan.reached
        if is_missed and graph.owner and any(map(is_layer, graph.walk())):
            key = next(key for key, item in graph.owner.attributes.items() if item is graph)
            context.note(
                f"No sample reaches the {key} of {graph.owner.op} '{graph.owner.label}', so it stays in float."
            )
