import numpy as np
import pytest

import regraft
from regraft_passes.lowerings.constants import constant_result
from support import load, normal, ops, parse, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case

MASKED = """g (float[200,200] x) => (float[200,200] y) {
    sizes = Shape(x)
    ones = ConstantOfShape<value = float[1] {1}>(sizes)
    mask = Trilu(ones)
    y = Mul(x, mask)
}"""


def growth_notes(**arguments):
    model = load(MASKED)
    notes = regraft.optimize(model, verify=False, **arguments).notes
    return [note for note in notes if "limit on growth" in note], ops(model)


def test_a_refused_node_is_folded_whatever_that_adds():
    model = rewritten(parse(MASKED), [], {"x": normal(200, 200)}, exact=True, without=["Trilu"])
    assert ops(model) == ["Mul"]


def test_a_large_quantized_weight_is_expanded():
    codes = (normal(300, 300) * 40).astype(np.int8)
    case = Case("w = DequantizeLinear(codes, s) y = Add(x, w)", "float[300] x", codes=codes, s=normal(300))
    assert ops(check_lowered(constant_result, case, "DequantizeLinear")) == ["Add"]


@pytest.mark.parametrize("without", ["Log", "Ceil"])
def test_an_approximation_ahead_of_a_step_has_the_bits_of_the_runtime(without):
    body = "l = Log(c) q = Div(l, unit) steps = Ceil(q) y = Add(x, steps) z = Mul(x, l)"
    case = Case(body, "float[1] x", "y z", c=np.arange(1, 4097, dtype=np.float32), unit=np.log(np.float32(2)))
    check_lowered(constant_result, case, without)


def test_a_body_reads_constants_from_outside():
    text = """g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
        e = Exp(w)
        y = If(c) <then_branch = t () => (float[2] a) { s = Sin(e)  a = Add(x, s) },
            else_branch = f () => (float[2] b) { b = Neg(x) }>
    }"""
    model = rewritten(parse(text), [], {"x": normal(2), "c": np.array(True)}, exact=True, without=["Sin"])
    assert "Sin" not in ops(model)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case("w = ConstantOfShape(s) y = Add(x, w)", s=(2**30, 2, 6)), "2 GiB"),
        (Case("w = Erf(c) y = Add(x, w)", "int8[2] x", opset=11, c=[1, 2]), "it is constant, but ONNX Runtime"),
    ],
)
def test_rule_declines(case, reason):
    case.check_declined(constant_result, reason)


def test_random_numbers_are_not_constant():
    model = load("g (float[2] x) => (float[2] y) { r = RandomNormal<shape = [2]>() s = Sin(r) y = Add(x, s) }")
    with pytest.raises(regraft.RegraftError, match="Sin"):
        regraft.optimize(model, without=["Sin"], verify=False)


def test_one_note_names_the_option_that_lifts_the_limit_on_growth():
    (note,), left = growth_notes()
    assert "'mask'" in note
    assert "--set fold-constants.any_growth=true" in note
    assert "Trilu" in left
    assert growth_notes(options={"fold-constants": {"any_growth": True}}) == ([], ["Mul"])


def test_the_note_names_the_limit_on_one_result_too():
    (note,), _ = growth_notes(options={"fold-constants": {"any_growth": True, "max_bytes": 1000}})
    assert "--set fold-constants.max_bytes=160000" in note


def test_the_note_is_taken_back_once_a_lowering_has_folded_the_subgraph():
    assert growth_notes(without=["Trilu"]) == ([], ["Mul"])
