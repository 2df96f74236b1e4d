"""Whether a model can tell -0.0 from 0.0, for the rewrites that may change the sign of a zero."""

from __future__ import annotations

from regraft import Decline, DType, Node, Value

# The sign of a zero operand of these has no defined bearing on their result.
_SIGN_BLIND = frozenset(
    {"Abs", "Conv", "Convolution", "Cos", "Exp", "Gemm", "LayerNormalization", "Log", "MatMul", "Sigmoid", "Softmax"}
)
_SIGN_READERS = frozenset({"BitCast", "Reciprocal"})
_MOST_VALUES = 64  # how far the search downstream goes before it gives up


def check_zero_sign_unseen(value: Value) -> None:
    """Decline if a node downstream could tell -0.0 in `value` from 0.0, as a division does."""
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if len(seen) > _MOST_VALUES or (value.is_output and value.graph is not value.graph.model.graph):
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
    """Whether the reader's result could differ by more than the sign of a zero, as 1 / -0.0 does from 1 / 0.0."""
    role = reader.facts.role
    if role == "Div":
        return reader.inputs[1] is value
    if role == "Pow":
        exponent = None if reader.inputs[1] is None else reader.inputs[1].weight
        return exponent is None or bool((exponent.array < 0).any())
    opaque = not reader.facts.known or bool(reader.bodies)
    return opaque or reader.op in _SIGN_READERS or any(out.dtype is DType.STRING for out in reader.outputs)


def _forgets_sign(node: Node) -> bool:
    """Whether the sign of a zero ends at this node, as it does when a constant without zeros is added."""
    if node.facts.role in ("Add", "Sub"):
        return any(value is not None and value.weight is not None and value.weight.array.all() for value in node.inputs)
    return node.op in _SIGN_BLIND and node.facts.known
