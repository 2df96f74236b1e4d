"""What counts as the same result."""

import ml_dtypes
import numpy as np
import pytest

from regraft.execute import difference
from support import normal


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_tolerance_follows_the_size_of_the_result(scale):
    want = normal(200) * np.float32(scale)
    assert difference(want, want * np.float32(1 + 5e-6)) is None
    assert "differ" in difference(want, want * np.float32(1 + 1e-4))


def test_exact_is_tighter_than_rounding():
    want = normal(200)
    assert difference(want, np.nextafter(want, np.float32(9)), "exact") is None
    assert difference(want, want * np.float32(1 + 1e-5), "exact")


@pytest.mark.parametrize(
    ("dtype", "fine", "wrong"), [(np.float64, 1e-13, 1e-10), (np.float16, 2e-3, 2e-2), (ml_dtypes.bfloat16, 1e-2, 0.1)]
)
def test_each_type_has_its_own_tolerance(dtype, fine, wrong):
    want = normal(200, dtype=np.float64)
    assert difference(want.astype(dtype), (want * (1 + fine)).astype(dtype)) is None
    assert difference(want.astype(dtype), (want * (1 + wrong)).astype(dtype))


def test_a_mask_value_does_not_hide_the_other_elements():
    want = np.where(np.arange(200) % 2, normal(200), np.float32(-1e9))
    assert difference(want, want + np.float32(0.01))


def test_an_element_that_cancelled_is_judged_by_its_neighbours():
    assert difference(np.float32([1, -2, 1e-8, 3]), np.float32([1, -2, 2e-7, 3])) is None


@pytest.mark.parametrize(
    ("want", "got", "words"),
    [
        (np.float32([1, np.nan]), np.float32([1, 0]), "[1] is 0.0, not nan"),
        (np.float32([np.inf]), np.float32([-np.inf]), "-inf, not inf"),
        (np.int64([2**60]), np.int64([2**60 + 1]), "1 of 1 elements"),
        (np.array(["a"], object), np.array(["b"], object), "'b', not 'a'"),
        (np.float32([1]), np.float64([1]), "its type is float64"),
        (np.float32([1]), np.float32([[1]]), "its shape is [1, 1]"),
        ([np.float32(1)], [], "its length is 0"),
        ([np.float32(1)], [np.float32(2)], "in element 0"),
        ({"a": 1.0}, {"b": 1.0}, "its keys"),
        (np.float32(1), None, "absent"),
    ],
)
def test_differences_are_described(want, got, words):
    assert words in difference(want, got)
    assert difference(want, want) is None
