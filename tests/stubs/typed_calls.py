"""Calls on which the stubs and regraft must agree. `mypy --strict` reads this file, and test_stubs.py runs it.

mypy reports a `type: ignore` that is not needed, so each of those asserts an error.
"""

from collections.abc import Callable

import numpy as np

from regraft import (
    Changes,
    Const,
    DType,
    Expression,
    Model,
    Observer,
    Op,
    PassRun,
    Pattern,
    Replacement,
    Rewrite,
    Rule,
    Spec,
    Value,
    Var,
    generic,
    rule,
    through,
)
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ir

x, y = Var("x"), Var("y")

PATTERNS: list[Pattern] = [
    op.Conv(x, Const("w"), Const("b", optional=True), group=1, strides=[1, 1], auto_pad="NOTSET"),
    op.Conv(x, ..., group={1, 2}, pads=lambda pads: pads is None, dilations=None),
    op.Where(...),
    op.Concat(x, y, x, axis=0),
    op.Unsqueeze(x, axes=[0]),
    op.Unsqueeze(x, lambda axes: len(axes) == 1),
    op.Slice(x, starts=[0], ends=Const("ends")),
    op.Clip(x, None, 6.0),
    op.Cast(x, to={DType.F16, DType.F32}),
    op.LeakyRelu(x, alpha=np.float32(0.1)),
    op.TopK(x, k=1).outputs(2),
    (op.Relu | op.Tanh | op.Erf)(x) | -x,
    op("com.example", "Fused")(x, y, anything=1),
    through(x @ y, op.Transpose | generic.Reshape)[:, :1] < 0,
    generic.Squeeze(x, axes=[0]),
    generic.Transpose(x, ...),
    ir.AvgPool(x, exclude_pad=True, kernel=[2, 2]),
    ir.Convert(x, destination_type=DType.F16),
    ir.Gelu(x, opset=7, approximation_mode="tanh"),
    ir.Select(x, ...),
    ir("extension", "Fused")(x),
    Spec([("relu", {"op": "Relu"})]),
]

REFUSED: list[Callable[[], object]] = [
    lambda: op.Rellu(x),  # type: ignore[attr-defined]
    lambda: op.Constant(),  # type: ignore[attr-defined]
    lambda: op.Conv(x, y, stride=[1, 1]),  # type: ignore[call-overload]
    lambda: op.Conv(x, ..., stride=[1, 1]),  # type: ignore[call-overload]
    lambda: op.Conv(X=x, W=y),  # type: ignore[call-overload]
    lambda: op.Add(x),  # type: ignore[call-overload]
    lambda: op.Relu(x, y),  # type: ignore[call-overload]
    lambda: op.Slice(x, [0], [1], steps=[1]),  # type: ignore[call-overload]
    lambda: generic.Conv(x, y),  # type: ignore[attr-defined]
    lambda: ir.Conv(x, y),  # type: ignore[attr-defined]
    lambda: ir.Parameter(),  # type: ignore[attr-defined]
    lambda: ir.ReduceSum(x, [0], keepdims=True),  # type: ignore[call-overload]
    lambda: ir.Gather(x, y),  # type: ignore[call-overload]
]


def only_for_mypy(value: Value) -> None:
    """These fail later, where the node is built."""
    op.Softmax(value, axis="last")  # type: ignore[call-overload]
    op.Relu(None)  # type: ignore[call-overload]
    generic.Transpose(value, order=[1, 0])  # type: ignore[call-overload]
    rule(op.Relu(x), numerics="exact")(lambda x: None)  # type: ignore[arg-type, return-value]


def twice(kind: Op, source: Expression) -> Expression:
    return kind(kind(source))


@rule(twice(op.Neg, x), numerics="exact")
def negated_twice(x: Value) -> Replacement:
    assert x.shape is not None
    return op.If(x > 0, then_branch=lambda: op.Reshape(x, [*x.shape[:-1], -1]) if x.shape else x, else_branch=lambda: x)


RULE: Rule = negated_twice


class Listener(Observer):
    def after_pass(self, run: PassRun, model: Model) -> None:
        print(run.name, run.rewrites)

    def after_rewrite(self, rewrite: Rewrite, changes: Changes) -> None:
        print(rewrite.rule, [node.op for node in changes.added])
