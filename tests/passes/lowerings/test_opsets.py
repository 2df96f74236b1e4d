"""Forms that an earlier opset lacks. Each model goes to opset 11, and ONNX Runtime judges the result."""

import contextlib
import itertools

import numpy as np
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from regraft_passes.lowerings import opsets
from support import parse, rewritten, run
from support.rule_cases import Case, label

CUBE, IMAGE = "float[2,3,4] x", "float[1,2,4,6] x"
UPDATES = "float[3,2] x, float[2,2] u"
SYMMETRIC = 'y = Resize<mode="linear", coordinate_transformation_mode="half_pixel_symmetric">(x, , s)'

LOWERED = [
    (opsets.shape_as_slice, Case("y = Shape<start=1>(x)", "float[n,m,4] x")),
    (opsets.shape_as_slice, Case("y = Shape<start=-9, end=-1>(x)", "float[n,m,4] x")),
    (opsets.hardmax_along_last_axis, Case("y = Hardmax<axis=0>(x)", CUBE)),
    (opsets.reduction_over_no_axes, Case("s = ReduceMax<noop_with_empty_axes=1>(x) y = Neg(s)")),
    (opsets.boolean_reduction_as_integers, Case("y = ReduceMax(x, a)", "bool[5,2] x", opset=20, a=(1,))),
    (opsets.boolean_reduction_as_integers, Case("y = ReduceMin(x, a)", "bool[5,2] x", opset=20, a=(1,))),
    (opsets.boolean_pad_as_integers, Case("y = Pad(x, p, c)", "bool[5,2] x", p=(1, 0, 0, 2), c=True)),
    *(
        (opsets.short_integers_widened, Case(f"y = {name}(x, z)", f"{kind}[2,6] x, {kind}[6] z"))
        for name, kind in [("Add", "uint8"), ("Mul", "int8"), ("Mul", "uint16"), ("Sub", "uint8"), ("Max", "int8")]
    ),
    (opsets.short_integers_widened, Case("y = Clip(x, , high)", "int8[2,6] x", high=5)),
    (opsets.short_integers_widened, Case("y = ReduceMin(x, a)", "int8[2,6] x", a=(1,))),
    (opsets.short_integers_widened, Case("y = MaxPool<kernel_shape=[2], pads=[1,1]>(x)", "int8[1,2,6] x")),
    (opsets.infinity_test_widened, Case("y = IsInf<detect_negative=0>(x)", "float16[2,6] x", opset=20)),
    (opsets.power_of_one_type, Case("y = Pow(x, e)", e=np.int64(5))),
    (opsets.power_of_one_type, Case("y = Pow(x, e)", "float[2,6] x, int32[6] e")),
    (opsets.integer_cube_as_products, Case("y = Pow(x, e)", "int64[2,6] x", e=3)),
    (opsets.resize_all_axes, Case('y = Resize<axes=[-1,2], mode="linear">(x, , s)', IMAGE, s=[1.5, 2])),
    (opsets.resize_all_axes, Case("y = Resize<axes=[2,3]>(x, , , s)", "float[n,2,4,6] x", s=(7, 5))),
    (opsets.symmetric_resize_as_half_pixel, Case(SYMMETRIC, IMAGE, opset=19, s=[1, 1, 2, 1.5])),
    (opsets.pad_all_axes, Case("y = Pad(x, p, c, a)", CUBE, p=(1, 2, 3, 0), c=7, a=(-1, 0))),
    (opsets.wrap_as_concat, Case('y = Pad<mode="wrap">(x, p)', opset=19, p=(1, 2, 0, 3))),
    (opsets.wrap_as_concat, Case('y = Pad<mode="wrap">(x, p)', "float[n,3] x", opset=19, p=(2, 0, 3, 7))),
    (opsets.gather_without_batches, Case("y = GatherND<batch_dims=1>(x, i)", CUBE, i=np.int64([[2], [-3]]))),
    (
        opsets.gather_without_batches,
        Case("y = GatherND<batch_dims=2>(x, i)", CUBE, i=np.arange(6).reshape(2, 3, 1) % 4),
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterND<reduction="add">(x, i, u)', UPDATES, i=np.int64([[2], [-3]])),
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterElements<reduction="mul">(x, i, u)', UPDATES, i=np.int64([[0, 0], [2, 1]])),
    ),
    (opsets.quantize_with_one_scale, Case("y = QuantizeLinear<axis=0>(x, s, z)", s=[0.5, 0.01], z=np.int8([3, -7]))),
    (opsets.quantize_with_one_scale, Case("y = QuantizeLinear(x, s)", CUBE, s=[0.5, 0.01, 2])),
]


@pytest.mark.parametrize(("rule", "case"), LOWERED, ids=label)
def test_reaches_opset_11_with_the_same_results(rule, case):
    proto = case.proto()
    report = regraft.optimize(regraft.load(proto), [], target_opset=11, verify=False)
    assert ("lower-newer-forms", rule.name) in report.rules_fired
    model = rewritten(proto, [], *case.feeds(edges=True), exact=rule.numerics == "exact", target_opset=11)
    assert model.opsets[""] == 11


DECLINED = [
    (opsets.hardmax_along_last_axis, Case("y = Hardmax<axis=1>(x)", CUBE, opset=11), "several axes"),
    (opsets.short_integers_widened, Case("y = ReduceMax(x)", "int8[n] x"), "an empty axis"),
    (opsets.integer_cube_as_products, Case("y = Pow(x, e)", "int64[2] x", e=7), "is not 3"),
    (
        opsets.resize_all_axes,
        Case('y = Resize<axes=[2,3], keep_aspect_ratio_policy="not_larger">(x, , , s)', IMAGE, s=(7, 5)),
        "aspect ratio",
    ),
    (
        opsets.resize_all_axes,
        Case(
            'y = Resize<axes=[3], coordinate_transformation_mode="tf_crop_and_resize">(x, r, s)', IMAGE, r=[0, 1], s=[2]
        ),
        "crops a region",
    ),
    (opsets.symmetric_resize_as_half_pixel, Case(SYMMETRIC, IMAGE, opset=19, s=[1, 1, 2, 1.25]), "whole number"),
    (opsets.symmetric_resize_as_half_pixel, Case(SYMMETRIC, f"{IMAGE}, float[4] s", opset=19), "no constant scales"),
    (
        opsets.symmetric_resize_as_half_pixel,
        Case(SYMMETRIC.replace("linear", "nearest"), IMAGE, opset=19, s=[1, 1, 2, 2]),
        "another pixel",
    ),
    (opsets.wrap_as_concat, Case('y = Pad<mode="wrap">(x, p)', opset=19, p=(0, -1, 0, 3)), "also crops"),
    (
        opsets.gather_without_batches,
        Case("y = GatherND<batch_dims=1>(x, i)", "float[n,3] x, int64[m,1] i"),
        "the same batch sizes",
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterND<reduction="add">(x, i, u)', UPDATES, i=np.int64([[2], [-1]])),
        "an index repeats",
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterElements<reduction="add">(x, i, u)', UPDATES, i=np.int64([[0, 1], [2, 1]])),
        "an index repeats",
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterND<reduction="add">(x, i, u)', "float[n,2] x, float[2,2] u", i=np.int64([[2], [-1]])),
        "not fixed",
    ),
    (
        opsets.scatter_without_reduction,
        Case('y = ScatterND<reduction="add">(x, i, x)', "bool[2] x", i=np.int64([[1], [0]])),
        "lack arithmetic",
    ),
    (
        opsets.quantize_with_one_scale,
        Case("y = QuantizeLinear<axis=0>(x, s, z)", opset=21, s=[1, 2], z=np.int16([3, 4])),
        "integers of 8 bits",
    ),
    (
        opsets.quantize_with_one_scale,
        Case("y = QuantizeLinear<axis=0, precision=10>(x, s)", opset=23, s=[1, 2]),
        "a precision of its own",
    ),
]


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_declines(rule, case, reason):
    case.check_declined(rule, reason)


@pytest.mark.parametrize("target", ["n, m, four", "m, n, four", "nm, four", "n, m, any, two", "m, any, two", "any, n"])
def test_a_reshape_that_allows_zeros_keeps_its_results_on_empty_inputs(target):
    sizes = ", ".join(f"d{axis}" for axis in range(target.count(",") + 1))
    proto = parse(
        f"""g (float[n, m, 4] x) => (float[{sizes}] y)
            <int64[1] any = {{-1}}, int64[1] two = {{2}}, int64[1] four = {{4}}> {{
            n = Shape<end = 1>(x)  m = Shape<start = 1, end = 2>(x)  nm = Mul(n, m)
            t = Concat<axis = 0>({target})  y = Reshape<allowzero = 1>(x, t) }}""",
        opset=18,
    )
    feeds = [
        {"x": np.arange(n * m * 4, dtype=np.float32).reshape(n, m, 4)} for n, m in itertools.product((0, 3), (0, 2))
    ]
    for passes in ([], None):
        rewritten(proto, passes, *feeds, exact=True, target_opset=11)


def test_a_reshape_that_allows_zeros_takes_any_target_that_it_took():
    proto = parse("g (float[a, b] x, int64[2] t) => (float[c, d] y) { y = Reshape<allowzero = 1>(x, t) }", opset=18)
    regraft.optimize(model := regraft.load(proto), target_opset=11, verify=False)
    expected = {}
    for shape, target in itertools.product([(0, 4), (2, 0), (0, 0), (2, 2)], itertools.product((-1, 0, 2), repeat=2)):
        with contextlib.suppress(Exception):
            expected[shape, target] = run(proto, {"x": np.ones(shape, np.float32), "t": np.int64(target)})[0].shape
    assert len(expected) > 20
    for (shape, target), result in expected.items():
        assert run(to_proto(model), {"x": np.ones(shape, np.float32), "t": np.int64(target)})[0].shape == result
