"""Statistics of tensors, against worked numbers and plain NumPy."""

import gc
import itertools
import math
import tracemalloc

import numpy as np
import pytest

import regraft
from regraft.execute import Statistics, analyze
from support import load, normal, parse
from support.specimens import both_formats, floats, saved

COPY = "g (float[N] x) => (float[N] y) { y = Identity(x) }"


def rows(model, *inputs, **settings):
    statistics = Statistics(**settings)
    analyze(model, [{"x": data} for data in inputs], [statistics])
    return {row["name"]: row for row in statistics.rows()}


def fixed_point_qsnr(values, width, fraction):
    values = values.astype(np.float64)
    rounded = np.clip(np.floor(values * 2**fraction + 0.5), -(2 ** (width - 1)), 2 ** (width - 1) - 1) / 2**fraction
    return 10 * math.log10(np.sum(values**2) / np.sum((values - rounded) ** 2))


@pytest.mark.parametrize(("largest", "bits"), [(0.49, 1), (0.5, 2), (1, 2), (2, 3), (3, 4), (-4, 4), (127, 9)])
def test_integer_bits(largest, bits):
    row = rows(load(COPY), floats(0, largest))["y"]
    assert (row["integer_bits"], row["fraction_bits_8"], row["fraction_bits_32"]) == (bits, max(8 - bits, 0), 32 - bits)


def test_qsnr_at_each_width_and_the_smallest_that_is_enough():
    x = np.append(normal(200).clip(-2, 2), floats(3, 1e-7))
    found = rows(load(COPY), x)
    for width in (8, 16, 32):
        assert found["y"][f"qsnr_{width}"] == pytest.approx(fixed_point_qsnr(x, width, width - 4))
    assert [rows(load(COPY), x, threshold=limit)["y"]["width"] for limit in (30, 50, 100, 900)] == [8, 16, 32, None]
    # Only an input moves its point: 3 fits below 2**2, which leaves five bits beside the sign.
    assert (found["x"]["fraction_bits_8"], found["y"]["fraction_bits_8"]) == (5, 4)
    assert found["x"]["qsnr_8"] == pytest.approx(fixed_point_qsnr(x, 8, 5))


def test_samples_are_pooled_and_not_averaged():
    samples = normal(3) + 20, normal(50), normal(7) - 4
    row, whole = rows(load(COPY), *samples)["y"], np.concatenate(samples).astype(np.float64)
    figures = [row[key] for key in ("min", "max", "mean", "std", "size")]
    assert figures == pytest.approx([whole.min(), whole.max(), whole.mean(), whole.std(), 60], rel=1e-12)
    assert (row["samples"], row["shape"]) == (3, [None])
    assert row["qsnr_8"] == rows(load(COPY), samples[0])["y"]["qsnr_8"]  # the sample that needs most bits


@pytest.mark.parametrize(
    ("low", "high", "figures"),
    [(0, 8, [0, 0, 0, 0]), (-5, 13, [2, 0, 5, 13]), (-11, 17, [2, 1, 11, 11]), (-5, 19, [2, 1, 5, 19])],
)
def test_outliers(low, high, figures):
    """The quartiles are 2 and 6, so the fences are at -4 and 12, and at -10 and 18."""
    row = rows(load(COPY), floats(low, 1, 2, 3, 4, 5, 6, 7, high))["y"]
    assert [row[key] for key in ("weak_outliers", "strong_outliers", "min_outlier", "max_outlier")] == figures


def test_nan_and_infinity_are_counted_and_fit_no_width():
    row = rows(load(COPY), floats(1, np.nan, 3, np.inf))["y"]
    assert [row[key] for key in ("nonfinite", "mean", "max", "qsnr_8", "width")] == [2, 2, 3, None, None]
    assert rows(load(COPY), floats())["y"]["mean"] is None


def test_every_output_of_a_node_has_a_row():
    model = load("g (float[4] x) => (float[2] a, float[2] b) { a, b = Split <num_outputs=2> (x) }")
    assert {name: row["mean"] for name, row in rows(model, floats(1, 3, 5, 7)).items()} == {"x": 4, "a": 2, "b": 6}


def extremes(results):
    """The lowest and highest running sum of any result's terms, over every order of adding them."""
    orders = (order for terms in results for order in itertools.permutations(terms))
    sums = [total for order in orders for total in itertools.accumulate(order, initial=0)]
    return pytest.approx((min(sums), max(sums)), rel=1e-5)


@both_formats
def test_accumulator_of_a_matrix_product(tmp_path, suffix):
    x, w = normal(2, 4), normal(4, 3)
    proto = parse("g (float[2,4] x) => (float[2,3] y) { y = MatMul(x, w) }", w=w)
    row = rows(regraft.load(saved(proto, tmp_path / f"m{suffix}")), x[:1].repeat(2, 0), x[1:].repeat(2, 0))["y"]
    assert (row["min_acc"], row["max_acc"]) == extremes(a * b for a in x for b in w.T)


@both_formats
def test_accumulator_of_a_strided_convolution(tmp_path, suffix):
    x, w = normal(1, 2, 6), normal(3, 2, 2)
    proto = parse("g (float[1,2,6] x) => (float[1,3,3] y) { y = Conv <strides=[2]> (x, w) }", w=w)
    row = rows(regraft.load(saved(proto, tmp_path / f"m{suffix}")), x)["y"]
    assert (row["min_acc"], row["max_acc"]) == extremes((x[0, :, i : i + 2] * k).flat for i in (0, 2, 4) for k in w)


@pytest.mark.parametrize(
    ("call", "shape"), [("Gemm <transB=1> (x, w, b)", (1, 4)), ("Conv(x, w, b)", (1, 2, 2))], ids=["Gemm", "Conv"]
)
def test_the_bias_is_one_more_term(call, shape):
    x, w, b = normal(*shape), normal(3, *shape[1:]), floats(5, -7, 0.1)
    model = load(f"g (float{list(shape)} x) => (y) {{ y = {call} }}", w=w, b=b)
    row = rows(model, x)["y"]
    assert (row["min_acc"], row["max_acc"]) == extremes([*(x[0] * k).flat, c] for k, c in zip(w, b, strict=True))


def test_an_integer_layer_adds_up_codes_less_their_zero_points():
    text = "g (uint8[1,3] x) => (int32[1,1] y) { y = MatMulInteger(x, w, zero) }"
    row = rows(load(text, w=np.uint8([[2], [3], [4]]), zero=np.uint8(10)), np.uint8([[0, 20, 11]]))["y"]
    assert (row["min_acc"], row["max_acc"]) == (-20, 34)


def test_memory_does_not_grow_with_the_samples():
    used = []

    def samples():
        for seed in range(40):
            if seed in (5, 39):
                gc.collect()
                used.append(tracemalloc.get_traced_memory()[0])
            yield {"x": normal(10_000, seed=seed)}

    model = load(COPY)
    tracemalloc.start()
    try:
        analyze(model, samples(), [Statistics()])
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 40_000  # one sample
