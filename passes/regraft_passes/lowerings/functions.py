"""Ops that a function defines."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from regraft import Decline, DType, Expression, Node, Pass, Replacement, Value, Var, rule
from regraft.dialects.onnx import expand_call, op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.constants import rounds
from regraft_passes.prelude.onnxruntime import ATTENTION_OPSETS

# Their functions differ from ONNX Runtime's kernels on masks, large numbers or zeros. Each has a lowering of its own.
_UNLIKE_THE_KERNEL = frozenset(
    {"Attention", "Clip", "DynamicQuantizeLinear", "LayerNormalization", "ReduceLogSumExp", "Softplus"}
)
# Their functions pick or shift each element once, and so round as the op does.
_ROUNDED_ALIKE = frozenset({"Shrink", "ThresholdedRelu", "SequenceMap"})

_CALL = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
g (float[n] x) => (float[n] y) { y = local.leaky<slope = 0.25>(x) }
<domain: "local", opset_import: ["": 18]>
leaky <slope> (x) => (y) { n = Neg(x)  y = LeakyRelu<alpha: float = @slope>(n) }"""
_SHRINK = "g (float[n, 4] x) => (float[n, 4] y) { y = Shrink<bias = 0.25, lambd = 0.5>(x) }"
_GELU = "g (float[n, 4] x) => (float[n, 4] y) { y = Gelu(x) }"
_ATTENTION = """<ir_version: 11, opset_import: ["": 23]>
g (float[1, 2, 2, 4] q, float[1, 2, 2, 4] k) => (float[1, 2, 2, 4] y)
<float[2, 2] mask = {0, -3.4028235e38, -3.4028235e38, -3.4028235e38}> { y = Attention(q, k, k, mask) }"""


def _is_call(node: Node) -> bool:
    return (node.domain, node.op) in node.graph.model.functions


@rule(_is_call, numerics="exact", formats=["onnx"], lowers=True, examples=[_CALL])
def local_function(node: Node) -> Replacement:
    """A call of a local function becomes that function's nodes."""
    if node.bodies:
        raise Decline("it takes a graph as an attribute")
    return expand_call(node)[: len(node.outputs)]


@functools.cache
def _has_function(name: str, version: int) -> bool:
    from onnx import defs

    schema: Any = defs.get_schema(name, version)
    return bool(schema.has_function or schema.has_context_dependent_function)


def _is_defined(node: Node) -> bool:
    is_standard = not node.domain and node.facts.known and node.facts.matchable and not _is_call(node)
    # On integers, the runtime's reductions do not wrap around as their functions would.
    if node.op.startswith("Reduce") and not (node.output.dtype and node.output.dtype.is_float):
        return False
    return is_standard and node.op not in _UNLIKE_THE_KERNEL and _has_function(node.op, node.version)


def _is_defined_exactly(node: Node) -> bool:
    return _is_defined(node) and (not rounds(node) or node.op in _ROUNDED_ALIKE)


def _is_defined_up_to_rounding(node: Node) -> bool:
    return _is_defined(node) and not _is_defined_exactly(node)


@rule(_is_defined_exactly, numerics="exact", formats=["onnx"], lowers=True, examples=[_SHRINK])
def exact_definition(node: Node) -> Replacement:
    """An op that only moves, picks or compares becomes the function by which ONNX defines it."""
    if node.op in ("Shrink", "ThresholdedRelu") and node.output.dtype is not DType.F32:
        raise Decline(f"its function rounds the threshold to {node.output.dtype}, and the runtime works in float32")
    return expand_call(node)


@rule(_is_defined_up_to_rounding, numerics="rounding", formats=["onnx"], lowers=True, examples=[_GELU])
def definition(node: Node) -> Replacement:
    """Any other op that ONNX defines by a function becomes that function."""
    return expand_call(node)


@rule(op.Attention(Var("query"), ...).named("node"), numerics="rounding", lowers=True, examples=[_ATTENTION])
def attention_definition(node: Node) -> Replacement:
    """An Attention becomes its function. As in ONNX Runtime, a row that the lowest number masks wholly gives zeros."""
    if node.version not in ATTENTION_OPSETS:
        return expand_call(node)
    if node.output.dtype is DType.F16:
        raise Decline("in float16, its function rounds and overflows at other places than the runtime's kernel")
    query, key, value, mask, *rest = [*node.inputs, None]
    reads_scores = len(node.outputs) > 3 and node.outputs[3].uses and node.attribute("qk_matmul_output_mode") in (1, 2)
    if reads_scores and (mask is not None or node.attribute("is_causal") or any(rest[2:])):
        raise Decline("its masked scores are read, and runtimes differ in what those are")
    if mask is None or mask.dtype is None or not mask.dtype.is_float:
        return expand_call(node)
    # The function gives zeros only where the whole row is -inf.
    strict: Expression = op.Where(op.Equal(mask, mask.dtype.limits[0]), -math.inf, mask)
    if mask.weight is None or not (mask.weight.array < math.inf).all():
        strict = _where_visible(strict, mask, node)
    first, *_ = node.with_inputs(query, key, value, strict, *rest).outputs(len(node.outputs))
    twin = node.graph.add(first, before=node).producer
    assert twin is not None
    return expand_call(twin)


def _where_visible(terms: Expression, mask: Value, node: Node) -> Expression:
    """The kernel ignores the mask at the keys that it hides itself. The function would add -inf to an inf there."""
    query, _, _, _, past, _, lengths, *_ = [*node.inputs, None, None, None]
    if lengths is not None:
        raise Decline("it has both the lengths of the keys and a mask that may hold NaN or inf")
    if not node.attribute("is_causal"):
        return terms
    if query is None or shape_of(mask)[-2:-1] != shape_of(query)[-2:-1]:
        raise Decline("it is causal, and its mask does not provably have a row for each query")
    return op.Trilu(terms, None if past is None else op.Gather(op.Shape(past), np.array(2, np.int64)), upper=0)


_RULES = [local_function, exact_definition, definition, attention_definition]
PASSES = [Pass("lower-functions", _RULES, doc="Replace a call, or an op that ONNX defines, by the function's nodes.")]
