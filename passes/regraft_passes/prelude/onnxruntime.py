"""What ONNX Runtime lacks, and what it fuses by itself.

A rewrite can be right by the standard and still give a model that this runtime refuses or runs more slowly.
"""

from __future__ import annotations

from collections.abc import Sequence

from regraft import Decline, DType, Node, Path, Value
from regraft_passes.prelude.affine import source_of
from regraft_passes.prelude.producers import has_constant_operand, made_by

# The types for which it has a kernel. The activations are HardSigmoid, HardSwish, Gelu and Mish.
ACTIVATION_TYPES = (DType.F32, DType.F16)
ARITHMETIC_TYPES = (DType.F16, DType.F32, DType.F64, DType.I32, DType.I64)
CLIP_TYPES = (DType.F32, DType.F16, DType.F64, DType.I8, DType.U8, DType.I32, DType.U32, DType.I64, DType.U64)
GEMM_TYPES = (DType.F16, DType.F32, DType.F64)
ROTARY_TYPES = (DType.F32, DType.F16)
SPLIT_TYPES = (DType.F16, DType.F32, DType.F64, DType.I32, DType.I64)

# Some supported release has no Where for these types. Each maps to a type that has one, and that holds all its values.
WIDER_TYPE_FOR_WHERE = {
    **dict.fromkeys((DType.BOOL, DType.I8, DType.I16, DType.U16), DType.I32),
    DType.U32: DType.I64,
    DType.BF16: DType.F32,
}

FOR_ONNXRUNTIME = "--for onnxruntime"

# In later opsets it has no kernel for Attention, and runs the op's definition: some sixty nodes.
ATTENTION_OPSETS = (23, 24)
# From this opset on, the axes of an Unsqueeze are an input, and its own fusion of attention no longer reads them.
_AXES_AS_INPUT = 13


def check_clippable(dtype: DType, opset: int) -> None:
    """Decline if this one of CLIP_TYPES has no Clip yet in the opset."""
    if dtype is not DType.F32 and opset < 12:
        raise Decline(f"ONNX Runtime has no Clip for {dtype} below opset 12")


def check_gatherable(x: Value) -> None:
    """Decline if x could hold strings."""
    if x.dtype in (None, DType.STRING):
        raise Decline("ONNX Runtime's Gather copies only the first of a block of strings")


def check_movable(arithmetic: Node) -> None:
    """Decline if a scale or shift belongs to a formula that the runtime recognises only as it is written.

    It runs a written-out normalization or Gelu as one kernel, and a compact weight without expanding it.
    """
    source, role = source_of(arithmetic), arithmetic.facts.role
    unscaled = source
    if role == "Add" and (scale := made_by(source, "Mul")) and has_constant_operand(scale):
        unscaled = source_of(scale)  # a normalization ends in a scale and then a shift
    if role in ("Add", "Mul") and _is_normalized(unscaled):
        raise Decline(f"{arithmetic} ends a normalization that the runtime fuses")
    if role == "Mul" and _is_gated(source):
        raise Decline(f"{arithmetic} is part of a Gelu that the runtime fuses")
    if (cast := made_by(source, "Cast")) and has_constant_operand(cast):
        raise Decline(f"{arithmetic} expands a compact weight")


def check_not_attention_mask(path: Path) -> None:
    """Decline for the two Unsqueezes by which the runtime knows a BERT block, which it then runs as one kernel."""
    mask = path.result
    if [node.op for node in path] != ["Unsqueeze", "Unsqueeze"] or mask.rank != 4:
        return
    if mask.graph.opsets.get("", _AXES_AS_INPUT) >= _AXES_AS_INPUT:
        return
    values = [mask, *_results_of("Cast", [mask])]
    for op in ("Sub", "Mul", "Add", "Softmax"):
        values = _results_of(op, values)
    if values:
        raise Decline("the runtime fuses the attention that reads this mask only as it is written")


def check_no_quantizer_crosses(x: Value, parts: Sequence[Value]) -> None:
    """Decline if Slices of x have a quantizer on one side only.

    The runtime moves it across them to run the next layer in integers, but not across a Split or a Gather.
    """
    is_dequantized = x.producer is not None and x.producer.facts.dequantizes
    if any(bool(_results_of("QuantizeLinear", [part])) != is_dequantized for part in parts):
        raise Decline("the runtime moves a quantizer across a Slice only")


def check_not_scaled(product: Node) -> None:
    """Decline for a MatMul next to a constant factor, which the runtime's kernel takes in along with any Transpose."""
    neighbours = [*product.output.consumers, *(value.producer for value in product.inputs if value is not None)]
    scales = [node for node in neighbours if node is not None and node.op in ("Mul", "Div")]
    has_factor = any(value and value.const and value.const.size == 1 for node in scales for value in node.inputs)
    if product.op == "MatMul" and has_factor:
        raise Decline(f"the runtime fuses {product} with its scale, which it does not do for a Gemm")


def _results_of(op: str, values: Sequence[Value]) -> list[Value]:
    """What the nodes of that op make of these values."""
    return [node.output for value in values for node in value.consumers if node.op == op]


def _is_normalized(value: Value | None) -> bool:
    """Whether the value is something divided by a square root, perhaps cast to another type."""
    if cast := made_by(value, "Cast"):
        value = cast.inputs[0]
    quotients = (made_by(factor, "Div", "Reciprocal") for factor in _factors(value))
    return any(node and made_by(node.inputs[-1], "Sqrt") for node in quotients)


def _is_gated(value: Value) -> bool:
    """Whether the value is 1 + erf or 1 + tanh, or a product with that."""
    sums = (made_by(factor, "Add") for factor in _factors(value))
    return any(made_by(term, "Erf", "Tanh") for node in sums if node for term in node.inputs)


def _factors(value: Value | None) -> list[Value | None]:
    """The operands of a product. Any other value is its own only factor."""
    product = made_by(value, "Mul")
    return list(product.inputs) if product else [value]
