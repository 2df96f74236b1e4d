"""An `exact` rule is held to the same bits, but for what the runtime does to the last ones."""

import numpy as np
import pytest

import regraft
from regraft.testing.judge.equivalence import compare
from regraft.testing.judge.exactness import unequal_bits
from support import load, run
from support import openvino_models as ir

RNG = np.random.default_rng(0)
FEED = {"x": RNG.standard_normal((1, 600)).astype(np.float32)}
WEIGHT = RNG.standard_normal((600, 8)).astype(np.float32)
ANGLES = np.linspace(0.1, 3, 600, dtype=np.float32)


def model(body, **constants):
    stored = ", ".join(
        f"float{list(np.shape(data)) or ''} {name} = {{{', '.join(map(str, np.ravel(data)))}}}"
        for name, data in constants.items()
    )
    return load(f"g (float[1, 600] x) => (float[1, ?] y) <{stored}> {{ {body} }}")


def verdict(before, after):
    """For two models that do differ, within the tolerance."""
    assert (run(before, FEED)[0] != run(after, FEED)[0]).any()
    assert compare(before, after, [FEED], "exact") is None
    return compare(before, after, [FEED], "exact", bit_for_bit=True)


def test_the_sign_of_a_zero_and_the_bits_of_a_nan_are_not_compared():
    want = np.float32([0.0, np.nan, 1])
    assert unequal_bits(want, np.float32([-0.0, -np.nan, 1])) is None
    assert "1 of 3 elements" in unequal_bits([want], [np.float32([0.0, np.nan, 1 + 2**-23])])


def test_a_folded_function_may_come_from_another_library():
    sines = np.nextafter(np.sin(ANGLES), np.float32(2))
    assert verdict(model("s = Sin(c)  y = Mul(x, s)", c=ANGLES), model("y = Mul(x, s)", s=sines)) is None


def test_a_folded_root_may_not_since_every_library_gives_the_same():
    roots = np.nextafter(np.sqrt(ANGLES), np.float32(2))
    assert verdict(model("s = Sqrt(c)  y = Mul(x, s)", c=ANGLES), model("y = Mul(x, s)", s=roots)) is not None


def test_a_product_may_get_another_kernel():
    computed = model("t = Transpose(w)  y = MatMul(x, t)", w=WEIGHT.T)
    assert verdict(computed, model("y = Gemm <transB = 1> (x, w)", w=WEIGHT.T)) is None


@pytest.mark.parametrize("body", ["t = STEP(x, c)  y = MatMul(t, w)", "t = MatMul(x, w)  y = STEP(t, c)"])
def test_a_product_nearby_does_not_excuse_a_rule(body):
    divided = model(body.replace("STEP", "Div"), w=WEIGHT, c=np.float32(3))
    multiplied = model(body.replace("STEP", "Mul"), w=WEIGHT, c=np.float32(1 / 3))
    assert 'numerics="rounding"' in verdict(divided, multiplied).problem


@pytest.mark.parametrize("is_exact", [True, False])
def test_openvino_may_fuse_a_product_with_the_sum_that_follows(tmp_path, is_exact):
    def transposed(item):
        return ir.opset.transpose(item, ir.const([1, 0]))

    a, b, c = inputs = [ir.parameter(name, [20, 20]) for name in "abc"]
    apart = ir.opset.add(transposed(a), transposed(b * c))
    product = b * c if is_exact else (b * ir.opset.sqrt(c)) * ir.opset.sqrt(c)
    paths = (
        ir.saved(tmp_path / "a.xml", [apart], inputs),
        ir.saved(tmp_path / "b.xml", [transposed(a + product)], inputs),
    )
    feed = {
        name: np.random.default_rng(seed).uniform(1, 2, (20, 20)).astype(np.float32) for seed, name in enumerate("abc")
    }
    found = compare(*map(regraft.load, paths), [feed], "exact", bit_for_bit=True)
    assert found is None if is_exact else "last bits" in found.problem


@pytest.mark.parametrize("factor", [2, -2])
def test_openvino_may_overflow_where_it_multiplies_out_a_sum(tmp_path, factor):
    x = ir.parameter("x", [2, 2])
    total = x + ir.const(np.full((2, 2), 3e38), np.float32)
    added = ir.saved(tmp_path / "a.xml", [total + total], [x])
    scaled = ir.saved(tmp_path / "b.xml", [total * ir.const(factor, np.float32)], [x])
    feed = {"x": np.float32([[1, -np.inf], [1, np.inf]])}
    assert np.isnan(ir.run(scaled, feed)[0]).any()
    found = compare(regraft.load(added), regraft.load(scaled), [feed], "exact", bit_for_bit=True)
    assert (found is None) == (factor == 2)
