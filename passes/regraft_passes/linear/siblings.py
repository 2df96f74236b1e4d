"""Products of one value with several weights become one product and a Split."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Array, Const, Decline, DType, Expression, Match, Replacement, Value, Var, rule, siblings
from regraft.dialects.onnx import op
from regraft_passes.prelude.layers import check_not_quantized
from regraft_passes.prelude.producers import has_constant_operand

# Larger products gain nothing from being joined, and the joined weight has to stay in memory.
_MOST_BYTES = 4 << 20


def _is_small(value: Value) -> bool:
    return value.weight is not None and 0 < value.weight.nbytes <= _MOST_BYTES


x = Var("x", dtype=DType.F32)
# Under `siblings`, the label `weights` is a list with one array for each product, and so is `biases`.
_product = op.MatMul(x, Const("weights", rank=2, where=_is_small))


def _split(joined: Any, weights: list[Array]) -> Expression:
    return op.Split(joined, [weight.shape[1] for weight in weights], axis=-1)


@rule(siblings(_product + Const("biases", rank=1), share=x), numerics="rounding")
def biased_siblings(x: Value, weights: list[Array], biases: list[Array]) -> Replacement:
    """Several MatMul(x, w) + b on one x are a Split of one product, with the weights and the biases side by side."""
    check_not_quantized(x)
    if any(bias.shape != weight.shape[1:] for weight, bias in zip(weights, biases, strict=True)):
        raise Decline("a bias does not have one number for each column")
    return _split(op.MatMul(x, np.concatenate(weights, axis=1)) + np.concatenate(biases), weights)


@rule(siblings(_product, share=x, at_least=3), numerics="rounding")
def plain_siblings(x: Value, weights: list[Array], match: Match) -> Replacement:
    """Three or more MatMul(x, w) on one x are a Split of one product, with the weights side by side."""
    check_not_quantized(x)
    if sum(map(_gets_bias, match.results)) > 1:
        raise Decline("their biases can be joined as well")
    return _split(op.MatMul(x, np.concatenate(weights, axis=1)), weights)


def _gets_bias(value: Value) -> bool:
    return any(node.op == "Add" and has_constant_operand(node) for node in value.consumers)


RULES = [biased_siblings, plain_siblings]
