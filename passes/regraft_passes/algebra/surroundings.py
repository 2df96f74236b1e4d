"""What the nodes around a match say against rewriting it."""

from __future__ import annotations

from regraft import Decline, DType, Node, Value
from regraft_passes.algebra.steps import source_of

# The sign of a zero operand of these has no defined bearing on their result.
_SIGN_BLIND = frozenset(
    {"Abs", "Conv", "Convolution", "Cos", "Exp", "Gemm", "LayerNormalization", "Log", "MatMul", "Sigmoid", "Softmax"}
)
_SIGN_READERS = frozenset({"BitCast", "Reciprocal"})
_FARTHEST = 64


def check_zero_sign_unseen(value: Value) -> None:
    """Decline if a node downstream could tell -0.0 in `value` from 0.0, as a division does."""
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if len(seen) > _FARTHEST or (value.is_output and value.graph is not value.graph.model.graph):
            raise Decline("it cannot be ruled out that the sign of a zero matters")
        for reader in value.consumers:
            if _reads_sign(reader, value):
                raise Decline(f"{reader} can tell -0.0 from 0.0")
            if not _forgets_sign(reader):
                onward = [out for out in reader.outputs if out not in seen and (not out.dtype or out.dtype.is_float)]
                seen.update(onward)
                pending += onward


def has_unsigned_zeros(value: Value) -> bool:
    """Whether a zero in `value` is 0.0, or has no defined sign to begin with."""
    return value.producer is not None and _forgets_sign(value.producer)


def _reads_sign(reader: Node, value: Value) -> bool:
    role = reader.facts.role
    if role == "Div":
        return reader.inputs[1] is value
    if role == "Pow":
        exponent = None if reader.inputs[1] is None else reader.inputs[1].weight
        return exponent is None or bool((exponent.array < 0).any())
    opaque = not reader.facts.known or bool(reader.bodies)
    return opaque or reader.op in _SIGN_READERS or any(out.dtype is DType.STRING for out in reader.outputs)


def _forgets_sign(node: Node) -> bool:
    if node.facts.role in ("Add", "Sub"):
        return any(value is not None and value.weight is not None and value.weight.array.all() for value in node.inputs)
    return node.op in _SIGN_BLIND and node.facts.known


def check_movable(step: Node) -> None:
    """Decline if a scale or shift belongs to a formula that runtimes recognise only as it is written.

    ONNX Runtime runs a written-out normalization or Gelu as one kernel, and a compact weight without expanding it.
    """
    source, role = source_of(step), step.facts.role
    if role == "Add" and (scale := _made_by(source, "Mul")) and _has_constant(scale):
        source = source_of(scale)
    if role in ("Add", "Mul") and _is_normalized(source):
        raise Decline(f"{step} ends a normalization that the runtime fuses")
    if role == "Mul" and _is_gated(source_of(step)):
        raise Decline(f"{step} is part of a Gelu that the runtime fuses")
    if (cast := _made_by(source_of(step), "Cast")) and _has_constant(cast):
        raise Decline(f"{step} expands a compact weight")


def _made_by(value: Value | None, *ops: str) -> Node | None:
    node = None if value is None else value.producer
    return node if node is not None and (node.facts.role or node.op) in ops else None


def _has_constant(node: Node) -> bool:
    return any(value is not None and value.weight is not None for value in node.inputs)


def _is_normalized(value: Value | None) -> bool:
    """Whether it is something over a square root, perhaps in another type."""
    if cast := _made_by(value, "Cast"):
        value = cast.inputs[0]
    product = _made_by(value, "Mul")
    quotients = (_made_by(factor, "Div", "Reciprocal") for factor in (product.inputs if product else [value]))
    return any(node and _made_by(node.inputs[-1], "Sqrt") for node in quotients)


def _is_gated(value: Value) -> bool:
    """Whether it is 1 + erf or 1 + tanh, or a product with that."""
    product = _made_by(value, "Mul")
    sums = (_made_by(factor, "Add") for factor in (product.inputs if product else [value]))
    return any(_made_by(term, "Erf", "Tanh") for node in sums if node for term in node.inputs)
