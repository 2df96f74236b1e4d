"""Fixing the sizes of a model with a branch that cannot have them."""

import numpy as np
import pytest

import regraft
from support import load, normal, ops, parse, run

SQUEEZED = "{out} = Squeeze(x, axes)"
NESTED = """{out} = If(d) <then_branch = p () => (float[?] u) {{ u = Squeeze(x, axes) }},
    else_branch = q () => (float[?] v) {{ s = Squeeze(x, axes) v = Neg(s) }}>"""
SUMMED = "{out} = ReduceSum<keepdims=0>(x, axes)"


def branching(first, second):
    return f"""g (float[n, m] x, bool c, bool d) => (float[n] y) <int64[1] axes = {{1}}> {{
        y = If(c) <then_branch = t () => (float[?] a) {{ {first.format(out="a")} }},
            else_branch = e () => (float[?] b) {{ {second.format(out="b")} }}>
    }}"""


@pytest.mark.parametrize("passes", [None, ["remove-dead-code"]])
@pytest.mark.parametrize("failing", [SQUEEZED, NESTED], ids=["plain", "nested"])
def test_a_branch_that_cannot_have_the_sizes_is_dropped(failing, passes):
    text = branching(failing, SUMMED)
    model = load(text)
    regraft.optimize(model, passes, input_shapes={"x": [2, 3]})
    assert ops(model) == ["ReduceSum"]
    feed = {"x": normal(2, 3), "c": np.array(False), "d": np.array(True)}
    np.testing.assert_array_equal(run(model, feed), run(parse(text), feed))


def test_sizes_that_no_branch_can_have_are_refused():
    with pytest.raises(regraft.UsageError, match="cannot run with these shapes: at Squeeze"):
        regraft.optimize(load(branching(SQUEEZED, NESTED)), input_shapes={"x": [2, 3]})
