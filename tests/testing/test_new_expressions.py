"""Rules with products, indices, comparisons, symbolic sizes, bodies or implicit data are tested in both formats."""

import numpy as np
import pytest

from regraft import Const, Decline, DType, Spec, Var, generic, rule
from regraft.dialects.onnx import op, outline
from regraft.testing.checks import failure_text, steps_of
from regraft.testing.search import examine

x, y = Var("x", dtype=DType.F32), Var("y", dtype=DType.F32)


def sliced_product(slip):
    def replace(x, w):
        if x.rank != 2:
            raise Decline("it is no matrix")
        return x @ (w[:, -1:] if slip else w[:, :1])

    return (x @ Const("w", rank=2))[:, :1], "rounding", replace


def picked_negation(slip):
    return (-x)[..., 1], "exact", lambda x: -x[..., -1 if slip else 1]


def negated_comparison(slip):
    return -x < -y, "exact", lambda x, y: x >= y if slip else x > y


def flattened_product(slip):
    def replace(x, w):
        if x.rank != 3:
            raise Decline("it is no stack of matrices")
        rows = generic.Transpose(x, perm=[1, 0, 2]) if slip else x
        flat = generic.Reshape(rows, [x.shape[0] * x.shape[1], len(w)])
        return generic.Reshape(flat @ w, [*x.shape[:-1], w.shape[1]])

    return x @ Const("w", rank=2), "rounding", replace


def branching(slip):
    def replace(c, x, y):
        if x.shape is None or x.shape != y.shape:
            raise Decline("the shapes differ")
        return op.If(c, then_branch=lambda: y if slip else x, else_branch=lambda: x if slip else y)

    return op.Where(Var("c", rank=0), x, y), "exact", replace


def looping(slip):
    def replace(x):
        doubled = op.Loop(3 if slip else 2, True, x, body=lambda trip, going, carried: (going, carried + carried))
        return op.Reshape(doubled, op.Shape(x), allowzero=1)

    return x * Const("c", rank=0, value=4), "exact", replace


def outlined(slip):
    def replace(x, match):
        if x.graph is not x.graph.model.graph:
            raise Decline("it is in a function already")
        return outline(op.Tanh(x) if slip else match, "test.expressions", "Block")

    return op.Tanh(op.Abs(x)), "exact", replace


def implicit_data(slip):
    nodes = [("first", {"op": "Abs"}), ("first_data", {}), ("second", {"op": "Sign" if slip else "Abs"})]
    pattern = Spec(nodes, [("first", "first_data"), ("first_data", "second")], implicit_data=True)
    return pattern, "exact", lambda first_data: first_data


def optional_mean(slip):
    def replace(x, scale, norm):
        return norm.with_inputs(x, scale, np.zeros_like(scale), **({"epsilon": 1e-5} if slip else {}))

    return op.LayerNormalization(x, Const("scale")).named("norm").outputs(3, optional=True), "rounding", replace


PORTABLE = (sliced_product, picked_negation, negated_comparison, flattened_product, implicit_data)
FORMS = [
    *((form, format) for form in PORTABLE for format in ("onnx", "openvino")),
    *((form, "onnx") for form in (branching, looping, outlined, optional_mean)),
]


@pytest.mark.parametrize(("form", "format"), FORMS)
def test_the_right_form_passes_and_the_wrong_one_is_caught(form, format, tmp_path):
    if format == "openvino":
        pytest.importorskip("openvino")

    def outcome(slip, cases):
        pattern, numerics, function = form(slip)
        (pair,) = steps_of([rule(pattern, numerics=numerics, formats=[format], name=form.__name__)(function)])
        return examine(*pair, cases)

    right = outcome(False, 10)
    assert not right.failed, failure_text(right, tmp_path)
    wrong = outcome(True, 200)
    assert wrong.counterexample is not None
    assert wrong.counterexample.want is not None, wrong.counterexample.problem
