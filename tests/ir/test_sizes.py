"""Symbolic sizes are judged by Python's integers: whatever they claim must hold for every value of the symbols."""

import itertools
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from regraft.errors import ShapeError
from regraft.ir import sizes

N, M = sizes.symbol("n"), sizes.symbol("m")
POINTS = list(itertools.product([0, 1, 2, 3, 7, 512], repeat=2))


def broadcast(a, b):
    if min(a, b) < 0 or (a != b and 1 not in (a, b)):
        raise ArithmeticError
    return b if a == 1 else a


# Each operation on sizes, and on plain numbers.
OPERATIONS = [
    *((each, each) for each in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)),
    (sizes.minimum, min),
    (sizes.maximum, max),
    (sizes.broadcast, broadcast),
]
TREES = st.recursive(
    st.sampled_from(["n", "m"]) | st.integers(-2, 6),
    lambda inner: st.tuples(st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=6,
)


def computed(tree, n, m, side):
    if not isinstance(tree, tuple):
        return {"n": n, "m": m}.get(tree, tree)
    return tree[0][side](computed(tree[1], n, m, side), computed(tree[2], n, m, side))


def values(trees):
    """At each point where they are defined: the symbols' numbers, and the trees'."""
    for n, m in POINTS:
        try:
            yield {N.atom: n, M.atom: m}, [computed(tree, n, m, 1) for tree in trees]
        except ArithmeticError:
            continue


@settings(max_examples=600)
@given(TREES, TREES)
def test_every_claim_holds_at_every_point(first, second):
    try:
        a, b = (computed(tree, N, M, 0) for tree in (first, second))
    except (ShapeError, ZeroDivisionError):
        assert not list(values([first, second]))
        return
    (low, high), quotient = sizes.bounds(a), sizes.exact_quotient(a, b)
    for known, (x, y) in values([first, second]):
        assert sizes.evaluate(a, known) == x
        assert low <= x <= high
        assert a != b or x == y
        assert not sizes.at_least(a, b) or x >= y
        assert not sizes.differ(a, b) or x != y
        assert not sizes.zero_implies_zero(a, b) or x != 0 or y == 0
        assert quotient is None or sizes.evaluate(quotient, known) * y == x


def test_what_real_exports_need_is_proven():
    assert (N * M * 12) // (N * 4) == M * 3
    assert (N + 1) // 2 // 2 == (N + 1) // 4
    assert sizes.minimum(N + M, N) == N
    assert sizes.differ(N + 1, 0)


def test_nothing_is_guessed():
    assert sizes.minimum(N, 512) not in (N, 512)
    assert not sizes.differ(N, 0) and not sizes.differ(N, 1)
    assert sizes.symbol() != sizes.symbol()
    assert sizes.broadcast(N, M) not in (N, M)
